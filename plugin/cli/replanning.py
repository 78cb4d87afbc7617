"""The commands that plan cases again, to learn how good the objectives are."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core.errors import InputError
from . import options
from .options import ChoicesFile, Fractions, Matches, Prescriptions, Texts
from .planning import Beamlet, Cache, Cases, Engine, Engines, ModelFile

if TYPE_CHECKING:
    from ...core.replanning.study import Study
    from ..batch import Refusal
    from ..engines import EngineChoice
    from ..members import Exported

Out = Annotated[Path, typer.Option("--out", "-o", help="The plans go to OUT/<arm>/<case>/. A second run resumes.")]


def study(
    cases: Cases,
    model: ModelFile,
    out: Out,
    arm: Annotated[
        Texts, typer.Option(metavar="KIND[:ALPHA[:WEIGHT]]", help="predicted, fixed or median. By default all three.")
    ] = None,
    engine: Engines = Engine.builtin,
    beamlet: Beamlet = None,
    cache: Cache = None,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    choices: ChoicesFile = None,
) -> None:
    """Plan cases with predicted, fixed and median objectives, and compare."""
    from ..engines import EngineChoice
    from ..members import exported

    members = exported(cases, options.settled(match, prescription, fractions, choices))
    chosen = EngineChoice(engine.value, beamlet, cache)
    options.fail_if_any(_run(members, model, arm or ["predicted", "fixed", "median"], chosen, out)[1])


def _run(
    members: Sequence["Exported"], model: Path, texts: Sequence[str], engine: "EngineChoice", out: Path
) -> tuple["Study", list["Refusal"]]:
    from ...core.model_file import load_model
    from ...core.replanning.arms import Arm
    from .. import console
    from ..studying import PAGE, Replanning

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
    from .. import console

    def text(value: float | None, form: str) -> str:
        return "–" if value is None else format(value, form)

    console.show_table(
        ("Arm", "Cases", "Coverage", "Target D2 (Gy)", "Organ mean (Gy)", "Organ goals met", "Limits broken"),
        (
            (
                each.arm,
                str(each.cases),
                text(each.coverage, ".1%"),
                text(each.target_d2_gy, ".1f"),
                text(each.organ_mean_gy, ".1f"),
                text(each.organ_goals_met, ".0%"),
                str(each.broken_limits),
            )
            for each in study.arms
        ),
    )
