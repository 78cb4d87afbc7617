"""The mean DVH, without outliers, of the patients whose organ lay most alike (the Oncospace lung study)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

import numpy as np

from ...dosimetry.dvh import VOLUME_PERCENT
from ...geometry.grid import Array
from ..curve_tools import POINTS, curve_from_volumes, falling
from ..similar_patients import SimilarPatients, volume_percent_at
from .levels import level_factor
from .organ_models import DistanceModel, Example, Guess, KindModel, Located, Options
from .per_organ import PerOrgan

_DOSE_STEP = 0.01  # of the target's D50; the paper's ten bins are among its multiples
_WHISKER_IQR = 1.5


def _level_factor(part: Located) -> Array:
    factor = level_factor(part.voxels, part.geometry.distance_mm)
    return np.interp(VOLUME_PERCENT, VOLUME_PERCENT * (1 - part.geometry.outside_share), factor)


def _mean_within_whiskers(values: Array) -> Array:
    low, high = np.quantile(values, [0.25, 0.75], axis=0)
    whisker = _WHISKER_IQR * (high - low) + 1e-6
    return np.mean(values, axis=0, where=(values >= low - whisker) & (values <= high + whisker))


@dataclass(frozen=True, eq=False)
class Alike(KindModel):
    """The earlier organs of one kind, with their curves as if every level had the highest dose."""

    count: Annotated[Array, ()]
    ovh: Annotated[Array, ("plans", 2)]
    curves: Annotated[Array, ("plans", POINTS)]
    medians: Annotated[Array, ("plans",)]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.count < 1:
            raise ValueError("it asks for no neighbours")

    @classmethod
    def training_sample(cls, example: Example, options: Options) -> SimilarPatients | None:
        if not example.top_target_dose(50):
            return None
        parts, plan = example.subject.parts, example.plan
        achieved = {name: curve for name, curve in plan.achieved.items() if parts[name].is_target}
        achieved[example.name] = falling(example.achieved / _level_factor(example))
        return SimilarPatients.of([replace(plan, achieved=achieved)])

    @classmethod
    def learn(cls, samples: Sequence[SimilarPatients], options: Options) -> Self:
        columns = zip(*((row.ovh, row.curves, row.medians) for row in samples), strict=True)
        return cls(np.array(int(options["neighbours"])), *map(np.concatenate, columns))

    def guess(self, part: Located, tissue: DistanceModel) -> Guess:
        keys, techniques = (np.full(len(self.ovh), text) for text in (part.geometry.key, ""))
        table = SimilarPatients(keys, self.ovh, self.curves, self.medians, techniques)
        nearest = table.nearest(part.geometry, int(self.count))
        assert nearest is not None
        doses = np.arange(nearest.curves.max() // _DOSE_STEP + 2) * _DOSE_STEP
        volumes = _mean_within_whiskers(np.array([volume_percent_at(curve, doses) for curve in nearest.curves]))
        return Guess(curve_from_volumes(doses, volumes) * nearest.medians.mean() * _level_factor(part))


class OvhNeighbours(PerOrgan):
    name: ClassVar[str] = "ovh-neighbours"
    options: ClassVar[Mapping[str, tuple[str, ...]]] = {"neighbours": ("20", "5", "50")}
    organ_model = Alike
