"""Fits the voxel stage. Its trees and each of its networks are a job of their own."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from .committee import Committee
from .lessons import Lesson
from .network import Scale
from .network_training import Schedule, fit_network
from .tally import Tally
from .trees import Trees

_MOST_NETWORKS, _PLANS_PER_NETWORK = 4, 5
_FEW_PLANS = 60  # with fewer, every second network is fitted by Adam, which holds on to less of their accidents
_TREE_ROWS_PER_PLAN, _MOST_TREE_ROWS = 2500, 500_000
_MOST_PLANS_FOR_SCALES = 400
_STEPS_PER_ROUND = 3  # a round of boosting takes about as long as this many steps of a network
_TREES = {
    "objective": "huber",
    "alpha": 0.02,
    "learning_rate": 0.2,
    "num_leaves": 63,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.25,
    "max_bin": 63,
}


class CommitteeFit:
    """For a fold, one network has to do."""

    def __init__(self, lessons: Sequence[Lesson], is_final: bool) -> None:
        count = len(lessons)
        # A small library has less to teach, and more steps would only fit its accidents.
        steps, self._rounds = int(np.clip(20 * count, 100, 2500)), int(np.clip(8 * count, 130, 400))
        seeds = range(int(np.clip(count // _PLANS_PER_NETWORK, 1, _MOST_NETWORKS)) if is_final else 1)
        self._schedules = [Schedule(steps, seed, count >= _FEW_PLANS or seed % 2 == 0) for seed in seeds]
        self._lessons, self.steps = lessons, len(seeds) * steps + _STEPS_PER_ROUND * self._rounds

    def start(self, pool: Executor, tally: Tally) -> Callable[[], Committee]:
        """Hands the work to the pool, and returns what waits for it."""
        some = self._lessons[:: -(-len(self._lessons) // _MOST_PLANS_FOR_SCALES)]
        scales = Scale.of(each.seen.rows for each in some), Scale.of(each.seen.beamlets for each in some)
        networks = [pool.submit(fit_network, self._lessons, *scales, each, tally.step) for each in self._schedules]
        trees = pool.submit(self._fit_trees, tally)
        return lambda: Committee(trees.result(), tuple(network.result() for network in networks), *scales)

    def _fit_trees(self, tally: Tally) -> Trees:
        count = min(_TREE_ROWS_PER_PLAN, _MOST_TREE_ROWS // len(self._lessons))
        rows = np.concatenate([each.seen.rows[each.taught[:count]] for each in self._lessons], dtype=np.float32)
        labels = np.concatenate([each.labels[each.taught[:count]] for each in self._lessons])
        return Trees.fit(rows, labels, self._rounds, partial(tally.step, _STEPS_PER_ROUND), **_TREES)
