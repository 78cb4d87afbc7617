"""Makes sure that a dose is the physical dose of the whole course."""

from ..base.errors import InputError
from ..dosimetry.dvh import dvh_on_grid
from ..plan.case import PlannedDose
from .matched_case import MatchedCase

_WHOLE_COURSE = 0.6  # of the prescription; one fraction of several is at most half


def require_whole_course(patient: MatchedCase, planned: PlannedDose) -> None:
    """Refuses a weighted dose, and a possibly partial one whose target median is under 60% of the prescription."""
    if planned.is_weighted:
        raise InputError("The dose is biologically weighted; limits and models are in physical dose. Export that.")
    if not planned.may_be_partial:
        return
    top = patient.levels[0].whole
    median_gy = dvh_on_grid(patient.voxels(top), patient.grid, planned.dose).dose_at(50)
    if median_gy < _WHOLE_COURSE * patient.prescription_gy:
        raise InputError(
            f"The dose is not that of the whole course: '{top.name}' is prescribed {patient.prescription_gy:g} Gy and "
            f"has a median of {median_gy:.1f} Gy. Export the dose of the whole plan."
        )
