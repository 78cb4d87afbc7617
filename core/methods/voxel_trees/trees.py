"""Boosted trees: fitted by LightGBM, then kept and evaluated as plain arrays.

A model from another clinic is then only numbers, which are checked here, and predicting does not wait for
LightGBM's import.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ...base.compiling import compiled
from ...geometry.grid import Array

_BLOCK = 64


@compiled()
def _sum_leaves(rows: Array, roots: Array, feature: Array, value: Array, left: Array) -> Array:
    """Rows go down a tree a block at a time and without branching, which keeps the processor's pipeline full."""
    total, nodes = np.zeros(len(rows)), np.empty(_BLOCK, np.uint32)
    active = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        for root in roots:
            for i in range(len(block)):
                nodes[i], active[i] = root, i
            count = len(block) if left[root] else 0
            while count:
                remaining = np.uint32(0)
                for k in range(count):
                    i = active[k]
                    node = nodes[i]
                    node = left[node] + np.uint32(block[i, feature[node]] > value[node])
                    nodes[i], active[remaining] = node, i
                    remaining += np.uint32(left[node] != 0)
                count = int(remaining)
            for i in range(len(block)):
                total[start + i] += value[nodes[i]]
    return total


@dataclass(frozen=True, eq=False)
class Trees:
    """A node sends a row to `left` if its `feature` is at most `value`, else to `left + 1`. At a leaf `left` is 0."""

    roots: Array
    feature: Array
    value: Array
    left: Array

    def __post_init__(self) -> None:
        nodes = len(self.left)
        layout = [(array.dtype, array.ndim) for array in (self.roots, self.feature, self.value, self.left)]
        is_sound = (
            layout == [(np.uint32, 1), (np.uint16, 1), (np.float32, 1), (np.uint32, 1)]
            and len(self.feature) == len(self.value) == nodes > 0
            and (self.roots < nodes).all()
            and ((self.left == 0) | ((self.left > np.arange(nodes)) & (self.left < nodes - 1))).all()
            and np.isfinite(self.value).all()
        )
        if not is_sound:
            raise ValueError("its trees are malformed")

    @classmethod
    def fit(
        cls, rows: Array, labels: Array, rounds: int, on_round: Callable[[], None] = lambda: None, **settings: Any
    ) -> Self:
        import lightgbm

        fixed = {"verbosity": -1, "deterministic": True, "force_col_wise": True, "seed": 0, "use_missing": False}
        # One thread: several fits run side by side, and give the same trees on any number of cores.
        settings, data = fixed | settings | {"num_threads": 1}, lightgbm.Dataset(rows, labels)
        booster = lightgbm.train(settings, data, rounds, callbacks=[lambda _: on_round()])
        return cls.from_lightgbm(booster.dump_model())

    @classmethod
    def from_lightgbm(cls, dump: Mapping[str, Any]) -> Self:
        roots, table = [], []
        for tree in dump["tree_info"]:
            roots.append(len(table))
            queue = [tree["tree_structure"]]
            for node in queue:
                if "leaf_value" in node:
                    table.append((0, node["leaf_value"], 0))
                else:
                    table.append((node["split_feature"], node["threshold"], roots[-1] + len(queue)))
                    queue += [node["left_child"], node["right_child"]]
        feature, exact, left = np.array(table, float).T
        value = exact.astype(np.float32)
        # Rounding a threshold down decides every single-precision input as the exact threshold does.
        value = np.where((left > 0) & (value > exact), np.nextafter(value, np.float32(-np.inf)), value)
        return cls(np.array(roots, np.uint32), feature.astype(np.uint16), value, left.astype(np.uint32))

    def predict(self, rows: Array) -> Array:
        if self.feature.max() >= rows.shape[1]:
            raise ValueError("its trees ask for more features than there are")
        return _sum_leaves(np.ascontiguousarray(rows, np.float32), self.roots, self.feature, self.value, self.left)

    def arrays(self, prefix: str) -> dict[str, Array]:
        return {f"{prefix}.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> Self:
        return cls(*(arrays[f"{prefix}.{field.name}"] for field in fields(cls)))
