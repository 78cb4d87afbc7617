"""The files that the window saves. Each function returns what to tell the planner."""

from pathlib import Path

from ...core.base.atomic_write import create_files, write_file
from ...core.base.errors import Notice
from ...core.objectives.proposal import PlanProposal
from ..reports.case import render_report
from ..reports.exports import export_files, export_notices
from ..reports.file_kinds import CASE_REPORT, require_kind
from .state import State


def save_report(state: State, tuned: PlanProposal, path: Path) -> list[Notice]:
    require_kind(path, CASE_REPORT)
    in_plan = state.standing.listed if state.check else ()  # those in the window need not be the plan's
    write_file(path, render_report(state.case.plan_label, tuned, state.check, not state.check, in_plan))
    return [Notice(f"Saved {path}.")]


def export(state: State, tuned: PlanProposal, folder: Path) -> list[Notice]:
    files = export_files(state.case.plan_label, tuned)
    create_files(folder, files, "perhaps another patient's. Choose another folder.")
    return [Notice(f"Saved {' and '.join(files)} in {folder}."), *export_notices(tuned)]
