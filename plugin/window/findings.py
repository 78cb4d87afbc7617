"""The pages that are tables: the check, the comparison with another plan, and the self-test."""

from collections.abc import Callable

from PySide6.QtWidgets import QLabel, QTableWidgetItem, QTabWidget, QWidget

from ...core.commissioning import dvh_crosscheck as self_test
from ...core.qa.clinical_goals import GoalResult
from ...core.qa.finding import Finding
from ...core.qa.results import Check, OrganResult, StructureRow
from ..session.state import State
from .widgets import GREY, RED, Choice, Table, Text, across, button, cell, down
from .wording import worded

_GREEN, _AMBER = "#23793d", "#8f5c00"


class CheckPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._verdict = Text("verdict", tone="info")
        numbers = ["Mean (Gy)", "Predicted", "EUD (Gy)", "Predicted", "Avoidable"]
        self._organs = Table("organs", ["Organ", *numbers, "Result"])
        self._goals = Table("goals", ["Structure", "Limit or goal", "Achieved", "Result"])
        columns = ["Structure", "Taken for", "Volume (cc)", "Mean (Gy)", "Max (Gy)", "Finding"]
        self._structures = Table("all structures", columns)
        tables = QTabWidget()
        tables.addTab(self._goals, "Limits and goals")
        tables.addTab(self._structures, "All structures")
        self.setLayout(down(self._verdict, (self._organs, 2), (tables, 3)))

    def show_state(self, state: State) -> None:
        check = state.check
        self._organs.fill([_organ(check, result) for result in check.organs_by_gravity] if check else [])
        self._goals.fill([_goal(goal) for goal in check.goals] if check else [])
        self._structures.fill([_structure(row) for row in check.structures] if check else [])
        if check is None:
            text = "Not checked. Check plan compares the plan's dose with the prediction and the limits."
            self._verdict.say(text, "info")
            return
        lines = [f"• {worded(line)}" for line in (*check.reasons, *check.remarks)]
        tone = "error" if check.is_unsafe else "caution" if check.reasons else "pass"
        self._verdict.say("\n".join([check.headline, *lines]), tone)


def _organ(check: Check, result: OrganResult) -> list[str | QTableWidgetItem]:
    numbers = [gy for excess in result.excesses for gy in (excess.planned_gy, excess.predicted_gy)]
    shown = [f"{gy:.1f}" for gy in (*numbers, result.worst.avoidable_gy)] if result.worst else ["–"] * 5
    worst = check.worst_in(result.organ.whole.name)
    colour = _colour(worst) if worst or result.excesses else _AMBER
    return [(result.organ.optimized or result.organ.whole).name, *shown, cell(check.outcome_of(result), colour=colour)]


def _colour(finding: Finding | None) -> str:
    return _GREEN if finding is None else RED if finding.rank == "unsafe" else _AMBER


def _structure(row: StructureRow) -> list[str | QTableWidgetItem]:
    values = row.summary.volume_cc, row.summary.mean_gy, row.summary.max_gy
    numbers = ["–" if value is None else f"{value:.1f}" for value in values]
    return [row.name, row.role, *numbers, cell(row.outcome, colour=_colour(row.worst))]


def _goal(goal: GoalResult) -> list[str | QTableWidgetItem]:
    achieved = "–" if goal.achieved is None else f"{goal.achieved:.2f} {goal.rule.metric.unit}"
    rule = f"{goal.rule} (hard limit)" if goal.is_hard_limit else str(goal.rule)
    colour = {"Met": _GREEN, "Within 0.5%": _GREEN, "Broken": RED}.get(goal.outcome, _AMBER)
    return [goal.structure, worded(rule), achieved, cell(goal.outcome, colour=colour)]


class ComparePage(QWidget):
    def __init__(self, compare: Callable[[str], None]) -> None:
        super().__init__()
        self._others = Choice("other plan")
        self._others.textActivated.connect(compare)
        self._table = Table("comparison", ["Structure", "Metric", "This plan", "The other", "This minus the other"])
        hint = Text("compare hint", "Both on this plan's contours. The other plan's curves are added to the DVHs.")
        self.setLayout(down(across(QLabel("Compare with"), (self._others, 1)), hint, self._table))

    def show_state(self, state: State) -> None:
        other = state.comparison
        prompt = "Choose a plan" if state.others else "It takes two plans with a dose on this scan"
        self._others.setPlaceholderText(prompt)
        self._others.offer(state.others, state.others.index(other.name) if other else -1)
        rows = other.rows if other else []
        self._table.fill([[name, metric, f"{a:.2f}", f"{b:.2f}", f"{a - b:+z.2f}"] for name, metric, a, b in rows])


class SelfTestPage(QWidget):
    def __init__(self, run: Callable[[], None]) -> None:
        super().__init__()
        self._table = Table("self-test", self_test.HEADER)
        hint = Text("self-test hint", f"{self_test.LEGEND} This only reads.")
        self.setLayout(down(across((hint, 1), button("Run self-test", run)), self._table))

    def show_state(self, state: State) -> None:
        rows = [[*row.cells[:-1], cell(row.cells[-1], colour=RED if row.differs else GREY)] for row in state.self_test]
        self._table.fill(rows)
