"""The statistics of a re-planning study: every arm against every other, over the cases that all arms have."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..anatomy.matched_case import level_label
from ..commissioning.comparison import Difference, differences_of
from ..commissioning.statistics import Agreement, mean_of, wilcoxon_p
from .scores import MEAN, Scores

REFERENCE = "reference"
_TOLERANCE = 0.01


@dataclass(frozen=True)
class Studied:
    """One case. `predicted_gy` has each organ's mean dose."""

    case: str
    plans: dict[str, Scores]
    predicted_gy: dict[str, float]
    was_trained_on: bool
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class ArmSummary:
    """Doses are means over the cases; those of the target are of the highest level."""

    arm: str
    cases: int
    coverage: float
    target_d98_gy: float | None
    target_d2_gy: float | None
    organ_mean_gy: float | None
    tissue_gy: float | None
    target_goals_met: float | None
    organ_goals_met: float | None
    broken_limits: int
    achieved_minus_predicted: dict[str, Agreement]


@dataclass(frozen=True)
class Duel:
    """`arm` minus `rival`. The organs' mean dose is averaged within each case, so that a patient counts once.

    For `at_equal_coverage`, each plan of `arm` is first scaled to the coverage of the rival's.
    """

    arm: str
    rival: str
    cases: int
    organ_mean: Agreement | None
    at_equal_coverage: Agreement | None
    p: float | None
    differences: list[Difference]


@dataclass(frozen=True)
class Study:
    arms: list[ArmSummary]
    duels: list[Duel]
    cases: Sequence[Studied]


def study_of(cases: Sequence[Studied], arms: Sequence[str]) -> Study:
    """Summarizes each arm and compares all pairs. A case without a plan of its own is left out of the reference."""
    arms = [*arms, REFERENCE] if any(REFERENCE in case.plans for case in cases) else arms
    return Study([_summary(arm, cases) for arm in arms], [_duel(*pair, cases) for pair in combinations(arms, 2)], cases)


def best_at_coverage(arms: Sequence[ArmSummary]) -> ArmSummary:
    """Returns the arm with the lowest organ dose among those as good as the first in targets and limits."""
    first = arms[0]
    as_good = [
        arm
        for arm in arms
        if arm.coverage >= (1 - _TOLERANCE) * first.coverage
        and (arm.target_d98_gy or 0) >= (1 - _TOLERANCE) * (first.target_d98_gy or 0)
        and (arm.target_d2_gy or 0) <= (1 + _TOLERANCE) * (first.target_d2_gy or 0)
        and arm.broken_limits <= first.broken_limits
    ]
    return min(as_good, key=lambda arm: arm.organ_mean_gy or 0)


def _summary(arm: str, cases: Sequence[Studied]) -> ArmSummary:
    cases = [case for case in cases if arm in case.plans]
    plans, errors = [case.plans[arm] for case in cases], defaultdict(list)
    for case, plan in zip(cases, plans, strict=True):
        for organ in sorted(plan.organs.keys() & case.predicted_gy.keys()):
            errors[organ].append(plan.organs[organ][MEAN] - case.predicted_gy[organ])
    top = [plan.targets.get(level_label(1), {}) for plan in plans]
    return ArmSummary(
        arm,
        len(plans),
        float(np.mean([plan.coverage for plan in plans])),
        mean_of([own.get("D98%[Gy]", np.nan) for own in top]),
        mean_of([own.get("D2%[Gy]", np.nan) for own in top]),
        mean_of([_organ_mean(plan) for plan in plans if plan.organs]),
        mean_of([plan.tissue_gy for plan in plans if plan.tissue_gy is not None]),
        mean_of([is_met for plan in plans for is_met in plan.target_goals]),
        mean_of([is_met for plan in plans for is_met in plan.organ_goals]),
        sum(plan.broken_limits for plan in plans),
        {organ: Agreement.of(values) for organ, values in sorted(errors.items())},
    )


def _duel(arm: str, rival: str, cases: Sequence[Studied]) -> Duel:
    pairs = [(case.plans[rival], case.plans[arm]) for case in cases if {arm, rival} <= case.plans.keys()]
    alike = [(a, b) for a, b in pairs if a.organs and a.organs.keys() == b.organs.keys()]
    plain = [_organ_mean(b) - _organ_mean(a) for a, b in alike]
    scaled = [_organ_mean(b) * a.coverage / b.coverage - _organ_mean(a) for a, b in alike if b.coverage]
    return Duel(
        arm,
        rival,
        len(pairs),
        Agreement.of(plain) if plain else None,
        Agreement.of(scaled) if scaled else None,
        wilcoxon_p(np.round(scaled, 6)),
        differences_of([(_flat(a), _flat(b)) for a, b in pairs]),
    )


def _organ_mean(plan: Scores) -> float:
    return float(np.mean([metrics[MEAN] for metrics in plan.organs.values()]))


def _flat(plan: Scores) -> Mapping[tuple[str, str], float]:
    return {(label, text): value for label, own in (plan.targets | plan.organs).items() for text, value in own.items()}
