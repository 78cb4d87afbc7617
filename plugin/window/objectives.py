"""Alpha, the sparing of each organ, and the objectives that follow from them."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDoubleSpinBox, QLabel, QSplitter, QTableWidgetItem, QWidget

from ...core.base.errors import InputError
from ...core.base.units import GY, parse_quantity
from ...core.objectives.adjustments import ALPHA_RANGE, SPARING_RANGE, Row, Tuning
from ...core.objectives.proposal import PlanProposal
from ..session.state import State
from .widgets import GREY, Slider, Table, across, button, cell, down, is_ticked, named, reworded

_DOSE, _WEIGHT = 2, 3
_EDITED = "#d9730d"


def typed_gy(text: str) -> float:
    """The columns say Gy, so a bare number is."""
    try:
        return parse_quantity(f"{text} Gy" if text.strip()[-1:].isdigit() else text, GY)
    except ValueError as error:
        raise InputError(f"{error}.") from error


def _typed_weight(text: str) -> float:
    try:
        return parse_quantity(f"{text} x", {"x": 1})
    except ValueError as error:
        raise InputError(f"'{text}' is not a weight; write a number such as 30 or 2.5.") from error


class ObjectivesPage(QWidget):
    not_spared_changed = Signal(tuple)

    def __init__(self, preview: Callable[[], None], complain: Callable[[str], None]) -> None:
        super().__init__()
        self._preview, self._complain = preview, complain
        self.tuning = Tuning()
        self._forecast: PlanProposal | None = None
        self._basis: object = None
        self._rows: list[Row] = []
        self._alpha = QDoubleSpinBox(minimum=ALPHA_RANGE[0], maximum=ALPHA_RANGE[1], singleStep=0.01)
        self._alpha.setObjectName("alpha")
        self._alpha.setKeyboardTracking(False)
        self._alpha.valueChanged.connect(lambda alpha: self._tune(replace(self.tuning, alpha=round(alpha, 2))))
        self._sparing = Table("sparing", ["Spared organ", "Aimed-at mean", "Spare less  ↔  more"])
        self._sparing.itemChanged.connect(self._mark_spared)
        self._table = Table("objectives", ["Structure", "Objective", "Dose (Gy)", "Weight", "Where the dose came from"])
        self._table.itemChanged.connect(self._edit, Qt.ConnectionType.DirectConnection)
        tables = QSplitter(Qt.Orientation.Vertical)
        tables.addWidget(self._sparing)
        tables.addWidget(self._table)
        tables.setSizes([190, 420])
        hint = QLabel("below 1 asks for less dose than predicted")
        self.setLayout(down(across(QLabel("α"), self._alpha, hint, None, button("Reset", self._reset)), tables))

    def show_state(self, state: State) -> None:
        """Typed doses and sparing were meant for one model, prescription and set of matches."""
        if state.forecast is self._forecast:
            return
        self._forecast = forecast = state.forecast
        if forecast:
            patient = forecast.patient
            levels = [(level.whole.name, level.prescription_gy) for level in patient.levels]
            basis = forecast.model.checksum, patient.fractions, levels, [each.whole.name for each in patient.organs]
            if basis != self._basis:
                self.tuning, self._basis = state.tuning, basis
        self._fill_sparing()
        self._fill()

    def _reset(self) -> None:
        self._tune(Tuning())
        self._fill_sparing()

    def _tune(self, tuning: Tuning) -> None:
        self.tuning = tuning
        self._fill()
        self._preview()

    def _fill_sparing(self) -> None:
        organs = self._forecast.patient.organs if self._forecast else ()
        self._sparing.fill([[cell(organ.whole.name, is_ticked=organ.is_spared), "", ""] for organ in organs])
        for row, organ in enumerate(organs):
            slider = named(Slider(Qt.Orientation.Horizontal), f"sparing {organ.slot}")
            slider.setRange(*SPARING_RANGE)
            slider.setValue(int(self.tuning.sparing.get(organ.slot, 0)))
            slider.valueChanged.connect(
                lambda more, slot=organ.slot: self._tune(
                    replace(self.tuning, sparing={**self.tuning.sparing, slot: more})
                )
            )
            self._sparing.setCellWidget(row, 2, slider)
        self._fill_aims()

    def _fill_aims(self) -> None:
        self._sparing.blockSignals(True)
        forecast = self._forecast
        for row, organ in enumerate(forecast.patient.organs if forecast else ()):
            assert forecast is not None
            text = "–"
            if dvh := forecast.learned_for(organ):
                more = self.tuning.sparing.get(organ.slot, 0)
                mean_gy = self.tuning.alpha_for(forecast, organ) * dvh.dvh.eud_gy(1)
                text = f"{mean_gy:.1f} Gy" + f"  {-more:+g}%" * bool(more)
            self._sparing.setItem(row, 1, cell(text))
            if slider := self._sparing.cellWidget(row, 2):
                slider.setEnabled(text != "–")
        self._sparing.blockSignals(False)

    def _fill(self) -> None:
        self._rows = self.tuning.rows(self._forecast) if self._forecast else []
        self._alpha.blockSignals(True)
        self._alpha.setValue(self.tuning.alpha or (self._forecast.patient.protocol.alpha if self._forecast else 1))
        self._alpha.blockSignals(False)
        self._table.fill(list(map(_cells, self._rows)))
        self._fill_aims()

    def _mark_spared(self) -> None:
        assert self._forecast is not None
        organs = enumerate(self._forecast.patient.organs)
        self.not_spared_changed.emit(tuple(o.slot for row, o in organs if not is_ticked(self._sparing.item(row, 0))))

    def _edit(self, item: QTableWidgetItem) -> None:
        """An emptied cell goes back to what was proposed."""
        assert self._forecast is not None
        row, text = self._rows[item.row()], item.text().strip()
        try:
            if item.column() == _DOSE:
                override = replace(row.override, dose_gy=typed_gy(text) if text else None)
            elif item.column() == _WEIGHT:
                override = replace(row.override, weight=_typed_weight(text) if text else None)
            else:
                override = replace(row.override, is_off=not is_ticked(item))
            self._tune(self.tuning.overriding(row, override, self._forecast.patient.prescription_gy))
        except InputError as error:
            self._fill()
            self._complain(str(error))


def _cells(row: Row) -> list[QTableWidgetItem]:
    item, own = row.objective, row.override
    plain = GREY if own.is_off else ""
    return [
        cell(item.structure, is_ticked=not own.is_off, colour=plain),
        cell(item.label + " (limit)" * item.is_hard_limit, colour=plain),
        cell(f"{item.dose_gy:.2f}", not item.falloff, colour=plain if own.dose_gy is None else _EDITED),
        cell("constraint")
        if item.is_constraint
        else cell(f"{item.weight:g}", True, colour=plain if own.weight is None else _EDITED),
        cell(reworded(item.source), colour=GREY),
    ]
