"""What is known of each target and organ, and the corrections that follow from what the planner enters."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from ...core.anatomy.matching import Match, match_structures, spellings
from ...core.anatomy.targets import TargetSearch
from ...core.base.errors import InputError
from ...core.protocol.choices import NONE, Choices
from .objective_editor import typed_gy
from .state import State


class Remark(NamedTuple):
    text: str
    status: Literal["chosen", "found", "unsettled"]


def target_rows(state: State, added: Sequence[str] = ()) -> Iterator[tuple[str, str, Remark]]:
    """Yields each structure that may be a target, or that the planner has `added`, with the text of its dose in Gy."""
    case, typed, similar, doubtful = state.case, state.choices.prescription, [], []
    stated = {each.structure.name: each.dose_gy for each in case.prescriptions if each.structure}
    if state.model:
        search = TargetSearch(case, state.model.protocol.targets.aliases, spellings(state.model.protocol).values())
        similar, doubtful = ([each.name for each in found] for found in (search.similar, search.candidates))
    levels = state.forecast.patient.levels if state.forecast else ()
    used = {part.name: level.prescription_gy for level in levels for part in level.targets}
    names = [structure.name for structure in case.structures]
    for name in (name for name in dict.fromkeys([*used, *similar, *typed, *added]) if name in names):
        gy = typed.get(name, (used if state.forecast else stated).get(name))
        if name in typed:
            remark = _chosen(name in state.corrections.prescription)
        elif gy:
            remark = Remark("from the plan" if name in stated else "the plan's dose, by its name", "found")
        elif name in added or (name in doubtful and not state.forecast):
            remark = Remark("type its dose, or 'none'", "unsettled")
        else:
            remark = Remark("not a target", "found")
        yield name, f"{gy:g}" if gy else NONE if name in typed else "", remark


def organ_rows(state: State) -> list[tuple[Match, Remark]]:
    """Returns the match of each of the protocol's slots. There are none if the choices cannot be applied."""
    matches = {}
    with suppress(InputError):  # `State.problem` says why
        matches = match_structures(state.case, state.model.protocol, state.choices) if state.model else {}
    return [(match, _remark(match, state)) for match in matches.values()]


def with_typed_dose(corrections: Choices, name: str, text: str) -> Choices:
    """Returns the corrections with a target's dose or 'none'. An empty text takes its correction back."""
    doses = {each: gy for each, gy in corrections.prescription.items() if each != name}
    if text and doses.setdefault(name, None if text.lower() == NONE else typed_gy(text)) == 0:
        raise InputError(f"A prescription of 0 Gy is none; type '{NONE}' if {name} is no target.")
    return corrections.model_copy(update={"prescription": doses})


def _chosen(is_correction: bool) -> Remark:
    return Remark("corrected" if is_correction else "remembered, or given", "chosen")


def _remark(match: Match, state: State) -> Remark:
    if state.forecast and match.slot in state.forecast.patient.doubted_slots:
        return Remark("in doubt: choose it again to confirm", "unsettled")
    if match.is_chosen:
        return _chosen(match.slot in state.corrections.match)
    if match.candidates:
        return Remark("choose one" if match.is_ambiguous else f"perhaps {', '.join(match.candidates)}", "unsettled")
    return Remark("by its name" if match.structures else "not found", "found")
