"""Prediction methods, by the name that --method takes."""

from ..base.errors import InputError
from .base import Method
from .published.beam_gru import BeamGru
from .published.ovh_minimum import OvhMinimum
from .published.ovh_neighbours import OvhNeighbours
from .published.ovh_regression import OvhRegression
from .published.pca_regression import PcaRegression
from .published.svdl import SvdlKernel, SvdlMedian, SvdlSkewNormal
from .published.voxel_distance import VoxelDistance
from .voxel_trees.method import VoxelTrees

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        VoxelTrees,
        VoxelDistance,
        BeamGru,
        OvhMinimum,
        OvhRegression,
        SvdlMedian,
        SvdlSkewNormal,
        SvdlKernel,
        OvhNeighbours,
        PcaRegression,
    )
}


def method_named(name: str) -> type[Method]:
    """Returns the method's class. Refuses an unknown name, and lists the known ones."""
    if name not in METHODS:
        raise InputError(f"This priorplan has no method '{name}'. It has: {', '.join(METHODS)}.")
    return METHODS[name]
