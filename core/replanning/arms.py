"""The rival sets of objectives in a re-planning study. They differ only in what they ask of the organs."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from ..base.errors import InputError
from ..methods.base import Estimate
from ..models.calibration import MEASURES
from ..models.model import Prediction
from ..objectives.organs import organ_objectives, tightened_goals
from ..objectives.proposal import PlanProposal
from ..objectives.targets import target_objectives
from ..plan.objective import Objective

Kind = Literal["predicted", "fixed", "median", "improved"]
KINDS: tuple[Kind, ...] = get_args(Kind)
_ALPHAS, _WEIGHTS = (0.1, 1.5), (0.01, 100)


@dataclass(frozen=True)
class Arm:
    """`alpha` scales the organs' doses and `weight` their weights. Hard limits stay as they are."""

    kind: Kind
    alpha: float | None = None
    weight: float = 1.0

    @classmethod
    def parse(cls, text: str) -> "Arm":
        """KIND[:ALPHA[:WEIGHT]]"""
        name, *numbers = text.strip().lower().split(":")
        try:
            values = [float(number) for number in numbers]
            ranges = zip(values, (_ALPHAS, _WEIGHTS)[: len(values)], strict=True)
            if name in KINDS and all(low <= value <= high for value, (low, high) in ranges):
                return cls(name, *values)
        except ValueError:
            pass
        raise InputError(
            f"'{text}' is not an arm. Write one of {', '.join(KINDS)}; then, if you like, :ALPHA "
            f"from {_ALPHAS[0]:g} to {_ALPHAS[1]:g} and :WEIGHT "
            f"from {_WEIGHTS[0]:g} to {_WEIGHTS[1]:g}, as in fixed:0.8:2."
        )

    @property
    def name(self) -> str:
        return self.kind + f"-{self.alpha or 0:g}" * bool(self.alpha) + f"-x{self.weight:g}" * (self.weight != 1)

    @property
    def rounds(self) -> int:
        """'improved' is 'predicted' with further rounds."""
        return 3 if self.kind == "improved" else 0

    def objectives(self, forecast: PlanProposal) -> tuple[Objective, ...]:
        patient, organs = forecast.patient, []
        prediction = _library_median(forecast) if self.kind == "median" else forecast.prediction
        for organ in patient.organs:
            if self.kind == "fixed":
                organs += tightened_goals(patient, organ, self.alpha or 1)
            else:
                organs += organ_objectives(patient, organ, prediction, self.alpha)
        weighted = (item if item.is_hard_limit else replace(item, weight=item.weight * self.weight) for item in organs)
        return (*target_objectives(patient), *weighted)


def _library_median(forecast: PlanProposal) -> Prediction:
    """For each organ the median curve of the training plans, which knows nothing of this patient's anatomy."""
    peers, dvhs = forecast.model.peers, dict(forecast.prediction.dvhs)
    for part in (part for organ in forecast.patient.organs for part in organ.parts):
        own, rows = dvhs[part], peers.keys == part.key
        if rows.any():
            curve = np.median(peers.curves[rows] * peers.medians[rows, None], axis=0) * forecast.patient.prescription_gy
            uncorrected = own.calibration.model_copy(update={"c_oar": dict.fromkeys(MEASURES, 1.0)})
            dvhs[part] = replace(own, estimate=Estimate(curve, own.estimate.spread), calibration=uncorrected)
    return Prediction(dvhs)
