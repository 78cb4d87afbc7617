"""A library as one table, in which matches, target doses, fractions, inclusion and tags are settled."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from uuid import uuid4

from ...core.anatomy.matching import GTV, all_slots, slot_named
from ...core.base.atomic_write import create_files
from ...core.base.errors import InputError
from ...core.base.units import NUMBER, format_number
from ...core.library.entry import TAGS, Entry, Selection, parse_tag
from ...core.library.store import Library
from ...core.naming.names import listed, same_name
from ...core.protocol.choices import NONE, Choices, dose_or_none
from ...core.protocol.schema import ClinicalProtocol
from ..inputs.spreadsheet import is_column, read_csv, write_csv
from ..runtime.batch import Refusal, run_batch

_SEPARATOR = " | "
_TO_READ = ("status", "problem", "marks", "candidates", "all structures")
_YES, _NO = ("yes", "y", "true", "1", "x", "ja", "oui"), ("no", "n", "false", "0", "nein", "non")
_TABLES_KEPT = 10


def _targets(entry: Entry) -> Iterator[tuple[str, str]]:
    for name, dose_gy in (entry.review.targets_gy | entry.choices.prescription).items():
        if name in entry.review.structures:
            no_dose = NONE if name in entry.choices.prescription else ""
            yield name, f"{format_number(dose_gy)} Gy" if dose_gy else no_dose


def _cells(entry: Entry, protocol: ClinicalProtocol, slots: Sequence[str], pairs: int) -> dict[str, str]:
    review, targets = entry.review, [*_targets(entry), *[("", "")] * pairs]
    cells = {"plan": entry.name, "include": "no" if entry.excluded else "yes", "reason": entry.excluded}
    cells |= {"status": entry.status, "problem": review.problem, "fractions": str(review.fractions or "")}
    for number, (name, dose) in enumerate(targets[:pairs], 1):
        cells |= {f"target {number}": name, f"dose {number} [Gy]": dose}
    chosen = {slot_named(organ, protocol) for organ in entry.choices.match}
    cells |= {slot: _SEPARATOR.join(review.matches[slot]) or (NONE if slot in chosen else "") for slot in slots}
    cells["not spared"] = _SEPARATOR.join(entry.choices.not_spared)
    cells |= {tag: entry.tags.get(tag, "") for tag in TAGS}
    cells["marks"] = ", ".join(entry.marks)
    cells["candidates"] = "; ".join(f"{slot}: {_SEPARATOR.join(names)}" for slot, names in review.candidates.items())
    return cells | {"all structures": _SEPARATOR.join(review.structures)}


def export_table(library: Library, selection: Selection, out: Path, delimiter: str) -> None:
    """Writes the table, with a pair of target columns to spare. The library keeps the cells, to tell edits later."""
    if not (entries := selection.of(library.entries())):
        raise InputError("No plan is selected.")
    pairs, table = max(len(list(_targets(entry))) for entry in entries) + 1, f"T{uuid4().hex[:8]}"
    slots = all_slots(library.protocol)
    rows = {entry.name: _cells(entry, library.protocol, slots, pairs) | {"table": table} for entry in entries}
    library.update(list(rows), lambda entry: _remembering(entry, rows[entry.name]))
    typed = [[int(cell) if key == "fractions" and cell else cell for key, cell in row.items()] for row in rows.values()]
    content = write_csv(list(rows[entries[0].name]), typed, delimiter)
    create_files(out.parent, {out.name: content}, "and may hold your edits. Choose another -o.")


def _remembering(entry: Entry, cells: dict[str, str]) -> Entry:
    tables = entry.tables | {cells["table"]: {column: cell for column, cell in cells.items() if column not in _TO_READ}}
    return entry.changed(tables=dict(list(tables.items())[-_TABLES_KEPT:]))


@dataclass(frozen=True)
class Imported:
    """`changed` lists the edits, by plan."""

    changed: dict[str, list[str]]
    ignored_columns: list[str]


def import_table(library: Library, path: Path) -> Imported:
    """Applies what was edited in the table, and nothing else. Every row is checked before any is applied."""
    entries, rows = {entry.name.casefold(): entry for entry in library.entries()}, read_csv(path, "plan")
    edited, changes, lines, ignored = [], {}, {}, set()
    slots = all_slots(library.protocol)
    for line, row in rows:
        try:
            name = _cell(row, "plan")
            if (entry := entries.get(name.casefold())) is None:
                raise InputError(f"the library has no plan '{name}'.")
            if lines.setdefault(entry.name, line) != line:
                raise InputError(f"{entry.name} stands on line {lines[entry.name]} too.")
            before = _as_exported(entry, row, library.protocol, slots)
            columns = _known_columns(tuple(row), tuple(before))
            ignored |= {column for column, known in columns.items() if known is None}
            typed = {known: row[column] for column, known in columns.items() if known and known not in _TO_READ}
            if edits := {column: cell for column, cell in typed.items() if not same_name(cell, before[column])}:
                changed = _edited(entry, before, edits, library.protocol)
                edited.append(_remembering(changed, before | edits) if before["table"] else changed)
                changes[entry.name] = [f"{column} = '{cell}'" for column, cell in edits.items()]
        except (InputError, ValueError) as error:
            raise InputError(f"{path}, line {line}: {str(error).rstrip('.')}. Nothing was changed.") from error

    reviewed = {}
    for result in run_batch(library.reviewed, edited):
        if isinstance(result, Refusal):
            raise InputError(f"{result.case}: {result.reason} Nothing was changed.")
        reviewed[result.name] = result

    def unless_changed(entry: Entry) -> Entry:
        if entry != entries[entry.name.casefold()].changed(review=entry.review):
            raise InputError(f"{entry.name} was changed by somebody else meanwhile. Nothing was changed; import again.")
        return reviewed[entry.name]

    library.update(list(reviewed), unless_changed)
    return Imported(changes, sorted(ignored))


@lru_cache
def _known_columns(header: tuple[str, ...], known: tuple[str, ...]) -> dict[str, str | None]:
    """Kept, since every row of a table asks the same."""
    return {column: next((each for each in known if is_column(column, each)), None) for column in header}


def _cell(row: dict[str, str], wanted: str) -> str:
    return next((row[column] for column, known in _known_columns(tuple(row), (wanted,)).items() if known), "")


def _as_exported(entry: Entry, row: dict[str, str], protocol: ClinicalProtocol, slots: Sequence[str]) -> dict[str, str]:
    """The cells as this table last had them; for a table made by hand, as the library has them now."""
    table = _cell(row, "table")
    now = _cells(entry, protocol, slots, len(row) + len(entry.review.structures)) | {"table": ""}
    if table and table not in entry.tables:
        raise InputError(f"the library no longer knows what table '{table}' held for {entry.name}. Export it again.")
    return now | entry.tables.get(table, {})


def _structure(typed: str, entry: Entry) -> str:
    names = entry.review.structures
    found = [name for name in names if name == typed] or [name for name in names if same_name(typed, name)]
    if not found:
        raise InputError(f"{entry.name} has no structure '{typed}'. It has {listed(names)}.")
    return found[0]


def _edited(entry: Entry, before: dict[str, str], edits: dict[str, str], protocol: ClinicalProtocol) -> Entry:
    """Emptying a cell takes back a choice. It cannot take away what was found automatically; 'none' does that."""
    after = before | edits
    match = {slot_named(organ, protocol): names for organ, names in entry.choices.match.items()}
    for slot in edits.keys() & set(all_slots(protocol)):
        typed = [name for name in (after[slot].split("|") if slot == GTV else [after[slot]]) if name.strip()]
        if not typed and slot not in match:
            raise InputError(f"{slot} would be matched automatically again. To match nothing, write '{NONE}'.")
        match[slot] = tuple(NONE if same_name(name, NONE) else _structure(name, entry) for name in typed)

    fractions, not_spared = entry.choices.fractions, entry.choices.not_spared
    if "fractions" in edits:
        if not (found := re.fullmatch(r"(?:([1-9]\d{0,2})(?:[.,]0{1,2})?)?", after["fractions"])):
            raise InputError(f"'{after['fractions']}' is not a number of fractions.")
        fractions = int(found[1]) if found[1] else None
    if "not spared" in edits:
        organs = filter(None, map(str.strip, re.split("[|,;]", after["not spared"])))
        not_spared = tuple(slot_named(organ, protocol) for organ in organs)
    choices = Choices.model_construct(
        match={slot: names for slot, names in match.items() if names},
        prescription=_prescription(entry, before, edits),
        fractions=fractions,
        not_spared=not_spared,
    )
    excluded = _exclusion(after, edits) if edits.keys() & {"include", "reason"} else entry.excluded
    tags = dict(parse_tag(tag, after[tag]) for tag in TAGS if tag in edits)
    return entry.tagged(tags).changed(choices=choices, excluded=excluded)


def _prescription(entry: Entry, before: dict[str, str], edits: dict[str, str]) -> dict[str, float | None]:
    after, prescription = before | edits, dict(entry.choices.prescription)
    pairs = [(column, f"dose {column.split()[1]} [Gy]") for column in after if column.startswith("target ")]
    still_dosed = [after[name] for name, dose in pairs if after[dose]]
    pairs = [pair for pair in pairs if edits.keys() & set(pair)]
    for name, dose in pairs:
        is_dropped = before[name] and not any(same_name(before[name], other) for other in still_dosed)
        if is_dropped and before[name] not in prescription:
            raise InputError(f"'{before[name]}' would be a target again. To drop it, give it the dose '{NONE}'.")
        if after[dose] and not after[name]:
            raise InputError(f"'{dose}' has a dose and no target.")
        if after[name] and not after[dose] and name in edits:
            raise InputError(f"the target '{after[name]}' has no dose.")
        prescription.pop(before[name], None)
    for name, dose in (pair for pair in pairs if after[pair[1]]):
        typed = f"{after[dose]} Gy" if re.fullmatch(NUMBER, after[dose]) else after[dose]
        prescription[_structure(after[name], entry)] = dose_or_none(typed)
    return prescription


def _exclusion(after: dict[str, str], edits: dict[str, str]) -> str:
    answer = after["include"].casefold()
    if answer not in _YES + _NO:
        raise InputError(f"'include' is yes or no, not '{after['include']}'.")
    if answer in _NO and not after["reason"]:
        raise InputError(f"{after['plan']} is excluded without a reason.")
    if answer in _YES and edits.get("reason"):
        raise InputError(f"{after['plan']} has a reason to be excluded, but 'include' says yes.")
    return after["reason"] if answer in _NO else ""
