"""The commands that plan cases again, to learn how good the objectives are."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core.base.errors import InputError
from . import options
from .options import ChoicesFile, Fractions, Matches, Prescriptions, Texts, Where
from .planning import Beamlet, Cache, Cases, Engine, Engines, ModelFile

if TYPE_CHECKING:
    from ...core.replanning.study import Study
    from ..inputs.cases import Exported
    from ..inputs.engines import EngineChoice
    from ..runtime.batch import Refusal

Out = Annotated[Path, typer.Option("--out", "-o", help="The plans go to OUT/<arm>/<case>/. A second run resumes.")]


def study(
    cases: Cases,
    model: ModelFile,
    out: Out,
    arm: Annotated[
        Texts,
        typer.Option(metavar="KIND[:ALPHA[:WEIGHT]]", help="predicted, fixed, median (the defaults) or improved."),
    ] = None,
    engine: Engines = Engine.builtin,
    beamlet: Beamlet = None,
    cache: Cache = None,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    choices: ChoicesFile = None,
) -> None:
    """Compare plans from predicted, fixed and median objectives."""
    from ..inputs.cases import exported
    from ..inputs.engines import EngineChoice

    members = exported(cases, options.settled(match, prescription, fractions, choices))
    chosen = EngineChoice(engine.value, beamlet, cache)
    options.fail_if_any(_run(members, model, arm or ["predicted", "fixed", "median"], chosen, out)[1])


def sweep(
    cases: Cases,
    model: ModelFile,
    out: Out,
    alpha: Annotated[list[float] | None, typer.Option(min=0.5, max=1.5, help="By default 1, 0.9, 0.8 and 0.7.")] = None,
    engine: Engines = Engine.builtin,
    beamlet: Beamlet = None,
    cache: Cache = None,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    choices: ChoicesFile = None,
) -> None:
    """See what lower organ doses cost, over several alphas."""
    from ...core.replanning.study import best_at_coverage
    from ..inputs.cases import exported
    from ..inputs.engines import EngineChoice
    from ..runtime import console

    members = exported(cases, options.settled(match, prescription, fractions, choices))
    alphas = sorted(set(alpha or (1, 0.9, 0.8, 0.7)), reverse=True)
    arms = [f"predicted:{each}" for each in alphas]
    found, passed_over = _run(members, model, arms, EngineChoice(engine.value, beamlet, cache), out)
    swept = found.arms[: len(alphas)]
    best = alphas[swept.index(best_at_coverage(swept))]
    console.say(f"Alpha {best:g} spares most, with the targets' D98 and D2 within 1% of those at alpha {alphas[0]:g}.")
    console.say("To use it, put it into the protocol, and that into the model with: priorplan model amend")
    options.fail_if_any(passed_over)


def pareto(
    library: Annotated[Path, typer.Argument(metavar="LIBRARY", help="The clinical library.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The Pareto library. A second run resumes.")],
    engine: Engines = Engine.builtin,
    beamlet: Beamlet = None,
    where: Where = None,
) -> None:
    """Re-plan a library into another, with equal organ weights."""
    from ..commands.library_add import holdings
    from ..commands.pareto import replan_library
    from ..inputs.engines import EngineChoice
    from ..runtime import console

    chosen, selection = EngineChoice(engine.value, beamlet), options.selection(where, None, None)
    with console.progress_bars() as progress:
        filled, added = replan_library(library, selection, out, chosen, progress, console.warn)
    console.say(f"{added} {holdings(filled)}")
    options.fail_if_any(added.passed_over)


def _run(
    members: Sequence["Exported"], model: Path, texts: Sequence[str], engine: "EngineChoice", out: Path
) -> tuple["Study", list["Refusal"]]:
    from ...core.models.model_file import load_model
    from ...core.replanning.arms import Arm
    from ..commands.study import PAGE, Replanning
    from ..runtime import console

    arms = tuple(map(Arm.parse, texts))
    if len({arm.name for arm in arms}) < len(arms):
        raise InputError("An arm is given twice.")
    with console.progress_bars() as progress:
        found, passed_over = Replanning(load_model(model), arms, engine, out).run(members, progress, console.warn)
    if seen := sum(case.was_trained_on for case in found.cases):
        console.warn("Warning", f"the model was trained on {seen} of the cases, which flatters its objectives.")
    _show(found)
    console.say(f"Report: {(out / PAGE).absolute()}")
    return found, passed_over


def _show(study: "Study") -> None:
    from ..runtime import console

    def text(value: float | None, form: str) -> str:
        return "–" if value is None else format(value, form)

    console.show_table(
        ("Arm", "Cases", "Coverage", "Target D98", "Target D2", "Organ mean", "Organ goals met", "Limits broken"),
        (
            (
                each.arm,
                str(each.cases),
                text(each.coverage, ".1%"),
                *(text(gy, ".1f") + " Gy" for gy in (each.target_d98_gy, each.target_d2_gy, each.organ_mean_gy)),
                text(each.organ_goals_met, ".0%"),
                str(each.broken_limits),
            )
            for each in study.arms
        ),
    )
