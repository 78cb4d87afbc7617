"""The three SVDL methods (Tran 2017). In each bin of distance they take the median, a skew-normal fit or a kernel."""

from typing import ClassVar

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr

from ...geometry.grid import Array
from .dose_table import DOSE_STEP, QUANTILES, DoseTable, MedianTable, moments_of, quantiles_of
from .per_organ import PerOrgan, PerVoxel


class SvdlMedian(PerVoxel):
    name: ClassVar[str] = "svdl-median"
    organ_model = MedianTable


_MOST_SKEWNESS = 0.99  # the family ends at 0.9953
_Z_STEP = 0.02
_Z = np.arange(-250, 251) * _Z_STEP


class SkewNormalTable(DoseTable):
    @staticmethod
    def summarize(histograms: Array, voxels: Array) -> Array:
        """By the method of moments, and no hotter than the bin's hottest voxel."""
        mean, sd, skewness = moments_of(histograms)
        ratio = np.cbrt(2 * skewness.clip(-_MOST_SKEWNESS, _MOST_SKEWNESS) / (4 - np.pi))
        standard_mean = ratio / np.sqrt(1 + ratio**2)
        delta = standard_mean * np.sqrt(np.pi / 2)
        density = np.exp(-(_Z**2) / 2) * ndtr(np.outer(delta / np.sqrt(1 - delta**2), _Z))
        z = _Z[0] + _Z_STEP * quantiles_of(density, QUANTILES)
        scale = sd / np.sqrt(1 - standard_mean**2)
        hottest = histograms.shape[1] - 1 - (histograms[:, ::-1] > 0).argmax(1)
        return DOSE_STEP * np.minimum(mean[:, None] + scale[:, None] * (z - standard_mean[:, None]), hottest[:, None])


class SvdlSkewNormal(PerOrgan):
    name: ClassVar[str] = "svdl-skew-normal"
    organ_model = SkewNormalTable


_NORMAL_IQR = 1.349
_KERNEL_REACH = 4


class KernelTable(DoseTable):
    @staticmethod
    def summarize(histograms: Array, voxels: Array) -> Array:
        """With Silverman's bandwidth. What would spill below zero dose is reflected."""
        iqr = np.diff(quantiles_of(histograms, np.array([0.25, 0.75])))[:, 0]
        widths = (0.9 * np.minimum(moments_of(histograms)[1], iqr / _NORMAL_IQR) * voxels**-0.2).clip(0.01)
        padded = np.pad(histograms, ((0, 0), (0, int(_KERNEL_REACH * widths.max()) + 1)))
        smooth = [gaussian_filter1d(row, w, truncate=_KERNEL_REACH) for row, w in zip(padded, widths, strict=True)]
        return DOSE_STEP * quantiles_of(np.array(smooth), QUANTILES)


class SvdlKernel(PerOrgan):
    name: ClassVar[str] = "svdl-kernel"
    organ_model = KernelTable
