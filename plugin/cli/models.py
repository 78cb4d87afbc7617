"""The `model` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core.base.errors import InputError
from . import options

if TYPE_CHECKING:
    from ...core.models.approval import State

app = options.group("Show, approve, retire or amend a model.")

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL")]
By = Annotated[str, typer.Option(metavar="NAME", help="Who decides.")]


@app.command()
def show(path: ModelFile, as_json: options.AsJson = False) -> None:
    """Show its state, range and validation."""
    import json

    from ...core.models.applicability import span_text
    from ...core.models.model_file import load_model
    from ..commands.train import Trained
    from ..runtime import console

    model = load_model(path)
    facts = {"method": model.method.name, "options": model.options, "protocol": model.protocol.name}
    facts |= {"state": model.state, "checksum": model.checksum}
    if as_json:
        records = {name: getattr(model, name).model_dump() for name in ("range", "validation")}
        decisions = [decision.model_dump(mode="json") for decision in model.decisions]
        print(json.dumps({"format": 1, **facts, "decisions": decisions, **records}, indent=1))
        return
    facts["options"] = ", ".join(f"{name}={value}" for name, value in model.options.items())
    for name, value in facts.items():
        if value:
            console.say(f"{name.capitalize()}: {value}")
    for decision in model.decisions:
        console.say(f"  {decision}{' (no longer in force)' * (decision is not model.decision)}")
    seen = model.range
    console.say(f"Trained on {model.validation.plans} plans: {', '.join(seen.techniques)}")
    console.say(f"  {span_text(seen.prescription_gy)} Gy")
    console.say(f"  {', '.join(map(str, seen.fractions))} fractions")
    console.say(f"  targets of {seen.target_cc[0]:.0f} to {seen.target_cc[1]:.0f} cc")
    console.show_table(Trained.HEADER, Trained(model.validation, ()).as_rows())


def _decide(path: Path, state: "State", by: str, scope: str) -> None:
    from ..commands.model_output import decide
    from ..runtime import console

    console.say(f"{path} is {decide(path, state, by, scope)}")


@app.command()
def approve(path: ModelFile, by: By, scope: Annotated[str, typer.Option(help="The use that is approved.")]) -> None:
    """Approve it for clinical use."""
    _decide(path, "approved", by, scope)


@app.command()
def retire(path: ModelFile, by: By, reason: Annotated[str, typer.Option(help="Why.")]) -> None:
    """Take it out of use."""
    _decide(path, "retired", by, reason)


@app.command()
def amend(
    path: ModelFile,
    protocol: Annotated[str, typer.Option(metavar="NAME_OR_FILE", help="The protocol to put in.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The model file to write.")],
) -> None:
    """Give it other limits, goals or weights. That voids an approval."""
    from ...core.base.atomic_write import real_path, write_file
    from ...core.models.model_file import load_model, with_protocol
    from ..commands.model_output import new_model
    from ..inputs.protocols import load_protocol
    from ..runtime import console

    with new_model(out) as draft:
        if real_path(out) == real_path(path):
            raise InputError(f"{out} is the model that is amended. Choose another -o, so that it is kept.")
        write_file(draft, with_protocol(load_model(path), load_protocol(protocol)))
    console.say(f"Wrote {out}; its state is: {load_model(out).state}.")
