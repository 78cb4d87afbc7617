"""Analytic shapes as contours, for phantoms."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .grid import Array, triple
from .structure import Contours

_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_CIRCLE = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)])

Section = Callable[[float], tuple[ArrayLike, ArrayLike]]  # z -> centre and radii of an ellipse, each (y, x)


def stack_of_ellipses(low_mm: float, high_mm: float, slice_mm: float, section: Section) -> Contours:
    """Returns ellipses on the multiples of `slice_mm` that lie strictly between the two ends."""
    z = np.arange(np.floor(low_mm / slice_mm) + 1, np.ceil(high_mm / slice_mm)) * slice_mm
    outlines: list[Array] = [np.add(centre, _CIRCLE * radii) for centre, radii in map(section, z)]
    return Contours(z, z[:, None] + [-slice_mm / 2, slice_mm / 2], tuple((outline,) for outline in outlines))


def ellipsoid(centre_mm: ArrayLike, radii_mm: ArrayLike, slice_mm: float) -> Contours:
    centre, radii = triple(centre_mm), triple(radii_mm)

    def section(z: float) -> tuple[Array, Array]:
        return centre[1:], radii[1:] * np.sqrt(max(1 - ((z - centre[0]) / radii[0]) ** 2, 1e-4))

    return stack_of_ellipses(centre[0] - radii[0], centre[0] + radii[0], slice_mm, section)


def cylinder(centre_mm: ArrayLike, radii_mm: ArrayLike, slice_mm: float) -> Contours:
    """Returns an elliptic cylinder along z. The first radius is half its length."""
    centre, radii = triple(centre_mm), triple(radii_mm)
    return stack_of_ellipses(centre[0] - radii[0], centre[0] + radii[0], slice_mm, lambda _: (centre[1:], radii[1:]))
