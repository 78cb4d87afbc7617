"""Which organs a name could stand for, with a typing slip or with further words. These are offered, never taken."""

from functools import cached_property

from .lexicon import Lexicon, Phrase, words

_SHORTEST_SLIP, _SHORTEST_WITH_TWO_SLIPS = 4, 8  # letters


class Resemblance:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._phrases = [*lexicon.phrases, *lexicon.hints]
        self._known = {word for phrase, _ in self._phrases for word in phrase}
        self._neutral = {*lexicon.sides, *lexicon.side_like, *lexicon.both, *lexicon.fillers}
        self._neutral |= {*lexicon.versions, *lexicon.prv, "mm", "cm"}

    @cached_property
    def _spellings(self) -> list[tuple[str, frozenset[str], Phrase]]:
        """Each word, and each phrase without its spaces, with its letters and its words."""
        rows = {word: (word,) for word in self._known} | {"".join(phrase): phrase for phrase, _ in self._phrases}
        return [(text, frozenset(text), phrase) for text, phrase in rows.items() if len(text) >= _SHORTEST_SLIP]

    def organs(self, name: str) -> tuple[str, ...]:
        """Those with a phrase among the name's words. A phrase within a longer one does not count."""
        spoken = [word for word in words(name) if not word.isdigit()]
        if all(len(word) == 1 for word in spoken):  # as in 'S.C.'
            spoken = ["".join(spoken)]
        telling = [word for word in spoken if word not in self._neutral]
        heard = {*spoken, *(word.removesuffix("s") for word in spoken)}
        unknown = [word for word in telling if word not in self._known and word.removesuffix("s") not in self._known]
        if unknown:
            # Among other words, a short one is too often a letter away from some organ.
            for text in {*(word for word in unknown if len(word) > _SHORTEST_SLIP), "".join(telling)}:
                heard |= self._meant(text)
        found = [
            (phrase, organ)
            for phrase, organ in self._phrases
            # Initials among other words are chance.
            if heard.issuperset(phrase) and (len("".join(phrase)) > 2 or len(telling) == 1)
        ]
        whole = (organ for phrase, organ in found if not any(set(phrase) < set(other) for other, _ in found))
        return tuple(dict.fromkeys(whole))

    def _meant(self, text: str) -> set[str]:
        """The words that the text holds, begins, or misspells, perhaps with a side joined to it."""
        sides = self._lexicon.sides
        stems = {text, *(text.removeprefix(side) for side in sides), *(text.removesuffix(side) for side in sides)}
        meant = stems & self._known
        for stem in (stem for stem in stems if len(stem) >= _SHORTEST_SLIP):
            letters = frozenset(stem)
            for spelling, its_letters, phrase in self._spellings:
                most = 2 if len(spelling) >= _SHORTEST_WITH_TWO_SLIPS else 1
                is_held = len(spelling) > _SHORTEST_SLIP and spelling in stem
                is_begun = stem == text and len(phrase) == 1 and spelling.startswith(stem)
                is_near = abs(len(spelling) - len(stem)) <= most and len(letters ^ its_letters) <= 2 * most
                if is_held or is_begun or (is_near and is_within_slips(stem, spelling, most)):
                    meant.update(phrase)
        return meant


def is_within_slips(typed: str, word: str, slips: int) -> bool:
    """Whether that many letters added, left out, replaced or swapped with the next turn one into the other."""
    while typed and word and typed[0] == word[0]:
        typed, word = typed[1:], word[1:]
    if not typed or not word:
        return len(typed + word) <= slips
    mended = [(typed[1:], word), (typed, word[1:]), (typed[1:], word[1:]), (typed[1::-1] + typed[2:], word)]
    return slips > 0 and any(is_within_slips(*pair, slips - 1) for pair in mended)
