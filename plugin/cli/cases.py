"""The commands that need no model."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ...core.base.errors import InputError
from . import options
from .options import FAILED, AsJson, ChoicesFile, Fractions, Matches, Prescriptions


class Site(StrEnum):
    prostate = "prostate"
    lung = "lung"
    liver = "liver"


def demo(
    out: Annotated[Path, typer.Option("--out", "-o", help="Where it writes.")] = Path("priorplan-demo"),
    site: Annotated[Site, typer.Option(help="The liver demo compares two techniques.")] = Site.prostate,
) -> None:
    """Run the whole flow on generated phantoms."""
    from ..demo.flow import run_demo
    from ..demo.folder import require_room_for_demo
    from ..runtime import console

    require_room_for_demo(out, site)
    with console.progress_bars() as progress:
        outcomes = run_demo(site, out, progress)
    for title, outcome in outcomes.items():
        console.say("")
        options.show(outcome, title)


def inspect(
    paths: Annotated[list[Path], options.cases("PATH...", "Cases, a cohort, or one case's files.")],
    protocol: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="Else the best fit of ours.")] = None,
    as_json: AsJson = False,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    choices: ChoicesFile = None,
) -> None:
    """Show how files and names are matched, and any obstacle."""
    from ..commands import inspect as inspection

    findings = inspection.inspect(paths, protocol, options.settled(match, prescription, fractions, choices))
    if as_json:
        print(inspection.as_json(findings))
    else:
        for each in findings:
            inspection.show(each)
    raise typer.Exit(0 if all(each.is_usable for each in findings) else FAILED)


def dvh(
    paths: Annotated[list[Path], options.cases("PATH...", "A case, or a structure set and a dose.")],
    metric: Annotated[list[str] | None, typer.Option(help="Such as D95%[Gy], V20Gy[%] or Mean[Gy].")] = None,
    as_json: AsJson = False,
    prescription: Prescriptions = None,
    choices: ChoicesFile = None,
) -> None:
    """Print dose metrics of every structure."""
    from ..commands import dvh as dvh_table
    from ..runtime import console

    metrics = list(dict.fromkeys(metric or dvh_table.DEFAULT_METRICS))
    table = dvh_table.dvh(paths, metrics, options.settled(None, prescription, None, choices))
    console.tell_notices("", table.notices)
    if as_json:
        print(table.as_json())
        return
    console.show_table(["Structure", "Volume[cc]", *metrics, ""], table.as_rows())
    for name, reason in table.passed_over.items():
        console.say(f"Passed over: {name} ({reason})", "dim")


def protocols(
    name: Annotated[str | None, typer.Argument(metavar="[NAME_OR_FILE]", help="A protocol to check.")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Write a copy of it, to edit.")] = None,
) -> None:
    """List the shipped protocols, check one, or copy one to edit."""
    from ..inputs.protocols import copy_protocol, load_protocol, shipped_protocols, summary
    from ..runtime import console

    if out and not name:
        raise InputError(f"Name the protocol to copy: {', '.join(shipped_protocols())}.")
    for each in [name] if name else shipped_protocols():
        console.say(summary(load_protocol(each)))
    if name and out:
        copy_protocol(name, out)
        console.say(f"Wrote {out}.")
