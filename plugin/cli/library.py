"""The `library` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core.base.errors import InputError
from .. import commands
from ..runtime import console
from . import options
from .options import AsJson, Choices, LibraryFolder, Selected, Texts
from .results import finish

if TYPE_CHECKING:
    from ...core.library.store import Library

app = options.group("Keep earlier plans, under pseudonyms, to train on.")

Plans = Annotated[list[str], typer.Argument(metavar="PLAN...", help="As library list names them.")]
Cohort = Annotated[list[Path], options.folders("COHORT...", "Folder trees of DICOM exports.")]
Tag = Annotated[
    Texts, typer.Option("--tag", metavar=options.TAG_AND_VALUE, help="technique, kind, planner, date or algorithm.")
]


def _tags(tag: Tag = None) -> dict[str, str]:
    from ...core.library.entry import parse_tags

    return parse_tags(tag or ())


Tags = Annotated[dict[str, str], _tags]


def _open(root: Path) -> "Library":
    from ...core.library.store import Library

    return Library(root)


def _say_state(library: "Library", text: str) -> None:
    console.say(f"{text} {commands.library_add.holdings(library)}")


@app.command()
def add(
    *,
    root: LibraryFolder,
    cohort: Cohort,
    protocol: options.FirstProtocol = None,
    tags: Tags,
    choices: Choices,
    scheduler: options.Scheduler = None,
) -> None:
    """Add plans. It can be stopped and run again."""
    with console.progress_bars() as bars:
        library, added = commands.library_add.add(root, protocol, cohort, choices, tags, bars, console.warn, scheduler)
    finish(f"{added} {commands.library_add.holdings(library)}", added.passed_over)


@app.command("list")
def list_plans(root: LibraryFolder, selection: Selected, as_json: AsJson = False) -> None:
    """List the plans."""
    entries = selection.of(_open(root).entries())
    if as_json:
        shown = {"name", "patient", "tags", "excluded", "review"}
        plans = [entry.model_dump(include=shown) | {"status": entry.status, "marks": entry.marks} for entry in entries]
        console.show_json({"plans": plans})
        return
    rows = [
        [
            entry.name,
            entry.status,
            "/".join(f"{gy:g}" for gy in entry.review.targets_gy.values() if gy),
            str(entry.review.fractions or ""),
            *(entry.tags.get(tag, "") for tag in ("technique", "kind", "planner", "date")),
            "; ".join(filter(None, [*entry.marks, entry.excluded or entry.review.problem[:80]])),
        ]
        for entry in entries
    ]
    header = ["Plan", "Status", "Dose[Gy]", "Fractions", "Technique", "Kind", "Planner", "Date", ""]
    console.show_table(header, rows, numbers=(2, 3))


@app.command()
def tag(root: LibraryFolder, plans: Plans, tags: Tags) -> None:
    """Set tags; an empty value takes one away."""
    commands.library_edit.tag(library := _open(root), plans, tags)
    _say_state(library, f"Tagged: {len(plans)}.")


@app.command()
def exclude(root: LibraryFolder, plans: Plans, reason: Annotated[str, typer.Option(help="Why; it is kept.")]) -> None:
    """Keep plans, but out of training."""
    commands.library_edit.set_exclusion(library := _open(root), plans, reason)
    _say_state(library, f"Excluded: {len(plans)}.")


@app.command()
def include(root: LibraryFolder, plans: Plans) -> None:
    """Take back an exclusion."""
    commands.library_edit.set_exclusion(library := _open(root), plans, None)
    _say_state(library, f"Included: {len(plans)}.")


@app.command()
def remove(root: LibraryFolder, plans: Plans) -> None:
    """Delete plans, with their contours and dose."""
    (library := _open(root)).remove(plans)
    _say_state(library, f"Removed: {len(plans)}.")


@app.command()
def export(
    *,
    root: LibraryFolder,
    out: Annotated[Path, typer.Option("--out", "-o", help="The CSV file to write.")],
    semicolons: Annotated[bool, typer.Option("--semicolons", help="For a spreadsheet with decimal commas.")] = False,
    selection: Selected,
) -> None:
    """Write the table that settles matches, doses and inclusion."""
    commands.library_table.export_table(library := _open(root), selection, out, ";" if semicolons else ",")
    _say_state(library, f"Wrote {out}.")


@app.command("import")
def import_(root: LibraryFolder, table: Annotated[Path, typer.Argument(help="The edited CSV file.")]) -> None:
    """Read the edited table back."""
    imported = commands.library_table.import_table(library := _open(root), table)
    if imported.ignored_columns:
        console.warn(table.name, f"these columns are unknown and were not read: {', '.join(imported.ignored_columns)}.")
    for entry in library.entries():
        if entry.name in imported.changed and entry.status == "unsettled":
            console.warn(entry.name, entry.review.problem)
    for name, changes in imported.changed.items():
        console.say(f"{name}: {'; '.join(changes)}")
    _say_state(library, f"Changed: {len(imported.changed)}.")


@app.command()
def find(
    root: LibraryFolder,
    cohort: Cohort,
    plan: Annotated[Texts, typer.Option(help="The plans to look for; all if none is given.")] = None,
) -> None:
    """Find the exports that plans came from."""
    found, lost = commands.library_add.find(_open(root), cohort, plan or ())
    if found:
        console.show_table(["Plan", "Folder"], [[name, str(folder)] for name, folder in found], numbers=())
    if lost:
        raise InputError(f"Not found among these files: {', '.join(lost)}.")
