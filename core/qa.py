"""A plan against its prediction: avoidable dose, coverage and limits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .avoidable import Place, lie_abreast, place_of_excess
from .calibration import FLAGGED_MEASURES, Measure, agreement_score, excess_score, measure_of
from .case import PlannedDose
from .dvh import VOLUME_PERCENT, Dvh, dvh_on_grid
from .errors import InputError
from .goals import GoalResult, organ_goals, target_goals
from .grid import Dose
from .metrics import FineMeasure
from .model import PredictedDvh, Prediction
from .objective import Objective
from .organ_objectives import recovering_objective
from .patient import Level, Organ, Part, Patient

COVERAGE_PERCENT = (95, 98)
_SHOWN_GY = 0.05  # a smaller shortfall would read as none in the report
_TRADED_SHARE = 1 / 3  # of an organ's excess, that another must have gained for the two to be a trade
_WHOLE_COURSE = 0.6  # of the prescription; one fraction of several is at most half


@dataclass(frozen=True)
class Excess:
    """Planned against predicted, in one measure of the region that is optimized.

    It `is_gain` if it lies as far below the prediction as a flagged one lies above.
    """

    measure: Measure
    planned_gy: float
    predicted_gy: float
    is_flagged: bool
    is_gain: bool = False

    @property
    def avoidable_gy(self) -> float:
        return max(self.planned_gy - self.predicted_gy, 0.0)

    @property
    def label(self) -> str:
        return "mean" if self.measure == "mean" else "EUD"


@dataclass(frozen=True)
class Trade:
    """An organ beside a flagged one, whose mean dose is `gain_gy` lower than predicted."""

    organ: Organ
    gain_gy: float


@dataclass(frozen=True)
class OrganResult:
    """`excesses` is empty where avoidable dose could not be assessed. `percentile` ranks the mean dose among similar
    patients, and `bin_percentiles` the volume in each of their dose bins. A flagged organ has the `place` of its
    excess, the objective for its `recovery`, and the `trades` that it may have lost.
    """

    organ: Organ
    excesses: tuple[Excess, ...]
    goals: tuple[GoalResult, ...]
    agreement_score: float | None = None
    percentile: float | None = None
    bin_percentiles: tuple[float, ...] = ()
    place: Place | None = None
    recovery: Objective | None = None
    trades: tuple[Trade, ...] = ()

    @property
    def worst(self) -> Excess | None:
        return max(self.excesses, key=lambda excess: (excess.is_flagged, excess.avoidable_gy), default=None)

    @property
    def is_flagged(self) -> bool:
        return any(excess.is_flagged for excess in self.excesses)

    @property
    def broken_limits(self) -> list[GoalResult]:
        return [goal for goal in self.goals if goal.is_hard_limit and goal.is_met is False]

    @property
    def finding(self) -> str | None:
        """In plain sentences: how much dose looks avoidable, where, and to which organ it may have been lost."""
        if not (self.is_flagged and (worst := self.worst)):
            return None
        region = " outside the targets" if self.organ.rules.minus_targets else ""
        text = (
            f"{self.organ.whole.name} has about {worst.avoidable_gy:.1f} Gy of avoidable dose: its "
            f"{worst.label}{region} is {worst.planned_gy:.1f} Gy, against {worst.predicted_gy:.1f} Gy predicted."
        )
        if self.place:
            text += f" Most of it lies {self.place}."
        if self.trades:
            gains = " and ".join(f"{trade.organ.whole.name} {trade.gain_gy:.1f} Gy" for trade in self.trades)
            text += f" This looks like a trade, with {gains} below the predicted mean."
        return text

    @property
    def remedy(self) -> str | None:
        """The objective for its recovery, as a sentence."""
        if not (objective := self.recovery):
            return None
        measure = "mean dose" if objective.a == 1 else f"EUD (a = {objective.a:g})"
        cost = f" That may cost {' and '.join(t.organ.whole.name for t in self.trades)} dose." if self.trades else ""
        return f"To recover it, hold the {measure} of {objective.structure} to {objective.dose_gy:.1f} Gy.{cost}"


@dataclass(frozen=True)
class Coverage:
    """`least_gy` is the lower edge of the predicted band, or the prescription if that is less."""

    volume_percent: float
    planned_gy: float
    predicted_gy: float
    least_gy: float

    @property
    def is_low(self) -> bool:
        return self.planned_gy < self.least_gy - _SHOWN_GY


@dataclass(frozen=True)
class TargetResult:
    part: Part
    prescription_gy: float
    coverage: tuple[Coverage, ...]
    goals: tuple[GoalResult, ...]

    @property
    def is_flagged(self) -> bool:
        return any(point.is_low for point in self.coverage)


@dataclass(frozen=True, eq=False)
class Check:
    """`gaps` say why the check is incomplete; `dvhs` are on the grid, like the prediction."""

    organs: tuple[OrganResult, ...]
    targets: tuple[TargetResult, ...]
    dvhs: dict[Part, Dvh]
    gaps: tuple[str, ...]
    is_trial_dose: bool
    unchecked_limits: tuple[str, ...]  # organs that have hard limits and no contours
    normalization: str = ""

    @property
    def is_complete(self) -> bool:
        return not self.gaps

    @property
    def is_flagged(self) -> bool:
        return bool(self.flags)

    @property
    def verdict(self) -> str:
        if not self.is_complete:
            return "Incomplete, and flagged" if self.is_flagged else "Incomplete"
        return "Flagged" if self.is_flagged else "No flags"

    @cached_property
    def flags(self) -> tuple[str, ...]:
        """Why the plan is flagged, gravest first."""
        return (*self._limit_flags(), *self._coverage_flags(), *self._avoidable_flags())

    @property
    def agreement_score(self) -> float:
        """The sum over organs, in which a trade between two of them cancels."""
        return sum(result.agreement_score or 0 for result in self.organs)

    @property
    def goals(self) -> list[GoalResult]:
        return [goal for result in (*self.targets, *self.organs) for goal in result.goals]

    def _limit_flags(self) -> Iterator[str]:
        for goal in (goal for result in self.organs for goal in result.broken_limits):
            achieved = "" if goal.achieved is None else f", with {goal.achieved:.2f} {goal.rule.metric.unit}"
            yield f"{goal.structure} breaks its hard limit {goal.rule}{achieved}."

    def _coverage_flags(self) -> Iterator[str]:
        for target in self.targets:
            if point := next((point for point in target.coverage if point.is_low), None):
                yield (
                    f"{target.part.name} is covered less than predicted: D{point.volume_percent:g}% is "
                    f"{point.planned_gy:.1f} Gy, where at least {point.least_gy:.1f} Gy is expected. "
                    "Any sparing may have been bought with coverage."
                )

    def _avoidable_flags(self) -> Iterator[str]:
        for result in self.organs:
            if result.is_flagged:
                yield " ".join(filter(None, (result.finding, result.remedy)))


def require_whole_course(patient: Patient, planned: PlannedDose) -> None:
    if planned.is_weighted:
        raise InputError("The dose is biologically weighted; limits and models are in physical dose. Export that.")
    if not planned.may_be_partial:
        return
    top = patient.levels[0].whole
    median_gy = dvh_on_grid(patient.voxels(top), patient.grid, planned.dose).dose_at(50)
    if median_gy < _WHOLE_COURSE * patient.prescription_gy:
        raise InputError(
            f"The dose is not that of the whole course: '{top.name}' is prescribed {patient.prescription_gy:g} Gy and "
            f"has a median of {median_gy:.1f} Gy. Export the dose of the whole plan."
        )


def check_dose(patient: Patient, prediction: Prediction, planned: PlannedDose) -> Check:
    require_whole_course(patient, planned)
    dvhs = {part: dvh_on_grid(patient.voxels(part), patient.grid, planned.dose) for part in patient.parts}
    measure = FineMeasure(planned.dose, patient.body)
    organs = tuple(_organ_result(patient, organ, prediction, dvhs, measure) for organ in patient.organs)
    organs = _explained(organs, patient, prediction, planned.dose)
    targets = tuple(
        TargetResult(
            part,
            level.prescription_gy,
            tuple(_coverage(level, dvhs[part], prediction.dvhs[part])) if part in level.targets else (),
            tuple(target_goals(patient, level, part, measure)),
        )
        for level in patient.levels
        for part in dict.fromkeys((*level.targets, level.whole))
    )
    gaps = (*filter(None, [planned.stale]), *_gaps(patient, organs, dvhs))
    unchecked = tuple(missing.slot for missing in patient.missing if missing.rules.hard_limits)
    return Check(organs, targets, dvhs, gaps, planned.is_trial, unchecked)


def _organ_result(
    patient: Patient, organ: Organ, prediction: Prediction, dvhs: dict[Part, Dvh], measure: FineMeasure
) -> OrganResult:
    part = organ.optimized
    excesses = excesses_of(patient, organ, prediction.dvhs[part], dvhs[part]) if part else ()
    result = OrganResult(organ, excesses, tuple(organ_goals(patient, organ, measure)))
    if not result.excesses or not dvhs[organ.whole].is_known:
        return result
    predicted, curve = prediction.dvhs[organ.whole], dvhs[organ.whole].curve_gy()
    result = replace(result, agreement_score=agreement_score(curve, predicted.dose_gy) / patient.prescription_gy)
    median_gy = float(dvhs[patient.levels[0].whole].dose_at(50))
    if predicted.similar is None or median_gy == 0:
        return result
    overall, by_bin = predicted.similar.percentiles(curve / median_gy)
    return replace(result, percentile=overall, bin_percentiles=tuple(by_bin.tolist()))


def excesses_of(patient: Patient, organ: Organ, predicted: PredictedDvh, planned: Dvh) -> tuple[Excess, ...]:
    """Both DVHs are of the region that is optimized."""
    if not (organ.is_spared and planned.is_known and predicted.is_learned):
        return ()
    curve, eud_a, excesses = planned.curve_gy(), organ.rules.eud_a, []
    for measure in FLAGGED_MEASURES:
        planned_gy, predicted_gy = measure_of(curve, measure, eud_a), predicted.measure_gy(measure, eud_a)
        score = excess_score(curve, predicted.estimate, measure, eud_a)
        stands_out = (
            abs(score) > predicted.calibration.flag_above
            and abs(planned_gy - predicted_gy) >= patient.protocol.flags.smallest
        )
        excesses.append(Excess(measure, planned_gy, predicted_gy, stands_out and score > 0, stands_out and score < 0))
    return tuple(excesses)


def _explained(
    results: tuple[OrganResult, ...], patient: Patient, prediction: Prediction, planned: Dose
) -> tuple[OrganResult, ...]:
    if not any(result.is_flagged for result in results):
        return results
    predicted = prediction.dose or (prediction.make_dose() if prediction.make_dose else None)

    def explained(result: OrganResult) -> OrganResult:
        organ, part, worst = result.organ, result.organ.optimized, result.worst
        if not (part and worst and worst.is_flagged):
            return result
        eud_a = 1.0 if worst.measure == "mean" else organ.rules.eud_a
        return replace(
            result,
            place=place_of_excess(patient, part, planned, prediction.dvhs[part].dose_gy, predicted, eud_a),
            recovery=recovering_objective(patient, organ, part, eud_a, worst.predicted_gy),
            trades=tuple(_trades(patient, organ, worst.avoidable_gy, results)),
        )

    return tuple(map(explained, results))


def _trades(patient: Patient, loser: Organ, loss_gy: float, results: tuple[OrganResult, ...]) -> Iterator[Trade]:
    for other in (result for result in results if not result.is_flagged):
        for mean in (excess for excess in other.excesses if excess.measure == "mean" and excess.is_gain):
            gain_gy = mean.predicted_gy - mean.planned_gy
            if gain_gy >= _TRADED_SHARE * loss_gy and lie_abreast(patient, loser.whole, other.organ.whole):
                yield Trade(other.organ, gain_gy)


def _coverage(level: Level, planned: Dvh, predicted: PredictedDvh) -> Iterator[Coverage]:
    for percent in COVERAGE_PERCENT:
        expected_gy, lower_gy = (np.interp(percent, VOLUME_PERCENT, c) for c in (predicted.dose_gy, predicted.lower_gy))
        least_gy = min(float(lower_gy), level.prescription_gy)
        yield Coverage(percent, float(planned.dose_at(percent)), float(expected_gy), least_gy)


def _gaps(patient: Patient, organs: tuple[OrganResult, ...], dvhs: dict[Part, Dvh]) -> Iterator[str]:
    yield from (str(missing) for missing in patient.missing if missing.leaves_check_incomplete)
    for result in organs:
        organ, dvh = result.organ, dvhs[result.organ.whole]
        if not dvh.is_known:
            yield f"{dvh.uncovered_share:.1%} of {organ.whole.name} lies outside the dose grid. Enlarge the grid."
        elif unknown := [goal for goal in result.goals if goal.is_hard_limit and goal.is_met is None]:
            cause = "no GTV was found" if organ.judged is None else "it reaches beyond the dose grid"
            yield f"The hard limit {unknown[0].rule} of {organ.whole.name} could not be evaluated: {cause}."
        elif organ.rules.required and organ.is_spared and organ.optimized and not result.excesses:
            yield f"{organ.whole.name} could not be checked for avoidable dose."
