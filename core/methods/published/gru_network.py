"""Three stacked GRUs (Cao 2020): trained by torch, then kept and evaluated as plain arrays."""

from itertools import pairwise
from types import ModuleType

import numpy as np

from ...base.compiling import compiled
from ...base.errors import InputError
from ...geometry.grid import Array

BEAMS = 9
LAYERS = tuple(pairwise((BEAMS, 18, 9, 1)))  # inputs and hidden units
_SIZES = [3 * units * length for inputs, units in LAYERS for length in (inputs, units, 1, 1)]
WEIGHTS = sum(_SIZES)  # in one row, in the order of torch's parameters
WINDOW, _STREAMS = 20, 128
_UPDATES_PER_SEQUENCE, _FEWEST_UPDATES, _MOST_UPDATES = 3, 200, 4000
_LEARNING_RATE = 0.02


@compiled()
def _run_layer(inputs: Array, to_gates: Array, recurrent: Array, bias: Array, recurrent_bias: Array) -> Array:
    """Gates are in torch's order: reset, update, new."""
    units = recurrent.shape[1]
    states, given, kept = np.zeros((len(inputs) + 1, units)), np.empty(3 * units), np.empty(3 * units)
    for step in range(len(inputs)):
        for gate in range(3 * units):
            given[gate], kept[gate] = bias[gate], recurrent_bias[gate]
            for i in range(inputs.shape[1]):
                given[gate] += to_gates[gate, i] * inputs[step, i]
            for i in range(units):
                kept[gate] += recurrent[gate, i] * states[step, i]
        for i in range(units):
            reset = 1 / (1 + np.exp(-given[i] - kept[i]))
            update = 1 / (1 + np.exp(-given[units + i] - kept[units + i]))
            new = np.tanh(given[2 * units + i] + reset * kept[2 * units + i])
            states[step + 1, i] = new + update * (states[step, i] - new)
    return states[1:]


def run_network(weights: Array, sequence: Array) -> Array:
    """Returns one value between -1 and 1 for each step of a `sequence` (step, beam)."""
    parameters, states = iter(np.split(weights.astype(float), np.cumsum(_SIZES)[:-1])), sequence.astype(float)
    for _, units in LAYERS:
        matrices = [next(parameters).reshape(3 * units, -1) for _ in range(2)]
        states = _run_layer(np.ascontiguousarray(states), matrices[0], matrices[1], next(parameters), next(parameters))
    return states[:, 0]


def import_torch() -> ModuleType:
    """Imports PyTorch, which is slow to import and optional, or says how to install it."""
    try:
        import torch
    except ImportError as error:
        raise InputError("Training beam-gru needs PyTorch. Install it with: pip install '.[gru]'") from error
    return torch


def train_network(sequences: Array, wanted: Array) -> Array:
    """Returns the weights. `sequences` is (organ, step, beam) and `wanted` is (organ, step), in whole windows."""
    torch = import_torch()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # faster on so small a network, and the same sums on any number of cores
    try:
        return _train(torch, sequences.astype(np.float32), wanted.astype(np.float32))
    finally:
        torch.set_num_threads(threads)


def _train(torch: ModuleType, sequences: Array, wanted: Array) -> Array:
    """Streams move along whole sequences and carry their state, with an update after every window.

    They start over at different times, so that each update sees all parts of a curve.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        layers = torch.nn.ModuleList(torch.nn.GRU(inputs, units) for inputs, units in LAYERS)
    updates = int(np.clip(_UPDATES_PER_SEQUENCE * len(sequences), _FEWEST_UPDATES, _MOST_UPDATES))
    optimizer = torch.optim.Adam(layers.parameters(), _LEARNING_RATE, (0.9, 0.99))
    random, length = np.random.default_rng(0), sequences.shape[1]
    organ, start = random.integers(len(sequences), size=_STREAMS), WINDOW * (np.arange(_STREAMS) % (length // WINDOW))
    states = [torch.zeros(1, _STREAMS, units) for _, units in LAYERS]
    for update in range(updates):
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 + np.cos(np.pi * update / updates)) / 2
        steps = start + np.arange(WINDOW)[:, None]
        values, goes_on = torch.from_numpy(sequences[organ, steps]), torch.from_numpy(start > 0)[:, None]
        for index, layer in enumerate(layers):
            values, states[index] = layer(values, states[index].detach() * goes_on)
        optimizer.zero_grad()
        ((values[..., 0] - torch.from_numpy(wanted[organ, steps])) ** 2).mean().backward()
        torch.nn.utils.clip_grad_norm_(layers.parameters(), 0.5)
        optimizer.step()
        start = (start + WINDOW) % length
        organ = np.where(start > 0, organ, random.integers(len(sequences), size=_STREAMS))
    return torch.nn.utils.parameters_to_vector(layers.parameters()).detach().numpy()
