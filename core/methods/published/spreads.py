"""The size of the error to expect, from the errors on held-out plans."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...geometry.grid import Array
from ..curve_tools import POINTS

_LEAST_SPREAD = 0.002
_UNTRIED_SPREAD = 0.2
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9
UNSEEN = "*"


@dataclass(frozen=True, eq=False)
class Errors:
    """By key: the sum of absolute errors at each point, and how many curves went into it."""

    totals: dict[str, Array]

    @classmethod
    def of(cls, errors: Sequence[tuple[str, Array]]) -> Self:
        totals = defaultdict(lambda: np.zeros(POINTS + 1))
        for key, error in errors:
            totals[key] += np.r_[np.abs(error), 1]
        return cls(dict(totals))

    def without(self, some: Self) -> Self:
        return type(self)({key: total - some.totals.get(key, 0) for key, total in self.totals.items()})

    def spread(self, key: str) -> Array:
        """Returns the mean error at each point, drawn towards that of an unseen kind as if by one more plan."""
        prior = np.full(POINTS, _UNTRIED_SPREAD) if key == UNSEEN else self.spread(UNSEEN)
        total = self.totals.get(key, np.zeros(POINTS + 1))
        mean = (total[:-1] + prior) / (total[-1] + 1)
        return np.convolve(np.pad(mean, len(_SMOOTHING) // 2, "edge"), _SMOOTHING, "valid").clip(_LEAST_SPREAD)
