"""The `compare` command."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ...core.anatomy.preparation import prepare
from ...core.base.errors import InputError
from ...core.commissioning.comparison import Comparison, Measured, compare_plans, measure_plan
from ...core.dosimetry.dvh import VOLUME_PERCENT
from ...core.library.entry import Selection
from ...core.methods.base import Progress
from ...core.protocol.schema import ClinicalProtocol
from ..inputs.cases import CaseSource, cases_in, recorded
from ..inputs.choices import ChoiceSources
from ..reports.file_kinds import COMPARISON
from ..reports.report_folder import ReportFolder
from ..runtime.batch import Refusal, Tell, run_stage
from .train import protocol_for


@dataclass(frozen=True)
class Side:
    """`doses` is one dose file, or a folder of results whose dose.dcm take the place of the cases' own."""

    label: str
    cases: Sequence[CaseSource]
    doses: Path | None = None

    def measure(self, source: CaseSource, protocol: ClinicalProtocol) -> Measured:
        dose_file = self.doses / source.name / "dose.dcm" if self.doses and self.doses.is_dir() else self.doses
        system = source.open(dose_file)
        case, planned = system.read_case(), system.read_dose()
        if planned.stale:
            raise InputError(planned.stale)
        return measure_plan(
            source.name, system.identity, prepare(case, protocol, source.choices, planned.dose), planned
        )


def sides_of(
    a: Path, b: Path | None, doses: Path | None, where_a: Sequence[str], where_b: Sequence[str], choices: ChoiceSources
) -> tuple[Side, Side]:
    """Returns the two sides. B is A again unless it is named, and must then differ by its `doses` or its selection."""
    if not (b or doses or where_b):
        raise InputError("Name what to compare with: B, --doses or --where-b.")

    def side(path: Path, where: Sequence[str], doses: Path | None) -> Side:
        label = ", ".join([(doses or path).absolute().name, *where])
        return Side(label, cases_in([path], choices, Selection.parse(where)), doses)

    return side(a, where_a, None), side(b or a, where_b, doses)


def compare(
    sides: tuple[Side, Side], protocol_name: str | Path | None, out: Path, progress: Progress, tell: Tell
) -> tuple[Comparison, list[Refusal]]:
    """Writes comparison.json and report.html. A plan that is on both sides counts for B."""
    protocol = protocol_for(sides[0].cases, protocol_name)
    folder = ReportFolder(out, "comparison.json", "report.html", COMPARISON)
    if sides[1].doses is None:
        in_b = {(source.name, source.paths) for source in sides[1].cases}
        if not (only_a := [source for source in sides[0].cases if (source.name, source.paths) not in in_b]):
            raise InputError("A has no plan that is not also in B.")
        sides = replace(sides[0], cases=only_a), sides[1]
    measured: list[list[Measured]] = []
    refusals, to_record = [], []
    for letter, side in zip("AB", sides, strict=True):
        measured.append([])
        light = Side(side.label, (), side.doses)  # a worker needs no list of all the others
        job = partial(light.measure, protocol=protocol)
        for source, result in run_stage(f"Measuring {letter}", job, side.cases, progress):
            if isinstance(result, Refusal) and len(side.cases) == 1:
                raise InputError(f"{result.case}: {result.reason}")
            if isinstance(result, Refusal):
                refusals.append(result.told(tell))
                to_record += recorded([result], [source])
            else:
                measured[-1].append(result)
        if not measured[-1]:
            raise InputError(f"No plan of {side.label} can be used.")
    comparison = compare_plans(*measured)
    about = {"labels": [side.label for side in sides], "passed_over": to_record}
    content = about | vars(comparison) | {"volume_percent": VOLUME_PERCENT}
    folder.write(content, "comparison.html", comparison=comparison, **about)
    return comparison, refusals
