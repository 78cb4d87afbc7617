"""What a check has found, and the words for it that the report and the window share."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from .avoidable import Place
from .calibration import Measure
from .dvh import Dvh
from .goals import GoalResult
from .objective import Objective
from .patient import Organ, Part

TRIAL_DOSE = "This dose is a trial, from a generic beam model. It is not for treatment."
_SHOWN_GY = 0.05  # a smaller shortfall would read as none in the report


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
    def outcome(self) -> str:
        """In a few words, for a table."""
        causes = ["Hard limit broken"] * bool(self.broken_limits) + ["Avoidable dose"] * self.is_flagged
        if self.trades:
            causes.append(f"trade with {', '.join(trade.organ.whole.name for trade in self.trades)}")
        if causes or self.excesses:
            return "; ".join(causes) or "No flag"
        return "Not assessed" if self.organ.is_spared else "Marked as not spared"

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
    normalization: str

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
    def remarks(self) -> Iterator[str]:
        """What the verdict does not cover."""
        if self.unchecked_limits:
            yield f"Without contours, so their hard limits were not checked: {', '.join(self.unchecked_limits)}."
        if unspared := [result.organ.whole.name for result in self.organs if not result.organ.is_spared]:
            yield f"Marked as not spared, so not checked for avoidable dose: {', '.join(unspared)}."
        if missed := sum(goal.is_met is False and not goal.is_hard_limit for goal in self.goals):
            yield f"Clinical goals missed: {missed}, listed below. A missed goal alone is not a flag."
        if self.normalization:
            yield f"The dose is {self.normalization}."

    @property
    def trial_warning(self) -> str:
        return TRIAL_DOSE if self.is_trial_dose else ""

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
