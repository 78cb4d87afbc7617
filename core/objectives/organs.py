"""Objectives for organs: alpha x cOAR x prediction, never looser than a hard limit (Cao 2020)."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..anatomy.matched_case import MatchedCase, Organ, Roi
from ..models.calibration import Measure
from ..models.model import PredictedDvh, Prediction
from ..plan.objective import Objective, ObjectiveType
from ..protocol.goals import Goal
from ..protocol.objective_settings import Push

_SCATTER = 0.02  # of the prescription: below it, a DVH point or a push would only fight leakage
_GOAL_AIM = 0.97  # a penalty only pushes once it is passed
_NEAR_MAXIMUM_CC = 1.0
_NEAR_MAXIMUM_PERCENT = 2.0


def organ_objectives(
    patient: MatchedCase, organ: Organ, prediction: Prediction | None, alpha: float | None = None
) -> Iterator[Objective]:
    """Yields the organ's objectives and hard limits. Without a usable prediction, its goals are the objectives."""
    protocol, weight = patient.protocol, patient.weight_of(organ)
    if (part := organ.optimized) and organ.is_spared and patient.outside_body_share(part) < 1:
        if prediction and prediction.dvhs[part].is_learned:
            wanted = list(_predicted(patient, organ, part, prediction.dvhs[part], weight, alpha or protocol.alpha))
            wanted += _goals_in_reach(patient, organ, prediction)
        else:
            wanted = [_fixed(patient, part, goal, weight, "goal") for goal in organ.goals]
        yield from (_capped(patient, organ, objective) for objective in wanted)
    for limit in organ.hard_limits:
        # Without the contour that the limit is defined on, the whole organ stands in.
        objective = _fixed(patient, organ.judged or organ.whole, limit, protocol.weights.hard_limit, "hard limit")
        capped = _capped(patient, organ, objective)
        yield replace(capped, is_hard_limit=True, is_constraint=organ.is_critical, limit=str(limit.rule))


def tightened_goals(patient: MatchedCase, organ: Organ, alpha: float) -> Iterator[Objective]:
    """Yields the fixed objectives of a planner who asks for a share `alpha` of each goal and limit."""
    weight, part = patient.weight_of(organ), organ.optimized
    yield from (objective for objective in organ_objectives(patient, organ, None) if objective.is_hard_limit)
    if part and organ.is_spared and patient.outside_body_share(part) < 1:
        for goal in organ.goals + organ.hard_limits if alpha < 1 else organ.goals:
            item = _fixed(patient, part, goal, weight, "goal")
            item = replace(item, dose_gy=alpha * item.dose_gy, source=f"α {alpha:g} × {item.source}", alpha=alpha)
            yield _capped(patient, organ, item)


def recovering_objective(patient: MatchedCase, organ: Organ, part: Roi, eud_a: float, predicted_gy: float) -> Objective:
    """Returns the EUD objective that takes back a flagged excess. With cOAR it could be looser than the plan."""
    alpha, weight = patient.protocol.alpha, patient.weight_of(organ)
    source = f"α {alpha:g} × predicted {'mean' if eud_a == 1 else 'EUD'} {predicted_gy:.2f} Gy"
    objective = Objective(part.name, part.region, "max_eud", alpha * predicted_gy, weight, source, a=eud_a)
    return _capped(patient, organ, replace(objective, predicted_gy=predicted_gy, c_oar=1.0, alpha=alpha))


def sparing_objectives(organs: Iterable[Organ], weight: float = 1.0) -> list[Objective]:
    """Returns one equal push towards zero dose for every organ, as in the Pareto library of Wall 2017."""
    source = "as low as the other objectives allow"
    parts = [organ.optimized for organ in organs if organ.optimized]
    return [Objective(part.name, part.region, "max_eud", 0.0, weight, source, a=2.0) for part in parts]


def _predicted(
    patient: MatchedCase, organ: Organ, part: Roi, dvh: PredictedDvh, weight: float, alpha: float
) -> Iterator[Objective]:
    eud_a = organ.rules.eud_a
    measures: list[tuple[Measure, ObjectiveType, float | None, str]] = []
    if patient.protocol.eud_objectives:
        measures.append(("eud", "max_eud", eud_a, "EUD"))
    has_mean_goal = any(goal.rule.metric.kind == "Mean" for goal in organ.goals + organ.hard_limits)
    if has_mean_goal and not (measures and eud_a == 1):
        measures.append(("mean", "max_eud", 1.0, "mean"))
    if organ.rules.corrected_max:
        measures.append(("max", "max_dose", None, "maximum"))
    for measure, kind, a, label in measures if dvh.estimate.points is None else ():
        predicted_gy, c_oar = dvh.measure_gy(measure, eud_a), dvh.calibration.c_oar[measure]
        source = f"α {alpha:g} × cOAR {c_oar:.3f} × predicted {label} {predicted_gy:.2f} Gy"
        objective = Objective(part.name, part.region, kind, alpha * c_oar * predicted_gy, weight, source, a=a)
        yield replace(objective, predicted_gy=predicted_gy, c_oar=c_oar, alpha=alpha)
    yield from _pushed(patient, organ, part, dvh, alpha)


