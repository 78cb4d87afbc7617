"""Looks at an open plan without changing it: its predicted dose, another plan, the self-test, and saved files."""

from pathlib import Path

from ...core.base.atomic_write import create_files, write_file
from ...core.base.errors import InputError, Notice
from ...core.commissioning.dvh_crosscheck import self_test, summary
from ...core.dosimetry.dvh import dvh_fine
from ...core.objectives.adjustments import Tuning
from .open_plan import BEFORE, OpenPlan
from .state import ComparisonPlan

# The statistics and the reports are imported when they are used, so that the window opens sooner.


def predict_dose(plan: OpenPlan) -> None:
    """Adds the predicted 3D dose to the state, unless the method predicts curves only."""
    forecast = plan.require_forecast()
    dose = forecast.prediction.make_dose() if forecast.prediction.make_dose else None
    plan.update(predicted=dose and dose.on(forecast.patient.dose_grid))


def compare(plan: OpenPlan, name: str) -> None:
    """Sets the plan beside one of `State.others`, both on the open plan's contours."""
    from ...core.commissioning.comparison import plan_metrics

    other = plan.dose_before if name == BEFORE else plan.system.read_other_dose(name)
    assert other is not None
    patient, own = plan.require_forecast().patient, plan.system.read_dose()
    if stale := own.stale or other.stale:
        raise InputError(f"The plans cannot be compared. {stale}")
    first, second = plan_metrics(patient, own), plan_metrics(patient, other)
    rows = [(*key, value, second[key]) for key, value in first.items() if key in second]
    curves = {part: dvh.curve_gy() for part in patient.parts if (dvh := dvh_fine(part.region, other.dose)).is_known}
    plan.update(comparison=ComparisonPlan(name, rows, curves))


def run_self_test(plan: OpenPlan) -> None:
    """Compares our volumes and DVHs with the planning system's own."""
    plan.read_again()
    planned = plan.dose_or_none()
    compared = tuple(self_test(plan.state.case, planned and planned.dose, plan.measure))
    has_passed, text = summary(compared)
    plan.update(self_test=compared, told=(Notice(text, not has_passed),))


def save_report(plan: OpenPlan, tuning: Tuning, path: Path) -> None:
    """Writes the report. After a check it lists the plan's objectives, which need not be those in the window."""
    from ..reports.case import render_report
    from ..reports.file_kinds import CASE_REPORT, require_kind

    state, tuned = plan.state, tuning.applied_to(plan.require_forecast())
    require_kind(path, CASE_REPORT)
    in_plan = state.in_plan.listed if state.check else ()
    write_file(path, render_report(state.case.plan_label, tuned, state.check, not state.check, in_plan))
    plan.tell(Notice(f"Saved {path}."))


def export_sheet(plan: OpenPlan, tuning: Tuning, folder: Path) -> None:
    """Writes the objective sheet and the Eclipse template, but never over existing files."""
    from ..reports.exports import export_files, export_notices

    tuned = tuning.applied_to(plan.require_forecast())
    files = export_files(plan.state.case.plan_label, tuned)
    create_files(folder, files, "perhaps another patient's. Choose another folder.")
    plan.tell(Notice(f"Saved {' and '.join(files)} in {folder}."), *export_notices(tuned))
