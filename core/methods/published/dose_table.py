"""SVDL's table (Tran 2017): the doses that the library's voxels got, in bins of distance to the target."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from ...anatomy.ovh import Geometry
from ...geometry.grid import Array
from ..curve_tools import Samples
from .levels import Governed, per_governing_level
from .organ_models import DistanceModel, Options, VoxelModel

DOSE_STEP = 0.0025
QUANTILES = (np.arange(100) + 0.5) / 100
# Every millimetre near the target, and wider far off, where the dose hardly changes.
_CENTRES_MM = np.r_[-30:40, 40 * 1.04 ** np.arange(60)]
_EDGES_MM = (_CENTRES_MM[1:] + _CENTRES_MM[:-1]) / 2
_BINS_BEYOND_SEEN = 2

TableSample = tuple[Array, Array]  # each voxel's cell of the histogram, and its cc


def _bin_of(distance_mm: Array) -> Array:
    return np.searchsorted(_EDGES_MM, distance_mm)


def quantiles_of(histograms: Array, shares: Array) -> Array:
    """Returns (row, share) quantiles in units of columns. Column i is spread evenly from i - 1/2 to i + 1/2."""
    quantiles = np.empty((len(histograms), len(shares)))
    for row, counts, below in zip(quantiles, histograms, histograms.cumsum(1), strict=True):
        wanted = shares * below[-1]
        column = np.searchsorted(below, wanted)
        row[:] = column + 0.5 - (below[column] - wanted) / counts[column]
    return quantiles


@dataclass(frozen=True, eq=False)
class DoseTable(DistanceModel):
    """A row of equally likely `doses` for each bin from the `first` that was seen to the last."""

    first: Annotated[Array, ()]
    doses: Annotated[Array, ("bins", len(QUANTILES))]

    @staticmethod
    @abstractmethod
    def summarize(histograms: Array, voxels: Array) -> Array:
        """The rows of `doses`, from each bin's cc at every multiple of `DOSE_STEP` and its number of voxels."""

    @classmethod
    def sample_from(cls, geometry: Geometry, level_doses: Array) -> TableSample:
        single = per_governing_level(geometry, level_doses)
        known = np.isfinite(single.dose)
        steps = np.rint(single.dose[known].clip(0) / DOSE_STEP).astype(int)
        cells = steps * len(_CENTRES_MM) + _bin_of(single.distance_mm[known])
        return cells, single.share[known].astype(float) * single.volume_cc

    @classmethod
    def learn(cls, samples: Sequence[TableSample], options: Options) -> Self:
        cells, cc = map(np.concatenate, zip(*samples, strict=True))
        bins = len(_CENTRES_MM)
        size = (cells.max() // bins + 1) * bins
        histograms, counts = (np.bincount(cells, weights, size).reshape(-1, bins).T for weights in (cc, None))
        seen = np.flatnonzero(histograms.any(1))
        rows = cls.summarize(histograms[seen], counts[seen].sum(1)).clip(0)
        spanned = _CENTRES_MM[seen[0] : seen[-1] + 1]
        doses = np.column_stack([np.interp(spanned, _CENTRES_MM[seen], column) for column in rows.T])
        return cls(np.array(seen[0]), doses.astype(np.float32))

    def has_seen(self, voxels: Governed) -> Array:
        row = _bin_of(voxels.distance_mm) - self.first
        return (row >= -_BINS_BEYOND_SEEN) & (row < len(self.doses) + _BINS_BEYOND_SEEN)

    def dose_samples(self, voxels: Governed) -> Samples:
        """The bins, mixed by the share of the voxels in each."""
        level_doses, level = np.unique(voxels.level_dose, return_inverse=True)
        shares = np.bincount(level * len(self.doses) + self._rows(voxels), voxels.share)
        held = np.flatnonzero(shares)
        doses = self.doses[held % len(self.doses)] * level_doses[held // len(self.doses), None]
        return doses.ravel(), np.repeat(shares[held] / doses.shape[1], doses.shape[1])

    def _rows(self, voxels: Governed) -> Array:
        return (_bin_of(voxels.distance_mm) - int(self.first)).clip(0, len(self.doses) - 1)


@dataclass(frozen=True, eq=False)
class MedianTable(DoseTable, VoxelModel):
    doses: Annotated[Array, ("bins", 1)]

    @staticmethod
    def summarize(histograms: Array, voxels: Array) -> Array:
        return quantiles_of(histograms, np.array([0.5])) * DOSE_STEP

    def voxel_doses(self, voxels: Governed) -> Array:
        return self.doses[self._rows(voxels), 0] * voxels.level_dose

    def dose_samples(self, voxels: Governed) -> Samples:
        return self.voxel_doses(voxels), voxels.share


def moments_of(histograms: Array) -> tuple[Array, Array, Array]:
    """Returns each row's mean, SD and skewness, in units of columns."""
    shares = histograms / histograms.sum(1, keepdims=True)
    mean = shares @ np.arange(shares.shape[1])
    offsets = np.arange(shares.shape[1]) - mean[:, None]
    squares = shares * offsets**2
    sd = np.sqrt(squares.sum(1))
    return mean, sd, (squares * offsets).sum(1) / np.maximum(sd, 1e-6) ** 3
