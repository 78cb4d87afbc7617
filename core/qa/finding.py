"""One reason to flag a plan, with its rank and its place in the patient."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Rank = Literal["unsafe", "review"]
Cause = Literal[
    "hard_limit",
    "tolerance",
    "hot_spot",
    "cold_spot",
    "target_overdose",
    "coverage_floor",
    "low_coverage",
    "avoidable_dose",
    "tissue_dose",
]

RANK_LABELS: dict[Rank, str] = {"unsafe": "Unsafe", "review": "Worth a review"}
_CAUSE_LABELS: dict[Cause, str] = {
    "hard_limit": "Hard limit broken",
    "tolerance": "Tolerance passed",
    "hot_spot": "Hot spot",
    "cold_spot": "Cold spot",
    "target_overdose": "Overdosed",
    "coverage_floor": "Underdosed",
    "low_coverage": "Coverage low",
    "avoidable_dose": "Avoidable dose",
    "tissue_dose": "Avoidable dose",
}
_AVOIDABLE: tuple[Cause, ...] = ("avoidable_dose", "tissue_dose")


@dataclass(frozen=True)
class Location:
    """A point (z, y, x) in DICOM patient coordinates, and words for it such as 'in PTV70'."""

    point_mm: tuple[float, ...]
    words: str

    def __str__(self) -> str:
        z, y, x = self.point_mm
        return f"{self.words}, at x = {x:z.0f}, y = {y:z.0f}, z = {z:z.0f} mm"


@dataclass(frozen=True)
class Finding:
    """`excess_gy` is how far the dose lies beyond what is allowed or expected, in either direction."""

    rank: Rank
    cause: Cause
    structure: str
    text: str
    excess_gy: float
    location: Location | None = None

    @property
    def label(self) -> str:
        return _CAUSE_LABELS[self.cause]

    def __str__(self) -> str:
        return f"{RANK_LABELS[self.rank]}: {self.text}" if self.rank == "unsafe" else self.text


def gravest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Sorts findings by rank, then faults of safety before avoidable dose, then by the size of the excess."""
    return tuple(sorted(findings, key=lambda each: (each.rank != "unsafe", each.cause in _AVOIDABLE, -each.excess_gy)))
