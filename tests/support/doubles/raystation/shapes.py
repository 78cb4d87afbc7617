"""Geometry, in cm: shapes that never change, and that become voxels only when somebody needs those."""

import math
from functools import cached_property

import numpy as np

from .client import Point

# How far the surface lies beyond the centre of the outermost voxel, on average over a curved shape.
SURFACE = 0.2
REACH = 127  # a whole margin's squared length; two of them still fit a byte


class Lattice:
    """Voxels of 1 mm in plane, and a whole number of them to each image slice. Everything is ordered z, y, x."""

    def __init__(self, first_slice, spacing):
        self.first_slice, self.spacing = first_slice, spacing
        self.layers = math.ceil(spacing / 0.151)
        self.step = np.array([spacing / self.layers, 0.1, 0.1])
        self.corner = np.array([first_slice - spacing / 2, 0.0, 0.0])


class Mask:
    def __init__(self, start, inside):
        self.start, self.inside = np.array(start, int), inside
        self.stop = self.start + inside.shape

    def window(self, start, stop):
        result = np.zeros(np.maximum(stop - start, 0), bool)
        low, high = np.maximum(start, self.start), np.minimum(stop, self.stop)
        if (high > low).all():
            source = tuple(map(slice, low - self.start, high - self.start))
            result[tuple(map(slice, low - start, high - start))] = self.inside[source]
        return result

    def trimmed(self):
        across = self.inside.any(axis=0)
        if not across.any():
            return NOTHING
        used = [np.flatnonzero(line) for line in (self.inside.any(axis=(1, 2)), across.any(axis=1), across.any(axis=0))]
        box = tuple(slice(line[0], line[-1] + 1) for line in used)
        return Mask(self.start + np.array([line[0] for line in used]), self.inside[box])


NOTHING = Mask((0, 0, 0), np.zeros((0, 0, 0), bool))


def combine(operation, a, b):
    if operation == "Subtraction":
        return Mask(a.start, a.inside & ~b.window(a.start, a.stop)).trimmed()
    if operation == "Intersection":
        start, stop = np.maximum(a.start, b.start), np.minimum(a.stop, b.stop)
        return Mask(start, a.window(start, stop) & b.window(start, stop)).trimmed()
    if not (a.inside.size and b.inside.size):
        return a if a.inside.size else b
    start, stop = np.minimum(a.start, b.start), np.maximum(a.stop, b.stop)
    return Mask(start, a.window(start, stop) | b.window(start, stop))


def _expand(mask, reaches):
    """A distance transform, one axis at a time; reaches are in voxels, downward and upward along each axis."""
    distance = (~mask.inside).view(np.uint8) * np.uint8(REACH + 1)
    start = mask.start.copy()
    for axis in (2, 1, 0):
        down, up = (int(reach + SURFACE + 1e-6) for reach in reaches[axis])
        shape = list(distance.shape)
        shape[axis] += down + up
        grown = np.full(shape, REACH + 1, np.uint8)
        for shift in range(-down, up + 1):
            cost = min(round(REACH * ((abs(shift) - SURFACE) / reaches[axis][shift > 0]) ** 2), REACH) if shift else 0
            part = grown[(slice(None),) * axis + (slice(down + shift, down + shift + distance.shape[axis]),)]
            np.minimum(part, distance + np.uint8(cost), out=part)
        distance = grown
        start[axis] -= down
    return Mask(start, distance <= REACH)


def margin(mask, lattice, expand, distances):
    """Distances are inferior and superior, anterior and posterior, right and left."""
    reaches = (np.reshape(distances, (3, 2)) / lattice.step[:, None]).tolist()
    if not (any(distances) and mask.inside.size):
        return mask
    if expand:
        return _expand(mask, reaches)
    outside = Mask(mask.start - 1, ~mask.window(mask.start - 1, mask.stop + 1))
    return combine("Subtraction", mask, _expand(outside, [pair[::-1] for pair in reaches]))


