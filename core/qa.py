"""A plan against its prediction: avoidable dose, coverage and limits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .avoidable import lie_abreast, place_of_excess
from .calibration import FLAGGED_MEASURES, agreement_score, excess_score, measure_of
from .case import PlannedDose
from .dvh import VOLUME_PERCENT, Dvh, dvh_on_grid
from .errors import InputError
from .findings import Check, Coverage, Excess, OrganResult, TargetResult, Trade
from .goals import organ_goals, target_goals
from .grid import Dose
from .metrics import FineMeasure
from .model import PredictedDvh, Prediction
from .organ_objectives import recovering_objective
from .patient import Level, Organ, Part, Patient

COVERAGE_PERCENT = (95, 98)
_TRADED_SHARE = 1 / 3  # of an organ's excess, that another must have gained for the two to be a trade
_WHOLE_COURSE = 0.6  # of the prescription; one fraction of several is at most half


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


def dvhs_of(patient: Patient, dose: Dose) -> dict[Part, Dvh]:
    """On the grid, like the prediction."""
    return {part: dvh_on_grid(patient.voxels(part), patient.grid, dose) for part in patient.parts}


def check_dose(patient: Patient, prediction: Prediction, planned: PlannedDose) -> Check:
    require_whole_course(patient, planned)
    dvhs = dvhs_of(patient, planned.dose)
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
    return Check(organs, targets, dvhs, gaps, planned.is_trial, unchecked, planned.normalization)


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
    predicted = prediction.dose or (prediction.make_dose(parts_only=True) if prediction.make_dose else None)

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
    yield from patient.doubts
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
