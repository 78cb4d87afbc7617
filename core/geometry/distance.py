"""Euclidean distance to the surface of a set of voxels."""

from collections.abc import Sequence

import numpy as np

from ..base.compiling import compiled
from .grid import Array

FAR_MM = 1000.0


@compiled()
def _sweep(squared: Array, step_mm: float) -> None:
    """One axis of the separable transform (Felzenszwalb and Huttenlocher), measured to voxel faces. In place."""
    blocks, length, lanes = squared.shape
    apex, height, takes_over = np.empty(length), np.empty(length), np.empty(length)
    for block in range(blocks):
        for lane in range(lanes):
            top = -1
            for i in range(length):
                value, position, crossing = squared[block, i, lane], i * step_mm, -np.inf
                if value >= FAR_MM**2:
                    continue
                while top >= 0:
                    crossing = (value - height[top]) / (2 * (position - apex[top])) + (position + apex[top]) / 2
                    if crossing > takes_over[top]:
                        break
                    top -= 1
                top += 1
                apex[top], height[top], takes_over[top] = position, value, crossing
            if top < 0:
                continue
            lowest, previous = 0, np.inf
            for face in range(length + 1):
                position = (face - 0.5) * step_mm
                while lowest < top and takes_over[lowest + 1] < position:
                    lowest += 1
                value = height[lowest] + (position - apex[lowest]) ** 2
                if face:
                    squared[block, face - 1, lane] = min(squared[block, face - 1, lane], previous, value)
                previous = value


def distance_to(mask: Array, spacing_mm: Sequence[float]) -> Array:
    """Returns the mm from each voxel's centre to the nearest masked voxel's surface, or `FAR_MM` without any."""
    squared = np.ascontiguousarray(np.where(mask, np.float32(0), np.float32(FAR_MM**2)))
    for axis in reversed(range(mask.ndim)):
        _sweep(squared.reshape(int(np.prod(mask.shape[:axis])), mask.shape[axis], -1), float(spacing_mm[axis]))
    return np.sqrt(squared)


def signed_distance(share: Array, spacing_mm: Sequence[float]) -> Array:
    """Returns the mm to a region's surface, negative inside, from the share (z, y, x) that it fills."""
    inside = share >= min(0.5, max(share.max(), 1e-3))
    signed = distance_to(inside, spacing_mm)
    if inside.any():
        others = [tuple(other for other in range(share.ndim) if other != axis) for axis in range(share.ndim)]
        extents = [np.flatnonzero(inside.any(axes)) for axes in others]
        box = tuple(slice(max(extent[0] - 1, 0), extent[-1] + 2) for extent in extents)
        signed[box] -= distance_to(~inside[box], spacing_mm)
    partial = (share > 0) & (share < 1)
    signed[partial] = (0.5 - share[partial]) * np.mean(spacing_mm)
    return signed


def share_within(share: Array, mm: float, spacing_mm: Sequence[float]) -> Array:
    """Returns the share of each voxel (z, y, x) within `mm` of a region, from the share that it fills."""
    voxel_mm = float(np.mean(spacing_mm))
    distance = np.full(share.shape, FAR_MM, np.float32)
    for least, set_back in ((0.9, 0.0), (0.6, 0.35), (max(min(0.3, share.max()), 1e-3), 0.7)):
        distance = np.minimum(distance, distance_to(share >= least, spacing_mm) + set_back * voxel_mm)
    return ((mm - distance) / voxel_mm + 0.5).clip(0, 1)
