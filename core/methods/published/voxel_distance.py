"""Each voxel's dose is drawn from those at its distance, and weighted for its slice level (Nwankwo 2014)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np

from ...anatomy.ovh import Geometry
from ...base.errors import InputError
from ...geometry.grid import Array
from ..curve_tools import Samples
from .dose_at_distance import DoseAtDistance
from .levels import Governed, per_governing_level
from .organ_models import Options, VoxelModel
from .per_organ import PerVoxel

_MM_BEYOND_SEEN = 2.0
_DRAWS_PER_CURVE = 8000


@dataclass(frozen=True, eq=False)
class DrawnDose(DoseAtDistance, VoxelModel):
    """No draw is above the `hottest` voxel of the library."""

    hottest: Annotated[Array, ()]

    @classmethod
    def sample_from(cls, geometry: Geometry, level_doses: Array) -> Geometry:
        return per_governing_level(geometry, level_doses)

    @classmethod
    def learn(cls, samples: Sequence[Geometry], options: Options) -> Self:
        hottest = np.nanmax(np.concatenate([[0], *(geometry.dose for geometry in samples)]))
        return cls(**vars(DoseAtDistance.of(samples)), hottest=np.array(hottest))

    def has_seen(self, voxels: Governed) -> Array:
        if not len(self.distance_mm):
            return np.full(len(voxels), False)
        beyond_mm = np.abs(voxels.distance_mm - voxels.distance_mm.clip(*self.distance_mm[[0, -1]]))
        return np.maximum(beyond_mm, voxels.slice_mm - self.slice_mm[-1]) <= _MM_BEYOND_SEEN

    def voxel_doses(self, voxels: Governed) -> Array:
        return self._draw(voxels, 1)[0]

    def dose_samples(self, voxels: Governed) -> Samples:
        """Several draws for each voxel, so that the curve of a small organ does not hang on the seed."""
        draws = max(_DRAWS_PER_CURVE // len(voxels), 1)
        return self._draw(voxels, draws).ravel(), np.tile(voxels.share / draws, draws)

    def _draw(self, voxels: Governed, draws: int) -> Array:
        if not len(self.distance_mm):
            raise InputError(
                "No plan has a known dose in the planes of its targets. Check the dose grids, and train again."
            )
        f, g = (np.interp(voxels.distance_mm, self.distance_mm, values) for values in (self.mean, self.sd))
        p, q = (np.interp(voxels.slice_mm, self.slice_mm, values) for values in (self.slice_mean, self.slice_sd))
        first, second = np.random.default_rng(0).standard_normal((2, draws, len(voxels)))
        return np.minimum((f + g * first).clip(0) * (p + q * second).clip(0), self.hottest) * voxels.level_dose


class VoxelDistance(PerVoxel):
    name: ClassVar[str] = "voxel-distance"
    organ_model = tissue_model = DrawnDose
