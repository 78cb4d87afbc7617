"""Where each structure lies relative to the targets. Every method and every analysis starts from this.

Stored models depend on how it is made. Doses are shares of the highest prescription.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..dosimetry.dose import Dose
from ..geometry.grid import Array
from ..geometry.structure import Region
from .matched_case import MatchedCase

RECIPE = 2  # raised whenever a case would get another geometry or traits, so that libraries compute theirs again
FIELD_MARGIN_MM = 6.0  # above and below the target (Wall 2017)
TISSUE = "tissue"
_MOST_SAMPLES = 2000


@dataclass(frozen=True, eq=False)
class Places:
    """Voxels by their distances, which are negative inside.

    `level_mm[i]` is to level i with all higher ones, so the last row is to all targets. `slice_mm` is along z to the
    nearest plane that holds target, and `beyond_mm` past the targets' top or bottom.
    """

    level_mm: Array
    slice_mm: Array
    beyond_mm: Array

    @classmethod
    def of(cls, patient: MatchedCase, voxels: Array) -> "Places":
        """`voxels` are flat indices into the patient's working grid."""
        working = patient.working
        grid = working.grid
        z, planes = grid.centres_mm(0), voxels // (grid.shape[1] * grid.shape[2])
        held = z[np.unique(working.voxels(patient.all_targets).indices // (grid.shape[1] * grid.shape[2]))]
        beyond = np.maximum(z - held[-1], held[0] - z) - grid.spacing_mm[0] / 2
        level_mm = np.array([working.distance_mm(region)[voxels] for region in patient.nested_levels])
        slice_mm = np.abs(z[:, None] - held).min(1)
        return cls(level_mm, slice_mm[planes].astype(np.float32), beyond[planes].astype(np.float32))

    @property
    def distance_mm(self) -> Array:
        """r: to the surface of all targets together."""
        return self.level_mm[-1]


@dataclass(frozen=True, eq=False)
class Geometry(Places):
    """A structure, by a sample of its voxels inside the body, nearest first.

    `share` is the part of the whole structure that each stands for; what they leave lies outside the body and gets
    no dose. `prescribed` is a target's own dose, and 0 for an organ. `dose` is empty for a new patient, and NaN
    beyond the dose grid.
    """

    key: str
    volume_cc: float
    prescribed: float
    share: Array
    dose: Array

    @property
    def is_target(self) -> bool:
        return self.prescribed > 0

    @property
    def outside_share(self) -> float:
        return max(1 - float(self.share.sum(dtype=float)), 0.0)

    @cached_property
    def in_field(self) -> Array:
        return self.beyond_mm <= FIELD_MARGIN_MM

    def ovh(self, distance_mm: ArrayLike, in_field: bool = False) -> Array:
        """OVH(r): the share of the whole structure within each distance."""
        within = np.r_[0, np.cumsum(self.share * self.in_field if in_field else self.share, dtype=float)]
        return within[np.searchsorted(self.distance_mm, np.asarray(distance_mm, np.float32), "right")]

    def reach_mm(self, volume_percent: ArrayLike, in_field: bool = False) -> Array:
        """rv: the distance at which the OVH reaches each volume; NaN where it never does."""
        within = np.cumsum(self.share * self.in_field if in_field else self.share, dtype=float)
        first = np.searchsorted(within, np.maximum(np.asarray(volume_percent, float) / 100 - 1e-6, 1e-12))
        return np.r_[self.distance_mm, np.nan][first]


def geometry_of(patient: MatchedCase, dose: Dose | None = None) -> tuple[dict[str, Geometry], Geometry]:
    """Returns the geometry of each part by its name, and that of the whole body."""
    in_body, grid = patient.working.centres_in(patient.body).ravel(), patient.working.grid
    distance_mm = patient.working.distance_mm(patient.nested_levels[-1])
    covered = None if dose is None else dose.grid.covered(grid).ravel()

    def sample(key: str, region: Region, volume_cc: float, outside: float, prescribed: float) -> Geometry:
        voxels = patient.working.voxels(region)
        indices, cc = voxels.indices[in_body[voxels.indices]], voxels.cc[in_body[voxels.indices]]
        order = np.argsort(distance_mm[indices], kind="stable")
        starts = np.linspace(0, len(order), min(len(order), _MOST_SAMPLES), endpoint=False).astype(int)
        picked = indices[order[(starts + np.r_[starts[1:], len(order)][: len(starts)]) // 2]]
        share = np.add.reduceat(cc[order], starts) * ((1 - outside) / cc.sum()) if len(cc) else cc
        planned = np.empty(0)
        if dose is not None and covered is not None:
            planned = np.where(covered[picked], dose.at(grid.points_mm(picked)) / patient.prescription_gy, np.nan)
        at, share, planned = Places.of(patient, picked), share.astype(np.float32), planned.astype(np.float32)
        return Geometry(at.level_mm, at.slice_mm, at.beyond_mm, key, volume_cc, prescribed, share, planned)

    levels = {part: level.prescription_gy for level in patient.levels for part in (*level.targets, level.whole)}
    parts = {}
    for part in patient.parts:
        volume_cc, prescribed = patient.voxels(part).volume_cc, levels.get(part, 0) / patient.prescription_gy
        parts[part.name] = sample(part.key, part.region, volume_cc, patient.outside_body_share(part), prescribed)
    return parts, sample(TISSUE, patient.body, patient.working.volume_cc(patient.body), 0, 0)
