"""What a planner must not miss: warnings above the work, and competing objectives just above Apply."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QFrame, QScrollArea, QSizePolicy, QTableWidgetItem, QWidget

from ...core.plan.planning_system import Competitor
from ..session.state import State
from .widgets import GREY, Table, Text, across, button, cell, down, is_ticked

_MOST_LINES = 9


class Alerts(QWidget):
    """Many warnings scroll; their number is always on show."""

    def __init__(self) -> None:
        super().__init__()
        self._problem, self._told = Text("problem", tone="error"), Text("told", tone="info")
        self._warnings = Text("warnings", tone="caution")
        self._scroll = _Fitting(self._warnings)
        self.setLayout(layout := down(self._problem, self._scroll, self._told))
        layout.setContentsMargins(0, 0, 0, 0)

    def show_state(self, state: State) -> None:
        self._problem.list(filter(None, [state.problem]))
        serious = [notice.text for notice in state.notices if notice.serious]
        self._warnings.list(serious)
        if len(serious) > 1:
            self._warnings.say(f"{len(serious)} warnings:\n{self._warnings.text()}")
        self._scroll.setHidden(not serious)
        self._scroll.updateGeometry()
        tone = "caution" if any(each.serious for each in state.told) else "info"
        self._told.list((each.text for each in state.told), tone)


class _Fitting(QScrollArea):
    def __init__(self, text: Text) -> None:
        super().__init__(widgetResizable=True)
        self._text = text
        self.setWidget(text)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def sizeHint(self) -> QSize:
        wanted = self._text.heightForWidth(self.window().width() - 50)
        return QSize(0, min(wanted, _MOST_LINES * self.fontMetrics().lineSpacing()))


class Competitors(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._listed: tuple[Competitor, ...] = ()
        self._table, self._title = Table("competitors", ["Replace", ""]), Text("competing", tone="caution")
        self._table.horizontalHeader().hide()
        tick_all = button("Tick all", lambda: self._fill(is_ticked=True))
        self.setLayout(layout := down(across((self._title, 1), tick_all), self._table))
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)

    @property
    def replacing(self) -> list[int]:
        return [each.key for row, each in enumerate(self._listed) if is_ticked(self._table.item(row, 0))]

    def show_state(self, state: State) -> None:
        self.setHidden(not state.in_plan.competitors or bool(state.why_not_applied))
        if state.in_plan.competitors != self._listed:
            self._listed = state.in_plan.competitors
            self._title.say(
                f"Objectives in the plan that compete with these: {len(self._listed)}. They are kept, unless you tick "
                "them to be replaced; Undo brings them back."
            )
            self._fill(is_ticked=False)
            row_height = self._table.verticalHeader().defaultSectionSize()
            self._table.setFixedHeight(int(min(len(self._listed), 4.5) * row_height) + 4)

    def _fill(self, is_ticked: bool) -> None:
        def cells(each: Competitor) -> list[str | QTableWidgetItem]:
            if each.why_kept:
                return [cell(each.text, colour=GREY), f"Stays: {each.why_kept}."]
            return [cell(each.text, is_ticked=is_ticked), ""]

        self._table.fill(list(map(cells, self._listed)))
