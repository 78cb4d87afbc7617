"""The protocol file: what a clinic asks of plans for one site."""

import math
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    PlainValidator,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ..base.errors import InputError
from ..base.yaml_reader import Cc, Degrees, Gy, Keyword, Mm, Number, OneOrMore, Percent, Section, is_typed, typed_within
from ..naming.names import recognise
from ..naming.vocabulary import Vocabulary
from ..plan.case import Beam
from .rules import Rule, implausible, parse_rule

FORMAT = 1
_MOST_GY = 200.0  # above the centre of any stereotactic target


def _known_format(version: int) -> int:
    if version != FORMAT:
        raise ValueError(f"this priorplan reads format {FORMAT}, not {version}; install a newer priorplan")
    return version


Format = Annotated[int, AfterValidator(_known_format)]
Priority = Annotated[Literal["critical", "high", "medium", "low"], Keyword]
Text = Annotated[str, Field(min_length=1)]
Names = Annotated[tuple[Text, ...], OneOrMore]
Weight = Annotated[Number, Field(gt=0, le=1e6)]
Distance = Annotated[Mm, Field(le=100)]


class Schedule(Section):
    fractions: Annotated[tuple[Annotated[int, Field(gt=0)], ...], OneOrMore, Field(min_length=1)]
    dose_levels: Annotated[
        tuple[Annotated[Gy, Field(gt=0), typed_within(1, _MOST_GY, "Gy")], ...], OneOrMore, Field(min_length=1)
    ]


class Goal(Section):
    """A rule with its source. Without `schedule` it holds for all; `table` gives its value by structure volume."""

    rule: Annotated[Rule, PlainValidator(parse_rule)]
    source: Text
    schedule: str | None = None
    table: dict[Cc, Number] = Field(default_factory=dict)

    most_gy: ClassVar[float] = 120.0  # above the tolerance of any organ

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.rule.sign == "=":
            raise ValueError("a goal or limit needs <= or >=")
        if math.isnan(self.rule.value) != bool(self.table):
            raise ValueError("a rule that says 'table' and the key 'table' go together")
        return self

    @model_validator(mode="after")
    def _is_plausible(self, info: ValidationInfo) -> Self:
        if is_typed(info) and (slip := self.slip):
            raise ValueError(slip)
        return self

    @property
    def slip(self) -> str | None:
        """Says so if a number in it cannot be meant, as when cGy were typed for Gy."""
        rules = [replace(self.rule, value=value) for value in self.table.values()] or [self.rule]
        return next(filter(None, (implausible(rule, self.most_gy) for rule in rules)), None)

    def for_volume(self, volume_cc: float) -> Rule:
        if not self.table:
            return self.rule
        volumes, values = zip(*sorted(self.table.items()), strict=True)
        return replace(self.rule, value=round(float(np.interp(volume_cc, volumes, values)), 2))


GoalT = TypeVar("GoalT", bound=Goal)


class TargetGoal(Goal):
    """`levels` says whether it holds for the highest dose level, the lower ones, or all."""

    levels: Annotated[Literal["all", "highest", "lower"], Keyword] = "all"

    most_gy: ClassVar[float] = _MOST_GY

    def holds_for(self, is_highest: bool) -> bool:
        return self.levels in ("all", "highest" if is_highest else "lower")


class TargetObjective(Section):
    """`dose` is relative to the prescription of each level."""

    type: Annotated[Literal["min_dose", "min_dvh", "uniform_dose", "max_dvh", "max_dose"], Keyword]
    dose: Annotated[Percent, typed_within(20, 300, "%")]
    volume: Annotated[Percent, Field(le=100)] | None = None
    weight: Weight

    @model_validator(mode="after")
    def _has_volume(self) -> Self:
        if self.type.endswith("_dvh") != (self.volume is not None):
            raise ValueError("min_dvh and max_dvh need a volume, and the other types take none")
        return self


class Ceiling(Section):
    """`dose` is relative to the highest prescription."""

    dose: Annotated[Percent, Field(gt=0)]
    weight: Weight