def _fill(points, sizes, lattice):
    """Even-odd filling of all polygons at once: mark where edges cross each row, then sweep along the rows."""
    ends = np.cumsum(sizes)
    following = np.arange(len(points)) + 1
    following[ends - 1] = ends - sizes
    x, y = points[:, 0] / lattice.step[2] - 0.5, points[:, 1] / lattice.step[1] - 0.5
    plane = np.round((points[:, 2] - lattice.first_slice) / lattice.spacing).astype(int)
    row = np.ceil(y).astype(int)
    counts = np.abs(row[following] - row)
    edge = np.repeat(np.arange(len(points)), counts)
    if not len(edge):
        return NOTHING
    rows = np.minimum(row, row[following])[edge] + np.arange(len(edge)) - np.repeat(np.cumsum(counts) - counts, counts)
    share = (rows - y[edge]) / (y[following] - y)[edge]
    crossings = np.array([plane[edge], rows, np.ceil(x[edge] + share * (x[following] - x)[edge]).astype(int)])
    start = crossings.min(axis=1)
    marks = np.zeros(crossings.max(axis=1) - start + 1, bool)
    places, repeats = np.unique(np.ravel_multi_index(crossings - start[:, None], marks.shape), return_counts=True)
    marks.flat[places[repeats % 2 == 1]] = True
    inside = np.repeat(np.logical_xor.accumulate(marks, axis=2), lattice.layers, axis=0)
    return Mask(start * (lattice.layers, 1, 1), inside).trimmed()


def _runs(line):
    return np.flatnonzero(np.diff(np.concatenate([[False], line, [False]]))).reshape(-1, 2)


class Shape:
    """Kind is "contours", "voxels" or "mesh": the form in which a script sees it."""

    def __init__(self, lattice, kind, compute=None, points=None, sizes=None):
        self.lattice, self.kind, self.points, self.sizes = lattice, kind, points, sizes
        self.compute = compute or (lambda: _fill(points, np.array(sizes), lattice))

    @cached_property
    def mask(self):
        return self.compute()

    @property
    def empty(self):
        return self.points is None and not self.mask.inside.size

    @cached_property
    def volume(self):
        return float(np.count_nonzero(self.mask.inside) * self.lattice.step.prod())

    @cached_property
    def contours(self):
        points, sizes = (self.points, self.sizes) if self.points is not None else self._strips()
        flat = [Point(x=x, y=y, z=z) for x, y, z in zip(*points.T.tolist())]
        return [flat[end - size : end] for end, size in zip(np.cumsum(sizes).tolist(), sizes)]

    def _strips(self):
        """A rectangle for each run of voxels in the middle layer of each slice."""
        mask, lattice, corners = self.mask, self.lattice, []
        for k, plane in enumerate(mask.inside, mask.start[0]):
            if k % lattice.layers == lattice.layers // 2:
                z = lattice.first_slice + k // lattice.layers * lattice.spacing
                for j, line in enumerate(plane, mask.start[1]):
                    for a, b in _runs(line) + mask.start[2]:
                        corners += [(a, j, z), (b, j, z), (b, j + 1, z), (a, j + 1, z)]
        return np.reshape(corners, (-1, 3)) * (lattice.step[2], lattice.step[1], 1), [4] * (len(corners) // 4)

    def bounds(self):
        """The lowest and the highest corner, as x, y, z."""
        if self.points is not None:
            half = np.array([0, 0, self.lattice.spacing / 2])
            return self.points.min(axis=0) - half, self.points.max(axis=0) + half
        return [(self.lattice.corner + end * self.lattice.step)[::-1] for end in (self.mask.start, self.mask.stop)]

    def center(self):
        inside = self.mask.inside
        sums = [inside.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]
        middle = np.array([np.average(np.arange(len(line)), weights=line) for line in sums])
        return (self.lattice.corner + (self.mask.start + middle + 0.5) * self.lattice.step)[::-1]

    def shown_as(self, kind):
        return Shape(self.lattice, kind, lambda: self.mask, self.points, self.sizes)

    def moved(self, cm):
        if self.points is not None:
            return Shape(self.lattice, self.kind, points=self.points + np.array([cm, 0, 0]), sizes=self.sizes)
        shift = np.array([0, 0, round(cm / self.lattice.step[2])])
        return Shape(self.lattice, self.kind, lambda: Mask(self.mask.start + shift, self.mask.inside))

    def occupancy(self, corner, step, size):
        """The share of each voxel of another grid, given as x, y, z, that lies inside; indexed [z, y, x]."""
        mask, overlaps = self.mask, []
        if not mask.inside.size:
            return np.zeros(tuple(size)[::-1], np.float32)
        for axis in range(3):
            own = self.lattice.corner[axis] + np.arange(mask.start[axis], mask.stop[axis] + 1) * self.lattice.step[axis]
            other = (corner[2 - axis] + np.arange(size[2 - axis] + 1) * step[2 - axis])[:, None]
            length = np.minimum(own[1:], other[1:]) - np.maximum(own[:-1], other[:-1])
            overlaps.append(np.where(length > 1e-9, length / step[2 - axis], 0).astype(np.float32))
        planes = np.array([overlaps[1] @ plane.astype(np.float32) @ overlaps[2].T for plane in mask.inside])
        return np.tensordot(overlaps[0], planes, 1)
