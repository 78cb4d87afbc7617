"""One plan's row in a cohort, and its place in the ranking."""

import re
from hashlib import sha256
from typing import Self

import numpy as np
from pydantic import Field

from ...core.base.json_model import Record
from ...core.dosimetry.dose import Dose
from ...core.objectives.proposal import PlanProposal
from ...core.qa.finding import RANK_LABELS, Rank
from ...core.qa.results import Check
from ..runtime.batch import Refusal

UNSAFE, REVIEW = RANK_LABELS["unsafe"], RANK_LABELS["review"]
INCOMPLETE, REFUSED, NO_FLAGS = "Incomplete", "Refused", "No flags"
_ORDER = {UNSAFE: 0, INCOMPLETE: 1, REFUSED: 1, REVIEW: 2, NO_FLAGS: 3}
OLDER_CHECK = "judged by the older, narrower check"

# Format 1 has its findings as text only.
_BROKEN_LIMIT = re.compile(r" breaks its hard limit (?:.* ([\d.]+) (c?Gy), with ([\d.]+) \2\.$)?")
_LOW_COVERAGE = re.compile(r" is covered less than predicted: \S+ is ([\d.]+) Gy, where at least ([\d.]+) Gy")


class OrganRow(Record):
    avoidable_gy: float
    agreement_score: float | None
    percentile: float | None
    is_flagged: bool


class Row(Record):
    """`gravest` is the rank of the plan's gravest findings, if it has any, and `excess_gy` the largest among those.

    `fingerprint` changes with the plan's dose; `reviewed_fingerprint` and `reviewed_rank` are what the reviewer saw.
    """

    case: str
    date: str = ""
    result: str
    gravest: Rank | None = None
    excess_gy: float | None = None
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    organs: dict[str, OrganRow] = Field(default_factory=dict)
    agreement_score: float | None = None
    was_trained_on: bool = False
    is_of_older_check: bool = False
    fingerprint: str = ""
    review: dict[str, str] = Field(default_factory=dict)
    reviewed_fingerprint: str = ""
    reviewed_rank: str = ""

    @property
    def rank(self) -> str:
        """A plan that is known to be unsafe ranks as that, even if its check is incomplete."""
        if self.gravest == "unsafe":
            return UNSAFE
        if self.result.startswith(INCOMPLETE):
            return INCOMPLETE
        if self.result == REFUSED:
            return REFUSED
        return REVIEW if self.gravest else NO_FLAGS

    @property
    def place(self) -> tuple[int, float, float, str]:
        """The key that sorts the gravest first."""
        return _ORDER[self.rank], -(self.excess_gy or 0), -(self.avoidable_gy or 0), self.case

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
        is_reviewed = any(self.review.values()) and bool(self.fingerprint)
        caveats = {
            "the verdict is of an earlier dose": is_reviewed and self.fingerprint != self.reviewed_fingerprint,
            "the rank has changed since the verdict": is_reviewed and self.rank != self.reviewed_rank,
            "in the training set": self.was_trained_on,
            OLDER_CHECK: self.is_of_older_check,
        }
        return "; ".join(text for text, applies in caveats.items() if applies)

    def from_format_1(self) -> Self:
        """Ranks a row by its reasons: a broken hard limit is unsafe, and any other flag is worth a review."""
        limits = [found for reason in self.reasons if (found := _BROKEN_LIMIT.search(reason))]
        if limits:
            doses = [(float(found[3]) - float(found[1]), found[2]) for found in limits if found[1]]
            excesses = [abs(excess) / (100 if unit == "cGy" else 1) for excess, unit in doses]
        else:
            coverages = [found for reason in self.reasons if (found := _LOW_COVERAGE.search(reason))]
            excesses = [float(found[2]) - float(found[1]) for found in coverages]
            excesses += [organ.avoidable_gy for organ in self.organs.values() if organ.is_flagged]
        is_flagged = self.result in ("Flagged", "Incomplete, and flagged")
        update = {
            "gravest": "unsafe" if limits else "review" if is_flagged else None,
            "excess_gy": max(excesses, default=None),
            "is_of_older_check": self.result != REFUSED,
        }
        ranked = self.model_copy(update=update)
        return ranked.model_copy(update={"reviewed_rank": ranked.rank})


def refused_row(refusal: Refusal) -> Row:
    return Row(case=refusal.case, result=REFUSED, reasons=(refusal.reason,))


def row_of(name: str, forecast: PlanProposal, check: Check, dose: Dose) -> Row:
    warnings = [check.trial_warning, *(notice.text for notice in forecast.notices if notice.serious)]
    gravest = check.findings[0].rank if check.findings else None
    return Row(
        case=name,
        date=forecast.patient.case.date,
        result=check.verdict,
        gravest=gravest,
        excess_gy=max((each.excess_gy for each in check.findings if each.rank == gravest), default=None),
        reasons=check.reasons,
        warnings=tuple(filter(None, warnings)),
        organs=_organ_rows(check),
        agreement_score=check.agreement_score,
        was_trained_on=forecast.prediction.was_trained_on,
        fingerprint=sha256(np.ascontiguousarray(dose.gy).data).hexdigest()[:16],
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