class Targets(Section):
    aliases: Names = ("PTV",)
    skin_margin: Distance
    level_gap: Distance
    objectives: tuple[TargetObjective, ...]
    lower_levels_max: Ceiling | None = None
    hard_limits: tuple[TargetGoal, ...] = ()
    goals: tuple[TargetGoal, ...] = ()

    @field_validator("objectives")
    @classmethod
    def _ask_for_dose(cls, objectives: tuple[TargetObjective, ...]) -> tuple[TargetObjective, ...]:
        if all(objective.type.startswith("max") for objective in objectives):
            raise ValueError("at least one objective must ask for dose: min_dose, min_dvh or uniform_dose")
        return objectives


class Body(Section):
    hard_limits: tuple[Goal, ...] = ()

    @field_validator("hard_limits")
    @classmethod
    def _limits_spare(cls, limits: tuple[Goal, ...]) -> tuple[Goal, ...]:
        return _sparing(limits)


def _sparing(goals: tuple[Goal, ...]) -> tuple[Goal, ...]:
    for goal in goals:
        if not goal.rule.spares or (goal.rule.metric.kind == "EUD" and goal.rule.metric.argument < 1):
            raise ValueError(f"'{goal.rule}' does not limit an organ's dose; check its sign and metric")
    return goals


class Ring(Section):
    inner: Distance
    outer: Distance
    max_dose: Annotated[Percent, typed_within(0, 300, "%")]
    weight: Weight

    @model_validator(mode="after")
    def _has_width(self) -> Self:
        if self.outer <= self.inner:
            raise ValueError("'outer' must be larger than 'inner'")
        return self


class NormalTissue(Section):
    """Dose outside the targets falls from `high_dose` at their surface to `low_dose` at `distance`."""

    high_dose: Annotated[Percent, typed_within(0, 300, "%")]
    low_dose: Annotated[Percent, typed_within(0, 300, "%")]
    distance: Annotated[Distance, Field(gt=0)]
    weight: Weight


class OrganRules(Section):
    aliases: Names = ()
    paired: bool = False
    required: bool = False
    priority: Priority
    eud_a: Annotated[Number, Field(ge=1, le=40)]
    eud_source: Text
    minus_targets: bool = False
    corrected_max: bool = False
    both_sides_of: str | None = None
    goals_minus: Annotated[Literal["gtv"], Keyword] | None = None
    prv_of: str | None = None
    margin: Distance | None = None
    hard_limits: tuple[Goal, ...] = ()
    goals: tuple[Goal, ...] = ()

    @field_validator("hard_limits")
    @classmethod
    def _limits_are_absolute(cls, limits: tuple[Goal, ...]) -> tuple[Goal, ...]:
        for limit in limits:
            if limit.rule.metric.needs_prescription:
                raise ValueError(f"'{limit.rule}' is relative to the prescription; a hard limit must be in Gy")
        return limits

    @field_validator("hard_limits", "goals")
    @classmethod
    def _rules_spare(cls, goals: tuple[Goal, ...]) -> tuple[Goal, ...]:
        return _sparing(goals)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.priority == "critical" and self.minus_targets:
            raise ValueError("a critical organ is never cropped by a target; remove minus_targets")
        if self.priority == "critical" and not self.hard_limits:
            raise ValueError("a critical organ needs a hard limit")
        if self.margin is not None and self.prv_of is None:
            raise ValueError("'margin' needs 'prv_of'")
        if self.paired and self.both_sides_of:
            raise ValueError("'paired' and 'both_sides_of' exclude each other")
        return self


class DefaultBeam(Section):
    """For a patient lying head first and supine. An arc runs clockwise from `gantry`."""

    gantry: Degrees
    arc: Degrees = 0.0
    couch: Degrees = 0.0

    def aimed_at(self, isocentre_mm: tuple[float, ...]) -> Beam:
        return Beam(isocentre_mm, self.gantry, self.arc, self.couch)


class Weights(Section):
    """By priority for predicted objectives, one for goals within reach, and one for hard limits."""

    critical: Weight = 30.0
    high: Weight = 30.0
    medium: Weight = 15.0
    low: Weight = 6.0
    goal: Weight = 200.0
    hard_limit: Weight = 1000.0


class Push(Section):
    """The share of the predicted dose at which an objective is set, and its share of the organ's weight."""

    dose: Annotated[Percent, Field(gt=0, le=100)] = 100.0
    weight: Annotated[Percent, Field(gt=0, le=1000)] = 100.0


