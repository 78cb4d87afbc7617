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
_LEAST_GY = 0.01


def _function(objective: Objective, name: str) -> Native:
    values = {
        "dose_gy": max(objective.dose_gy, _LEAST_GY),
        "volume_percent": objective.volume_percent,
        "a": 1.0 if objective.type == "max_mean" else objective.a,
        "weight": None if objective.is_constraint else objective.weight,
    }
    if falloff := objective.falloff:
        values["low_gy"] = max(falloff.low * falloff.targets[0][1], _LEAST_GY)
        values |= {"distance_mm": falloff.distance_mm, "adapts": float(len(falloff.targets) > 1)}
    rounded = {field: round(value, 3) for field, value in values.items() if value is not None}
    return Native(structure=name, kind=_KINDS[objective.type], values=rounded, is_constraint=objective.is_constraint)


def _functions(objectives: Sequence[Objective], names: Mapping[str, str]) -> list[Native]:
    return [_function(objective, names[objective.structure]) for objective in objectives]


# A script cannot read whether a function is robust or restricted to a beam, so a deleted one could not be made again.
RAYSTATION = Dialect(_functions, mutes=True)
