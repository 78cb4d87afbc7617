"""The `library` commands."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...core.base.errors import InputError
from . import options
from .options import AsJson, ChoicesFile, Fractions, Matches, Prescriptions, Since, Texts, Until, Where

if TYPE_CHECKING:
    from ...core.library.store import Library

app = options.group("Keep earlier plans, under pseudonyms, to train on.")

Root = Annotated[Path, typer.Argument(metavar="LIBRARY", help="The library's folder.")]
Plans = Annotated[list[str], typer.Argument(metavar="PLAN...", help="As library list names them.")]
Cohort = Annotated[list[Path], options.cases("COHORT...", "Folder trees of DICOM exports.")]
Tags = Annotated[
    Texts, typer.Option("--tag", metavar=options.TAG_AND_VALUE, help="technique, kind, planner, date or algorithm.")
]


def _open(root: Path) -> "Library":
    from ...core.library.store import Library

    return Library(root)


def _say_state(library: "Library", text: str) -> None:
    from ..commands.library_add import holdings
    from ..runtime import console

    console.say(f"{text} {holdings(library)}")


@app.command()
def add(
    root: Root,
    cohort: Cohort,
    protocol: Annotated[str | None, typer.Option(metavar="NAME_OR_FILE", help="Needed to start a library.")] = None,
    tag: Tags = None,
    match: Matches = None,
    prescription: Prescriptions = None,
    fractions: Fractions = None,
    choices: ChoicesFile = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Add plans. It can be stopped and run again."""
    from ...core.library.entry import parse_tags
    from ..commands import library_add as library_filling
    from ..runtime import console

    tags, settled = parse_tags(tag or ()), options.settled(match, prescription, fractions, choices)
    with console.progress_bars() as progress:
        library, added = library_filling.add(root, protocol, cohort, settled, tags, progress, console.warn, scheduler)
    _say_state(library, str(added))
    if (added.unchanged or added.duplicates) and (tag or match or prescription or fractions or choices):
        console.warn(
            "Note", "the options apply to new plans only. Change the others with library tag, or in the table."
        )
    options.fail_if_any(added.passed_over)


@app.command("list")
def list_plans(
    root: Root, where: Where = None, since: Since = None, until: Until = None, as_json: AsJson = False
) -> None:
    """List the plans."""
    from ..runtime import console

    entries = options.selection(where, since, until).of(_open(root).entries())
    if as_json:
        shown = {"name", "patient", "tags", "excluded", "review"}
        plans = [entry.model_dump(include=shown) | {"status": entry.status, "marks": entry.marks} for entry in entries]
        print(json.dumps({"format": 1, "plans": plans}, indent=1))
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
def tag(root: Root, plans: Plans, tag: Tags = None) -> None:
    """Set tags; an empty value takes one away."""
    from ...core.library.entry import parse_tags

    if not (tags := parse_tags(tag or ())):
        raise InputError("Give at least one --tag TAG=VALUE.")
    (library := _open(root)).update(plans, lambda entry: entry.tagged(tags))
    _say_state(library, f"Tagged: {len(plans)}.")


@app.command()
def exclude(root: Root, plans: Plans, reason: Annotated[str, typer.Option(help="Why; it is kept.")]) -> None:
    """Keep plans, but out of training."""
    if not reason.strip():
        raise InputError("An exclusion needs a reason.")
    (library := _open(root)).update(plans, lambda entry: entry.changed(excluded=reason.strip()))
    _say_state(library, f"Excluded: {len(plans)}.")


@app.command()
def include(root: Root, plans: Plans) -> None:
    """Take back an exclusion."""
    (library := _open(root)).update(plans, lambda entry: entry.changed(excluded=""))
    _say_state(library, f"Included: {len(plans)}.")


@app.command()
def remove(root: Root, plans: Plans) -> None:
    """Delete plans, with their contours and dose."""
    (library := _open(root)).remove(plans)
    _say_state(library, f"Removed: {len(plans)}.")


@app.command()
def export(
    root: Root,
    out: Annotated[Path, typer.Option("--out", "-o", help="The CSV file to write.")],
    semicolons: Annotated[bool, typer.Option("--semicolons", help="For a spreadsheet with decimal commas.")] = False,
    where: Where = None,
    since: Since = None,
    until: Until = None,
) -> None:
    """Write the table that settles matches, doses and inclusion."""
    from ...core.base.atomic_write import create_files
    from ..commands.library_table import table_of

    library = _open(root)
    entries = options.selection(where, since, until).of(library.entries())
    table = table_of(library, entries, ";" if semicolons else ",")
    create_files(out.parent, {out.name: table}, "and may hold your edits. Choose another -o.")
    _say_state(library, f"Wrote {out}.")


@app.command("import")
def import_(root: Root, table: Annotated[Path, typer.Argument(help="The edited CSV file.")]) -> None:
    """Read the edited table back."""
    from ..commands.library_table import import_table
    from ..runtime import console

    imported = import_table(library := _open(root), table)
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
    root: Root,
    cohort: Cohort,
    plan: Annotated[Texts, typer.Option(help="The plans to look for; all if none is given.")] = None,
) -> None:
    """Find the exports that plans came from."""
    from ..commands import library_add as library_filling
    from ..inputs.cases import exported
    from ..runtime import console

    library = _open(root)
    entries = options.selection([f"plan={name}" for name in plan or ()], None, None).of(library.entries())
    found = sorted(
        library_filling.find_sources(library, entries, exported(cohort, options.settled(None, None, None, None)))
    )
    if found:
        console.show_table(["Plan", "Folder"], [[name, str(folder)] for name, folder in found], numbers=())
    if lost := [name for name in plan or () if name.casefold() not in {each.casefold() for each, _ in found}]:
        raise InputError(f"Not found among these files: {', '.join(lost)}.")
