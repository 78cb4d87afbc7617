"""Our objectives as RayStation's optimization functions. Its weights are relative, like ours."""

from collections.abc import Mapping, Sequence

from ...core.objective import Objective
from ..link.native import Dialect, Native

_KINDS = {
    "min_dose": "MinDose",
    "min_dvh": "MinDvh",
    "uniform_dose": "UniformDose",
    "max_dose": "MaxDose",
    "max_dvh": "MaxDvh",
    "max_mean": "MaxEud",
    "max_eud": "MaxEud",
    "falloff": "DoseFallOff",
}
_LEAST_GY, _LEAST_WEIGHT = 0.01, 0.01


def _weight(objective: Objective, top_gy: float) -> float:
    """An optimizer that measures a miss in shares of the objective's dose would let a low push outweigh the targets.

    This undoes that. In any other, it only makes the push lighter.
    """
    lighter = max(objective.weight * (objective.dose_gy / top_gy) ** 2, _LEAST_WEIGHT)
    return min(lighter, objective.weight) if objective.is_added_push else objective.weight


def _function(objective: Objective, name: str, top_gy: float) -> Native:
    values = {
        "dose_gy": max(objective.dose_gy, _LEAST_GY),
        "volume_percent": objective.volume_percent,
        "a": 1.0 if objective.type == "max_mean" else objective.a,
        "weight": None if objective.is_constraint else _weight(objective, top_gy),
    }
    if falloff := objective.falloff:
        values["low_gy"] = max(falloff.low * falloff.targets[0][1], _LEAST_GY)
        values |= {"distance_mm": falloff.distance_mm, "adapts": float(len(falloff.targets) > 1)}
    rounded = {field: round(value, 3) for field, value in values.items() if value is not None}
    return Native(structure=name, kind=_KINDS[objective.type], values=rounded, is_constraint=objective.is_constraint)


def _functions(objectives: Sequence[Objective], names: Mapping[str, str]) -> list[Native]:
    top_gy = max([_LEAST_GY, *(objective.dose_gy for objective in objectives if objective.asks_for_dose)])
    return [_function(objective, names[objective.structure], top_gy) for objective in objectives]


# A script cannot read whether a function is robust or restricted to a beam, so a deleted one could not be made again.
RAYSTATION = Dialect(_functions, mutes=True)
