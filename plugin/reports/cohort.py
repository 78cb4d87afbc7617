"""The files of `check` over a cohort."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...core.base.atomic_write import keep_earlier, locked, read_files, write_files
from ...core.library.entry import Selection
from .cohort_record import PAGE, RECORD, TABLE, CohortRecord
from .cohort_rows import Row
from .file_kinds import COHORT, require_kind
from .pages import page


def require_cohort_folder(out: Path) -> None:
    """Refuses a folder whose record or table cannot be read, so that a run stops before its work and not after."""
    require_kind(out / PAGE, COHORT)
    CohortRecord.open(out).with_notes(out / TABLE)


def record_cohort(out: Path, checked: Sequence[Row], selection: Selection, unfinished: int = 0) -> None:
    """Adds rows to the cohort's record, table and page. `unfinished` cases were left when the run was stopped.

    A table that somebody has edited is first kept under `earlier`, with whatever they typed over our own cells.
    """
    with locked(out):
        require_kind(out / PAGE, COHORT)
        stored = CohortRecord.open(out)
        while True:  # a spreadsheet takes no lock, and may save while the page is drawn
            table = read_files(out, [TABLE])
            files = _files(stored.with_notes(out / TABLE).with_rows(checked), selection, unfinished)
            if read_files(out, [TABLE]) == table:
                break
        if table and table[TABLE] != stored.table():
            keep_earlier(out, table)
        write_files(out, files)


def _files(record: CohortRecord, selection: Selection, unfinished: int) -> dict[str, bytes]:
    """The page lists the plans in the range of dates; its trend, the table and the record hold every plan so far."""
    rows = [row for row in record.rows if not row.date or selection.spans(row.date)]
    about = {"counts": Counter(row.rank for row in rows), "selection": selection, "unfinished": unfinished}
    return {
        RECORD: record.model_dump_json(indent=1).encode(),
        PAGE: page("cohort.html", rows=rows, notes=record.notes, trend=record.trend(), **about),
        TABLE: record.table(),  # last, since Windows refuses to replace it while a spreadsheet has it open
    }
