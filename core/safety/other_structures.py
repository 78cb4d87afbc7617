"""The contoured structures that are neither a target nor an organ of the protocol: their dose, and their tolerance."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..fine_measure import DoseSummary, FineMeasure
from ..goals import GoalResult, judge
from ..names import organs_resembled, recognise
from ..patient import Patient
from ..protocol.schema import Protocol, in_schedule
from ..structure import Structure, drawn_in
from .finding import Rank
from .tolerances import Tolerance, tolerances_of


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


def other_structures(patient: Patient) -> list[Structure]:
    """With the body, and with the contours that an organ is only made from."""
    own = {part.region for part in patient.parts}
    return [structure for structure in patient.case.structures if structure not in own]


def other_result(patient: Patient, structure: Structure, name: str, measure: FineMeasure) -> OtherResult:
    if structure is patient.body:
        limits = in_schedule(patient.protocol.body.hard_limits, patient.schedule)
        goals = tuple(judge(goal, name, structure, patient.prescription_gy, measure, True) for goal in limits)
        return OtherResult(
            name, structure, measure.summary(structure, is_quick=True), goals=goals, rank="unsafe", is_body=True
        )
    known = recognise(structure.name)
    is_used = any(structure in drawn_in(part.region) for part in patient.parts)
    for organ in () if is_used or (known and known.is_prv) else organs_resembled(structure.name):
        tolerances = list(_unlimited(patient, organ, known.side if known else None))
        if tolerances and (known or tolerances[0].rank == "unsafe"):
            goals = tuple(judge(t.goal, name, structure, patient.prescription_gy, measure, True) for t in tolerances)
            rank = tolerances[0].rank if known else "review"
            return OtherResult(name, structure, measure.summary(structure), organ, known is not None, goals, rank)
    organ = known and (f"{known.organ}_PRV" if known.is_prv else known.organ)
    return OtherResult(name, structure, measure.summary(structure, is_quick=known is None), organ)


def _unlimited(patient: Patient, organ: str, side: str | None) -> Iterator[Tolerance]:
    """The organ's tolerances, unless the protocol speaks for it and the planner has said which structure it is."""
    settled = [each.slot for each in patient.organs] + [each.slot for each in patient.missing if each.is_ruled_out]
    is_settled = any((known := recognise(slot)) and known.organ == organ and known.side == side for slot in settled)
    if not is_settled:
        yield from tolerances_of(organ, patient.protocol, patient.fractions)


def tolerances_beside_goals(slot: str, protocol: Protocol, fractions: int) -> list[Tolerance]:
    """For a critical organ that the protocol lists, but without any hard limit."""
    known = recognise(slot)
    tolerances = tolerances_of(known.organ, protocol, fractions) if known and not known.is_prv else []
    return [tolerance for tolerance in tolerances if tolerance.rank == "unsafe"]
