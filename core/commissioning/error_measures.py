"""How well a method predicts one kind of organ, in each paper's own measures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..dosimetry.dvh import VOLUME_PERCENT, Dvh
from ..geometry.grid import Array
from ..methods.similar_patients import DOSE_BINS, volume_percent_at
from ..models.calibration import EVEN_PERCENT, agreement_score, correction_factor
from ..protocol.schema import OrganRules
from .cross_validation import Trial
from .statistics import Agreement, mean_of, pearson

WALL_PERCENT = (10, 30, 50, 65, 80)
_DVH_DOSES = np.arange(0.005, 1.2, 0.01)


@dataclass(frozen=True)
class OrganErrors:
    """Errors are predicted minus achieved, except the agreement score, which is the other way round."""

    plans: int
    mean_dose_error_gy: float
    curve_error_gy: float
    mean_dose_gy: Agreement  # bias, and Bland-Altman limits
    correlation: float | None
    band_coverage: float
    band_width_gy: float
    c_oar: float
    eud_gy: Agreement  # Cao 2020
    agreement_score: Agreement  # Nwankwo 2014, in percent of the prescription
    within_5_percent: float
    point_errors_gy: dict[str, Agreement]  # Wall 2017
    metric_errors_percent: dict[str, float | None]  # Tran 2017
    residual_sum_of_squares: float
    voxel_error_gy2: float | None
    bins_within_5_percent: float  # the Oncospace study
    bins_within_10_percent: float
    predicted_mean_gy: list[float]
    achieved_mean_gy: list[float]


def mean_dose_error_gy(trials: Sequence[Trial]) -> float | None:
    """Returns the mean absolute error of the mean dose, or None without trials."""
    return mean_of([abs(agreement_score(t.achieved, t.estimate.curve)) / 100 * t.prescription_gy for t in trials])


def organ_errors(trials: Sequence[Trial], rules: OrganRules) -> OrganErrors:
    """Returns every error measure over the trials, which are all of one kind of organ."""
    pairs, gy = [trial.dvhs() for trial in trials], np.array([trial.prescription_gy for trial in trials])
    means, euds = (np.array([[dvh.eud_gy(a) for dvh in pair] for pair in pairs]).T for a in (1, rules.eud_a))
    predicted, achieved = np.array([[dvh.dose_at(EVEN_PERCENT) for dvh in pair] for pair in pairs]).swapaxes(0, 1)
    bands = [[np.interp(EVEN_PERCENT, VOLUME_PERCENT, edge) for edge in t.calibration.band(t.estimate)] for t in trials]
    lower, upper = np.array(bands).swapaxes(0, 1) * gy[:, None]
    scores = np.array([agreement_score(trial.achieved, trial.estimate.curve) for trial in trials])

    def volume_errors(doses: Array) -> Array:
        return np.array(
            [volume_percent_at(t.estimate.curve, doses) - volume_percent_at(t.achieved, doses) for t in trials]
        )

    points = {
        f"D{percent}%": [
            float(pair[0].dose_at(percent) - pair[1].dose_at(percent))
            for trial, pair in zip(trials, pairs, strict=True)
            if trial.estimate.points is None or percent in trial.estimate.points
        ]
        for percent in WALL_PERCENT
    }
    worst_bin = np.abs(volume_errors(DOSE_BINS)).max(1)
    return OrganErrors(
        plans=len(trials),
        mean_dose_error_gy=float(np.abs(means[0] - means[1]).mean()),
        curve_error_gy=float(np.abs(predicted - achieved).mean()),
        mean_dose_gy=Agreement.of(means[0] - means[1]),
        correlation=pearson(*means),
        band_coverage=float(np.mean((lower - 1e-6 <= achieved) & (achieved <= upper + 1e-6))),
        band_width_gy=float((upper - lower).mean()),
        c_oar=correction_factor((euds[1] / gy).tolist(), (euds[0] / gy).tolist()),
        eud_gy=Agreement.of(euds[0] - euds[1]),
        agreement_score=Agreement.of(scores),
        within_5_percent=float(np.mean(np.abs(scores) <= 5)),
        point_errors_gy={name: Agreement.of(errors) for name, errors in points.items() if errors},
        metric_errors_percent=_metric_errors(pairs, gy, rules),
        residual_sum_of_squares=float(((volume_errors(_DVH_DOSES) / 100) ** 2).sum(1).mean()),
        voxel_error_gy2=mean_of(np.array([trial.estimate.voxel_error for trial in trials], float) * gy**2),
        bins_within_5_percent=float(np.mean(worst_bin <= 5)),
        bins_within_10_percent=float(np.mean(worst_bin <= 10)),
        predicted_mean_gy=means[0].tolist(),
        achieved_mean_gy=means[1].tolist(),
    )


def _metric_errors(pairs: Sequence[tuple[Dvh, Dvh]], gy: Array, rules: OrganRules) -> dict[str, float | None]:
    """For the metric of each limit and goal: the mean absolute error, in percent of the achieved value."""
    errors = {}
    for metric in dict.fromkeys(goal.rule.metric for goal in rules.hard_limits + rules.goals):
        values = np.array([[metric.of(dvh, own) for dvh in pair] for pair, own in zip(pairs, gy, strict=True)], float)
        predicted, achieved = values[values[:, 1] > 0].T
        errors[str(metric)] = mean_of(100 * np.abs(predicted / achieved - 1))
    return errors
