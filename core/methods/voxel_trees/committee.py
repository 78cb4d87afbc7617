"""The voxel stage: boosted trees and a few networks, whose answers are averaged."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Self

import numpy as np

from ...grid import Array
from .features import dose_of
from .lessons import Lesson, Seen
from .network import Network, Pass, Scale
from .network_training import Schedule, fit_network
from .trees import Trees

_TREES_SHARE = 0.25
_MOST_NETWORKS, _PLANS_PER_NETWORK = 4, 5
_FEW_PLANS = 60  # with fewer, every second network is fitted by Adam, which holds on to less of their accidents
_TREE_ROWS_PER_PLAN, _MOST_TREE_ROWS = 2500, 500_000
_ROWS_AT_ONCE = 4000  # what a network works on then stays in the processor's cache
_TREES = {
    "objective": "huber",
    "alpha": 0.02,
    "learning_rate": 0.2,
    "num_leaves": 63,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.25,
    "max_bin": 63,
}


@dataclass(frozen=True, eq=False)
class Committee:
    trees: Trees
    networks: tuple[Network, ...]
    voxel_scale: Scale
    beamlet_scale: Scale

    @classmethod
    def start_fit(cls, lessons: Sequence[Lesson], pool: Executor, is_final: bool) -> Callable[[], Self]:
        """Hands the work to the pool, and returns what waits for it. For a fold, one network has to do."""
        scales = Scale.of([each.seen.rows for each in lessons]), Scale.of([each.seen.beamlets for each in lessons])
        # A small library has less to teach, and more steps would only fit its accidents.
        steps = int(np.clip(20 * len(lessons), 100, 2500))
        seeds = range(int(np.clip(len(lessons) // _PLANS_PER_NETWORK, 1, _MOST_NETWORKS)) if is_final else 1)
        schedules = [Schedule(steps, seed, len(lessons) >= _FEW_PLANS or seed % 2 == 0) for seed in seeds]
        networks = [pool.submit(fit_network, lessons, *scales, schedule) for schedule in schedules]
        trees = pool.submit(_fit_trees, lessons)
        return lambda: cls(trees.result(), tuple(network.result() for network in networks), *scales)

    def dose(self, seen: Seen) -> Array:
        beamlets, answers = self.beamlet_scale(seen.beamlets), []
        for start in range(0, len(seen.rows), _ROWS_AT_ONCE):
            block = seen.at(slice(start, start + _ROWS_AT_ONCE))
            rows, voxels, rays = block.rows.astype(np.float32), self.voxel_scale(block.rows), block.rays
            networks = np.mean([Pass(network, voxels, beamlets, rays).output for network in self.networks], axis=0)
            learned = _TREES_SHARE * self.trees.predict(rows) + (1 - _TREES_SHARE) * networks
            answers.append(dose_of(rows, learned))
        return np.concatenate(answers)

    def arrays(self) -> dict[str, Array]:
        arrays = self.trees.arrays("voxel") | self.voxel_scale.arrays("voxels") | self.beamlet_scale.arrays("beamlets")
        for index, network in enumerate(self.networks):
            arrays |= network.arrays(f"network{index}")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        further = takewhile(lambda index: f"network{index}.hidden" in arrays, count(1))
        networks = tuple(Network.from_arrays(arrays, f"network{index}") for index in (0, *further))
        scales = (Scale.from_arrays(arrays, prefix) for prefix in ("voxels", "beamlets"))
        return cls(Trees.from_arrays(arrays, "voxel"), networks, *scales)


def _fit_trees(lessons: Sequence[Lesson]) -> Trees:
    picked = [(each, each.taught[: min(_TREE_ROWS_PER_PLAN, _MOST_TREE_ROWS // len(lessons))]) for each in lessons]
    rows = np.concatenate([lesson.seen.rows[own] for lesson, own in picked], dtype=np.float32)
    labels = np.concatenate([lesson.labels[own] for lesson, own in picked])
    return Trees.fit(rows, labels, int(np.clip(8 * len(lessons), 130, 400)), **_TREES)