class Flags(Section):
    false_alarms: Annotated[Percent, Field(gt=0, le=50)] = 5.0
    smallest: Annotated[Gy, typed_within(0, 20, "Gy")] = 1.0
    coverage: Annotated[Percent, Field(le=20)] = 1.5  # of the prescription, below the predicted band
    tissue: Annotated[Percent, Field(ge=1)] = 20.0  # of the remaining tissue's predicted mean


Hot = Annotated[Percent, Field(ge=100, le=400)]
Cold = Annotated[Percent, typed_within(20, 100, "%")]


class Safety(Section):
    """In percent of the highest prescription, or of a level's own where a level is meant. docs/checking.md has each.

    `tolerances` take the place of the usual ones, for organs that the protocol does not list.
    """

    hot_spot: Hot = 120.0
    hot_spot_review: Hot = 115.0
    outside_targets: Hot = 110.0
    far_from_targets: Annotated[Percent, Field(ge=20, le=400)] = 95.0
    lower_levels: Hot = 125.0
    target_median: Hot = 107.0
    target_d95: Hot = 115.0
    cold_spot: Cold = 80.0
    deep_cold_spot: Cold = 65.0
    coverage_floor: Cold = 93.0
    tolerances: dict[str, tuple[Goal, ...]] = Field(default_factory=dict)

    @field_validator("tolerances")
    @classmethod
    def _name_known_organs(cls, tolerances: dict[str, tuple[Goal, ...]]) -> dict[str, tuple[Goal, ...]]:
        by_organ = {}
        for name, goals in tolerances.items():
            known = recognise(name)
            if known is None or known.side or known.is_prv:
                raise ValueError(f"'{name}' is no organ that priorplan knows; give its TG-263 name without a side")
            by_organ[known.organ] = by_organ.get(known.organ, ()) + _sparing(goals)
        return by_organ


# A prescription to the 60% isodose has a centre of 167%, and one to the 50% isodose of 200%.
_STEREOTACTIC_SAFETY = {"hot_spot": 200.0, "hot_spot_review": 170.0}


