"""Fluence optimization: the one solver behind quick plans and full plans."""

from collections.abc import Callable
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from ..geometry.grid import Array, even_draw
from .beam_model import PointDose

Cost = Callable[[Array], tuple[float, Array]]  # dose at the points -> value and gradient

_thread_pools = cache(ThreadpoolController)


def open_field(operator: PointDose, wanted: Array) -> Array:
    """Even fluence, scaled to give the mean of `wanted` where that is above zero."""
    even, in_target = np.ones(operator.beamlets), wanted > 0
    return even * wanted[in_target].mean() / operator.forward(even)[in_target].mean()


def optimize_fluence(operator: PointDose, cost: Cost, start: Array, stiffness: Array, steps: int) -> Array:
    """Non-negative beamlets that lower the cost. `stiffness` is roughly its second derivative at each point."""
    from scipy.optimize import Bounds, minimize  # slow to import, and a prediction does without it

    curvature = operator.transposed(stiffness).astype(float)
    scale = 1 / np.sqrt(curvature + 0.1 * curvature.mean())

    def value_and_gradient(scaled: Array) -> tuple[float, Array]:
        value, gradient = cost(operator.forward(scaled * scale))
        return value, operator.transposed(gradient) * scale

    # One thread is faster at this size, and sums in the same order alone as in a batch.
    with _thread_pools().limit(limits=1):
        options = {"maxiter": steps, "maxcor": 6, "ftol": 0, "gtol": 0}
        result = minimize(
            value_and_gradient, start / scale, jac=True, method="L-BFGS-B", bounds=Bounds(0, np.inf), options=options
        )
    return result.x * scale


def thin_out(chance: Array) -> Array:
    """Flat indices of voxels, each kept with its chance."""
    return np.flatnonzero(even_draw(chance.shape) < chance)
