"""How thick a contour is. A structure set does not say, so it is read from the spacing of its planes."""

from collections.abc import Sequence

import numpy as np

from .grid import Array
from .structure import Contours

Outline = tuple[float, Array]  # z, and the (y, x) points

_SAME_PLANE_MM = 0.02
_ROUNDED_MM = 0.11
_THICKEST_SLICE_MM = 10.0
_THICKEST_OWN_STEP_MM = 5.0
_SKIPPED_SLICE_RATIO = 1.9


def _planes(outlines: Sequence[Outline]) -> Array:
    z = np.sort([z for z, _ in outlines])
    return z[np.diff(z, prepend=-np.inf) > _SAME_PLANE_MM]


def _nearest(planes: Array, z: Array) -> Array:
    return np.searchsorted((planes[1:] + planes[:-1]) / 2, z)


class _Stack:
    """One structure's planes as evidence of the scan's slices."""

    def __init__(self, outlines: Sequence[Outline], is_body: bool) -> None:
        self.z, self.is_body = _planes(outlines), is_body
        steps = np.diff(self.z)
        padded = np.pad(steps, 1)
        # The body has no gaps, so its planes are neighbouring slices however uneven.
        is_slice = (steps < _SKIPPED_SLICE_RATIO * np.maximum(padded[:-2], padded[2:])) | is_body | (len(steps) == 1)
        # Entry i is the step below plane i, and entry i + 1 the step above; NaN where no slice lies there.
        self.steps = np.pad(
            np.where(is_slice & (steps <= _THICKEST_SLICE_MM), steps, np.nan), 1, constant_values=np.nan
        )

    def holds(self, z: Array) -> bool:
        index = _nearest(self.z, z)
        return bool(np.abs(self.z[index] - z).max() <= _ROUNDED_MM and np.diff(index).all())


class Slices:
    """The planes of one structure set. Structures may lie on different ones, so each is read against one stack."""

    def __init__(self, structures: Sequence[tuple[Sequence[Outline], bool]]) -> None:
        """Each structure's outlines, and whether it is the body."""
        stacks = [_Stack(outlines, is_body) for outlines, is_body in structures if outlines]
        self._stacks = sorted(stacks, key=lambda stack: (not stack.is_body, -np.ptp(stack.z), -len(stack.z)))

    def contours(self, outlines: Sequence[Outline]) -> Contours | None:
        """Returns the outlines with slabs that reach half way to the next slice, or None if that is unknown."""
        z = _planes(outlines)
        host = next(stack for stack in self._stacks if stack.holds(z))
        known = next((stack.steps for stack in (host, *self._stacks) if not np.isnan(stack.steps).all()), None)
        if known is None:
            return None
        index, own = _nearest(host.z, z), np.diff(z)
        is_joined = (np.diff(index) == 1) & ~np.isnan(host.steps[index[1:]])
        below, above = host.steps[index], host.steps[index + 1]
        if len(own) > 1 and own.min() <= max(_THICKEST_OWN_STEP_MM, 2.1 * np.nanmedian(known)):
            # A structure with a regular step of its own is one piece, even if the stack has planes in between.
            regular = own < 1.1 * own.min()
            skipping = regular & (np.diff(index) > 1) & (regular.sum() > 1)
            step = np.where(skipping, own, np.nan)
            below, above = _first_known(np.r_[step, np.nan], below), _first_known(np.r_[np.nan, step], above)
            is_joined |= skipping
        usual = np.full(len(z), np.nanmedian(known))
        below, above = _first_known(below, above, usual), _first_known(above, below, usual)
        below[1:], above[:-1] = (np.where(is_joined, own, np.minimum(side, own)) for side in (below[1:], above[:-1]))

        # Keyed by content: an outline that is stored twice would cancel itself under even-odd filling.
        polygons: list[dict[bytes, Array]] = [{} for _ in z]
        for plane, (_, points) in zip(_nearest(z, np.array([z for z, _ in outlines])), outlines, strict=True):
            polygons[plane][points.tobytes()] = points
        slabs = np.column_stack([z - below / 2, z + above / 2])
        return Contours(z, slabs, tuple(tuple(plane.values()) for plane in polygons))


def _first_known(first: Array, *others: Array) -> Array:
    return np.where(np.isnan(first), _first_known(*others), first) if others else first
