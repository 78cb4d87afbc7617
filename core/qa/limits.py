"""Words a broken hard limit or a passed tolerance as a finding."""

from collections.abc import Iterator, Sequence

from ..anatomy.matched_case import MatchedCase
from ..dosimetry.dose import Dose
from .clinical_goals import GoalResult, goal_regions
from .finding import Finding, Location
from .locating import extreme_of
from .other_structures import OtherResult


def limit_finding(patient: MatchedCase, structure: str, goal: GoalResult, dose: Dose) -> Finding:
    """Returns the finding for a broken limit, listed under `structure`, of which the limit may hold for a part."""
    location, where = _where(patient, goal, dose)
    text = f"{goal.structure} breaks its hard limit {goal.rule}{_achieved(goal)}.{where}"
    return Finding("unsafe", "hard_limit", structure, text, goal.excess_gy, location)


def tolerance_findings(patient: MatchedCase, others: Sequence[OtherResult], dose: Dose) -> Iterator[Finding]:
    """Yields a finding for each broken limit of the body, and each passed tolerance of another structure."""
    for other in others:
        for goal in (goal for goal in other.goals if goal.is_broken):
            if other.is_body:
                yield limit_finding(patient, other.name, goal, dose)
                continue
            location, where = _where(patient, goal, dose)
            subject = other.name if other.is_certain else f"If '{other.name}' is the {other.organ}, it"
            fractions = "1 fraction" if patient.fractions == 1 else f"{patient.fractions} fractions"
            text = f"{subject} passes the tolerance for {fractions}, {goal.rule} ({goal.source}){_achieved(goal)}."
            yield Finding(other.rank, "tolerance", other.name, text + where, goal.excess_gy, location)


def slips(patient: MatchedCase) -> Iterator[str]:
    """Names a stored protocol's implausible hard limits, which would be refused today and which no dose can break."""
    for name, _, goal, is_hard, _ in goal_regions(patient):
        if is_hard and goal.slip:
            yield f"The hard limit of {name} {goal.slip}. Correct the protocol with: priorplan model amend"


def _achieved(goal: GoalResult) -> str:
    return "" if goal.achieved is None else f", with {goal.achieved:.2f} {goal.rule.metric.unit}".rstrip()


def _where(patient: MatchedCase, goal: GoalResult, dose: Dose) -> tuple[Location | None, str]:
    is_too_hot = goal.rule.spares or goal.rule.sign == "<="
    location = goal.region and extreme_of(patient, goal.region, dose, is_too_hot)
    return location, f" Its {'hottest' if is_too_hot else 'coldest'} part lies {location}." if location else ""
