"""Makes a predicted 3D dose agree with the predicted curves."""

import numpy as np

from ..anatomy.matched_case import MatchedCase
from ..dosimetry.dose import Dose
from ..dosimetry.dvh import VOLUME_PERCENT
from .base import Estimates

_PASSES = 6


def remap(raw: Dose, patient: MatchedCase, estimates: Estimates) -> Dose:
    """Returns the dose moved to agree with the curves. Voxels keep their rank, and overlaps get a weighted mean."""
    dose, in_body = raw.gy.flatten(), patient.in_body.ravel()
    structures = [
        (patient.voxels(part), estimates[part.name].curve * patient.prescription_gy) for part in patient.parts
    ]
    touched = np.unique(np.concatenate([voxels.indices for voxels, _ in structures]))
    places = [np.searchsorted(touched, voxels.indices) for voxels, _ in structures]
    for _ in range(_PASSES):
        shift, say = np.zeros((2, len(touched)))
        for (voxels, curve), place in zip(structures, places, strict=True):
            order = np.argsort(-dose[voxels.indices], kind="stable")
            cc = voxels.cc[order].astype(float)
            wanted = np.interp((np.cumsum(cc) - cc / 2) / cc.sum() * 100, VOLUME_PERCENT, curve)
            # A voxel is a larger share of a small structure's curve, so that one has more say.
            weight = cc / np.sqrt(cc.sum())
            shift[place[order]] += weight * (wanted - dose[voxels.indices[order]])
            say[place[order]] += weight
        dose[touched] += in_body[touched] * shift / say
    return Dose(raw.grid, dose.clip(0).reshape(raw.grid.shape))
