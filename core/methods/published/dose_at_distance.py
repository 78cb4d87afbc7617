"""The four functions of Nwankwo 2014: dose against distance in field, and its weight against the slice level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...anatomy.ovh import Geometry
from ...geometry.grid import Array
from ..checked_arrays import Stored

BIN_MM = 0.5
_SMOOTHING_MM = 1.0
_LEAST_DENOMINATOR = 0.005  # ratios to less than this dose are noise


@dataclass(frozen=True, eq=False)
class DoseAtDistance(Stored):
    """f and g are `mean` and `sd`, in the unit of the geometries' doses; p and q are `slice_mean` and `slice_sd`.

    Each is tabulated over the range seen and no farther. All are empty if no voxel with a dose lay in field.
    """

    distance_mm: Annotated[Array, ("distances?",)]
    mean: Annotated[Array, ("distances?",)]
    sd: Annotated[Array, ("distances?",)]
    slice_mm: Annotated[Array, ("slices?",)]
    slice_mean: Annotated[Array, ("slices?",)]
    slice_sd: Annotated[Array, ("slices?",)]

    def __post_init__(self) -> None:
        super().__post_init__()
        is_rising = all((np.diff(mm) > 0).all() for mm in (self.distance_mm, self.slice_mm))
        if not is_rising or bool(len(self.distance_mm)) != bool(len(self.slice_mm)):
            raise ValueError("its dose-at-distance functions are malformed")

    @classmethod
    def of(cls, geometries: Sequence[Geometry]) -> Self:
        """Fits the four functions to every voxel whose dose is known, weighted by its volume."""
        columns = [(g.distance_mm, g.slice_mm, g.dose, g.share * g.volume_cc) for g in geometries if len(g.dose)]
        distance_mm, slice_mm, dose, cc = map(np.concatenate, zip([np.empty(0)] * 4, *columns, strict=True))
        bins, levels = np.rint(distance_mm / BIN_MM).astype(int), np.rint(slice_mm / BIN_MM).astype(int)
        known = np.isfinite(dose) & (cc > 0)
        in_field = known & (levels == 0)
        if not in_field.any():
            return cls(*[np.empty(0)] * 6)
        first, last = bins[in_field].min(), bins[in_field].max()
        kept = known & (bins >= first) & (bins <= last)
        bins, levels, dose, cc = bins[kept] - first, levels[kept], dose[kept], cc[kept]
        shape = (levels.max() + 1, last - first + 1)
        cells = levels * shape[1] + bins
        volume, total = (np.bincount(cells, w, shape[0] * shape[1]).reshape(shape) for w in (cc, cc * dose))

        means = total / np.where(volume > 0, volume, 1)
        squares = np.bincount(bins, cc * (levels == 0) * (dose - means[0, bins]) ** 2)
        has_ratio = (volume > 0) & (means[0] > _LEAST_DENOMINATOR)
        ratios, counts = has_ratio * means / np.maximum(means[0], _LEAST_DENOMINATOR), has_ratio.sum(1)
        weights = ratios.sum(1) / counts.clip(1)
        scatter = (has_ratio * (ratios - weights[:, None]) ** 2).sum(1)

        # In field the weight is exactly 1, so it takes no part in the smoothing.
        out = slice(1, np.flatnonzero(np.r_[1, counts[1:]])[-1] + 1)
        return cls(
            np.arange(first, last + 1) * BIN_MM,
            _smooth(total[0], volume[0]),
            np.sqrt(_smooth(squares, volume[0])),
            np.arange(out.stop) * BIN_MM,
            np.r_[1, _smooth(ratios.sum(1)[out], counts[out])],
            np.r_[0, np.sqrt(_smooth(scatter[out], (counts[out] - 1).clip(0)))],
        )


def _smooth(totals: Array, weights: Array) -> Array:
    """A local weighted mean at the bins that hold data, and straight lines between. It stays in the data's range."""
    held = np.flatnonzero(weights)
    if not len(held):
        return np.zeros(len(weights))
    above, below = (
        gaussian_filter1d(v.astype(float), _SMOOTHING_MM / BIN_MM, mode="constant") for v in (totals, weights)
    )
    return np.interp(np.arange(len(weights)), held, above[held] / below[held])
