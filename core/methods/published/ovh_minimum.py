"""The lowest dose among the library's patients who were at least as hard (Wall 2017)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np

from ...dosimetry.dvh import VOLUME_PERCENT
from ...geometry.grid import Array
from ..curve_tools import POINTS, falling, filled
from .levels import at_equivalent_distance
from .organ_models import DistanceModel, Example, Guess, KindModel, Located, Options
from .per_organ import PerOrgan

_IS_PUBLISHED = np.isin(VOLUME_PERCENT, (10, 30, 50, 65, 80))
_NEVER_MM = 1e6
_LEAST_D95 = 0.5  # a target that was given up in part says nothing about the scale of the plan

MinimumSample = tuple[Array, Array, float]  # rv, Dv and the target's D95


def _reach_mm(part: Located, in_field: bool) -> Array:
    """rv in steps of 1 mm."""
    reach_mm = at_equivalent_distance(part.geometry, part.subject.level_doses).reach_mm(VOLUME_PERCENT, in_field)
    return np.nan_to_num(np.ceil(reach_mm - 1e-3), nan=_NEVER_MM)


@dataclass(frozen=True, eq=False)
class BestAchieved(KindModel):
    """A row for each plan, with its doses scaled to the library's median D95."""

    in_field: Annotated[Array, ()]
    reach_mm: Annotated[Array, ("plans", POINTS)]
    curves: Annotated[Array, ("plans", POINTS)]

    @classmethod
    def training_sample(cls, example: Example, options: Options) -> MinimumSample | None:
        d95 = example.top_target_dose(95)
        if d95 is None or d95 < _LEAST_D95:
            return None
        return _reach_mm(example, options["ovh"] == "in-field"), example.achieved, d95

    @classmethod
    def learn(cls, samples: Sequence[MinimumSample], options: Options) -> Self:
        reach_mm, curves, d95 = map(np.array, zip(*samples, strict=True))
        curves = curves * (np.median(d95) / d95)[:, None]
        return cls(np.array(options["ovh"] == "in-field"), reach_mm.astype(np.float32), curves.astype(np.float32))

    def guess(self, part: Located, tissue: DistanceModel) -> Guess:
        own_mm = _reach_mm(part, bool(self.in_field))
        as_hard = (self.reach_mm <= own_mm) & (own_mm < _NEVER_MM)
        best = np.fmin.reduce(np.where(as_hard, self.curves, np.nan), axis=0).astype(float)
        is_defined = np.isfinite(best)
        is_point = is_defined & _IS_PUBLISHED

        # Each volume has its own set of patients, so the minima can rise. Raising one keeps it achievable.
        curve = np.full(POINTS, np.nan)
        curve[is_point] = np.maximum.accumulate(best[is_point][::-1])[::-1]
        curve[is_defined] = falling(filled(curve[is_defined], best[is_defined]))
        return Guess(filled(curve, tissue.guess(part, tissue).curve), tuple(VOLUME_PERCENT[is_point].tolist()))


class OvhMinimum(PerOrgan):
    name: ClassVar[str] = "ovh-minimum"
    options: ClassVar[Mapping[str, tuple[str, ...]]] = {"ovh": ("in-field", "plain")}
    organ_model = BestAchieved
    unlearned_points = ()
