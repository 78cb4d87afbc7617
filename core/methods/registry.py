"""Prediction methods, by the name that --method takes."""

from ..base.errors import InputError
from .base import Method, Predictor
from .published.beam_gru import BeamGru
from .published.ovh_minimum import OvhMinimum
from .published.ovh_neighbours import OvhNeighbours
from .published.ovh_regression import OvhRegression
from .published.pca_regression import PcaRegression
from .published.svdl import SvdlKernel, SvdlMedian, SvdlSkewNormal
from .published.voxel_distance import VoxelDistance
from .voxel_trees.first_recipe import FirstVoxelTrees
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
_EARLIER_RECIPES: tuple[type[Predictor], ...] = (FirstVoxelTrees,)


def method_named(name: str) -> type[Method]:
    if name not in METHODS:
        raise InputError(f"This priorplan has no method '{name}'. It has: {', '.join(METHODS)}.")
    return METHODS[name]


def stored_method(name: str, recipe: int) -> type[Predictor]:
    """The method as it was when a model was trained."""
    for method in (method_named(name), *_EARLIER_RECIPES):
        if (method.name, method.recipe) == (name, recipe):
            return method
    raise InputError(f"it needs recipe {recipe} of {name}, from a newer priorplan. Upgrade.")
