"""Carries out region recipes on a grid."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from .grid import Array, Grid, Window
from .raster import CENTRE_BITS, bits_of, rasterize, share_of
from .shape_interpolation import rasterize_morphed
from .structure import Contours, Intersection, Margin, Minus, Region, Structure, Union, bounds_mm

_SHARE_AT_EACH_END = 0.1


@dataclass(frozen=True, eq=False)
class Voxels:
    """The voxels that a region touches: ascending flat indices into a grid, and the volume that it has in each."""

    indices: Array
    cc: Array

    @property
    def volume_cc(self) -> float:
        return float(self.cc.sum(dtype=float))


def representatives(indices: Array, cc: Array, ranked_by: Array, most: int) -> tuple[Array, Array]:
    """Picks at most `most` voxels, from both ends of the ranking and evenly between, with the cc of each."""
    if len(indices) <= most:
        return indices, cc
    order, end = np.argsort(ranked_by, kind="stable"), round(_SHARE_AT_EACH_END * most)
    between = np.linspace(end, len(order) - end, most - 2 * end, endpoint=False).astype(int)
    starts = np.r_[:end, between, len(order) - end : len(order)]
    middles = (starts + np.r_[starts[1:], len(order)]) // 2
    return indices[order[middles]], np.add.reduceat(cc[order], starts)


class Voxelizer:
    """Regions on one grid. It remembers what it has worked out. Contours are slabs, unless they are `morphed`."""

    def __init__(self, grid: Grid, morphed: bool = False) -> None:
        self.grid, self._morphed = grid, morphed
        self._bits: dict[tuple[Region, Window], Array] = {}
        self._voxels: dict[Region, Voxels] = {}
        self._distances: dict[Region, Array] = {}

    def share(self, region: Region) -> Array:
        """Returns the share, 0 to 1, of each voxel (z, y, x) that the region fills."""
        own = self._own_window(region, self.grid.window)
        return self.grid.window.take(share_of(self._bits_in(region, own)), own)

    def centres_in(self, region: Region) -> Array:
        """Returns a mask (z, y, x) of the voxels that have their centre in the region."""
        return self._bits_in(region, self.grid.window) & CENTRE_BITS == CENTRE_BITS

    def voxels(self, region: Region) -> Voxels:
        if region not in self._voxels:
            share = self.share(region).ravel()
            indices = np.flatnonzero(share > 0)
            self._voxels[region] = Voxels(indices, share[indices] * self.grid.voxel_cc)
        return self._voxels[region]

    def distance_mm(self, region: Region) -> Array:
        """Returns the mm from each voxel to the region's surface, negative inside, as a flat array."""
        from .distance import signed_distance

        if region not in self._distances:
            self._distances[region] = signed_distance(self.share(region), self.grid.spacing_mm).ravel()
        return self._distances[region]

    def volume_cc(self, region: Region) -> float:
        return self.voxels(region).volume_cc

    def _own_window(self, region: Region, within: Window) -> Window:
        return self.grid.window_around(bounds_mm(region)) & within

    def _bits_in(self, region: Region, window: Window) -> Array:
        own = self._own_window(region, window)
        if not own.size:
            return np.zeros(window.shape, np.uint64)
        if (region, own) not in self._bits:
            self._bits[region, own] = self._carry_out(region, own)
        return window.take(self._bits[region, own], own)

    def _carry_out(self, region: Region, window: Window) -> Array:
        match region:
            case Structure(shape=Contours() as contours) if self._morphed:
                return rasterize_morphed(contours, self.grid.part(window))
            case Structure(shape=shape):
                return rasterize(shape, self.grid.part(window))
            case Union(parts):
                return reduce(np.bitwise_or, (self._bits_in(part, window) for part in parts))
            case Intersection(base, within):
                return self._bits_in(base, window) & self._bits_in(within, window)
            case Minus(base, cut):
                return self._bits_in(base, window) & ~self._bits_in(cut, window)
            case Margin(base, mm):
                from .distance import share_within  # numba is slow to import, and plain DVHs do without it

                # The base is taken beyond the window: a surface just outside it still casts its margin in.
                wide = window.grown(np.ceil(abs(mm) / np.array(self.grid.spacing_mm)) + 1)
                bits = self._bits_in(base, wide)
                growing = bits if mm > 0 else ~bits  # to contract a region is to expand what surrounds it
                inner = window.slices_in(wide)
                grown = growing[inner] | bits_of(share_within(share_of(growing), abs(mm), self.grid.spacing_mm)[inner])
                return grown if mm > 0 else ~grown
