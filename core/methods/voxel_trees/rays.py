"""Carries values between voxels and the beamlets whose rays pass through them."""

from dataclasses import dataclass

import numpy as np

from ...base.compiling import compiled
from ...geometry.grid import Array


@compiled(fastmath=True)
def _corners(spot: Array, numbers: Array) -> tuple:
    row, column = np.uint32(spot[0]), np.uint32(spot[1])
    lower, across = spot[2] * (spot[0] - np.float32(row)), spot[1] - np.float32(column)
    upper = spot[2] - lower
    beamlets = numbers[row, column], numbers[row, column + 1], numbers[row + 1, column], numbers[row + 1, column + 1]
    return beamlets, (upper - upper * across, upper * across, lower - lower * across, lower * across)


@compiled(fastmath=True)
def _gather(spots: Array, numbers: Array, table: Array, values: Array) -> None:
    for i in range(len(spots)):
        for view in range(len(numbers)):
            (a, b, c, d), (wa, wb, wc, wd) = _corners(spots[i, view], numbers[view])
            if a + b + c + d:
                for k in range(table.shape[1]):
                    values[i, k] += wa * table[a, k] + wb * table[b, k] + wc * table[c, k] + wd * table[d, k]


@compiled(fastmath=True)
def _scatter(spots: Array, numbers: Array, table: Array, values: Array) -> None:
    for i in range(len(spots)):
        for view in range(len(numbers)):
            beamlets, weights = _corners(spots[i, view], numbers[view])
            for corner in range(4):
                beamlet, weight = beamlets[corner], weights[corner]
                if beamlet:
                    for k in range(table.shape[1]):
                        table[beamlet, k] += weight * values[i, k]


@dataclass(frozen=True, eq=False)
class Rays:
    """`spots` is (voxel, view, 3): row and column in the view's map, and the dose per fluence there.

    `numbers` is (view, row, column), and counts the open beamlets from 1.
    """

    spots: Array
    numbers: Array

    def gather(self, by_beamlet: Array) -> Array:
        """Returns (voxel, channel): the weighted sum of `by_beamlet` (beamlet, channel) over each voxel's beamlets."""
        table = np.concatenate([np.zeros_like(by_beamlet[:1]), by_beamlet])
        values = np.zeros((len(self.spots), table.shape[1]), np.float32)
        _gather(self.spots, self.numbers, table, values)
        return values

    def scatter(self, by_voxel: Array) -> Array:
        """Returns (beamlet, channel) from `by_voxel` (voxel, channel). It is the transpose of `gather`."""
        table = np.zeros((int(self.numbers.max()) + 1, by_voxel.shape[1]), np.float32)
        _scatter(self.spots, self.numbers, table, np.ascontiguousarray(by_voxel, np.float32))
        return table[1:]
