"""The files that the window saves. Each function returns what to tell the planner."""

from pathlib import Path

from ...core.errors import InputError, Notice
from ...core.storage import write_file, write_files
from ...core.workflow import Forecast
from ..reports.case import render_report
from ..reports.exports import export_files, export_notices
from .state import State


def save_report(state: State, tuned: Forecast, path: Path) -> list[Notice]:
    in_plan = state.standing.listed if state.check else ()  # those in the window need not be the plan's
    write_file(path, render_report(state.case.plan_label, tuned, state.check, not state.check, in_plan))
    return [Notice(f"Saved {path}.")]


def export(state: State, tuned: Forecast, folder: Path) -> list[Notice]:
    files = export_files(state.case.plan_label, tuned)
    if there := [name for name in files if (folder / name).exists()]:
        raise InputError(f"{folder} has a file {there[0]} already, perhaps another patient's. Choose another folder.")
    write_files(folder, files)
    return [Notice(f"Saved {' and '.join(files)} in {folder}."), *export_notices(tuned)]
