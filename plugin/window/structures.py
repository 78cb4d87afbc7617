"""Which structure is which organ, and what each target is prescribed: shown, and corrected in place."""

from collections.abc import Callable

from PySide6.QtWidgets import QLabel, QSpinBox, QTableWidgetItem, QWidget

from ...core.anatomy.matching import Match
from ...core.base.errors import InputError
from ...core.protocol.choices import NONE, Choices
from ..session.corrections import Remark, organ_rows, target_rows, with_typed_dose
from ..session.state import State
from .widgets import GREY, RED, Choice, Table, across, button, cell, down, named


class StructuresPage(QWidget):
    _state: State

    def __init__(
        self, correct: Callable[[Choices], None], remember: Callable[[], None], complain: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._correct, self._complain = correct, complain
        self._listed, self._added = [], []
        self._organs = Table("matches", ["Organ", "Structure in the plan", ""])
        self._targets = Table("targets", ["Target", "Total dose (Gy)", ""])
        self._targets.itemChanged.connect(self._prescribe)
        self._more, self._fractions = Choice("another target"), named(QSpinBox(minimum=0, maximum=99), "fractions")
        self._fractions.setSpecialValueText("–")
        self._fractions.editingFinished.connect(self._count_fractions)
        self._more.setPlaceholderText("Add another target")
        self._more.activated.connect(self._add_target)
        self._remember = button("Remember for the clinic", remember)
        counts = across((self._more, 1), QLabel("Fractions"), self._fractions)
        buttons = across(button("Take back corrections", lambda: correct(Choices())), None, self._remember)
        self.setLayout(down((self._targets, 2), counts, (self._organs, 4), buttons))

    def change(self, **fields: object) -> None:
        self._correct(self._state.corrections.model_copy(update=fields))

    def show_state(self, state: State, may_remember: bool) -> None:
        self._state, rows = state, organ_rows(state)
        self._fractions.setValue(state.fractions or 0)
        self._remember.setEnabled(may_remember)
        self._fill_targets()
        self._organs.fill([[match.slot, "", _cell(remark)] for match, remark in rows])
        for row, (match, _) in enumerate(rows):
            self._organs.setCellWidget(row, 1, self._chooser(match, state))
        self._organs.fit()

    def _chooser(self, match: Match, state: State) -> Choice:
        drawn = sorted((structure.name for structure in state.case.structures), key=str.lower)
        names, taken = list(dict.fromkeys([*match.candidates, *drawn])), [each.name for each in match.structures]
        shown = names.index(taken[0]) if len(taken) == 1 else len(names) if match.is_chosen and not taken else -1
        chooser = Choice(f"match {match.slot}")
        chooser.setPlaceholderText(", ".join(taken) or "–")
        chooser.offer([*names, NONE], shown)
        chooser.textActivated.connect(lambda name: self.change(match=state.corrections.match | {match.slot: (name,)}))
        return chooser

    def _fill_targets(self) -> None:
        rows = list(target_rows(self._state, self._added))
        self._listed = [name for name, _, _ in rows]
        self._targets.fill([[name, cell(dose, is_editable=True), _cell(remark)] for name, dose, remark in rows])
        self._more.offer([each.name for each in self._state.case.structures if each.name not in self._listed], -1)

    def _add_target(self) -> None:
        self._added.append(self._more.currentText())
        self._fill_targets()

    def _prescribe(self, item: QTableWidgetItem) -> None:
        try:
            self._correct(with_typed_dose(self._state.corrections, self._listed[item.row()], item.text().strip()))
        except InputError as error:
            self._fill_targets()
            self._complain(error.message)

    def _count_fractions(self) -> None:
        if (count := self._fractions.value() or None) != self._state.fractions:
            self.change(fractions=count)


def _cell(remark: Remark) -> QTableWidgetItem:
    return cell(remark.text, colour={"chosen": "", "found": GREY, "unsettled": RED}[remark.status])
