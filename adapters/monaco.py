"""Our objectives as Monaco's cost functions, for a planner to type in. Doses are in cGy, as in Nwankwo 2014."""

from dataclasses import dataclass

import numpy as np

from ..core.dosimetry.dvh import Dvh
from ..core.plan.objective import Objective

PARALLEL_POWER, _MOST_SERIAL_POWER = 4, 20
_RMS_CGY = {"target": 70, "organ": 50, "patient": 60}  # the paper's Table 1


@dataclass(frozen=True)
class CostFunction:
    name: str
    isoconstraint: str
    reference_cgy: float | None = None
    remark: str = ""


def cost_function(objective: Objective, aimed_at: Dvh | None, is_target: bool) -> CostFunction:
    """Translates an objective for Monaco. `aimed_at` is the predicted DVH times alpha, if the objective has one."""
    cgy, percent = round(100 * objective.level_gy, 1), objective.volume_percent
    if falloff := objective.falloff:
        remark = f"shrink margin {falloff.distance_mm / 10:g} cm from the targets"
        return CostFunction(
            "Quadratic overdose", f"{_RMS_CGY['patient']} cGy", round(cgy * falloff.low / falloff.high, 1), remark
        )
    if objective.type in ("max_eud", "max_mean"):
        power = objective.a or 1
        if power > _MOST_SERIAL_POWER:
            # The EUD at the lower exponent is lower too, so the same number would be too lenient.
            cgy = (
                round(cgy * aimed_at.eud_gy(_MOST_SERIAL_POWER) / (aimed_at.eud_gy(power) or 1), 1) if aimed_at else cgy
            )
            return CostFunction("Serial", f"{cgy:g} cGy", None, f"k = {_MOST_SERIAL_POWER}, in place of {power:g}")
        return CostFunction("Serial", f"{cgy:g} cGy", None, f"k = {power:g}")
    if objective.type == "max_dvh" and aimed_at:
        powers = aimed_at.dose_gy**PARALLEL_POWER
        damage = np.average(powers / (powers + objective.level_gy**PARALLEL_POWER), weights=aimed_at.cc)
        return CostFunction("Parallel", f"{100 * damage:.1f}%", cgy, f"k = {PARALLEL_POWER}")
    if percent is not None:
        return CostFunction("Underdose DVH" if objective.asks_for_dose else "Overdose DVH", f"{percent:.3g}%", cgy)
    if objective.type == "uniform_dose":
        return CostFunction("Target EUD", f"{cgy:g} cGy")
    if objective.is_hard_limit:  # a quadratic overdose would let it be passed
        return CostFunction("Maximum dose", f"{cgy:g} cGy")
    name = "Quadratic underdose" if objective.asks_for_dose else "Quadratic overdose"
    return CostFunction(name, f"{_RMS_CGY['target' if is_target else 'organ']} cGy", cgy)
