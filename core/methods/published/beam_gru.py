"""One recurrent network for all organs, from their DVHs under nine single beams to the planned DVH (Cao 2020)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ...geometry.grid import Array
from ..base import Estimates, FeatureSettings, PriorPlan, Progress
from ..checked_arrays import Shapes
from ..curve_tools import curve_of, falling, section
from .gru_network import WEIGHTS, WINDOW, import_torch, run_network, train_network
from .organ_models import DistanceModel, Example, Guess, KindModel, Located, Options
from .per_organ import ByKind
from .single_beams import BEAMS, STEP_PERCENT, SingleBeamSettings

_OUTPUT_RANGE = 0.8  # doses are mapped to within this, since a GRU only approaches -1 and 1
# The first step is repeated while the state leaves zero, or the maximum dose would come out too low.
_LEAD_IN = WINDOW
_STEPS = np.arange(-_LEAD_IN, len(STEP_PERCENT)).clip(0)


def _inputs(part: Located) -> Array:
    """Roughly between -1 and 1."""
    return 2 * BEAMS * part.subject.own[part.name][_STEPS] - 1


@dataclass(frozen=True, eq=False)
class Network(KindModel):
    """It sees and predicts what lies inside the body. `hottest` is the library's highest organ dose."""

    shapes: ClassVar[Shapes] = {"weights": (WEIGHTS,), "hottest": ()}

    weights: Array
    hottest: Array

    @classmethod
    def lesson(cls, example: Example, options: Options) -> tuple[Array, Array]:
        return _inputs(example), section(example.achieved, 0, 1 - example.geometry.outside_share, STEP_PERCENT[_STEPS])

    @classmethod
    def learn(cls, lessons: Sequence[tuple[Array, Array]], options: Options) -> Self:
        sequences, doses = map(np.array, zip(*lessons, strict=True))
        hottest = max(doses.max(), 0.01)
        return cls(train_network(sequences, _OUTPUT_RANGE * (2 * doses / hottest - 1)), np.array(hottest))

    def guess(self, part: Located, tissue: DistanceModel) -> Guess:
        doses = (run_network(self.weights, _inputs(part))[_LEAD_IN:] / _OUTPUT_RANGE + 1) / 2 * self.hottest
        outside = part.geometry.outside_share
        shares = np.full(len(doses), (1 - outside) / len(doses))
        return Guess(curve_of([(falling(doses).clip(0), shares)], outside))


class BeamGru(ByKind):
    name: ClassVar[str] = "beam-gru"
    is_geometric: ClassVar[bool] = False
    default_settings: ClassVar[FeatureSettings] = SingleBeamSettings()
    organ_model = Network

    @staticmethod
    def kind_of(key: str) -> str:
        return "organ"

    @classmethod
    def fit(
        cls, plans: Sequence[PriorPlan], folds: Sequence[int], options: Mapping[str, str], progress: Progress
    ) -> tuple[Self, list[Estimates]]:
        import_torch()  # before any other work
        return super().fit(plans, folds, options, progress)
