"""Making and mending curves of Dv, at `VOLUME_PERCENT`."""

from collections.abc import Iterable

import numpy as np

from ..dosimetry.dvh import VOLUME_PERCENT, Dvh
from ..geometry.grid import Array

POINTS = len(VOLUME_PERCENT)
Samples = tuple[Array, Array]  # doses, and the share of the structure that each stands for
# A fitted distribution has no end, so the maximum and minimum are read just short of it.
_SHORT_OF_ENDS = VOLUME_PERCENT.clip(0.02, 99.98)
_ROUNDING = 1e-5


def curve_of(pieces: Iterable[Samples], outside_share: float = 0.0) -> Array:
    """Returns the curve of all the pieces together, and of an `outside_share` that gets no dose."""
    doses, shares = map(np.concatenate, zip(*pieces, strict=True))
    return Dvh.of(doses, shares, outside_share).with_uncovered_at_zero().dose_at(_SHORT_OF_ENDS)


def samples_of(curve: Array, share: float) -> Samples:
    """Returns doses with their shares of the structure, for a curve that covers `share` of it."""
    dvh = Dvh.from_curve(curve, share)
    return dvh.dose_gy, dvh.cc


def curve_from_volumes(doses: Array, volume_percent: Array) -> Array:
    """Returns the curve of Dv, from the percent of volume Vd at rising `doses`."""
    return np.interp(-_SHORT_OF_ENDS, -falling(volume_percent.clip(0, 100)), doses)


def section(curve: Array, first_share: float, last_share: float, percent: Array = VOLUME_PERCENT) -> Array:
    """Returns the curve of the volume between two shares (0 to 1), counted from the hot end."""
    if last_share < 1 - _ROUNDING:
        # The table steps down to zero somewhere between two of its points: stop at the last one with dose.
        held = 100 * last_share > VOLUME_PERCENT
        return np.interp(100 * first_share + percent * (last_share - first_share), VOLUME_PERCENT[held], curve[held])
    return np.interp(100 * first_share + percent * (1 - first_share), VOLUME_PERCENT, curve)


def falling(values: Array) -> Array:
    """Returns a sequence that never rises: midway between the nearest such ones below and above `values`."""
    return (np.minimum.accumulate(values) + np.maximum.accumulate(values[::-1])[::-1]) / 2


def filled(known: Array, filler: Array) -> Array:
    """Returns `known`, which must not rise, with `filler` in place of NaN, held between its known neighbours."""
    return np.fmax(np.fmin(filler, np.fmin.accumulate(known)), np.fmax.accumulate(known[::-1])[::-1])


def valid(curve: Array, outside_share: float) -> Array:
    """Returns the curve made never to rise or be negative, and zero for the share outside the body."""
    is_inside = 100 * (1 - outside_share + _ROUNDING) >= VOLUME_PERCENT
    return np.r_[falling(curve[is_inside]).clip(0), np.zeros(np.count_nonzero(~is_inside))]
