"""Plan, check, improve: further rounds that tighten what has slack and restore coverage. The best plan is kept."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np

from .. import workflow
from ..base.errors import InputError, Notice
from ..dosimetry.dvh import VOLUME_PERCENT
from ..geometry.grid import Array
from ..objectives.proposal import PlanProposal
from ..plan.objective import Objective
from ..plan.planning_system import PlanningSystem, Resuming
from ..qa.check import check_dose
from ..qa.results import Check
from .scores import coverage_gy, normalized

MOST_ROUNDS = 5
_SLACK, _TIGHTENING = 1.03, 0.95  # an objective that is met, or nearly, has no pull left
_FIRMER, _A_LITTLE_FIRMER, _MOST_WEIGHT = 4.0, 2.0, 100_000.0
_TOLERANCE = 0.01  # of the prescription: how much colder or hotter a target may get
_LEAST_GAIN_GY = 0.1

Write = Callable[[PlanProposal, str], tuple[Notice, ...]]  # the objectives, and what they are written for


class ImprovingStopped(InputError):
    """After the first plan was optimized."""


class _Faults(NamedTuple):
    """Gravest first. Those of the targets are in steps of the tolerance."""

    broken_limits: int
    cold: int
    hot: int
    flagged_organs: int
    missed_goals: int


@dataclass(frozen=True, eq=False)
class _Plan:
    """`check` is of the dose as normalized, so that plans compare alike where that step is left to the planner."""

    round: int
    proposal: PlanProposal
    check: Check
    coverage_gy: Array
    notices: tuple[Notice, ...]

    @property
    def organ_gy(self) -> float:
        """Mean dose and EUD, averaged over the organs by the weights of their priorities."""
        patient, doses, weights = self.proposal.patient, [], []
        for organ in patient.spared_organs:
            if (dvh := self.check.dvhs[organ.whole]).is_known:
                doses.append((dvh.eud_gy(1) + dvh.eud_gy(organ.rules.eud_a)) / 2)
                weights.append(patient.weight_of(organ))
        return float(np.average(doses, weights=weights)) if doses else 0.0

    def faults(self, first: "_Plan") -> _Faults:
        """Coverage is held to the first plan's and to the check's. A target may get as hot as the clinic's plans."""
        patient, organs = self.proposal.patient, self.check.organs
        step_gy, points = _TOLERANCE * patient.prescription_gy, [p for own in self.check.targets for p in own.coverage]
        lacking_gy = float((first.coverage_gy - step_gy - self.coverage_gy).clip(0).sum())
        lacking_gy += sum(point.least_gy - point.planned_gy for point in points if point.is_low)
        top = patient.levels[0].whole
        hot_gy, earlier_gy = (float(each.check.dvhs[top].dose_at(2)) for each in (self, first))
        usual_gy = float(np.interp(2, VOLUME_PERCENT, self.proposal.prediction.dvhs[top].upper_gy))
        return _Faults(
            sum(len(result.broken_limits) for result in organs),
            ceil(lacking_gy / step_gy),
            max(ceil((hot_gy - max(earlier_gy + step_gy, usual_gy)) / step_gy), 0),
            sum(result.is_flagged for result in organs),
            sum(goal.is_met is False for goal in self.check.goals),
        )

    def beats(self, other: "_Plan", first: "_Plan") -> bool:
        """No gain makes up for a limit that the other plan keeps."""
        own, others = (
            {(goal.structure, goal.rule) for result in each.check.organs for goal in result.broken_limits}
            for each in (self, other)
        )
        rank = self.faults(first), self.organ_gy + _LEAST_GAIN_GY
        return self.check.is_complete and own <= others and rank < (other.faults(first), other.organ_gy)


