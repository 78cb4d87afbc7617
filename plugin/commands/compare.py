"""The `compare` command."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...core.anatomy.preparation import prepare
from ...core.base.errors import InputError
from ...core.commissioning.comparison import Comparison, Measured, compare_plans, measure_plan
from ...core.methods.base import Progress
from ...core.protocol.schema import ClinicalProtocol
from ..inputs.cases import CaseSource, recorded
from ..reports.comparison import comparison_files
from ..reports.file_kinds import COMPARISON
from ..reports.report_folder import ReportFolder
from ..runtime.batch import Refusal, Tell, run_stage


@dataclass(frozen=True)
class Side:
    """`doses` is one dose file, or a folder of results whose dose.dcm take the place of the cases' own."""

    label: str
    members: Sequence[CaseSource]
    doses: Path | None = None

    def measure(self, member: CaseSource, protocol: ClinicalProtocol) -> Measured:
        dose_file = self.doses / member.name / "dose.dcm" if self.doses and self.doses.is_dir() else self.doses
        source = member.open(dose_file)
        case, planned = source.read_case(), source.read_dose()
        if planned.stale:
            raise InputError(planned.stale)
        return measure_plan(
            member.name, source.identity, prepare(case, protocol, member.choices, planned.dose), planned
        )


def compare(
    sides: tuple[Side, Side], protocol: ClinicalProtocol, out: Path, progress: Progress, tell: Tell
) -> tuple[Comparison, list[Refusal]]:
    """Writes comparison.json and report.html. A plan that is on both sides counts for B."""
    folder = ReportFolder(out, "comparison.json", "report.html", COMPARISON)
    if sides[1].doses is None:
        in_b = {(member.name, member.paths) for member in sides[1].members}
        if not (only_a := [member for member in sides[0].members if (member.name, member.paths) not in in_b]):
            raise InputError("A has no plan that is not also in B.")
        sides = replace(sides[0], members=only_a), sides[1]
    measured: list[list[Measured]] = []
    refusals, to_record = [], []
    for letter, side in zip("AB", sides, strict=True):
        measured.append([])
        light = Side(side.label, (), side.doses)  # a worker needs no list of all the others
        job = partial(light.measure, protocol=protocol)
        for member, result in run_stage(f"Measuring {letter}", job, side.members, progress):
            if isinstance(result, Refusal) and len(side.members) == 1:
                raise InputError(f"{result.case}: {result.reason}")
            if isinstance(result, Refusal):
                refusals.append(result.told(tell))
                to_record += recorded([result], [member])
            else:
                measured[-1].append(result)
        if not measured[-1]:
            raise InputError(f"No plan of {side.label} can be used.")
    comparison = compare_plans(*measured)
    folder.write(comparison_files(comparison, [side.label for side in sides], to_record))
    return comparison, refusals
