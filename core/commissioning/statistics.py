"""Small statistics that answer None, not NaN, where the data cannot say."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


def pearson(first: ArrayLike, second: ArrayLike) -> float | None:
    """Returns Pearson's r of the finite pairs, or None if there are fewer than three or a side is constant."""
    pairs = np.array([first, second], float)
    pairs = pairs[:, np.isfinite(pairs).all(0)]
    return float(np.corrcoef(pairs)[0, 1]) if pairs.shape[1] > 2 and (np.ptp(pairs, axis=1) > 1e-9).all() else None


def mean_of(values: ArrayLike) -> float | None:
    """Returns the mean of the finite values, or None if there are none."""
    values = np.asarray(values, float)
    return float(values[np.isfinite(values)].mean()) if np.isfinite(values).any() else None


@dataclass(frozen=True)
class Agreement:
    """Bland and Altman's mean difference, with its limits at 1.96 standard deviations."""

    mean: float
    sd: float | None
    limits: tuple[float, float] | None

    @classmethod
    def of(cls, differences: ArrayLike) -> "Agreement":
        values = np.asarray(differences, float)
        mean, sd = float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else None
        return cls(mean, sd, None if sd is None else (mean - 1.96 * sd, mean + 1.96 * sd))


def wilcoxon_p(differences: ArrayLike) -> float | None:
    """Returns the p of the two-sided signed-rank test, or None for fewer than two differences."""
    from scipy.stats import wilcoxon  # slow to import

    values = np.asarray(differences, float)
    if len(values) < 2:
        return None
    return float(np.asarray(wilcoxon(values))[1]) if values.any() else 1.0
