"""Clinical goals and hard limits, judged in the fine sampling."""

from collections.abc import Iterator
from dataclasses import dataclass

from .metrics import FineMeasure
from .patient import Level, Organ, Part, Patient
from .protocol.rules import Rule
from .protocol.schema import Goal, in_schedule
from .structure import Region


@dataclass(frozen=True)
class GoalResult:
    """`achieved` and `is_met` are None where they cannot be known."""

    structure: str
    rule: Rule
    source: str
    is_hard_limit: bool
    achieved: float | None = None
    is_met: bool | None = None

    @property
    def outcome(self) -> str:
        if self.is_met is None:
            return "Not known"
        return "Met" if self.is_met else "Broken" if self.is_hard_limit else "Missed"


def organ_goals(patient: Patient, organ: Organ, measure: FineMeasure) -> Iterator[GoalResult]:
    for is_hard, goals in ((True, organ.hard_limits), (False, organ.goals)):
        for goal in goals:
            if organ.judged is None:
                rule = goal.for_volume(patient.voxels(organ.whole).volume_cc)
                yield GoalResult(organ.whole.name, rule, goal.source, is_hard)
            else:
                yield _judge(goal, organ.judged.name, organ.judged.region, patient.prescription_gy, measure, is_hard)


def target_goals(patient: Patient, level: Level, part: Part, measure: FineMeasure) -> Iterator[GoalResult]:
    """Coverage is judged on each whole target, hot spots clear of the higher levels, conformity on the top level."""
    is_top = level is patient.levels[0]
    for goal in in_schedule(patient.protocol.targets.goals, patient.schedule):
        name, region = part.name, part.region
        if goal.rule.metric.needs_surroundings:
            if not (is_top and part is level.whole):
                continue
        elif goal.rule.sign == "<=" and not is_top:
            name = f"{part.name} minus higher levels"
            region = patient.without_higher(level, patient.protocol.targets.level_gap)
            if part is not level.whole or patient.voxelizer.volume_cc(region) == 0:
                continue
        elif part not in level.targets:
            continue
        yield _judge(goal, name, region, level.prescription_gy, measure, False)


def _judge(
    goal: Goal, name: str, region: Region, prescription_gy: float, measure: FineMeasure, is_hard: bool
) -> GoalResult:
    dvh = measure.dvh(region)
    rule = goal.for_volume(dvh.volume_cc)
    achieved = measure.value(rule.metric, region, prescription_gy)
    is_met = None if achieved is None else rule.is_met_by(achieved)
    if achieved is None and rule.spares and dvh.volume_cc > 0:
        if dvh.is_known:
            # The structure is smaller than the rule's volume: so much of it cannot be hot, nor be spared.
            is_met = rule.metric.kind == "D"
        elif (least := rule.metric.of(dvh.with_uncovered_at_zero(), prescription_gy)) is not None:
            is_met = None if rule.is_met_by(least) else False
    return GoalResult(name, rule, goal.source, is_hard, achieved, is_met)


def goal_regions(patient: Patient) -> Iterator[tuple[str, Part | None, Goal, bool, float]]:
    """Each goal with its structure's name, the part whose DVH decides it if there is one, whether it is a hard limit,
    and the prescription that it refers to.
    """
    for organ in patient.organs:
        for goal in organ.hard_limits + organ.goals:
            name = (organ.judged or organ.whole).name
            yield name, organ.judged, goal, goal in organ.hard_limits, patient.prescription_gy
    for level in patient.levels:
        for part in level.targets:
            for goal in in_schedule(patient.protocol.targets.goals, patient.schedule):
                is_whole = goal.rule.sign == ">=" or level is patient.levels[0]
                yield part.name, part if is_whole else None, goal, False, level.prescription_gy
