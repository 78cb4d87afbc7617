"""The files that the window saves. Each function returns what to tell the planner."""

from pathlib import Path

from ...core.errors import Notice
from ...core.storage import create_files, write_file
from ...core.workflow import Forecast
from ..file_kinds import CASE_REPORT, require_kind
from ..reports.case import render_report
from ..reports.exports import export_files, export_notices
from .state import State


def save_report(state: State, tuned: Forecast, path: Path) -> list[Notice]:
    require_kind(path, CASE_REPORT)
    in_plan = state.standing.listed if state.check else ()  # those in the window need not be the plan's
    write_file(path, render_report(state.case.plan_label, tuned, state.check, not state.check, in_plan))
    return [Notice(f"Saved {path}.")]


def export(state: State, tuned: Forecast, folder: Path) -> list[Notice]:
    files = export_files(state.case.plan_label, tuned)
    create_files(folder, files, "perhaps another patient's. Choose another folder.")
    return [Notice(f"Saved {' and '.join(files)} in {folder}."), *export_notices(tuned)]
