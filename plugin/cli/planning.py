"""The commands that apply a model to cases."""

import time
from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from ...core.base.errors import InputError
from . import options
from .options import ChoicesFile, Fractions, Matches, NotSpared, Prescriptions, Since, Until, Where

if TYPE_CHECKING:
    from ..commands.jobs import Jobs, Outcome
    from ..inputs.cases import CaseSource
    from ..runtime.batch import Refusal


_WORTH_TELLING_S = 20


class Engine(StrEnum):
    builtin = "builtin"
    pyradplan = "pyradplan"


class Objectives(StrEnum):
    predicted = "predicted"
    protocol = "protocol"


Cases = Annotated[list[Path], options.cases("CASE...", "Folders of DICOM files, or one case's files.")]
ModelFile = Annotated[Path, typer.Option("--model", help="A model file from train.")]
Out = Annotated[Path, typer.Option("--out", "-o", help="Results go to OUT/<case folder's name>/.")]
AnyRegime = Annotated[bool, typer.Option("--any-regime", help="Accept a fractionation or modality new to the model.")]
Engines = Annotated[Engine, typer.Option(help="The optimizer and beam model.")]
Beamlet = Annotated[float | None, typer.Option(metavar="MM", min=2.5, max=20, help="5 for builtin, 10 for pyradplan.")]
Pareto = Annotated[Path | None, typer.Option(metavar="MODEL", help="A Pareto library's model, to compare with.")]
Lower = Annotated[bool, typer.Option("--lower", help="For each organ, use the lower of the two predictions.")]
Cache = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Keep pyRadPlan's influence matrices here.")]


def eligibility(
    cases: Cases,
    models: Annotated[list[Path], typer.Option("--model", help="Give two to see their techniques side by side.")],
    out: Out,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    choices: ChoicesFile = None,
    any_regime: AnyRegime = False,
) -> None:
    """Estimate from contours alone which limits can be met."""
    from ...core.models.model_file import load_model
    from ..inputs.cases import exported

    members = exported(cases, options.settled(match, prescription, fractions, choices))
    jobs, others = _jobs(models[0], out, members, any_regime), [load_model(path) for path in models[1:]]
    _run(lambda member: jobs.eligibility(member, others), members)


def predict(
    cases: Cases,
    model: ModelFile,
    out: Out,
    dose: Annotated[bool, typer.Option("--dose", help="Also write the predicted dose, as dose.dcm.")] = False,
    export: Annotated[bool, typer.Option("--export", help="Also an objective sheet and an Eclipse template.")] = False,
    pareto: Pareto = None,
    lower: Lower = False,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    not_spared: NotSpared = None,
    choices: ChoicesFile = None,
    any_regime: AnyRegime = False,
) -> None:
    """Predict DVHs and make objectives for new cases."""
    from ..inputs.cases import exported

    members = exported(cases, options.settled(match, prescription, fractions, choices, not_spared))
    if lower and dose:
        raise InputError("--dose is one model's 3D dose, and would not agree with --lower's curves. Leave one out.")
    jobs = _with_pareto(_jobs(model, out, members, any_regime), pareto, lower)
    _run(lambda member: jobs.predict(member, dose, export), members)


def plan(
    cases: Cases,
    model: ModelFile,
    out: Out,
    engine: Engines = Engine.builtin,
    objectives: Annotated[Objectives, typer.Option(help="'protocol' uses the fixed limits.")] = Objectives.predicted,
    rounds: Annotated[int, typer.Option(min=0, max=5, help="Further rounds of check and improve.")] = 0,
    beamlet: Beamlet = None,
    cache: Cache = None,
    pareto: Pareto = None,
    lower: Lower = False,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    not_spared: NotSpared = None,
    choices: ChoicesFile = None,
    any_regime: AnyRegime = False,
) -> None:
    """Optimize a trial plan, write its dose, and check it."""
    from ..inputs.cases import exported
    from ..inputs.engines import EngineChoice

    members = exported(cases, options.settled(match, prescription, fractions, choices, not_spared))
    if lower and objectives is Objectives.protocol:
        raise InputError("--lower chooses between predictions, and --objectives protocol uses none. Leave one out.")
    chosen = EngineChoice(engine.value, beamlet, cache)
    jobs = _with_pareto(_jobs(model, out, members, any_regime), pareto, lower)
    _run(lambda member: jobs.plan(member, objectives is Objectives.protocol, chosen, rounds), members)


