"""The window of RayStation's harvest script."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QFormLayout, QLineEdit, QPlainTextEdit

from ...adapters.link.channel import Channel
from ..inputs.protocols import shipped_protocols
from ..session.harvest_form import OWN_PROTOCOL, form_values
from .frame import Frame
from .widgets import Choice, Text, across, button, down, named

_CSV = "*.csv"


class HarvestWindow(Frame):
    _progressed = Signal(object, int, int)
    _told = Signal(str)

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel, self._is_stopped = channel, False
        self._list, self._library = named(QLineEdit(), "list"), named(QLineEdit(), "library")
        self._protocol = Choice("protocol")
        self._protocol.setEditable(True)
        self._protocol.offer([OWN_PROTOCOL, *shipped_protocols()], 0)
        self._log = named(QPlainTextEdit(readOnly=True), "log")
        self._start = button("Start", self._harvest)
        self._stop = button("Stop", lambda: setattr(self, "_is_stopped", True))
        pick_list = button("Choose list", lambda: self._list.setText(QFileDialog.getOpenFileName(self, filter=_CSV)[0]))
        pick_library = button("Choose folder", lambda: self._library.setText(QFileDialog.getExistingDirectory(self)))
        form = QFormLayout()
        form.addRow("List of plans", across(self._list, pick_list))
        form.addRow("Library", across(self._library, pick_library))
        form.addRow("Protocol, or its file", self._protocol)
        hint = "The list is a CSV file with the columns patient, case and plan. Nothing is changed in RayStation."
        buttons = across(self.bar, self.doing, None, self._stop, self._start)
        title = Text("title", "Collect earlier plans")
        self.setLayout(down(title, Text("hint", hint), form, self.error, self._log, buttons))
        self.resize(760, 480)
        self._progressed.connect(lambda _, done, total: self.doing.setText(f"{done} of {total} plans"))
        self._told.connect(self._log.appendPlainText)
        self._enable()

    def _enable(self) -> None:
        self._start.setEnabled(not self.is_busy)
        self._stop.setEnabled(self.is_busy)

    def _harvest(self) -> None:
        typed = self._list.text(), self._library.text(), self._protocol.currentText()
        self._is_stopped = False

        def tell(line: object, text: str) -> None:
            self._told.emit(f"{line}: {text}")

        def job() -> None:  # with the heavy imports, so that the window is up sooner
            from ..commands.library_add import holdings, open_or_start
            from ..installation.harvest import harvest, read_list

            plans, root, protocol = form_values(*typed)
            listed, library = read_list(plans), open_or_start(root, protocol)
            added = harvest(self._channel, library, listed, self._progressed.emit, tell, lambda: self._is_stopped)
            stopped = "Stopped; Start goes on from here. " if self._is_stopped else ""
            self._told.emit(f"{stopped}{added} Passed over: {len(added.passed_over)}. {holdings(library)}")

        self.run("Collecting", job, self._enable, may_close=False)
        self._enable()
