"""Which of a clinic's models suits a case, by its structures and prescription."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..anatomy.matching import match_structures, slots_of
from ..base.errors import Notice
from ..plan.case import Case
from ..protocol.choices import Choices
from ..protocol.schema import ClinicalProtocol
from .applicability import PRESCRIPTION, ModelRange
from .approval import State


@dataclass(frozen=True, eq=False)
class ModelCard:
    """What a model's file says of it, without loading the model."""

    path: Path
    protocol: ClinicalProtocol
    range: ModelRange
    state: State
    checksum: str


@dataclass(frozen=True, order=True)
class _Fit:
    """The fields are in the order of their importance."""

    has_its_organs: bool
    has_its_dose: bool
    is_approved: bool
    organs: int
    has_its_technique: bool
    share_of_organs: float


def _fit(card: ModelCard, case: Case, choices: Choices) -> _Fit | None:
    schedules, fractions = card.protocol.schedules.values(), choices.fractions or case.fractions
    trained = [each for each in schedules if set(each.fractions) & set(card.range.fractions)]
    if card.state == "retired" or (fractions and not any(fractions in each.fractions for each in trained)):
        return None
    matches = match_structures(case, card.protocol, Choices())
    present = {slot for slot, match in matches.items() if match.structures or match.is_ambiguous}
    learned = {key.split("/")[0] for key in card.range.organs}
    organs = card.protocol.organs.items()
    found = [organ for organ, rules in organs if organ in learned and not present.isdisjoint(slots_of(organ, rules))]
    stated = [*(each.dose_gy for each in case.prescriptions), *filter(None, choices.prescription.values())]
    has_dose = not stated or not list(PRESCRIPTION.doubt(max(stated), card.range.prescription_gy))
    share, is_usual = len(found) / max(len(learned), 1), case.technique in card.range.techniques
    return _Fit(share >= 0.5, has_dose, card.state == "approved", len(found), is_usual, share) if found else None


def propose(cards: Sequence[ModelCard], case: Case, choices: Choices) -> tuple[ModelCard | None, list[Notice]]:
    """Returns the model that fits the case best, or None, with a warning if the choice is in doubt."""
    fits = {card: fit for card in cards if (fit := _fit(card, case, choices))}
    if not fits:
        return None, []
    best, notices = max(fits, key=lambda card: fits[card]), []
    if not fits[best].has_its_organs:
        text = f"Fewer than half of the organs of '{best.protocol.name}' were found. Is this the right model?"
        notices.append(Notice(text, True))
    if equals := [card.path.stem for card, fit in fits.items() if fit == fits[best] and card.checksum != best.checksum]:
        notices.append(Notice(f"The model {best.path.stem} was taken, but {', '.join(equals)} fits as well.", True))
    return best, notices
