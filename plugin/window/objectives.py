"""Alpha, the sparing of each organ, and the objectives that follow from them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QLabel, QSplitter, QTableWidgetItem, QWidget

from ...core.base.errors import InputError
from ...core.objectives.adjustments import ALPHA_RANGE, SPARING_RANGE, Row, Tuning
from ..session.objective_editor import ObjectiveEditor
from ..session.state import State
from .widgets import GREY, ORANGE, Slider, Table, across, button, cell, down, is_ticked, named
from .wording import worded

_DOSE, _WEIGHT = 2, 3


class ObjectivesPage(QWidget):
    not_spared_changed = Signal(tuple)

    def __init__(self, editor: ObjectiveEditor, preview: Callable[[], None], complain: Callable[[str], None]) -> None:
        super().__init__()
        self._editor, self._preview, self._complain = editor, preview, complain
        self._organs, self._rows = (), []
        self._alpha = named(QDoubleSpinBox(minimum=ALPHA_RANGE[0], maximum=ALPHA_RANGE[1], singleStep=0.01), "alpha")
        self._alpha.setKeyboardTracking(False)
        self._alpha.valueChanged.connect(lambda alpha: self._change(editor.set_alpha, alpha))
        self._sparing = Table("sparing", ["Spared organ", "Aimed-at mean", "Spare less  ↔  more"])
        self._sparing.itemChanged.connect(self._mark_spared)
        self._table = Table("objectives", ["Structure", "Objective", "Dose (Gy)", "Weight", "Source"])
        self._table.itemChanged.connect(lambda item: self._change(self._edit, item), Qt.ConnectionType.DirectConnection)
        tables = QSplitter(Qt.Orientation.Vertical)
        tables.addWidget(self._sparing)
        tables.addWidget(self._table)
        tables.setSizes([190, 420])
        hint = QLabel("below 1 asks for less dose than predicted")
        self.setLayout(down(across(QLabel("α"), self._alpha, hint, None, button("Reset", self._reset)), tables))

    def show_state(self, state: State) -> None:
        if state.forecast is not self._editor.forecast:
            self._editor.follow(state)
            self._organs = state.forecast.patient.organs if state.forecast else ()
            self._fill_sparing()

    def _reset(self) -> None:
        self._editor.tuning = Tuning()
        self._fill_sparing()
        self._preview()

    def _change(self, change: Callable[..., None], *values: object) -> None:
        try:
            change(*values)
            self._preview()
        except InputError as error:
            self._complain(error.message)
        self._fill()

    def _fill_sparing(self) -> None:
        self._sparing.fill([[cell(organ.whole.name, is_ticked=organ.is_spared), "", ""] for organ in self._organs])
        for row, organ in enumerate(self._organs):
            slider = named(Slider(Qt.Orientation.Horizontal), f"sparing {organ.slot}")
            slider.setRange(*SPARING_RANGE)
            slider.setValue(int(self._editor.tuning.sparing.get(organ.slot, 0)))
            slider.setEnabled(self._editor.aimed_mean_gy(organ) is not None)
            slider.valueChanged.connect(partial(self._change, self._editor.spare, organ.slot))
            self._sparing.setCellWidget(row, 2, slider)
        self._fill()

    def _fill(self) -> None:
        editor = self._editor
        self._rows = editor.tuning.rows(editor.forecast) if editor.forecast else []
        self._table.fill(list(map(_cells, self._rows)))
        with QSignalBlocker(self._alpha), QSignalBlocker(self._sparing):
            self._alpha.setValue(editor.alpha)
            for row, organ in enumerate(self._organs):
                mean_gy, more = editor.aimed_mean_gy(organ), editor.tuning.sparing.get(organ.slot)
                change = f"  {-more:+g}%" if more else ""
                self._sparing.setItem(row, 1, cell("–" if mean_gy is None else f"{mean_gy:.1f} Gy{change}"))

    def _mark_spared(self) -> None:
        organs = enumerate(self._organs)
        self.not_spared_changed.emit(tuple(o.slot for row, o in organs if not is_ticked(self._sparing.item(row, 0))))

    def _edit(self, item: QTableWidgetItem) -> None:
        row, text = self._rows[item.row()], item.text().strip()
        if item.column() == _DOSE:
            self._editor.type_dose(row, text)
        elif item.column() == _WEIGHT:
            self._editor.type_weight(row, text)
        else:
            self._editor.override(row, is_off=not is_ticked(item))


def _cells(row: Row) -> list[QTableWidgetItem]:
    item, own = row.objective, row.override
    plain = GREY if own.is_off else ""
    weight = cell(f"{item.weight:g}", True, colour=plain if own.weight is None else ORANGE)
    return [
        cell(item.structure, is_ticked=not own.is_off, colour=plain),
        cell(f"{item.label} (limit)" if item.is_hard_limit else item.label, colour=plain),
        cell(f"{item.dose_gy:.2f}", not item.falloff, colour=plain if own.dose_gy is None else ORANGE),
        cell("constraint") if item.is_constraint else weight,
        cell(worded(item.source), colour=GREY),
    ]