def improve(
    system: PlanningSystem, proposal: PlanProposal, rounds: int, write: Write | None = None
) -> tuple[PlanProposal, tuple[Notice, ...]]:
    """Optimizes with the proposal's objectives, which are written already, then for up to `rounds` rounds more.

    Returns the objectives that the plan is left with. Going back to an earlier plan takes one more optimization.
    """
    if not 0 <= rounds <= MOST_ROUNDS:
        raise InputError(f"A plan is improved for at most {MOST_ROUNDS} rounds.")
    if not rounds:
        return proposal, workflow.optimize(system, proposal.patient)

    def optimize() -> tuple[Notice, ...]:
        # Going back to a round gives its plan again only if no round builds on the one before.
        if isinstance(system, Resuming):
            system.start_afresh()
        return workflow.optimize(system, proposal.patient)

    def plan(number: int, wanted: PlanProposal, purpose: str) -> _Plan:
        try:
            told = write(wanted, purpose) if write else workflow.apply(system, wanted, about={"purpose": purpose})
            return _judged(system, number, wanted, (*told, *optimize()))
        except InputError as error:
            text = f"Improving stopped ({purpose}), so the dose may not be the best plan's, nor fit the objectives"
            raise ImprovingStopped(f"{text}. ", error.message) from error

    notices = optimize()
    first = best = last = _judged(system, 0, proposal, notices)
    if not first.check.is_complete:
        return proposal, (*notices, Notice("The plan was not improved, since its check is incomplete.", True))
    while last.round < rounds and (objectives := _next_objectives(last, first)) != last.proposal.objectives:
        last = plan(last.round + 1, replace(proposal, objectives=objectives), f"round {last.round + 1}")
        best = last if last.beats(best, first) else best
    kept, name = last, f"round {best.round}" if best.round else "the first plan"
    if best is not last:
        kept = plan(best.round, best.proposal, f"going back to {name}")
    text = f"Further rounds: {last.round}. Kept {name}"
    if best is not first:
        text += f"; the organs' dose changed by {kept.organ_gy - first.organ_gy:+.1f} Gy on average"
    told = [*kept.notices, Notice(f"{text}.")]
    if best.beats(kept, first):
        told.append(Notice(f"Optimizing again with the objectives of {name} gave a worse plan than before.", True))
    return kept.proposal, tuple(told)


def _judged(system: PlanningSystem, number: int, proposal: PlanProposal, notices: tuple[Notice, ...]) -> _Plan:
    system.read_again()
    if system.read_case().structures != proposal.patient.case.structures:
        raise ImprovingStopped("The plan was changed while it was optimized. Read it again.")
    patient = proposal.patient
    planned = normalized(patient, workflow.dose_of(system, patient))
    check = check_dose(patient, proposal.prediction, planned)
    return _Plan(number, proposal, check, coverage_gy(patient, planned.dose), notices)


def _next_objectives(plan: _Plan, first: _Plan) -> tuple[Objective, ...]:
    """Organs are only asked for more once the limits and targets are in order. No objective gets looser."""
    faults, patient = plan.faults(first), plan.proposal.patient
    broken = {goal.structure for result in plan.check.organs for goal in result.broken_limits}
    flagged = {result.organ.optimized for result in plan.check.organs if result.is_flagged}
    parts = {part.region: part for organ in patient.organs for part in organ.parts}
    in_targets = {item.region for item in plan.proposal.objectives if item.asks_for_dose}

    def changed(item: Objective) -> Objective:
        part = parts.get(item.region)
        if item.is_hard_limit:
            return _firmer(item) if item.structure in broken and not item.is_constraint else item
        if faults.broken_limits or faults.cold or faults.hot:
            is_needed = faults.cold if item.asks_for_dose else faults.hot and item.region in in_targets
            return _firmer(item) if is_needed and not faults.broken_limits else item
        if item.predicted_gy is None or part is None:
            return item
        reached_gy = item.reached_gy(plan.check.dvhs[part])
        if reached_gy > _SLACK * item.dose_gy:
            return _firmer(item, _FIRMER if part in flagged else _A_LITTLE_FIRMER)
        dose_gy = min(_TIGHTENING * min(reached_gy, item.dose_gy), item.predicted_gy)
        alpha = item.alpha and item.dose_gy and item.alpha * dose_gy / item.dose_gy
        source = f"tightened in round {plan.round + 1} from {item.dose_gy:.2f} Gy, where {reached_gy:.2f} was reached"
        return replace(item, dose_gy=dose_gy, alpha=alpha, source=source, limited_by=None)

    return tuple(map(changed, plan.proposal.objectives))


def _firmer(objective: Objective, factor: float = _FIRMER) -> Objective:
    return replace(objective, weight=max(min(factor * objective.weight, _MOST_WEIGHT), objective.weight))
