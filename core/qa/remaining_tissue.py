"""The dose in the remaining tissue, outside the targets and the protocol's organs, against the model's prediction.

A model holds no calibration for this tissue, so the margins are fixed: see `Flags.tissue`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..anatomy.matched_case import MatchedCase
from ..dosimetry.dose import Dose
from ..geometry.grid import Array
from ..methods.base import Predictor
from .finding import Finding
from .locating import locate

_SAMPLES = 5000
_LEVELS = (0.5, 0.75)  # of the prescription: the isodoses whose volumes are compared
_VOLUME_MARGINS = 2.5  # an isodose's volume varies so much more than the mean does
_LOCAL_EXCESS = 0.4  # of the prescription
_LEAST_CC = 40.0


@dataclass(frozen=True)
class TissueResult:
    volume_cc: float
    planned_mean_gy: float
    predicted_mean_gy: float
    finding: Finding | None


def remaining_tissue(patient: MatchedCase, dose: Dose, method: Predictor, widening: float = 1.0) -> TissueResult | None:
    """Compares a fixed random sample of the tissue's voxels in the dose grid. `widening` multiplies the margins."""
    working, top_gy = patient.working, patient.prescription_gy
    is_free = (working.centres_in(patient.body) & dose.grid.covered(working.grid)).ravel()
    for part in patient.parts:
        is_free[working.voxels(part.region).indices] = False
    if not (free := np.flatnonzero(is_free)).size:
        return None
    voxels = np.sort(np.random.default_rng(0).choice(free, min(_SAMPLES, len(free)), replace=False))
    points_mm, volume_cc = working.grid.points_mm(voxels), len(free) * working.grid.voxel_cc
    planned_gy, predicted_gy = dose.at(points_mm), method.tissue_dose(patient, voxels).clip(0) * top_gy
    # A method that knows the dose by distance alone cannot tell where the beams enter.
    margin = patient.protocol.flags.tissue / 100 * widening * (1 if method.knows_beams else 2)
    local_gy = _LOCAL_EXCESS * top_gy * widening if method.knows_beams else np.inf
    finding = None
    if excess := next(_excesses(patient, planned_gy, predicted_gy, volume_cc, margin, local_gy), None):
        location = locate(patient, _densest_mm(points_mm, planned_gy - predicted_gy))
        text = f"The remaining tissue has avoidable dose: {excess}. Most of it lies {location}."
        mean_excess_gy = max(float(planned_gy.mean() - predicted_gy.mean()), 0.0)
        finding = Finding("review", "tissue_dose", patient.body.name, text, mean_excess_gy, location)
    return TissueResult(volume_cc, float(planned_gy.mean()), float(predicted_gy.mean()), finding)


def _excesses(
    patient: MatchedCase, planned_gy: Array, predicted_gy: Array, volume_cc: float, margin: float, local_gy: float
) -> Iterator[str]:
    planned, predicted = planned_gy.mean(), predicted_gy.mean()
    if planned - predicted > max(margin * predicted, patient.protocol.flags.smallest):
        yield f"its mean is {planned:.1f} Gy, against {predicted:.1f} Gy predicted"
    for level_gy in np.multiply(_LEVELS, patient.prescription_gy):
        planned, predicted = (volume_cc * np.mean(gy >= level_gy) for gy in (planned_gy, predicted_gy))
        if planned - predicted > max(_VOLUME_MARGINS * margin * predicted, 2.5 * _LEAST_CC):
            yield f"about {planned:,.0f} cc get {level_gy:.0f} Gy or more, against {predicted:,.0f} cc predicted"
    if (raised_cc := volume_cc * np.mean(planned_gy - predicted_gy > local_gy)) > _LEAST_CC:
        yield f"about {raised_cc:,.0f} cc get at least {local_gy:.0f} Gy more than predicted"


def _densest_mm(points_mm: Array, excess_gy: Array) -> Array:
    """Of the points with the largest excess, the one that has the most excess within some 2 cm."""
    worst = np.argsort(-excess_gy)[:200]
    apart_mm = np.linalg.norm(points_mm[worst, None] - points_mm[worst], axis=2)
    return points_mm[worst[(np.exp(-((apart_mm / 20) ** 2)) @ excess_gy[worst]).argmax()]]
