"""What a planner must not miss: warnings above the work, and competing objectives just above Apply."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QFrame, QScrollArea, QSizePolicy, QWidget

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
        serious = [*filter(None, [state.why_not_applied]), *serious]
        self._warnings.list(serious)
        if len(serious) > 1:
            self._warnings.say(f"{len(serious)} warnings:\n{self._warnings.text()}")
        self._scroll.setHidden(not serious)
        self._scroll.updateGeometry()
        self._told.list(
            (each.text for each in state.told), "caution" if any(each.serious for each in state.told) else "info"
        )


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
        self.setLayout(layout := down(across((self._title, 1), button("Tick all", self._tick_all)), self._table))
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)

    def _tick_all(self) -> None:
        for row, each in enumerate(self._listed):
            if not each.why_kept:
                self._table.setItem(row, 0, cell(each.text, is_ticked=True))

    @property
    def replacing(self) -> list[int]:
        return [each.key for row, each in enumerate(self._listed) if is_ticked(self._table.item(row, 0))]

    def show_state(self, state: State) -> None:
        self.setHidden(not state.standing.competitors or bool(state.why_not_applied))
        if state.standing.competitors != self._listed:
            self._listed = state.standing.competitors
            self._title.say(
                f"Objectives in the plan that compete with these: {len(self._listed)}. They are kept, unless you tick "
                "them to be replaced; Undo brings them back."
            )
            self._table.fill(
                [
                    [cell(each.text, colour=GREY), f"Stays: {each.why_kept}."]
                    if each.why_kept
                    else [cell(each.text, is_ticked=False), ""]
                    for each in self._listed
                ]
            )
            self._table.setFixedHeight(
                int(min(len(self._listed), 4.5) * self._table.verticalHeader().defaultSectionSize()) + 4
            )
