"""Clinical goals and hard limits, judged in the fine sampling."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..anatomy.matched_case import DoseLevel, MatchedCase, Organ, Roi, level_goals
from ..dosimetry.fine_measure import FineMeasure
from ..geometry.structure import Region
from ..protocol.goals import Goal, in_schedule
from ..protocol.rules import Rule

_MARGINAL = 0.005  # about what two planning systems' DVHs differ by


@dataclass(frozen=True)
class GoalResult:
    """`achieved` and `is_met` are None where they cannot be known. `excess_gy` is the dose by which it is missed."""

    structure: str
    rule: Rule
    source: str
    is_hard_limit: bool
    achieved: float | None = None
    is_met: bool | None = None
    excess_gy: float = 0.0
    region: Region | None = None

    @property
    def is_broken(self) -> bool:
        return self.is_hard_limit and self.is_met is False

    @property
    def outcome(self) -> str:
        if self.is_met is None:
            return "Not known"
        if self.is_met:
            return "Met"
        if self.is_hard_limit:
            return "Broken"
        is_marginal = self.achieved is not None and abs(self.achieved - self.rule.value) <= _MARGINAL * self.rule.value
        return "Within 0.5%" if is_marginal else "Missed"


@dataclass(frozen=True)
class TargetRule:
    """A goal or limit of the targets, with the region that it is judged on."""

    goal: Goal
    is_hard_limit: bool
    name: str
    region: Region


def organ_goals(patient: MatchedCase, organ: Organ, measure: FineMeasure) -> Iterator[GoalResult]:
    """Yields the result of each of the organ's hard limits and goals."""
    for is_hard, goals in ((True, organ.hard_limits), (False, organ.goals)):
        for goal in goals:
            if organ.judged is None:
                rule = goal.for_volume(patient.voxels(organ.whole).volume_cc)
                yield GoalResult(organ.whole.name, rule, goal.source, is_hard)
            else:
                name, region = organ.judged.name, organ.judged.region
                own = as_tightened(patient, goal, region) if is_hard else goal
                yield judge(own, name, region, patient.prescription_gy, measure, is_hard)


def as_tightened(patient: MatchedCase, limit: Goal, region: Region) -> Goal:
    """Returns the hard limit at the dose that the planner has lowered its objective to, if they have."""
    if (dose_gy := patient.tightened.get((region, str(limit.rule)))) is None:
        return limit
    rule = limit.for_volume(patient.voxelizer.volume_cc(region))
    return Goal.model_construct(rule=rule.with_dose(dose_gy), source=f"set by the planner, in place of {rule}")


def target_rules(patient: MatchedCase, level: DoseLevel, part: Roi, measure: FineMeasure) -> Iterator[TargetRule]:
    """Yields the goals for this part of a level: coverage on each target, hot spots clear of higher levels.

    Conformity is judged on each target if all lie apart, as metastases do, and otherwise on the highest level.
    """
    is_top = level is patient.levels[0]
    for goal, is_hard in level_goals(patient, level):
        name, region = part.name, part.region
        if goal.rule.metric.needs_surroundings:
            if part not in _judged_on_conformity(patient, measure):
                continue
        elif goal.rule.sign == "<=" and not is_top:
            name = f"{part.name} minus higher levels"
            region = patient.without_higher(level, patient.protocol.targets.level_gap)
            if part is not level.whole or patient.voxelizer.volume_cc(region) == 0:
                continue
        elif part not in level.targets:
            continue
        yield TargetRule(as_tightened(patient, goal, region) if is_hard else goal, is_hard, name, region)


def _judged_on_conformity(patient: MatchedCase, measure: FineMeasure) -> list[Roi]:
    targets = patient.targets
    lie_apart = all(len(measure.lesions_apart_from(part.region)) == len(targets) - 1 for part in targets)
    return targets if lie_apart else [patient.levels[0].whole]


def judge(
    goal: Goal, name: str, region: Region, prescription_gy: float, measure: FineMeasure, is_hard: bool
) -> GoalResult:
    """Evaluates the goal on the region. `prescription_gy` is what its percentages of dose refer to."""
    dvh = measure.dvh(region)
    rule = goal.for_volume(dvh.volume_cc)
    metric, achieved = rule.metric, measure.value(rule.metric, region, prescription_gy)
    if achieved is None and dvh.is_known and metric.is_maximum:
        # The rule stands for a maximum, which a structure that is smaller than its volume has too.
        achieved = metric.as_maximum().of(dvh, prescription_gy)
    is_met = None if achieved is None else rule.is_met_by(achieved)
    if achieved is None and rule.spares and dvh.volume_cc > 0:
        if dvh.is_known:
            # The structure is smaller than the rule's volume: so much of it cannot be hot, nor be spared.
            is_met = metric.kind == "D"
        elif (least := metric.of(dvh.with_uncovered_at_zero(), prescription_gy)) is not None:
            is_met = None if rule.is_met_by(least) else False
    excess_gy = rule.missed_by_gy(dvh.with_uncovered_at_zero(), prescription_gy) if is_met is False else 0.0
    return GoalResult(name, rule, goal.source, is_hard, achieved, is_met, excess_gy, region)


def goal_regions(patient: MatchedCase) -> Iterator[tuple[str, Roi | None, Goal, bool, float]]:
    """Yields each goal with its structure's name, the part whose DVH decides it if there is one, whether it is a hard
    limit, and the prescription in Gy that it refers to.
    """
    for organ in patient.organs:
        for goal in organ.hard_limits + organ.goals:
            name = (organ.judged or organ.whole).name
            yield name, organ.judged, goal, goal in organ.hard_limits, patient.prescription_gy
    for level in patient.levels:
        for part in level.targets:
            for goal, is_hard in level_goals(patient, level):
                is_whole = goal.rule.sign == ">=" or level is patient.levels[0]
                yield part.name, part if is_whole else None, goal, is_hard, level.prescription_gy
    for goal in in_schedule(patient.protocol.body.hard_limits, patient.schedule):
        yield patient.body.name, None, goal, True, patient.prescription_gy
