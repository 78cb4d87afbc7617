"""The window of RayStation's harvest script."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QFormLayout, QLineEdit, QPlainTextEdit

from ...adapters.link.channel import Channel
from ...core.base.errors import InputError
from ..inputs.protocols import shipped_protocols
from .frame import Frame
from .widgets import Choice, Text, across, button, down, named

_OWN, _CSV = "the library's own", "*.csv"


class HarvestWindow(Frame):
    _progressed = Signal(int, int)
    _told = Signal(str)

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel, self._is_stopped = channel, False
        self._list, self._library = named(QLineEdit(), "list"), named(QLineEdit(), "library")
        self._protocol = Choice("protocol")
        self._protocol.setEditable(True)
        self._protocol.offer([_OWN, *shipped_protocols()], 0)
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
        self.setLayout(
            down(Text("title", "Collect earlier plans"), Text("hint", hint), form, self.error, self._log, buttons)
        )
        self.resize(760, 480)
        self._progressed.connect(lambda done, total: self.doing.setText(f"{done} of {total} plans"))
        self._told.connect(self._log.appendPlainText)
        self._enable()

    def _enable(self) -> None:
        self._start.setEnabled(not self.is_busy)
        self._stop.setEnabled(self.is_busy)

    def _harvest(self) -> None:
        # Windows puts quotation marks around a path that is copied from its file manager.
        plans, root, protocol = (
            text.strip().strip('"') for text in (self._list.text(), self._library.text(), self._protocol.currentText())
        )
        self._is_stopped = False

        def job() -> None:
            from ..commands.library_add import holdings, open_or_start
            from ..installation.harvest import harvest, read_list

            if not (plans and root):
                raise InputError("Choose the list and the library.")
            listed, library = read_list(Path(plans)), open_or_start(Path(root), None if protocol == _OWN else protocol)
            added = harvest(
                self._channel,
                library,
                listed,
                lambda _, done, total: self._progressed.emit(done, total),
                lambda line, text: self._told.emit(f"{line}: {text}"),
                lambda: self._is_stopped,
            )
            stopped = "Stopped; Start goes on from here. " if self._is_stopped else ""
            self._told.emit(f"{stopped}{added} Passed over: {len(added.passed_over)}. {holdings(library)}")

        self.run("Collecting", job, self._enable, may_close=False)
        self._enable()
