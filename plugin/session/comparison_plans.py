"""The open plan beside another of the same patient, both on the open plan's contours."""

from ...core.anatomy.matched_case import MatchedCase
from ...core.base.errors import InputError
from ...core.dosimetry.dvh import dvh_fine
from ...core.plan.case import PlannedDose
from .state import ComparisonPlan


def rival(name: str, patient: MatchedCase, own: PlannedDose, other: PlannedDose) -> ComparisonPlan:
    from ...core.commissioning.comparison import plan_metrics

    if stale := own.stale or other.stale:
        raise InputError(f"The plans cannot be compared. {stale}")
    first, second = plan_metrics(patient, own), plan_metrics(patient, other)
    rows = [(*key, value, second[key]) for key, value in first.items() if key in second]
    dvhs = {part: dvh_fine(part.region, other.dose) for part in patient.parts}
    return ComparisonPlan(name, rows, {part: dvh.curve_gy() for part, dvh in dvhs.items() if dvh.is_known})
