"""What the methods that give a 3D dose share."""

from typing import cast

import numpy as np

from ..geometry import Places
from ..grid import Array, Dose
from ..patient import Patient
from .base import Estimates
from .by_kind import ByKind
from .kinds import Located, VoxelModel
from .levels import Governed
from .remap import remap

_TIE_BREAK_PER_MM = 1e-6


class ByVoxel(ByKind):
    """Its organ and tissue models are `VoxelModel`s."""

    def dose(self, patient: Patient, estimates: Estimates, parts_only: bool = False) -> Dose:
        working = patient.working
        inside = np.flatnonzero(working.centres_in(patient.body))
        voxels = Governed.of(Places.of(patient, inside), patient.level_doses, np.ones(len(inside)))
        doses = self.tissue.voxel_doses(voxels)
        # Where organs overlap, the smaller has the last word.
        for part in sorted((organ.whole for organ in patient.organs), key=lambda p: -patient.voxels(p).volume_cc):
            own = np.flatnonzero(np.isin(inside, working.voxels(part.region).indices, kind="table"))
            doses[own] = self._doses(part.key, voxels[own])
        shares = np.zeros(working.grid.size, np.float32)
        # `remap` goes by rank, and would spread the equal doses of a bin in the order of the grid.
        shares[inside] = doses * (1 - _TIE_BREAK_PER_MM * voxels.distance_mm)
        return remap(patient.dose_from_working(shares), patient, estimates)

    def voxel_error(self, part: Located) -> float | None:
        planned = part.geometry.dose
        if not (known := np.isfinite(planned)).any():
            return None
        missed = self._doses(part.geometry.key, part.voxels) - planned
        share = part.voxels.share[known]
        return float(share @ missed[known] ** 2 / (share.sum() + part.geometry.outside_share))

    def _doses(self, key: str, voxels: Governed) -> Array:
        return cast(VoxelModel, self.model_for(key)).doses_with(self.tissue, voxels)
