"""Which structure is which organ, and what each target is prescribed: shown, and corrected in place."""

from collections.abc import Callable

from PySide6.QtWidgets import QLabel, QSpinBox, QTableWidgetItem, QWidget

from ...core.anatomy.matching import Match, match_structures, spellings
from ...core.anatomy.targets import TargetSearch
from ...core.base.errors import InputError
from ...core.protocol.choices import NONE, Choices
from ..session.state import State
from .objectives import typed_gy
from .widgets import GREY, RED, Choice, Table, across, button, cell, down


class StructuresPage(QWidget):
    def __init__(
        self, correct: Callable[[Choices], None], remember: Callable[[], None] | None, complain: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._correct, self._complain = correct, complain
        self._state: State | None = None
        self._listed: list[str] = []
        self._added: list[str] = []
        self._organs = Table("matches", ["Organ", "Structure in the plan", ""])
        self._targets = Table("targets", ["Target", "Total dose (Gy)", ""])
        self._targets.itemChanged.connect(self._prescribe)
        self._more, self._fractions = Choice("another target"), QSpinBox(minimum=0, maximum=99)
        self._fractions.setSpecialValueText("–")
        self._more.setPlaceholderText("Add another target")
        self._more.activated.connect(self._add_target)
        self._fractions.setObjectName("fractions")
        self._fractions.editingFinished.connect(self._count_fractions)
        self._remember = button("Remember for the clinic", remember or (lambda: None))
        self._may_remember = remember is not None
        forget = button("Take back corrections", lambda: correct(Choices()))
        self.setLayout(
            down(
                (self._targets, 2),
                across((self._more, 1), QLabel("Fractions"), self._fractions),
                (self._organs, 4),
                across(forget, None, self._remember),
            )
        )

    def set_not_spared(self, slots: tuple[str, ...]) -> None:
        self._change(not_spared=tuple(slots))

    def _change(self, **fields: object) -> None:
        assert self._state is not None
        self._correct(self._state.corrections.model_copy(update=fields))

    def show_state(self, state: State) -> None:
        self._state = state
        self._fractions.setValue(state.choices.fractions or state.case.fractions or 0)
        self._remember.setEnabled(
            self._may_remember and bool(state.corrections.match or state.corrections.prescription)
        )
        self._fill_targets(state)
        try:
            matches = match_structures(state.case, state.model.protocol, state.choices) if state.model else {}
        except InputError:  # the banner says why
            matches = {}
        self._organs.fill([[slot, "", _remark(match, state)] for slot, match in matches.items()])
        for row, match in enumerate(matches.values()):
            self._organs.setCellWidget(row, 1, self._chooser(match, state))
        self._organs.fit()

    def _chooser(self, match: Match, state: State) -> Choice:
        names = list(
            dict.fromkeys([*match.candidates, *sorted((s.name for s in state.case.structures), key=str.lower)])
        )
        chooser, taken = Choice(f"match {match.slot}"), [structure.name for structure in match.structures]
        chooser.setPlaceholderText(", ".join(taken) or "–")
        chooser.offer(
            [*names, NONE],
            names.index(taken[0]) if len(taken) == 1 else len(names) if match.is_chosen and not taken else -1,
        )
        chooser.textActivated.connect(lambda name: self._change(match=state.corrections.match | {match.slot: (name,)}))
        return chooser

    def _fill_targets(self, state: State) -> None:
        case, rows, doses_gy = state.case, [], {}
        stated = {each.structure.name: each.dose_gy for each in case.prescriptions if each.structure}
        similar, doubtful = [], []
        if state.model:
            search = TargetSearch(case, state.model.protocol.targets.aliases, spellings(state.model.protocol).values())
            similar, doubtful = ([each.name for each in found] for found in (search.similar, search.candidates))
        if state.forecast:
            doses_gy = {p.name: level.prescription_gy for level in state.forecast.patient.levels for p in level.targets}
        typed, names = state.choices.prescription, [structure.name for structure in case.structures]
        self._listed = [name for name in dict.fromkeys([*doses_gy, *similar, *typed, *self._added]) if name in names]
        for name in self._listed:
            gy = typed[name] if name in typed else doses_gy.get(name, None if state.forecast else stated.get(name))
            if name in typed:
                remark = cell("corrected" if name in state.corrections.prescription else "remembered, or given")
            elif gy:
                remark = cell("from the plan" if name in stated else "the plan's dose, by its name", colour=GREY)
            elif name in self._added or (name in doubtful and not state.forecast):
                remark = cell("type its dose, or 'none'", colour=RED)
            else:
                remark = cell("not a target", colour=GREY)
            rows.append([name, cell(f"{gy:g}" if gy else NONE if name in typed else "", is_editable=True), remark])
        self._targets.fill(rows)
        self._more.offer([name for name in names if name not in self._listed], -1)

    def _add_target(self) -> None:
        assert self._state is not None
        self._added.append(self._more.currentText())
        self._fill_targets(self._state)

    def _prescribe(self, item: QTableWidgetItem) -> None:
        """An emptied cell takes the correction back."""
        assert self._state is not None
        name, text = self._listed[item.row()], item.text().strip()
        doses = {each: gy for each, gy in self._state.corrections.prescription.items() if each != name}
        try:
            if text and (gy := doses.setdefault(name, None if text.lower() == NONE else typed_gy(text))) == 0:
                raise InputError(f"A prescription of {gy:g} Gy is none; type '{NONE}' if {name} is no target.")
        except InputError as error:
            self._fill_targets(self._state)
            self._complain(str(error))
        else:
            self._change(prescription=doses)

    def _count_fractions(self) -> None:
        assert self._state is not None
        if (count := self._fractions.value() or None) != (self._state.choices.fractions or self._state.case.fractions):
            self._change(fractions=count)


def _remark(match: Match, state: State) -> QTableWidgetItem:
    if state.forecast and match.slot in state.forecast.patient.doubted_slots:
        return cell("in doubt: choose it again to confirm", colour=RED)
    if match.is_chosen:
        return cell("corrected" if match.slot in state.corrections.match else "remembered, or given")
    if match.candidates:
        return cell("choose one" if match.is_ambiguous else f"perhaps {', '.join(match.candidates)}", colour=RED)
    return cell("by its name" if match.structures else "not found", colour=GREY)