class ClinicalProtocol(Section):
    format: Format
    name: Text
    reviewed_by: str = ""
    stereotactic: bool = False
    schedules: Annotated[dict[str, Schedule], Field(min_length=1)]
    alpha: Annotated[Number, Field(ge=0.5, le=1.5)] = 0.97
    dvh_points: tuple[Annotated[Percent, Field(gt=0, lt=100)], ...] = (10.0, 30.0, 50.0, 70.0)
    dvh_push: Push = Push()
    mean_push: Push | None = None
    max_push: Push | None = None
    eud_objectives: bool = True
    goal_reach: Annotated[Percent, Field(le=100)] | None = None
    normalization: Annotated[Rule, PlainValidator(parse_rule)]
    targets: Targets
    rings: tuple[Ring, ...] = ()
    normal_tissue: NormalTissue
    organs: dict[str, OrganRules]
    default_beams: dict[str, Annotated[tuple[DefaultBeam, ...], Field(min_length=1)]] = Field(default_factory=dict)
    weights: Weights = Weights()
    flags: Flags = Flags()
    safety: Safety = Safety()
    body: Body = Body()
    names: dict[str, Names] = Field(default_factory=dict)
    vocabulary: Vocabulary | None = None  # added when a protocol is loaded; a model of format 1 has none

    _data: dict[str, Any] = PrivateAttr(default_factory=dict)

    @model_validator(mode="wrap")
    @classmethod
    def _keep_data(cls, data: Any, handler: Any) -> Self:
        protocol = handler(data)
        if isinstance(data, dict):
            protocol._data = data
        return protocol

    @property
    def data(self) -> dict[str, Any]:
        """The protocol as it was written, which is how a model file stores it."""
        return self._data

    @property
    def safety_limits(self) -> Safety:
        """With a hot centre allowed in a stereotactic protocol, unless it sets those limits itself."""
        unset = {key: value for key, value in _STEREOTACTIC_SAFETY.items() if key not in self.safety.model_fields_set}
        return self.safety.model_copy(update=unset) if self.stereotactic else self.safety

    @field_validator("safety", "body")
    @classmethod
    def _name_known_schedules(cls, section: Safety | Body, info: ValidationInfo) -> Safety | Body:
        limits = section.tolerances if isinstance(section, Safety) else {"body": section.hard_limits}
        for owner, goals in limits.items():
            _check_schedules(owner, goals, info)
        return section

    @field_validator("normalization")
    @classmethod
    def _sets_a_dose(cls, rule: Rule, info: ValidationInfo) -> Rule:
        metric = rule.metric
        if rule.sign != "=" or metric.kind not in ("D", "Mean") or metric.unit != "%" or not rule.value > 0:
            raise ValueError("write it like 'D95% = 100 %'")
        if is_typed(info) and not 50 <= rule.value <= 200:
            raise ValueError(f"{rule.value:g} % is implausible; write it like 'D95% = 100 %'")
        return rule

    @field_validator("schedules")
    @classmethod
    def _do_not_overlap(cls, schedules: dict[str, Schedule]) -> dict[str, Schedule]:
        fractions = [number for schedule in schedules.values() for number in schedule.fractions]
        if len(set(fractions)) < len(fractions):
            raise ValueError("a number of fractions may stand in one schedule only")
        return schedules

    @field_validator("targets")
    @classmethod
    def _fit_the_technique(cls, targets: Targets, info: ValidationInfo) -> Targets:
        if info.data.get("stereotactic") and any(item.type == "uniform_dose" for item in targets.objectives):
            raise ValueError("a stereotactic protocol allows a hot centre; remove the uniform_dose objective")
        _check_schedules("targets", targets.hard_limits + targets.goals, info)
        return targets

    @field_validator("organs")
    @classmethod
    def _refer_to_what_exists(cls, organs: dict[str, OrganRules], info: ValidationInfo) -> dict[str, OrganRules]:
        for name, organ in organs.items():
            if "/" in name or name.lower() in ("body", "gtv", "target") or not any(map(str.isalpha, name)):
                raise ValueError(f"'{name}' cannot be the name of an organ")
            _check_schedules(name, organ.hard_limits + organ.goals, info)
            limited = {limit.schedule for limit in organ.hard_limits}
            if limited and None not in limited and (unlimited := set(info.data.get("schedules", ())) - limited):
                raise ValueError(f"{name} has no hard limit for the schedule '{min(unlimited)}'")
            if organ.prv_of is not None:
                base = organs.get(organ.prv_of)
                if base is None or base.prv_of or base.paired != organ.paired:
                    raise ValueError(f"{name}: prv_of must name another organ here, paired if and only if this is")
        return organs

    @property
    def _derivation(self) -> list[object]:
        shaping = {"paired", "minus_targets", "both_sides_of", "goals_minus", "prv_of", "margin"}
        organs = [[name, o.priority == "critical", o.model_dump(include=shaping)] for name, o in self.organs.items()]
        return [self.stereotactic, organs]

    @property
    def geometry_settings(self) -> list[object]:
        """All that a case's geometry and features depend on."""
        aliases = [self.targets.aliases, self.names, [organ.aliases for organ in self.organs.values()]]
        if self.vocabulary:
            aliases.append(self.vocabulary.model_dump(mode="json"))
        return [self._derivation, aliases, [schedule.model_dump() for schedule in self.schedules.values()]]

    @property
    def learned_settings(self) -> list[object]:
        """All that a trained model's numbers depend on."""
        return [self._derivation, [organ.eud_a for organ in self.organs.values()]]

    def schedule_for(self, fractions: int) -> str:
        for name, schedule in self.schedules.items():
            if fractions in schedule.fractions:
                return name
        covered = sorted(number for schedule in self.schedules.values() for number in schedule.fractions)
        raise InputError(
            f"The plan has {fractions} fractions, but protocol '{self.name}' states limits only for "
            f"{', '.join(map(str, covered))}. Use a protocol with a schedule and limits for {fractions} fractions."
        )


def _check_schedules(owner: str, goals: tuple[Goal, ...], info: ValidationInfo) -> None:
    for goal in goals:
        if goal.schedule is not None and goal.schedule not in info.data.get("schedules", [goal.schedule]):
            raise ValueError(f"{owner}: '{goal.rule}' names the schedule '{goal.schedule}', which is not defined")


def in_schedule(goals: tuple[GoalT, ...], schedule: str) -> tuple[GoalT, ...]:
    return tuple(goal for goal in goals if goal.schedule in (None, schedule))
