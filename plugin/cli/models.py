"""The `model` commands."""

from pathlib import Path
from typing import Annotated

import typer

from .. import commands
from ..runtime import console
from . import options
from .results import show_accuracy

app = options.group("Show, approve, retire or amend a model.")

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL")]
By = Annotated[str, typer.Option(metavar="NAME", help="Who decides.")]


@app.command()
def show(path: ModelFile, as_json: options.AsJson = False) -> None:
    """Show its state, range and validation."""
    from ...core.models.applicability import span_text
    from ...core.models.model_file import load_model

    model = load_model(path)
    facts = {"method": model.method.name, "options": model.options, "protocol": model.protocol.name}
    facts |= {"state": model.state, "checksum": model.checksum, "version": model.version}
    if as_json:
        records = {name: getattr(model, name).model_dump() for name in ("range", "validation")}
        decisions = [decision.model_dump(mode="json") for decision in model.decisions]
        console.show_json({**facts, "decisions": decisions, **records})
        return
    facts["options"] = ", ".join(f"{name}={value}" for name, value in model.options.items())
    for name, value in facts.items():
        if value:
            console.say(f"{name.capitalize()}: {value}")
    for decision in model.decisions:
        console.say(f"  {decision}{'' if decision is model.decision else ' (no longer in force)'}")
    seen = model.range
    console.say(f"Trained on {model.validation.plans} plans: {', '.join(seen.techniques)}")
    console.say(f"  {span_text(seen.prescription_gy)} Gy")
    console.say(f"  {', '.join(map(str, seen.fractions))} fractions")
    console.say(f"  targets of {seen.target_cc[0]:.0f} to {seen.target_cc[1]:.0f} cc")
    show_accuracy(model.validation)


@app.command()
def approve(path: ModelFile, by: By, scope: Annotated[str, typer.Option(help="The use that is approved.")]) -> None:
    """Approve it for clinical use."""
    console.say(f"{path} is {commands.model_output.decide(path, 'approved', by, scope)}")


@app.command()
def retire(path: ModelFile, by: By, reason: Annotated[str, typer.Option(help="Why.")]) -> None:
    """Take it out of use."""
    console.say(f"{path} is {commands.model_output.decide(path, 'retired', by, reason)}")


@app.command()
def amend(
    path: ModelFile,
    protocol: Annotated[str, typer.Option(metavar="NAME_OR_FILE", help="The protocol to put in.")],
    out: options.NewModelFile,
) -> None:
    """Give it other limits, goals or weights. That voids an approval."""
    console.say(f"Wrote {out}; its state is: {commands.model_output.amend(path, protocol, out).state}.")
