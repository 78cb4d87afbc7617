"""Runs once what a first click would have to compile: Python's modules, numba's loops and matplotlib's font list."""

from importlib import import_module

import numpy as np

from ...core.anatomy.preparation import prepare
from ...core.methods.base import subject_of
from ...core.methods.registry import method_named
from ...core.methods.voxel_trees.network import Scale
from ...core.methods.voxel_trees.samples import FeatureBatch
from ...core.methods.voxel_trees.trees import Trees
from ...core.protocol.choices import Choices
from ..demo.phantoms import prostate_phantom
from ..inputs.protocols import load_protocol

if __name__ == "__main__":
    patient = prepare(prostate_phantom(1), load_protocol("prostate"), Choices())
    batch = FeatureBatch.from_arrays(subject_of(patient, method_named("voxel-trees")).features)
    batch.rays.gather(Scale.of([batch.beamlets])(batch.beamlets))
    leaf = np.zeros(1, np.uint32)
    Trees(leaf, leaf.astype(np.uint16), leaf.astype(np.float32), leaf).predict(np.zeros((1, 1), np.float32))
    for module in ("button", "window.planner", "window.curves", "window.slices", "reports.exports"):
        import_module(f"priorplan.plugin.{module}")
