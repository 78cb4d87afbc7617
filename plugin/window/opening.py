"""The planner's window while it opens. It is up before anything heavy is imported, and then takes in its pages."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize

from .frame import Frame
from .widgets import Text, across, down

if TYPE_CHECKING:
    from ..session.planning_session import PlanningSession
    from .planner import Planner


class PlannerWindow(Frame):
    def __init__(self, open_session: Callable[[], "PlanningSession"]) -> None:
        super().__init__()
        self.planner: Planner | None = None
        self._opened: list[PlanningSession] = []
        self._waiting = Text("title", "priorplan")
        self._layout = down(self._waiting, self.error, None, across(self.bar, self.doing, None))
        self.setLayout(self._layout)
        self.resize(self.screen().availableSize().boundedTo(QSize(1500, 940)))
        self.run("Reading the plan and predicting", lambda: self._opened.append(open_session()), self._fill)

    def _fill(self) -> None:
        if self._opened:
            from .planner import Planner

            self._waiting.deleteLater()
            while self._layout.takeAt(0):
                pass
            self.planner = Planner(self, self._opened[0])
            self._layout.setContentsMargins(0, 0, 0, 0)
            self._layout.addWidget(self.planner)
