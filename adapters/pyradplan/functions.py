"""The objective functions that pyRadPlan lacks."""

from typing import Any, Literal

import numpy as np
from pyRadPlan.optimization.objectives import EUD, Objective, register_objective


class MaxEud(EUD):
    """An upper limit on the EUD, with `k` = 1 / a. pyRadPlan's own EUD would also pull a lower dose up."""

    name: Literal["Max EUD"] = "Max EUD"  # type: ignore[assignment]

    def _is_exceeded(self, values: Any) -> bool:
        return bool(np.mean(values ** (1 / self.k)) ** self.k > self.eud_ref)

    def compute_objective(self, values: Any) -> Any:
        values = _for_powers(values)
        return super().compute_objective(values) if self._is_exceeded(values) else np.float64(0)

    def compute_gradient(self, values: Any) -> Any:
        values = _for_powers(values)
        return super().compute_gradient(values) if self._is_exceeded(values) else np.zeros_like(values)


def _for_powers(values: Any) -> Any:
    """Returns the doses as doubles without negatives, since 70 Gy to the power of 21 overflows single precision."""
    return np.maximum(values, 0, dtype=float)


class AboveCeiling(Objective):
    """Squared overdosing with a level for each voxel."""

    name: Literal["Above Ceiling"] = "Above Ceiling"  # type: ignore[assignment]
    ceiling_gy: Any

    def compute_objective(self, values: Any) -> Any:
        excess = np.maximum(values - self.ceiling_gy, 0)
        return excess @ excess / len(values)

    def compute_gradient(self, values: Any) -> Any:
        return np.maximum(values - self.ceiling_gy, 0) * (2 / len(values))


class BetweenVoxels(Objective):
    """Another objective, on the dose that the sparse matrix `sampling` interpolates from the voxels."""

    name: Literal["Between Voxels"] = "Between Voxels"  # type: ignore[assignment]
    inner: Any
    sampling: Any

    def compute_objective(self, values: Any) -> Any:
        return self.inner.compute_objective(self.sampling @ values)

    def compute_gradient(self, values: Any) -> Any:
        return self.inner.compute_gradient(self.sampling @ values) @ self.sampling


for _function in (MaxEud, AboveCeiling, BetweenVoxels):
    register_objective(_function)
