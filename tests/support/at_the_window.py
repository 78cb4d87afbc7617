"""Stands in for the planner's hand inside a real engine, which an installed button has started."""

import os
import sys
import traceback
from pathlib import Path


def work(steps):
    """Once the planner's window has opened, runs the code `steps` on its `hands`, and closes it.

    A failure ends the engine, so that the shell shows the traceback.
    """
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    # Now, since an import beside those of the engine's worker thread can leave pydantic half imported.
    from clicking import Hands
    from PySide6.QtCore import QTimer

    from priorplan.plugin.window.opening import PlannerWindow

    def work_and_close(window):
        try:
            print("a stray print")
            os.write(1, b"and a library's")
            hands = Hands(window)
            assert not hands.text("error"), hands.text("error")
            exec(steps, {"hands": hands, "os": os, "Path": Path})
            window.close()
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
            os._exit(1)

    PlannerWindow.showEvent = lambda window, _: QTimer.singleShot(0, lambda: work_and_close(window))
