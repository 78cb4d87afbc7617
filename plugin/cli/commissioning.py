"""The commands that make and judge models."""

from pathlib import Path
from typing import Annotated

import typer

from ...core.base.errors import InputError
from . import options
from .options import ChoicesFile, Fractions, Matches, Prescriptions, ProtocolName, Since, Texts, Until, Where

DEFAULT_METHOD = "voxel-trees"

Cohort = Annotated[list[Path], options.cases("COHORT...", "Folder trees of earlier plans, or libraries.")]
Folder = Annotated[Path, typer.Option("--out", "-o", help="The folder for the report.")]
MethodOptions = Annotated[
    Texts, typer.Option("--option", metavar=options.NAME_AND_VALUE, help="A setting of the method.")
]


def train(
    cohort: Cohort,
    out: Annotated[Path, typer.Option("--out", "-o", help="The model file to write.")],
    protocol: ProtocolName = None,
    method: Annotated[str, typer.Option(help="The prediction method.")] = DEFAULT_METHOD,
    option: MethodOptions = None,
    refine: Annotated[bool, typer.Option("--refine", help="Drop poorly spared organs, and fit again.")] = False,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    choices: ChoicesFile = None,
) -> None:
    """Train a model on earlier plans."""
    from ..commands import train as training
    from ..commands.model_output import new_model
    from ..inputs.cases import find_members
    from ..runtime import console

    (learner,) = training.learners_for([method], option or (), refine)
    settled = options.settled(match, prescription, fractions, choices)
    members = find_members(cohort, settled, options.selection(where, since, until))
    with new_model(out) as draft, console.progress_bars() as progress:
        rules = training.protocol_for(members, protocol)
        trained = training.train(members, rules, learner, draft, progress, console.warn)
    console.show_table(trained.HEADER, trained.as_rows())
    console.say(f"Wrote {out}, trained on {trained.validation.plans} plans.")
    options.fail_if_any(trained.passed_over)


def validate(
    cohort: Cohort,
    out: Folder,
    protocol: ProtocolName = None,
    method: Annotated[Texts, typer.Option(help=f"One or more; {DEFAULT_METHOD} if none is given.")] = None,
    option: MethodOptions = None,
    folds: Annotated[int | None, typer.Option(help="The number of folds; 5 if nothing else is asked for.")] = None,
    leave_one_out: Annotated[bool, typer.Option("--leave-one-out", help="One patient at a time.")] = False,
    held_out: Annotated[Path | None, typer.Option(metavar="COHORT", help="Test on these other patients.")] = None,
    learning_curve: Annotated[bool, typer.Option(help="Also train on smaller and smaller parts.")] = True,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    choices: ChoicesFile = None,
) -> None:
    """Test methods on patients that they have not seen."""
    from ..commands import train as training
    from ..commands import validate as validating
    from ..inputs.cases import find_members
    from ..runtime import console

    if (folds is not None) + leave_one_out + (held_out is not None) > 1:
        raise InputError("Give one of --folds, --leave-one-out and --held-out.")
    learners = training.learners_for(method or [DEFAULT_METHOD], option or ())
    settled = options.settled(match, prescription, fractions, choices)
    members = find_members(cohort, settled, options.selection(where, since, until))
    unseen = find_members([held_out], settled) if held_out else []
    scheme = validating.Scheme(None if leave_one_out else 5 if folds is None else folds, unseen, learning_curve)
    with console.progress_bars() as progress:
        rules = training.protocol_for(members, protocol)
        results, passed_over = validating.validate(members, rules, learners, scheme, out, progress, console.warn)
    rows = [[name, f"{each.mean_dose_error_gy or 0:.2f}", str(len(each.outliers))] for name, each in results.items()]
    console.show_table(["Method", "Organ mean error[Gy]", "Outliers"], rows)
    console.say(f"Report: {(out / 'report.html').absolute()}")
    options.fail_if_any(passed_over)


def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="A case, a folder tree of cases, or a library.")],
    out: Folder,
    second: Annotated[Path | None, typer.Argument(metavar="[B]", help="The same; A again if it is left out.")] = None,
    protocol: ProtocolName = None,
    doses: Annotated[
        Path | None, typer.Option(help="For B: a dose file, or the OUT of plan, for its own doses.")
    ] = None,
    where_a: Where = None,
    where_b: Where = None,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    choices: ChoicesFile = None,
) -> None:
    """Compare two plans, sets of plans, techniques or clinics."""
    from ..commands import compare as comparing
    from ..commands import train as training
    from ..inputs.cases import find_members
    from ..runtime import console

    if not (second or doses or where_b):
        raise InputError("Name what to compare with: B, --doses or --where-b.")
    settled = options.settled(match, prescription, fractions, choices)

    def side(path: Path, where: Texts, doses: Path | None) -> comparing.Side:
        label = ", ".join([(doses or path).absolute().name, *(where or ())])
        return comparing.Side(label, find_members([path], settled, options.selection(where, None, None)), doses)

    sides = side(first, where_a, None), side(second or first, where_b, doses)
    with console.progress_bars() as progress:
        rules = training.protocol_for(sides[0].members, protocol)
        comparison, passed_over = comparing.compare(sides, rules, out, progress, console.warn)
    shown = [each for each in comparison.differences if each.is_significant or len(comparison.pairs) == 1]
    if shown:
        rows = [[each.structure, each.metric, f"{each.agreement.mean:+.2f}"] for each in shown]
        console.show_table(["Structure", "Metric", "B - A"], rows, numbers=(2,))
    if not comparison.pairs:
        console.say("No scan is on both sides, so the report compares their dose at a distance, not plan by plan.")
    console.say(f"Pairs: {len(comparison.pairs)}. Report: {(out / 'report.html').absolute()}")
    options.fail_if_any(passed_over)