def check(
    cases: Annotated[list[Path], options.cases("CASE...", "Cases, a folder tree of them, or a library.")],
    model: ModelFile,
    out: Out,
    dose_file: Annotated[Path | None, typer.Option(help="An RTDOSE to check in place of the case's own.")] = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    not_spared: NotSpared = None,
    choices: ChoicesFile = None,
    any_regime: AnyRegime = False,
    scheduler: options.Scheduler = None,
) -> None:
    """Flag avoidable dose, low coverage and broken limits."""
    from dataclasses import replace

    from ..commands.jobs import rows_of
    from ..inputs.cases import find_members
    from ..reports.cohort import record_cohort, require_cohort_folder
    from ..reports.cohort_record import PAGE, RECORD
    from ..runtime import console

    selection = options.selection(where, since, until)
    members = find_members(cases, options.settled(match, prescription, fractions, choices, not_spared), selection)
    if dose_file and len(members) > 1:
        raise InputError(f"--dose-file belongs to one case, and {len(members)} were given.")
    is_cohort = len(members) > 1 or selection.has_dates or not members[0].paths or (out / RECORD).is_file()
    if is_cohort:
        require_cohort_folder(out)
    jobs = replace(_jobs(model, out, members, any_regime), selection=selection)
    if scheduler:  # a worker's terminal is not the user's
        jobs = replace(jobs, tell=lambda case, notices: None)
    dose_file = dose_file and dose_file.absolute()

    def record(outcomes: Sequence["Outcome | Refusal"]) -> None:
        record_cohort(out, rows_of(outcomes, members, dose_file), selection, len(members) - len(outcomes))
        console.say(f"All plans, ranked: {(out / PAGE).absolute()}")

    _run(lambda member: jobs.check(member, dose_file), members, scheduler, record if is_cohort else None)


def _jobs(model: Path, out: Path, members: Sequence["CaseSource"], any_regime: bool) -> "Jobs":
    from ...core.models.model_file import load_model
    from ..commands.jobs import Jobs
    from ..runtime import console

    tell = console.tell_warnings if len(members) > 1 else console.tell_notices
    return Jobs(load_model(model), out.absolute(), tell, any_regime)


def _with_pareto(jobs: "Jobs", pareto: Path | None, takes_lower: bool) -> "Jobs":
    from dataclasses import replace

    from ...core.models.model_file import load_model

    if takes_lower and not pareto:
        raise InputError("--lower needs a second model. Name it with --pareto.")
    return replace(jobs, pareto=pareto and load_model(pareto), takes_lower=takes_lower)


def _run(
    job: Callable[[Any], "Outcome"],
    members: Sequence["CaseSource"],
    scheduler: str | None = None,
    record: Callable[[Sequence["Outcome | Refusal"]], None] | None = None,
) -> NoReturn:
    """Shows the progress, then the results. What was finished is shown and recorded even if the batch is stopped."""
    from ..runtime import console
    from ..runtime.batch import Refusal, run_batch, uninterrupted

    outcomes, start, batch = [], time.monotonic(), run_batch(job, members, scheduler, in_order=False)
    try:
        for outcome in batch:
            outcomes.append(outcome)
            done, total = len(outcomes), len(members)
            label = f"[{done}/{total}] {outcome.case}" if total > 1 else outcome.case
            if isinstance(outcome, Refusal):
                console.complain(f"{label}: {outcome.reason}")
            else:
                console.tell_warnings(outcome.case, outcome.notices if scheduler else ())
                if total > 1:
                    console.tell_progress(f"{label}: {outcome.headline or outcome.verdict}")
            if (left_s := (time.monotonic() - start) / done * (total - done)) > _WORTH_TELLING_S and done % 5 == 0:
                console.tell_time_left(left_s)
    finally:
        with uninterrupted():
            batch.close()
            try:
                _show(outcomes, is_batch=len(members) > 1)
            finally:  # the terminal may be a pipe that was closed
                if record and outcomes:
                    record(outcomes)
    raise typer.Exit(max(getattr(outcome, "status", options.FAILED) for outcome in outcomes))


def _show(outcomes: Sequence["Outcome | Refusal"], is_batch: bool) -> None:
    """The gravest first. A case alone has just been told its warnings or its refusal; a batch lists them again."""
    from ..commands.jobs import place_of
    from ..reports.cohort_rows import REFUSED
    from ..runtime import console
    from ..runtime.batch import Refusal

    for outcome in sorted(outcomes, key=place_of):
        if not isinstance(outcome, Refusal):
            options.show(outcome, outcome.case, with_warnings=is_batch)
        elif is_batch:
            console.say(f"{outcome.case}: {REFUSED}", "bold yellow")
            console.say(f"  {outcome.reason}")
