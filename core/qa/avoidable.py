"""Where in an organ its avoidable dose lies."""

from dataclasses import dataclass

import numpy as np

from ..anatomy.matched_case import MatchedCase, Roi
from ..dosimetry.dose import Dose
from ..dosimetry.dvh import VOLUME_PERCENT
from ..geometry.grid import Array
from .locating import SIDES

_MOST_OF_IT = 0.7


@dataclass(frozen=True)
class Place:
    """Most of an excess lies where the plan gives between `doses_gy`, and in each of the organ's halves in `sides`.

    `centre_mm` is (z, y, x). It is None, and `sides` empty, if the method predicts no 3D dose.
    """

    doses_gy: tuple[float, float]
    sides: tuple[str, ...] = ()
    centre_mm: tuple[float, ...] | None = None

    def __str__(self) -> str:
        low, high = (f"{gy:.0f}" for gy in self.doses_gy)
        doses = f"where the plan gives {f'about {low}' if low == high else f'{low} to {high}'} Gy"
        return f"in its {', '.join(self.sides)} part, {doses}" if self.sides else doses


def place_of_excess(
    patient: MatchedCase, part: Roi, planned: Dose, curve_gy: Array, predicted: Dose | None, eud_a: float
) -> Place:
    """Locates the excess by what each voxel adds to the EUD over `predicted`, or over `curve_gy` at its rank."""
    voxels = patient.voxels(part)
    points_mm, cc = patient.grid.points_mm(voxels.indices), voxels.cc.astype(float)
    covered = planned.grid.covered(patient.grid).ravel()[voxels.indices]
    planned_gy = planned.at(points_mm).astype(float) * covered
    if predicted is None:
        expected_gy = np.interp(100 * _share_before(-planned_gy, cc), VOLUME_PERCENT, curve_gy)
    else:
        expected_gy = predicted.at(points_mm)
    top_gy = max(planned_gy.max(), expected_gy.max())
    excess = cc * ((planned_gy / top_gy) ** eud_a - (expected_gy / top_gy) ** eud_a).clip(0)
    if not excess.any():  # a structure of a few voxels, which its curve only roughly describes
        excess = cc
    tails = np.array([1 - _MOST_OF_IT, 1 + _MOST_OF_IT]) / 2
    low_gy, high_gy = np.quantile(planned_gy, tails, weights=excess, method="inverted_cdf").tolist()
    if predicted is None:
        return Place((low_gy, high_gy))
    shares, beyond_middle = excess / excess.sum(), points_mm - cc @ points_mm / cc.sum()
    halves = zip(SIDES, shares @ (np.sign(beyond_middle.round(3)) + 1) / 2, strict=True)
    sides = [names[int(share > 0.5)] for names, share in halves if max(share, 1 - share) >= _MOST_OF_IT]
    return Place((low_gy, high_gy), tuple(sides), tuple((shares @ points_mm).tolist()))


def _share_before(values: Array, cc: Array) -> Array:
    order, shares = np.argsort(values, kind="stable"), np.empty(len(values))
    shares[order] = (np.cumsum(cc[order]) - cc[order] / 2) / cc.sum()
    return shares


def lie_abreast(patient: MatchedCase, one: Roi, other: Roi) -> bool:
    """Returns whether the parts share an axial plane, as organs do that compete for the same beams."""
    plane = patient.grid.shape[1] * patient.grid.shape[2]
    planes, others = (patient.voxels(part).indices // plane for part in (one, other))
    return bool(np.isin(planes, others).any())