def _pushed(patient: MatchedCase, organ: Organ, part: Roi, dvh: PredictedDvh, alpha: float) -> Iterator[Objective]:
    """The DVH points, and the light pulls that the protocol adds."""
    protocol, own_points = patient.protocol, dvh.estimate.points
    wanted: list[tuple[ObjectiveType, float | None, str, float, Push | None]] = []
    if own_points is None:
        wanted.append(("max_mean", None, "mean", dvh.measure_gy("mean", 1), protocol.mean_push))
        if organ.rules.corrected_max:
            wanted.append(("max_dose", None, "maximum", dvh.measure_gy("max", 1), protocol.max_push))
    for percent in protocol.dvh_points if own_points is None else own_points:
        wanted.append(("max_dvh", percent, f"D{percent:g}%", float(dvh.dvh.dose_at(percent)), protocol.dvh_push))
    for kind, percent, label, predicted_gy, push in wanted:
        if push and predicted_gy >= _SCATTER * patient.prescription_gy:
            share, weight = push.dose / 100, patient.weight_of(organ) * (push.weight / 100)
            factors = f"α {alpha:g} × push {share:g}" if share < 1 else f"α {alpha:g}"
            source = f"{factors} × predicted {label} {predicted_gy:.2f} Gy"
            objective = Objective(part.name, part.region, kind, alpha * share * predicted_gy, weight, source, percent)
            yield replace(objective, predicted_gy=predicted_gy, alpha=alpha * share, push=share)


def _goals_in_reach(patient: MatchedCase, organ: Organ, prediction: Prediction) -> Iterator[Objective]:
    """A goal that is predicted to be close is asked for, on the structure on which it is judged."""
    reach, part = patient.protocol.goal_reach, organ.judged
    if reach is None or part is None or not prediction.dvhs[part].is_learned:
        return
    dvh = prediction.dvhs[part].dvh
    for goal in organ.goals:
        headroom = goal.for_volume(dvh.volume_cc).headroom(dvh, patient.prescription_gy)
        if abs(headroom - 1) <= reach / 100:
            objective = _fixed(patient, part, goal, patient.protocol.weights.goal, "goal")
            source = f"{_GOAL_AIM:.0%} of the {objective.source}, which is predicted to be close"
            yield replace(objective, dose_gy=_GOAL_AIM * objective.dose_gy, source=source, limited_by=None)


def _fixed(patient: MatchedCase, part: Roi, goal: Goal, weight: float, label: str) -> Objective:
    """A rule as an objective in its own metric."""
    volume_cc = patient.voxels(part).volume_cc
    rule = goal.for_volume(volume_cc)
    dose_gy, hot_cc = rule.dose_gy(patient.prescription_gy), rule.hot_cc(volume_cc)
    source = f"protocol {label} {rule} ({goal.source})"
    if rule.metric.kind == "EUD":
        a = rule.metric.argument
        return Objective(part.name, part.region, "max_eud", dose_gy, weight, source, a=a, limited_by=str(rule))
    if hot_cc:
        return Objective(part.name, part.region, "max_dvh", dose_gy, weight, source, 100 * hot_cc / volume_cc)
    return Objective(part.name, part.region, "max_mean" if hot_cc is None else "max_dose", dose_gy, weight, source)


def _capped(patient: MatchedCase, organ: Organ, objective: Objective) -> Objective:
    volume_cc = patient.voxels(organ.judged or organ.whole).volume_cc
    capped = objective
    for limit in organ.hard_limits:
        rule = limit.for_volume(volume_cc)
        limit_gy, hot_cc = rule.dose_gy(patient.prescription_gy), rule.hot_cc(volume_cc)
        if hot_cc is None:
            # An EUD rises with its exponent, so a limit on one bounds all with a lower exponent.
            a = 1.0 if objective.type == "max_mean" else objective.a
            bounds_it = a is not None and a <= (rule.metric.argument or 1)
        elif objective.is_prediction and hot_cc <= max(_NEAR_MAXIMUM_CC, _NEAR_MAXIMUM_PERCENT / 100 * volume_cc):
            bounds_it = True
        else:
            own_cc = (objective.volume_percent or 0) / 100 * patient.voxelizer.volume_cc(objective.region)
            bounds_it = own_cc >= hot_cc
        if bounds_it and limit_gy < capped.dose_gy:
            source = f"hard limit {rule} ({limit.source}), in place of {objective.source}"
            capped = replace(objective, dose_gy=limit_gy, limited_by=str(rule), source=source)
    return capped
