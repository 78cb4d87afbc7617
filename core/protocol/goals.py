"""A protocol's goals and hard limits: a rule, its source, and the schedule for which it holds."""

import math
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, model_validator

from ..base.yaml_reader import Cc, Keyword, Number, Section, is_typed
from .rules import Rule, implausible, parse_rule

MOST_GY = 200.0  # above the centre of any stereotactic target

Text = Annotated[str, Field(min_length=1)]
WrittenRule = Annotated[Rule, PlainValidator(parse_rule)]


class Goal(Section):
    """A rule with its source. Without `schedule` it holds for all; `table` gives its value by structure volume."""

    rule: WrittenRule
    source: Text
    schedule: str | None = None
    table: dict[Cc, Number] = Field(default_factory=dict)

    most_gy: ClassVar[float] = 120.0  # above the tolerance of any organ

    @model_validator(mode="after")
    def _is_sound(self, info: ValidationInfo) -> Self:
        if self.rule.sign == "=":
            raise ValueError("a goal or limit needs <= or >=")
        if math.isnan(self.rule.value) != bool(self.table):
            raise ValueError("a rule that says 'table' and the key 'table' go together")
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

    most_gy: ClassVar[float] = MOST_GY


def in_schedule(goals: tuple[GoalT, ...], schedule: str) -> tuple[GoalT, ...]:
    """Returns the goals that hold for the schedule."""
    return tuple(goal for goal in goals if goal.schedule in (None, schedule))


def sparing(goals: tuple[Goal, ...]) -> tuple[Goal, ...]:
    """Returns the goals, having made sure that less dose helps to meet each."""
    for goal in goals:
        if not goal.rule.spares or (goal.rule.metric.kind == "EUD" and goal.rule.metric.argument < 1):
            raise ValueError(f"'{goal.rule}' does not limit an organ's dose; check its sign and metric")
    return goals


def _absolute(limits: tuple[Goal, ...]) -> tuple[Goal, ...]:
    for limit in limits:
        if limit.rule.metric.needs_prescription:
            raise ValueError(f"'{limit.rule}' is relative to the prescription; a hard limit must be in Gy")
    return limits


SparingGoals = Annotated[tuple[Goal, ...], AfterValidator(sparing)]
OrganLimits = Annotated[tuple[Goal, ...], AfterValidator(_absolute), AfterValidator(sparing)]
