"""What the plans themselves show: how dose follows distance, and which plans stand out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..methods.base import Estimates, PriorPlan
from ..models.applicability import TARGET_VOLUME, OrganRange, Span, overlap_percent
from ..models.calibration import FEWEST_PLANS
from ..models.outliers import poor_finding, poor_sparing
from .cross_validation import Trial
from .error_measures import WALL_PERCENT
from .statistics import pearson

_SLOPE_MM = 2.0

_ON_GEOMETRY = "Check its contours and matches. If they are right, keep it and add plans like it; if not, exclude it."
ON_SPARING = "Re-plan it, mark the organ as not spared if that was meant, or train with --refine."


@dataclass(frozen=True)
class Outlier:
    plan: str
    structure: str
    kind: str
    finding: str
    advice: str


def correlations(trials: Sequence[Trial]) -> dict[str, dict[str, float | None]]:
    """Returns Pearson's r of Dv with the distance rv and each second-order factor (Wall 2017), by factor and v."""
    organs = [trial.geometry for trial in trials]
    doses = np.array([trial.dvhs()[1].dose_at(WALL_PERCENT) for trial in trials])
    reach = np.array([organ.reach_mm(WALL_PERCENT) for organ in organs])
    factors = {
        "distance": reach,
        "in-field distance": [organ.reach_mm(WALL_PERCENT, in_field=True) for organ in organs],
        "OVH slope": [
            np.where(np.isnan(mm), np.nan, organ.ovh(mm + _SLOPE_MM) - organ.ovh(mm - _SLOPE_MM))
            for organ, mm in zip(organs, reach, strict=True)
        ],
        "prescription": [[trial.prescription_gy] for trial in trials],
        "target volume": [[trial.plan.traits.target_cc] for trial in trials],
        "organ volume": [[organ.volume_cc] for organ in organs],
        "in-field share": [[organ.share @ organ.in_field] for organ in organs],
    }
    return {
        name: {
            f"D{percent}%": pearson(np.broadcast_to(values, doses.shape)[:, column], doses[:, column])
            for column, percent in enumerate(WALL_PERCENT)
        }
        for name, values in factors.items()
    }


def geometry_outliers(trials: Sequence[Trial]) -> Iterator[Outlier]:
    """Yields the organs, all of one kind, that a model of the other plans would find outside its range."""
    if len(trials) <= FEWEST_PLANS:
        return
    volumes = spans_of_the_others([trial.geometry.volume_cc for trial in trials])
    overlaps = spans_of_the_others([overlap_percent(trial.geometry) for trial in trials])
    for trial, volume_cc, overlap in zip(trials, volumes, overlaps, strict=True):
        others = OrganRange(volume_cc=volume_cc, overlap_percent=overlap)
        for doubt in others.doubts(trial.geometry):
            yield _on_geometry(trial.plan.name, trial.part, doubt)


def spans_of_the_others(values: Sequence[float]) -> list[Span]:
    """Returns, for each value, the least and the greatest of the other values."""
    ranked = sorted(map(float, values))
    return [(ranked[int(value == ranked[0])], ranked[-1 - int(value == ranked[-1])]) for value in values]


def _on_geometry(plan: str, structure: str, doubt: str) -> Outlier:
    return Outlier(plan, structure, "geometry", doubt.replace("trained on", "others:"), _ON_GEOMETRY)


def plan_outliers(trials: Sequence[Trial]) -> Iterator[Outlier]:
    """Yields poor sparing, and target volumes unlike the others. The trials are of all structures."""
    estimates: dict[PriorPlan, Estimates] = defaultdict(dict)
    for trial in trials:
        estimates[trial.plan][trial.part] = trial.estimate
    plans = list(estimates)
    for plan, scores in zip(plans, poor_sparing(plans, list(estimates.values())), strict=True):
        for name, score in scores.items():
            yield Outlier(plan.name, name, "poor sparing", poor_finding(plan, score), ON_SPARING)
    if len(plans) > FEWEST_PLANS:
        volumes = [plan.traits.target_cc for plan in plans]
        for plan, volume_cc, others in zip(plans, volumes, spans_of_the_others(volumes), strict=True):
            yield from (_on_geometry(plan.name, "targets", doubt) for doubt in TARGET_VOLUME.doubt(volume_cc, others))
