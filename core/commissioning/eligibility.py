"""Before any plan exists: which goals this anatomy is likely to allow."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..anatomy.matched_case import MatchedCase
from ..dosimetry.dvh import Dvh
from ..models.calibration import BAND_LEVELS, CHANCES
from ..models.model import PredictedDvh, Prediction
from ..protocol.schema import Goal
from ..qa.clinical_goals import goal_regions

Answer = Literal["yes", "no", "uncertain"]

NEVER_ASSESSED = ("organ function, such as the liver's or the lungs' reserve", "earlier irradiation")


@dataclass(frozen=True)
class Prospect:
    """One rule. `highest_gy` is the prescription at which it is just met, with the 90% interval of that."""

    structure: str
    rule: str
    unit: str
    is_hard_limit: bool
    predicted: float
    interval: tuple[float, float]
    chance: float
    answer: Answer
    highest_gy: float | None
    highest_interval_gy: tuple[float, float] | None


@dataclass(frozen=True)
class Eligibility:
    """`answer` and the highest prescription go by the hard limits; `cautious` is at the far edge of their bands."""

    answer: Answer
    highest_gy: float | None
    cautious_highest_gy: float | None
    prospects: list[Prospect]
    not_assessed: list[str]
    ceiling_gy: float  # the schedule's highest dose level; scaling a prediction beyond it says little


def assess(patient: MatchedCase, prediction: Prediction) -> Eligibility:
    """Returns the chance of meeting each limit and goal, and the highest prescription that the limits allow."""
    prospects, not_assessed, is_open = [], [], False
    for name, part, goal, is_hard, prescription_gy in goal_regions(patient):
        predicted = prediction.dvhs.get(part) if part else None
        found = predicted and predicted.is_learned and _prospect(name, goal, is_hard, predicted, prescription_gy)
        if found:
            prospects.append(found)
        else:
            not_assessed.append(f"{name}: {goal.rule.metric.name if goal.table else goal.rule}")
            is_open |= is_hard
    for missing in patient.missing:
        if missing.rules.hard_limits or missing.rules.goals:
            not_assessed.append(f"{missing.slot}, which has no contours")
            is_open |= missing.leaves_check_incomplete or missing.is_critical
    limits = [prospect for prospect in prospects if prospect.is_hard_limit]
    answers = {prospect.answer for prospect in limits}
    highest_gy = [limit.highest_gy for limit in limits if limit.highest_gy is not None]
    cautious_gy = [limit.highest_interval_gy[0] for limit in limits if limit.highest_interval_gy]
    return Eligibility(
        "no" if "no" in answers else "uncertain" if is_open or answers != {"yes"} else "yes",
        None if is_open else min(highest_gy, default=None),
        None if is_open else min(cautious_gy, default=None),
        prospects,
        [*not_assessed, *NEVER_ASSESSED],
        max(*patient.protocol.schedules[patient.schedule].dose_levels, patient.prescription_gy),
    )


def _prospect(name: str, goal: Goal, is_hard: bool, predicted: PredictedDvh, prescription_gy: float) -> Prospect | None:
    """The rule's metric on the curve at each of the calibrated chances, from the coldest to the hottest."""
    rule = goal.for_volume(predicted.volume_cc)
    curves = predicted.calibration.curves(predicted.estimate)
    dvhs = [Dvh.from_curve(curve, predicted.volume_cc) for curve in curves]
    values = np.array([rule.metric.of(dvh, prescription_gy) for dvh in (predicted.dvh, *dvhs)], float)
    if np.isnan(values).any() or rule.metric.kind == "HI":
        return None
    expected, values = float(values[0]), values[1:]
    edges = sorted(float(values[index]) for index in BAND_LEVELS)
    met = [rule.is_met_by(edge) for edge in edges]
    answer: Answer = "yes" if all(met) else "uncertain" if any(met) else "no"
    # The chances are symmetric, so sorted values are the metric's own quantiles whichever way it runs.
    tie = {"<=": -1e-9, ">=": 1e-9}.get(rule.sign, 0)
    below = float(np.interp(rule.value, np.sort(values) + tie, CHANCES))
    highest, interval = None, None
    if rule.spares and not rule.metric.needs_prescription:
        central_and_edges = predicted.dvh, *(dvhs[index] for index in BAND_LEVELS)
        rooms = [prescription_gy * rule.headroom(dvh, prescription_gy) for dvh in central_and_edges]
        if np.isfinite(rooms[0]):
            highest, interval = rooms[0], (rooms[2], min(rooms[1], 1000.0))
    chance = below if rule.sign == "<=" else 1 - below
    return Prospect(
        name, str(rule), rule.metric.unit, is_hard, expected, (edges[0], edges[1]), chance, answer, highest, interval
    )
