"""For each dose, a straight line from one point of the OVH to the volume that gets that dose (Tran 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np

from ...geometry.grid import Array
from ..curve_tools import curve_from_volumes
from ..similar_patients import volume_percent_at
from .levels import at_equivalent_distance
from .organ_models import DistanceModel, Example, Guess, KindModel, Located, Options
from .per_organ import PerOrgan

_CANDIDATE_PERCENT = (5, 10, 15, 20, 30)
_DOSE_STEP = 0.01

LineSample = tuple[Array, Array]  # each candidate rv, and Vd at every multiple of the step up to the maximum


def _reach_mm(part: Located) -> Array:
    """Where too little of the organ lies in the body, the distance of its farthest voxel."""
    geometry = at_equivalent_distance(part.geometry, part.subject.level_doses)
    return np.fmin(geometry.reach_mm(_CANDIDATE_PERCENT), geometry.distance_mm[-1]).astype(float)


@dataclass(frozen=True, eq=False)
class Lines(KindModel):
    """A row for each dose. Its `slopes` are zero but for the best correlated rv."""

    intercepts: Annotated[Array, ("doses",)]
    slopes: Annotated[Array, ("doses", len(_CANDIDATE_PERCENT))]

    @classmethod
    def training_sample(cls, example: Example, options: Options) -> LineSample:
        doses = np.arange(1, example.achieved[0] // _DOSE_STEP + 2) * _DOSE_STEP
        return _reach_mm(example), np.r_[100, volume_percent_at(example.achieved, doses), 0]

    @classmethod
    def learn(cls, samples: Sequence[LineSample], options: Options) -> Self:
        reach_mm = np.array([reach_mm for reach_mm, _ in samples])
        volumes = np.zeros((len(samples), max(len(own) for _, own in samples)))
        for row, (_, own) in zip(volumes, samples, strict=True):
            row[: len(own)] = own
        offsets = reach_mm - reach_mm.mean(0)
        covariances, variances = (volumes - volumes.mean(0)).T @ offsets, (offsets**2).sum(0).clip(1e-6)
        is_best = np.eye(len(variances))[(covariances**2 / variances).argmax(1)]
        slopes = is_best * covariances / variances
        return cls(volumes.mean(0) - slopes @ reach_mm.mean(0), slopes)

    def guess(self, part: Located, tissue: DistanceModel) -> Guess:
        volumes = self.intercepts + self.slopes @ _reach_mm(part)
        # Beyond the library's distances a line can climb back from zero; once no volume is left, none returns.
        volumes *= np.minimum.accumulate(volumes) > 0
        return Guess(curve_from_volumes(np.arange(len(volumes)) * _DOSE_STEP, volumes))


class OvhRegression(PerOrgan):
    name: ClassVar[str] = "ovh-regression"
    organ_model = Lines
