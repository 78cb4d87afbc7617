"""Reads what reviewers have written into a cohort's table, wherever they have put it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ..inputs.spreadsheet import is_column, read_sheet

REVIEW = VERDICT, COMMENT = "verdict", "comment"
_UNTITLED, _BETWEEN = "note", " | "


@dataclass(frozen=True)
class Notes:
    """`reviews` has the reviewers' cells by case and heading. `loose` are the lines that belong to no checked case."""

    reviews: dict[str, dict[str, str]]
    loose: tuple[str, ...]


def free_heading(wanted: str, taken: Collection[str]) -> str:
    """Returns `wanted`, or else the first of 'wanted (2)', 'wanted (3)' and so on that is not taken."""
    headings = (wanted if number == 1 else f"{wanted} ({number})" for number in count(1))
    return next(heading for heading in headings if not any(is_column(heading, other) for other in taken))


def read_notes(path: Path, own: Sequence[str], written: Mapping[str, Collection[str]], theirs: Sequence[str]) -> Notes:
    """`own` are the headings that we wrote, `written` our texts for each case, `theirs` the reviewers' known headings.

    The cells of rows that stand twice are joined.
    """
    sheet = read_sheet(path, "case", own)
    width = max(len(cells) for cells in (sheet.header, *(cells for _, cells in sheet.rows)))
    header, *rows = ([*cells, *[""] * (width - len(cells))] for cells in (sheet.header, *(c for _, c in sheet.rows)))
    ours = _own_columns(header, rows, own, {text for texts in written.values() for text in texts})
    headings = _their_columns(header, rows, ours.values(), own, theirs)
    cases = {name.strip(): name for name in written} | {name: name for name in written}
    found: dict[str, list[list[str]]] = {}
    loose = list(sheet.above)
    for cells in rows:
        if case := cases.get(cells[ours["case"]]):
            found.setdefault(case, []).append(cells)
        else:
            loose.append(cells)
    reviews = {
        case: {heading: _joined(cells[at] for cells in lines) for at, heading in headings.items()}
        for case, lines in found.items()
    }
    return Notes(reviews, tuple(filter(None, map(_joined, loose))))


def _own_columns(header: list[str], rows: list[list[str]], own: Sequence[str], texts: set[str]) -> dict[str, int]:
    """Of two columns under one of our headings, ours is the one with fewer cells that we did not write."""

    def foreign(at: int) -> tuple[int, int]:
        filled = [cells[at] for cells in rows if cells[at]]
        return sum(cell not in texts and any(map(str.isalpha, cell)) for cell in filled), -len(filled)

    places = {column: [at for at, typed in enumerate(header) if is_column(typed, column)] for column in ("case", *own)}
    return {column: min(found, key=foreign) for column, found in places.items() if found}


def _their_columns(
    header: list[str], rows: list[list[str]], ours: Collection[int], own: Sequence[str], theirs: Sequence[str]
) -> dict[int, str]:
    """A column without a heading, or with a repeated one, gets a heading that hides no other column."""
    headings: dict[int, str] = {}
    for at, typed in enumerate(header):
        if at in ours or not (typed or any(cells[at] for cells in rows)):
            continue
        heading = next((known for known in (*REVIEW, *theirs) if is_column(typed, known)), typed)
        if not typed or any(is_column(heading, other) for other in (*own, *headings.values())):
            heading = free_heading(heading if typed else _UNTITLED, [*own, *theirs, *header, *headings.values()])
        headings[at] = heading
    return headings


def _joined(cells: Iterable[str]) -> str:
    return _BETWEEN.join(dict.fromkeys(filter(None, cells)))
