"""A target's dose against its prescription and its predicted band."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..anatomy.matched_case import DoseLevel, MatchedCase, Roi
from ..dosimetry.dose import Dose
from ..dosimetry.dvh import VOLUME_PERCENT, Dvh, dvh_fine
from ..models.model import PredictedDvh
from .finding import Finding, Rank
from .locating import extreme_of
from .spots import below_build_up

COVERAGE_PERCENT = (95, 98)
_FLOOR_PERCENT = 95


@dataclass(frozen=True)
class Coverage:
    """Dv of a target in the fine sampling, like its goals. It is flagged below `floor_gy`, and below `expected_gy`."""

    volume_percent: float
    planned_gy: float
    predicted_gy: float
    expected_gy: float
    floor_gy: float

    @property
    def least_gy(self) -> float:
        return max(self.expected_gy, self.floor_gy)

    @property
    def is_low(self) -> bool:
        return self.planned_gy < self.least_gy


def coverage_of(
    patient: MatchedCase, level: DoseLevel, fine: Dvh, on_grid: Dvh, predicted: PredictedDvh
) -> Iterator[Coverage]:
    """Yields a target's D95% and D98%. The band's edge is moved by what the fine and the grid's DVH differ by."""
    protocol, prescription_gy = patient.protocol, level.prescription_gy
    for percent in COVERAGE_PERCENT:
        predicted_gy = np.interp(percent, VOLUME_PERCENT, predicted.dose_gy)
        lower_gy = np.interp(percent, VOLUME_PERCENT, predicted.lower_gy)
        planned_gy = float(fine.dose_at(percent))
        edge_gy = min(float(lower_gy), prescription_gy) + planned_gy - float(on_grid.dose_at(percent))
        expected_gy = min(edge_gy, prescription_gy) - protocol.flags.coverage / 100 * prescription_gy
        floor_gy = protocol.safety.coverage_floor / 100 * prescription_gy if percent == _FLOOR_PERCENT else 0.0
        yield Coverage(percent, planned_gy, float(predicted_gy), expected_gy, floor_gy)


def coverage_finding(
    patient: MatchedCase, part: Roi, prescription_gy: float, points: tuple[Coverage, ...], dose: Dose
) -> Finding | None:
    """Returns a finding for the first of the points that is too low, if any is."""
    if not (point := next((point for point in points if point.is_low), None)):
        return None
    location = extreme_of(patient, part.region, dose, hottest=False)
    planned = f"D{point.volume_percent:g}% is {point.planned_gy:.1f} Gy"
    where = f" Its coldest part lies {location}." if location else ""
    if point.planned_gy >= point.floor_gy:
        text = (
            f"{part.name} is covered less than predicted: {planned}, where at least {point.least_gy:.1f} Gy is "
            f"expected.{where} Any sparing may have been bought with coverage."
        )
        return Finding("review", "low_coverage", part.name, text, point.least_gy - point.planned_gy, location)
    rank: Rank = "unsafe"
    text = (
        f"{part.name} is underdosed: {planned}, which is {point.planned_gy / prescription_gy:.1%} of "
        f"{prescription_gy:g} Gy. The floor is {patient.protocol.safety.coverage_floor:g}%.{where}"
    )
    if _is_short_in_build_up_only(patient, part, point, dose):
        rank = "review"
        text += f" The shortfall lies within {patient.protocol.targets.skin_margin:g} mm of the skin, or outside it."
    return Finding(rank, "coverage_floor", part.name, text, point.floor_gy - point.planned_gy, location)


def _is_short_in_build_up_only(patient: MatchedCase, part: Roi, point: Coverage, dose: Dose) -> bool:
    deep = dvh_fine(below_build_up(patient, part.region), dose, is_quick=True)
    return deep.covered_cc > 0 and float(deep.dose_at(point.volume_percent)) >= point.floor_gy


def overdose_finding(patient: MatchedCase, part: Roi, prescription_gy: float, fine: Dvh, dose: Dose) -> Finding | None:
    """Returns a finding if the target is hot as a whole, as after a wrong normalization.

    The median tells that only where the dose should be even. A stereotactic target or a lower level is judged by D95.
    """
    safety, is_even = patient.protocol.safety, part in patient.levels[0].targets and not patient.protocol.stereotactic
    volume, percent, gross = (50, safety.target_median, 3) if is_even else (95, safety.target_d95, 10)
    planned_gy, most_gy = float(fine.dose_at(volume)), percent / 100 * prescription_gy
    if planned_gy <= most_gy:
        return None
    location = extreme_of(patient, part.region, dose)
    text = (
        f"{part.name} is overdosed as a whole: D{volume}% is {planned_gy:.1f} Gy, which is "
        f"{planned_gy / prescription_gy:.1%} of {prescription_gy:g} Gy, where at most {percent:g}% is expected. "
        f"Its hottest part lies {location}."
    )
    rank: Rank = "unsafe" if planned_gy > (percent + gross) / 100 * prescription_gy else "review"
    return Finding(rank, "target_overdose", part.name, text, planned_gy - most_gy, location)
