"""The commands that make and judge models."""

from pathlib import Path
from typing import Annotated

import typer

from .. import commands
from ..commands.options import DEFAULT_METHOD
from ..runtime import console
from .options import NAME_AND_VALUE, Choices, NewModelFile, ProtocolName, Selected, Texts, Where, folders
from .results import finish, show_accuracy

Cohort = Annotated[list[Path], folders("COHORT...", "Folder trees of earlier plans, or libraries.")]
Folder = Annotated[Path, typer.Option("--out", "-o", help="The folder for the report.")]


def _method_options(
    option: Annotated[Texts, typer.Option("--option", metavar=NAME_AND_VALUE, help="A setting of the method.")] = None,
) -> dict[str, str]:
    return {name: value for name, _, value in (text.partition("=") for text in option or ())}


MethodOptions = Annotated[dict[str, str], _method_options]


def train(
    *,
    cohort: Cohort,
    out: NewModelFile,
    protocol: ProtocolName = None,
    method: Annotated[str, typer.Option(help="The prediction method.")] = DEFAULT_METHOD,
    options: MethodOptions,
    refine: Annotated[bool, typer.Option("--refine", help="Drop poorly spared organs, and fit again.")] = False,
    selection: Selected,
    choices: Choices,
) -> None:
    """Train a model on earlier plans."""
    from ..inputs.cases import cases_in

    (learner,) = commands.train.learners_for([method], options, refine)
    cases = cases_in(cohort, choices, selection)
    with console.progress_bars() as progress:
        validation, passed_over = commands.train.train(cases, protocol, learner, out, progress, console.warn)
    show_accuracy(validation)
    finish(f"Wrote {out}, trained on {validation.plans} plans.", passed_over)


def validate(
    *,
    cohort: Cohort,
    out: Folder,
    protocol: ProtocolName = None,
    method: Annotated[Texts, typer.Option(help=f"One or more; {DEFAULT_METHOD} if none is given.")] = None,
    options: MethodOptions,
    folds: Annotated[int | None, typer.Option(help="The number of folds; 5 if nothing else is asked for.")] = None,
    leave_one_out: Annotated[bool, typer.Option("--leave-one-out", help="One patient at a time.")] = False,
    held_out: Annotated[Path | None, typer.Option(metavar="COHORT", help="Test on these other patients.")] = None,
    learning_curve: Annotated[bool, typer.Option(help="Also train on smaller and smaller parts.")] = True,
    selection: Selected,
    choices: Choices,
) -> None:
    """Test methods on patients that they have not seen."""
    from ..inputs.cases import cases_in

    unseen = cases_in([held_out], choices) if held_out else []
    scheme = commands.validate.Scheme(folds, leave_one_out, unseen, learning_curve)
    learners = commands.train.learners_for(method or [DEFAULT_METHOD], options)
    cases = cases_in(cohort, choices, selection)
    with console.progress_bars() as progress:
        found, passed_over = commands.validate.validate(cases, protocol, learners, scheme, out, progress, console.warn)
    rows = [[name, f"{each.mean_dose_error_gy or 0:.2f}", str(len(each.outliers))] for name, each in found.items()]
    console.show_table(["Method", "Organ mean error[Gy]", "Outliers"], rows)
    finish(f"Report: {(out / 'report.html').absolute()}", passed_over)


def compare(
    *,
    first: Annotated[Path, typer.Argument(metavar="A", help="A case, a folder tree of cases, or a library.")],
    out: Folder,
    second: Annotated[Path | None, typer.Argument(metavar="[B]", help="The same; A again if it is left out.")] = None,
    protocol: ProtocolName = None,
    doses: Annotated[
        Path | None, typer.Option(help="For B: a dose file, or the OUT of plan, for its own doses.")
    ] = None,
    where_a: Where = None,
    where_b: Where = None,
    choices: Choices,
) -> None:
    """Compare two plans, sets of plans, techniques or clinics."""
    sides = commands.compare.sides_of(first, second, doses, where_a or (), where_b or (), choices)
    with console.progress_bars() as progress:
        comparison, passed_over = commands.compare.compare(sides, protocol, out, progress, console.warn)
    if shown := [each for each in comparison.differences if each.is_significant or len(comparison.pairs) == 1]:
        rows = [[each.structure, each.metric, f"{each.agreement.mean:+.2f}"] for each in shown]
        console.show_table(["Structure", "Metric", "B - A"], rows, numbers=(2,))
    if not comparison.pairs:
        console.say("No scan is on both sides, so the report compares their dose at a distance, not plan by plan.")
    finish(f"Pairs: {len(comparison.pairs)}. Report: {(out / 'report.html').absolute()}", passed_over)
