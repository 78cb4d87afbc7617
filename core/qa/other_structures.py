"""The contoured structures that are neither a target nor an organ of the protocol: their dose, and their tolerance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..anatomy.matched_case import MatchedCase, Organ
from ..dosimetry.fine_measure import DoseSummary, FineMeasure
from ..dosimetry.metrics import Metric
from ..geometry.grid import Grid
from ..geometry.structure import Intersection, Occupancy, Structure, drawn_in
from ..naming.lexicon import Recognised
from ..naming.names import organs_resembled, recognise
from ..protocol.goals import Goal, in_schedule
from .clinical_goals import GoalResult, as_tightened, judge
from .finding import Rank
from .tolerances import tolerances_of


@dataclass(frozen=True, eq=False)
class OtherResult:
    """`organ` is what its name says that it is, by TG-263. Unless it `is_certain`, the name only resembles that."""

    name: str
    structure: Structure
    summary: DoseSummary
    organ: str | None = None
    is_certain: bool = True
    goals: tuple[GoalResult, ...] = ()
    rank: Rank = "review"
    is_body: bool = False

    @property
    def role(self) -> str:
        """What it was taken for, in a few words."""
        if self.is_body:
            return "Body"
        if self.organ is None:
            return "Other"
        return f"{self.organ}{'' if self.is_certain else ', perhaps'}"


def other_structures(patient: MatchedCase) -> list[Structure]:
    """Returns the structures without a predicted DVH, also the body and those that an organ is only made from."""
    own = {part.region for part in patient.parts}
    return [structure for structure in patient.case.structures if structure not in own]


def other_result(patient: MatchedCase, structure: Structure, name: str, measure: FineMeasure) -> OtherResult:
    """Returns the structure's dose, judged by the body's limits or the tolerances of the organ that it is named for."""
    if structure is patient.body:
        # A scan is often longer than the dose grid. `dose_beyond_grid` tells if that hides any high dose.
        box = Occupancy(Grid.filling(patient.dose_grid.bounds_mm, np.inf), np.ones((1, 1, 1)))
        covered = Intersection(Structure("dose grid", box), structure)
        limits = in_schedule(patient.protocol.body.hard_limits, patient.schedule)
        limits = (as_tightened(patient, limit, structure) for limit in limits)
        goals = tuple(judge(limit, name, covered, patient.prescription_gy, measure, True) for limit in limits)
        return OtherResult(name, structure, measure.summary(structure, True), goals=goals, rank="unsafe", is_body=True)
    known = recognise(structure.name)
    for organ in _organs_to_hold(patient, structure):
        tolerances = tolerances_of(organ, patient.protocol, patient.fractions)
        if tolerances and (known or tolerances[0].rank == "unsafe"):
            goals = tuple(judge(t.goal, name, structure, patient.prescription_gy, measure, True) for t in tolerances)
            is_certain = known is not None and not known.is_prv
            is_second = known in [recognise(each.slot) for each in patient.organs]
            rank = tolerances[0].rank if is_certain and not is_second else "review"
            return OtherResult(name, structure, measure.summary(structure), organ, is_certain, goals, rank)
    organ = known and (f"{known.organ}_PRV" if known.is_prv else known.organ)
    return OtherResult(name, structure, measure.summary(structure, is_quick=known is None), organ)


def _organs_to_hold(patient: MatchedCase, structure: Structure) -> list[str]:
    """The organs that the structure may be, less those that the planner has ruled out.

    There are none if one of the protocol's organs is made from it, or if it is the PRV of an organ that is drawn too.
    """
    known = recognise(structure.name)
    if any(structure in drawn_in(part.region) for part in patient.parts):
        return []
    if known and known.is_prv:
        drawn = [*(each.name for each in patient.case.structures), *(each.slot for each in patient.organs)]
        if replace(known, is_prv=False) in map(recognise, drawn):
            return []
    ruled_out = [recognise(each.slot) for each in patient.missing if each.is_ruled_out]
    side = known and known.side
    return [organ for organ in organs_resembled(structure.name) if Recognised(organ, side) not in ruled_out]


def _holds_the_peak(metric: Metric) -> bool:
    """Protocols state a maximum in volumes of up to 1 cc."""
    return metric.is_maximum or (metric.kind == "D" and metric.argument_unit == "cc" and metric.argument <= 1)


def tolerances_beside_limits(patient: MatchedCase, organ: Organ) -> Iterator[Goal]:
    """Yields the tolerance of a critical organ without a limit on its maximum, or its own goal if that allows more."""
    known, gy = recognise(organ.slot), patient.prescription_gy
    if known is None or known.is_prv or any(_holds_the_peak(limit.rule.metric) for limit in organ.hard_limits):
        return
    own = [goal for goal in organ.goals if goal.rule.metric.is_maximum and not goal.table]
    for tolerance in tolerances_of(known.organ, patient.protocol, patient.fractions):
        if tolerance.rank == "unsafe":
            yield max((tolerance.goal, *own), key=lambda goal: goal.rule.dose_gy(gy))
