"""What `predict`, `plan`, `check` and `eligibility` do with one case."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...adapters.dicom.export import Export
from ...core import workflow
from ...core.base.errors import InputError, Notice
from ...core.commissioning.eligibility import assess
from ...core.library.entry import Selection
from ...core.models.model import Model
from ...core.objectives.proposal import PlanProposal
from ...core.plan.case import Case
from ...core.plan.planning_system import PlanSource
from ...core.replanning.pareto import with_second_model
from ...core.replanning.rounds import improve
from ..inputs.cases import CaseSource, Exported, recorded
from ..inputs.engines import EngineChoice
from ..reports.case import render_report
from ..reports.case_json import context_of, objectives_json, prediction_json, qa_json
from ..reports.cohort_rows import Row, refused_row, row_of
from ..reports.eligibility import eligibility_files, summary
from ..reports.exports import export_files, export_notices
from ..reports.result_folder import ResultFolder
from ..runtime.batch import Refusal

DONE, FLAGGED, FAILED = 0, 1, 2

TellNotices = Callable[[str, tuple[Notice, ...]], None]  # a case's name, and what the user should know of it


@dataclass(frozen=True)
class Outcome:
    """`status` is the exit status for this case alone; `reasons` say why it is not 0. A check has a `headline`."""

    case: str
    status: int
    verdict: str
    reasons: tuple[str, ...]
    report: Path
    row: Row | None = None
    notices: tuple[Notice, ...] = ()
    headline: str = ""


def place_of(outcome: Outcome | Refusal) -> tuple[int, float, float, str]:
    """The key that sorts the gravest first. What is no check goes by its name, after the refusals."""
    if isinstance(outcome, Refusal):
        return refused_row(outcome).place
    return (outcome.row or Row(case=outcome.case, result=outcome.verdict)).place


def rows_of(outcomes: Sequence[Outcome | Refusal], members: Sequence[CaseSource], dose_file: Path | None) -> list[Row]:
    """Returns the rows that checks add to a cohort's record, by the cases' names."""
    refusals = recorded([each for each in outcomes if isinstance(each, Refusal)], members, *filter(None, [dose_file]))
    rows = [*map(refused_row, refusals), *(each.row for each in outcomes if isinstance(each, Outcome) and each.row)]
    return sorted(rows, key=lambda row: row.case)


@dataclass(frozen=True)
class Jobs:
    """`tell` is called before any optimizing, in the process that works on the case."""

    model: Model
    out: Path
    tell: TellNotices
    any_regime: bool = False
    selection: Selection = field(default_factory=Selection)
    pareto: Model | None = None
    takes_lower: bool = False

    def predict(self, member: Exported, with_dose: bool = False, with_exports: bool = False) -> Outcome:
        system = member.open()
        folder = self._folder(member, system.identity)
        forecast = self._forecast(member, system.read_case(), with_dose=with_dose)
        files = _forecast_files(forecast) | {"report.html": render_report(member.name, forecast, None, True)}
        if forecast.prediction.dose is not None:
            files["dose.dcm"] = system.dose_file(forecast.prediction.dose, "Predicted dose")
        if with_exports:
            files |= export_files(member.name, forecast)
            self.tell(member.name, export_notices(forecast))
        folder.write(files, _context(forecast))
        return Outcome(member.name, DONE, f"{len(forecast.objectives)} objectives", (), folder.path / "report.html")

    def plan(
        self, member: Exported, fixed_objectives: bool = False, engine: EngineChoice | None = None, rounds: int = 0
    ) -> Outcome:
        system = (engine or EngineChoice()).open(member.source)
        folder = self._folder(member, system.identity)
        forecast = self._forecast(member, system.read_case(), fixed_objectives=fixed_objectives)
        workflow.apply(system, forecast)
        forecast, notices = improve(system, forecast, rounds)
        self.tell(member.name, notices)
        forecast = replace(forecast, notices=(*notices, *forecast.notices))
        files = _forecast_files(forecast) | {"dose.dcm": system.dose_file(system.read_dose().dose, "Trial plan")}
        return _checked(member.name, system, folder, forecast, files)

    def check(self, member: CaseSource, dose_file: Path | None = None) -> Outcome:
        system = member.open(dose_file)
        folder = self._folder(member, system.identity)
        if not self.selection.spans(system.read_case().date):
            raise InputError("The plan has no date, so it cannot be placed in the range of dates.")
        system.read_dose()  # a case without a usable dose is refused before any other work or word
        return _checked(member.name, system, folder, self._forecast(member, system.read_case()), {}, dose_file)

    def eligibility(self, member: Exported, others: Sequence[Model] = ()) -> Outcome:
        """For this model and the `others`, side by side. It needs no plan and no dose."""
        export = Export(member.source)
        case = export.read_case(for_planning=False)
        folder = self._folder(member, export.identity)
        forecasts = [replace(self, model=m)._forecast(member, case, default_beams=True) for m in (self.model, *others)]
        results = [(forecast, assess(forecast.patient, forecast.prediction)) for forecast in forecasts]
        folder.write(eligibility_files(member.name, results), context=None)
        answers = " / ".join(result.answer for _, result in results)
        lines = tuple(summary(*pair) for pair in results)
        return Outcome(
            member.name, DONE, f"Hard limits within reach: {answers}", lines, folder.path / "eligibility.html"
        )

    def _folder(self, member: CaseSource, identity: str) -> ResultFolder:
        return ResultFolder(self.out / member.name, identity, member.paths)

    def _forecast(self, member: CaseSource, case: Case, **options: bool) -> PlanProposal:
        forecast = workflow.forecast(case, self.model, member.choices, any_regime=self.any_regime, **options)
        if self.pareto:
            forecast = with_second_model(forecast, self.pareto, self.takes_lower, self.any_regime)
        self.tell(member.name, forecast.notices)
        return forecast


def _context(forecast: PlanProposal) -> str:
    context = {key: value for key, value in context_of(forecast).items() if key not in ("warnings", "notes")}
    if unspared := [organ.slot for organ in forecast.patient.organs if not organ.is_spared]:
        context["not_spared"] = unspared
    return json.dumps(context)


def _forecast_files(forecast: PlanProposal) -> dict[str, bytes]:
    return {"prediction.json": prediction_json(forecast), "objectives.json": objectives_json(forecast)}


def _checked(
    name: str,
    system: PlanSource,
    folder: ResultFolder,
    forecast: PlanProposal,
    files: dict[str, bytes],
    dose_file: Path | None = None,
) -> Outcome:
    check = workflow.check(system, forecast)
    report = render_report(name, forecast, check, show_objectives="objectives.json" in files)
    folder.write(files | {"qa.json": qa_json(forecast, check), "report.html": report}, _context(forecast), dose_file)
    row = row_of(name, forecast, check, system.read_dose().dose)
    status = FAILED if not check.is_complete else FLAGGED if check.is_flagged else DONE
    return Outcome(
        name, status, row.result, row.reasons, folder.path / "report.html", row, forecast.notices, check.headline
    )
