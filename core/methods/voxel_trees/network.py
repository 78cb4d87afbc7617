"""A small neural network in two parts: one looks at each beamlet, and tells the other about the voxels on its ray."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from ...base.compiling import compiled
from ...geometry.grid import Array
from ..checked_arrays import Stored
from .rays import Rays

_UNIT = np.float32(0.1)  # of the output, so that a usual answer is about 1
_MOST_DEVIATIONS, _MARGIN_DEVIATIONS = 6, 0.5
_SAMPLED_ROWS = 400
_HALF_FLOATS = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


@compiled(fastmath=True)
def _scaled(bits: Array, floats: Array, low: Array, high: Array, factor: Array, offset: Array) -> Array:
    rows = np.empty(bits.shape, np.float32)
    for i in range(len(bits)):
        for k in range(bits.shape[1]):
            rows[i, k] = min(max(floats[bits[i, k]], low[k]), high[k]) * factor[k] + offset[k]
    return rows


@dataclass(frozen=True, eq=False)
class Scale(Stored):
    """Brings each column to a mean of 0 and a deviation of 1. A network runs wild beyond what it has seen, so values
    are held near that. `between` is how much a column's mean varies from plan to plan, on the new scale.
    """

    low: Annotated[Array, ("columns",)]
    high: Annotated[Array, ("columns",)]
    factor: Annotated[Array, ("columns",)]
    offset: Annotated[Array, ("columns",)]
    between: Annotated[Array, ("columns",)]

    @classmethod
    def of(cls, tables: Iterable[Array]) -> Self:
        """Measures the scale on one table (row, column) for each plan."""
        rows = np.array([own[np.linspace(0, len(own) - 1, _SAMPLED_ROWS).astype(int)] for own in tables], np.float32)
        mean, deviation = rows.mean((0, 1), float), np.sqrt(rows.var(1, float).mean(0) + rows.mean(1, float).var(0))
        factor = (deviation > 1e-3) / deviation.clip(1e-3)
        low = np.maximum(rows.min((0, 1)) - _MARGIN_DEVIATIONS * deviation, mean - _MOST_DEVIATIONS * deviation)
        high = np.minimum(rows.max((0, 1)) + _MARGIN_DEVIATIONS * deviation, mean + _MOST_DEVIATIONS * deviation)
        return cls(*np.array([low, high, factor, -mean * factor, rows.mean(1, float).std(0) * factor], np.float32))

    def __call__(self, rows: Array, shift: Array | float = 0.0) -> Array:
        if rows.shape[1] != len(self.low):
            raise ValueError("its networks ask for other features than there are")
        bits = np.ascontiguousarray(rows, np.float16).view(np.uint16)
        return _scaled(bits, _HALF_FLOATS, self.low, self.high, self.factor, (self.offset + shift).astype(np.float32))


@dataclass(frozen=True, eq=False)
class Network(Stored):
    beamlet_in: Annotated[Array, ("beamlet columns", "beamlet width")]
    beamlet_hidden: Annotated[Array, ("beamlet width", "beamlet width")]
    beamlet_out: Annotated[Array, ("beamlet width", "channels")]
    beamlet_biases: Annotated[Array, (2, "beamlet width")]
    channel_bias: Annotated[Array, ("channels",)]
    voxel_in: Annotated[Array, ("voxel columns", "width")]
    ray_in: Annotated[Array, ("channels", "width")]
    in_bias: Annotated[Array, ("width",)]
    hidden: Annotated[Array, ("layers", "width", "width")]
    hidden_biases: Annotated[Array, ("layers", "width")]
    voxel_out: Annotated[Array, ("width",)]
    ray_out: Annotated[Array, ("channels",)]
    out_bias: Annotated[Array, (1,)]

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(weights.dtype != np.float32 for weights in vars(self).values()):
            raise ValueError("its networks are malformed")


class BeamletPass:
    """The `channels` that a network finds in one patient's beamlets, with the layers that lead to them."""

    def __init__(self, network: Network, rows: Array) -> None:
        self.network, self.rows = network, rows
        self.first = _rectified(rows @ network.beamlet_in, network.beamlet_biases[0])
        self.second = _rectified(self.first @ network.beamlet_hidden, network.beamlet_biases[1])
        self.channels = self.second @ network.beamlet_out + network.channel_bias


class Pass:
    """A network's `output` for some voxels of that patient, with what is needed to go back through it."""

    def __init__(self, beamlets: BeamletPass, voxels: Array, rays: Rays) -> None:
        self._voxels, self._beamlets, self._rays, network = voxels, beamlets, rays, beamlets.network
        self._told = rays.gather(beamlets.channels)
        self._states = [_rectified(voxels @ network.voxel_in + self._told @ network.ray_in, network.in_bias)]
        self._additions = []
        for weights, bias in zip(network.hidden, network.hidden_biases, strict=True):
            self._additions.append(_rectified(self._states[-1] @ weights, bias))
            self._states.append(self._states[-1] + self._additions[-1])
        self.output = _UNIT * (self._states[-1] @ network.voxel_out + self._told @ network.ray_out + network.out_bias)

    def gradients(self, by_output: Array) -> dict[str, Array]:
        """Returns a loss's gradient by each of the network's arrays, from that by the output (voxel,)."""
        beamlets, network, out = self._beamlets, self._beamlets.network, _UNIT * by_output
        state, hidden, biases = np.outer(out, network.voxel_out), [], []
        for layer in reversed(range(len(network.hidden))):
            added = state * (self._additions[layer] > 0)
            hidden.insert(0, self._states[layer].T @ added)
            biases.insert(0, _column_sums(added))
            state += added @ network.hidden[layer].T
        state *= self._states[0] > 0
        channels = self._rays.scatter(state @ network.ray_in.T + np.outer(out, network.ray_out))
        second = channels @ network.beamlet_out.T * (beamlets.second > 0)
        first = second @ network.beamlet_hidden.T * (beamlets.first > 0)
        return {
            "beamlet_in": beamlets.rows.T @ first,
            "beamlet_hidden": beamlets.first.T @ second,
            "beamlet_out": beamlets.second.T @ channels,
            "beamlet_biases": np.array([_column_sums(first), _column_sums(second)]),
            "channel_bias": _column_sums(channels),
            "voxel_in": self._voxels.T @ state,
            "ray_in": self._told.T @ state,
            "in_bias": _column_sums(state),
            "hidden": np.array(hidden),
            "hidden_biases": np.array(biases),
            "voxel_out": out @ self._states[-1],
            "ray_out": out @ self._told,
            "out_bias": out.sum(keepdims=True),
        }


def _rectified(sums: Array, bias: Array) -> Array:
    sums += bias
    return np.maximum(sums, 0, out=sums)


def _column_sums(rows: Array) -> Array:
    return np.ones(len(rows), np.float32) @ rows  # several times faster than sum(0)
