"""Finds the plans of a library that spare an organ less than the others show to be possible."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from ..geometry.grid import Array
from ..methods.base import Estimates, PriorPlan
from .calibration import agreement_score, excess_score

POOR_SCORE = 10.0  # an agreement score above it marks poor sparing (Nwankwo 2014)
_NOTABLE_SCORE = 3.0
_FEWEST_PLANS = 20  # for the library's own scatter to say what is unusual
_UNUSUAL, _UNUSUAL_TOGETHER, _RAISED = 2.5, 2.25, 1.0  # in standard deviations

Organ = tuple[int, str]  # the plan's index and the organ's name


def poor_sparing(plans: Sequence[PriorPlan], held_out: Sequence[Estimates]) -> list[dict[str, float]]:
    """Returns, for each plan, the organs that it spares poorly, with their agreement scores."""
    scores = {
        (index, name): agreement_score(plan.achieved[name], held_out[index][name].curve)
        for index, plan in enumerate(plans)
        for name in plan.whole_organs
    }
    # A method that predicts the best dose seen lies below most plans, so its usual score is taken off first.
    above_best = {organ: score for organ, score in scores.items() if held_out[organ[0]][organ[1]].points is not None}
    usual = _usual_by_kind(plans, above_best)
    beyond = {organ: score - max(usual.get(organ, 0), 0) for organ, score in scores.items()}
    unusual = _unusual(plans, held_out, list(scores)) if len(plans) >= _FEWEST_PLANS and scores else set()
    poor: list[dict[str, float]] = [{} for _ in plans]
    for organ, score in beyond.items():
        if score > (_NOTABLE_SCORE if organ in unusual else POOR_SCORE):
            poor[organ[0]][organ[1]] = scores[organ]
    return poor


def poor_finding(plan: PriorPlan, score: float) -> str:
    """Returns an organ's agreement score in words, with its excess in Gy."""
    return f"mean dose {score / 100 * plan.traits.prescription_gy:.1f} Gy above predicted (score {score:+.0f})"


def _unusual(plans: Sequence[PriorPlan], held_out: Sequence[Estimates], organs: Sequence[Organ]) -> set[Organ]:
    """Those that stand out alone, and those that are raised in a plan whose organs stand out together."""
    excesses = {}
    for index, name in organs:
        plan, parts = plans[index], plans[index].subject.parts
        part = next((other for other in plan.achieved if parts[other].key == f"{parts[name].key}/outside"), name)
        excesses[index, name] = excess_score(plan.achieved[part], held_out[index][part], "mean", 1)
    owners = np.array([index for index, _ in organs])
    alone = _deviations(np.array(list(excesses.values())))
    _, own, counts = np.unique(owners, return_inverse=True, return_counts=True)
    together = _deviations(np.bincount(own, alone.clip(-_UNUSUAL, _UNUSUAL)) / np.sqrt(counts))[own]
    is_unusual = (alone > _UNUSUAL) | ((together > _UNUSUAL_TOGETHER) & (alone > _RAISED))
    return {organ for organ, is_own in zip(organs, is_unusual, strict=True) if is_own}


def _deviations(values: Array) -> Array:
    """Poor plans lie on one side only, so the scatter is taken from the others, without those that stand out."""
    deviations = np.zeros(len(values))
    for _ in range(5):
        low, middle = np.quantile(values[deviations <= _UNUSUAL], [0.1, 0.5])
        deviations = (values - middle) / max((low - middle) / ndtri(0.1), 1e-6)
    return deviations


def _usual_by_kind(plans: Sequence[PriorPlan], values: Mapping[Organ, float]) -> dict[Organ, float]:
    keys, by_key = {organ: plans[organ[0]].subject.parts[organ[1]].key for organ in values}, defaultdict(list)
    for organ, value in values.items():
        by_key[keys[organ]].append(value)
    medians = {key: float(np.median(own)) for key, own in by_key.items()}
    return {organ: medians[key] for organ, key in keys.items()}
