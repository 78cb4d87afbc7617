"""Fits a network by stochastic gradient descent on the absolute error of the dose."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...geometry.grid import Array
from .features import LOCAL
from .network import BeamletPass, Network, Pass, Scale
from .samples import TrainingSample

_SIZES = {"beamlet width": 32, "channels": 16, "width": 96, "layers": 3}
_MATRICES = ("beamlet_in", "beamlet_hidden", "beamlet_out", "voxel_in", "ray_in", "hidden")
_PLANS_PER_STEP, _ROWS_PER_PLAN = 2, 1200
_RATE, _WARM_UP_STEPS = 0.008, 30
_DECAY_IN_ALL, _MOST_DECAY = 700.0, 1.2  # spread over the steps, so that a short training forgets its random start too
_SMALL_ERROR = 0.01  # of the prescription; below it the loss is quadratic
_JITTER, _LEAST_JITTER = 0.4, 0.1


@dataclass(frozen=True)
class Schedule:
    """Steps are made orthogonal (Muon) if `is_orthogonal`, and are else Adam's. The two err in different ways."""

    steps: int
    seed: int
    is_orthogonal: bool = True


def fit_network(
    samples: Sequence[TrainingSample],
    voxel_scale: Scale,
    beamlet_scale: Scale,
    schedule: Schedule,
    on_step: Callable[[], None],
) -> Network:
    """Returns a network fitted to the samples, the same for the same seed. Calls `on_step` after each step."""
    random = np.random.default_rng(schedule.seed)
    network = _untrained(len(voxel_scale.low), len(beamlet_scale.low), random)
    descents = {
        name: _Descent(weights, schedule.is_orthogonal and name in _MATRICES) for name, weights in vars(network).items()
    }

    def jittered(scale: Scale, rows: Array) -> Array:
        # All rows of a plan move together: else the network knows each plan by its volumes, and learns it by heart.
        return scale(rows, random.standard_normal(len(scale.low)) * (_JITTER * scale.between + _LEAST_JITTER))

    def gradients(sample: TrainingSample) -> dict[str, Array]:
        picked = np.sort(random.choice(sample.fit_rows, _ROWS_PER_PLAN))
        batch = sample.batch.at(picked)
        voxels, beamlets = jittered(voxel_scale, batch.rows), jittered(beamlet_scale, batch.beamlets)
        found = Pass(BeamletPass(network, beamlets), voxels, batch.rays)
        local = batch.rows[:, LOCAL].astype(np.float32)
        error = local * (found.output - sample.labels[picked])
        return found.gradients(local * (error / _SMALL_ERROR).clip(-1, 1) / _ROWS_PER_PLAN)

    order = _in_rounds(len(samples), random)
    for step in range(schedule.steps):
        found = [gradients(samples[next(order)]) for _ in range(_PLANS_PER_STEP)]
        rate = _RATE * min(1, (step + 1) / _WARM_UP_STEPS) * (1 - step / schedule.steps)
        for name, descent in descents.items():
            decay = 0 if "bias" in name else min(_DECAY_IN_ALL / schedule.steps, _MOST_DECAY)
            descent.step(np.sum([each[name] for each in found], axis=0), rate, decay)
        on_step()
    return network


def _untrained(voxel_columns: int, beamlet_columns: int, random: np.random.Generator) -> Network:
    """Its output is zero, which leaves the quick plan as it is."""
    sizes, arrays = _SIZES | {"voxel columns": voxel_columns, "beamlet columns": beamlet_columns}, {}
    for name, lengths in Network.shapes().items():
        shape = [sizes[length] if isinstance(length, str) else length for length in lengths]
        weights = random.normal(0, shape[-2] ** -0.5, shape) if name in _MATRICES else np.zeros(shape)
        arrays[name] = (weights * (0.7 if name == "hidden" else 1)).astype(np.float32)
    return Network(**arrays)


def _in_rounds(count: int, random: np.random.Generator) -> Iterator[int]:
    while True:
        yield from random.permutation(count).tolist()


class _Descent:
    """Moves one array of weights, in place."""

    def __init__(self, weights: Array, is_orthogonal: bool) -> None:
        self._weights, self._is_orthogonal, self._steps = weights, is_orthogonal, 0
        self._momentum, self._square = np.zeros_like(weights), np.zeros_like(weights)

    def step(self, gradient: Array, rate: float, decay: float) -> None:
        self._steps += 1
        self._momentum += 0.1 * (gradient - self._momentum)
        if self._is_orthogonal:
            direction = _orthogonal(0.9 * self._momentum + 0.1 * gradient) * (0.2 * max(gradient.shape) ** 0.5)
        else:
            self._square += 0.01 * (gradient**2 - self._square)
            direction = 0.5 * self._momentum / (np.sqrt(self._square / (1 - 0.99**self._steps)) + 1e-10)
        self._weights -= rate * (direction + decay * self._weights)


def _orthogonal(matrices: Array) -> Array:
    """With all singular values near 1, by a Newton-Schulz iteration."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / (np.linalg.norm(matrices, axis=(-2, -1), keepdims=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT.copy()
        matrices = 3.4445 * matrices + (2.0315 * gram @ gram - 4.775 * gram) @ matrices
    return matrices
