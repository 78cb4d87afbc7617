"""What quick plans and the optimizer share: the fluence to start from, and the choice of voxels."""

import numpy as np

from ..geometry.grid import Array, even_draw
from .beam_model import PointDose


def open_field(operator: PointDose, wanted: Array) -> Array:
    """Returns equal beamlets, scaled to give the mean of `wanted` (point,) where that is above zero."""
    even, in_target = np.ones(operator.beamlets), wanted > 0
    return even * wanted[in_target].mean() / operator.forward(even)[in_target].mean()


def thin_out(chance: Array) -> Array:
    """Returns the flat indices of an even sample of voxels, each kept with its `chance` (z, y, x)."""
    return np.flatnonzero(even_draw(chance.shape) < chance)
