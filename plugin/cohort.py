"""The running record of a cohort's checks. It grows from run to run, and keeps what reviewers write in its table."""

from collections.abc import Iterable
from datetime import date
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from pydantic import Field, ValidationError

from ..core.errors import InputError
from ..core.findings import Check
from ..core.grid import Dose
from ..core.record import Record
from ..core.workflow import Forecast
from .spreadsheet import is_column, read_csv, write_csv

FORMAT = 1
RECORD, TABLE, PAGE = "cohort.json", "cohort.csv", "cohort.html"
_REFUSED = " (later refused)"
_REVIEW = ("verdict", "comment")


class OrganRow(Record):
    avoidable_gy: float
    agreement_score: float | None
    percentile: float | None
    is_flagged: bool


class Row(Record):
    """`fingerprint` changes with the plan's dose; `reviewed_fingerprint` is the one that the reviewer saw."""

    case: str
    date: str = ""
    result: str
    reasons: tuple[str, ...] = ()
    organs: dict[str, OrganRow] = Field(default_factory=dict)
    agreement_score: float | None = None
    was_trained_on: bool = False
    fingerprint: str = ""
    review: dict[str, str] = Field(default_factory=dict)
    reviewed_fingerprint: str = ""

    @property
    def worst(self) -> str | None:
        return max(
            self.organs, key=lambda slot: (self.organs[slot].is_flagged, self.organs[slot].avoidable_gy), default=None
        )

    @property
    def avoidable_gy(self) -> float | None:
        """The most in any one organ; a flagged organ goes before the others."""
        return self.organs[self.worst].avoidable_gy if self.worst else None

    @property
    def caveat(self) -> str:
        is_outdated = any(self.review.values()) and self.fingerprint not in ("", self.reviewed_fingerprint)
        return "; ".join(
            ["the verdict is of an earlier dose"] * is_outdated + ["in the training set"] * self.was_trained_on
        )


def row_of(name: str, forecast: Forecast, check: Check, dose: Dose) -> Row:
    return Row(
        case=name,
        date=forecast.patient.case.date,
        result=check.verdict,
        reasons=(*check.gaps, *check.flags),
        organs=_organ_rows(check),
        agreement_score=check.agreement_score,
        was_trained_on=forecast.prediction.was_trained_on,
        fingerprint=sha256(dose.gy.tobytes()).hexdigest()[:16],
    )


def _organ_rows(check: Check) -> dict[str, OrganRow]:
    return {
        result.organ.slot: OrganRow(
            avoidable_gy=worst.avoidable_gy,
            agreement_score=result.agreement_score,
            percentile=result.percentile,
            is_flagged=result.is_flagged,
        )
        for result in check.organs
        if (worst := result.worst)
    }


class CohortRecord(Record):
    """`columns` are the table's own, as last written; any other column is the reviewer's."""

    format: int = FORMAT
    columns: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()

    @classmethod
    def open(cls, out: Path) -> "CohortRecord":
        """With what the table says now. A row that was deleted from it keeps its verdict."""
        if not (out / RECORD).is_file():
            if (out / TABLE).exists():
                raise InputError(f"{out / TABLE} is there without its {RECORD}. Restore that, or choose another -o.")
            return cls()
        try:
            record = cls.model_validate_json((out / RECORD).read_bytes())
        except ValidationError as error:
            raise InputError(
                f"{out / RECORD} is damaged, or from a newer priorplan. Restore it, or upgrade."
            ) from error
        rows = {row.case: row for row in record.rows}
        table = read_csv(out / TABLE, "case") if (out / TABLE).is_file() else []
        header = table[0][1] if table else {}
        key = next((column for column in header if is_column(column, "case")), "")
        theirs = {
            column: next((known for known in _REVIEW if is_column(column, known)), column)
            for column in header
            if not any(is_column(column, own) for own in record.columns)
        }
        for line, cells in table:
            name, review = cells[key], {known: cells[column] for column, known in theirs.items()}
            if name not in rows and any(review.values()):
                raise InputError(f"{out / TABLE}, line {line}: '{name}' is no checked case. Restore its name.")
            if name in rows and any(rows[name].review.get(column, "") != cell for column, cell in review.items()):
                update = {"review": rows[name].review | review, "reviewed_fingerprint": rows[name].fingerprint}
                rows[name] = rows[name].model_copy(update=update)
        return record.model_copy(update={"rows": tuple(rows.values())})

    def with_rows(self, checked: Iterable[Row]) -> "CohortRecord":
        """Ranked by avoidable dose; plans that could not be checked come last. A renamed folder keeps its row."""
        rows, checked = {row.case: row for row in self.rows}, list(checked)
        names = {row.case for row in checked}
        moved = {row.fingerprint: row.case for row in self.rows if row.fingerprint and row.case not in names}
        for row in checked:
            if not row.fingerprint and rows.get(row.case, row).fingerprint:
                # What was refused may be another patient's folder of the same name, so the earlier result stays.
                row = row.model_copy(update={"case": f"{row.case}{_REFUSED}"})
            elif not any(rows.get(f"{row.case}{_REFUSED}", row).review.values()):
                rows.pop(f"{row.case}{_REFUSED}", None)
            earlier = rows.get(row.case) or rows.pop(moved.pop(row.fingerprint, ""), row)
            rows[row.case] = row.model_copy(update=earlier.model_dump(include={"review", "reviewed_fingerprint"}))
        ranked = sorted(rows.values(), key=lambda row: (row.avoidable_gy is None, -(row.avoidable_gy or 0), row.case))
        record = CohortRecord(rows=tuple(ranked))
        return record.model_copy(update={"columns": tuple(record._own_cells(ranked[0]))})

    @cached_property
    def slots(self) -> list[str]:
        return sorted({slot for row in self.rows for slot in row.organs})

    def _own_cells(self, row: Row) -> dict[str, str | float | None]:
        cells = {"case": row.case, "date": row.date, "result": row.result, "avoidable [Gy]": row.avoidable_gy}
        cells |= {"worst organ": row.worst, "agreement score": row.agreement_score, "caveat": row.caveat}
        for slot in self.slots:
            organ = row.organs.get(slot)
            cells[f"{slot} avoidable [Gy]"] = organ and organ.avoidable_gy
            cells[f"{slot} agreement score"] = organ and organ.agreement_score
            cells[f"{slot} percentile"] = organ and organ.percentile
        cells["reasons"] = " ".join(row.reasons)
        return {column: round(cell, 1) if isinstance(cell, float) else cell for column, cell in cells.items()}

    def table(self) -> bytes:
        theirs = list(dict.fromkeys([*_REVIEW, *(column for row in self.rows for column in row.review)]))
        rows = [(list(self._own_cells(row).values()), [row.review.get(c, "") for c in theirs]) for row in self.rows]
        header = [*self.columns[:6], *theirs, *self.columns[6:]]
        return write_csv(header, [[*own[:6], *review, *own[6:]] for own, review in rows])

    def trend(self) -> list[tuple[date, float, bool]]:
        """Each dated plan: its date, its avoidable dose, and whether an organ was flagged."""
        return sorted(
            (date.fromisoformat(row.date), row.avoidable_gy, any(organ.is_flagged for organ in row.organs.values()))
            for row in self.rows
            if row.date and row.avoidable_gy is not None
        )
