"""Reads a structure's name word by word. It names an organ only if the vocabulary explains every word of it."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, product
from typing import Literal

from .vocabulary import Vocabulary

Side = Literal["L", "R"]
Phrase = tuple[str, ...]
Extent = Literal["whole", "stand-in", "part"]

_ID_LENGTH = 16  # at which planning systems cut a name off
_MOST_WORDS = 8
_MARGIN = r"\d+(?:[.,]\d+)?\s*(?:[mc]m)?"


@dataclass(frozen=True)
class Recognised:
    """`organ` is the TG-263 name without a side. A paired organ has no side if the name gives none, or both.

    `extent` tells the organ's own names from those of a stand-in (the hip for the femoral head) or a part (the ileum).
    """

    organ: str
    side: Side | None = None
    is_prv: bool = False
    extent: Extent = field(default="whole", compare=False)


def _unaccented(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))


def words(name: str) -> list[str]:
    """Splits a name into words without accents or capitals: 'LeftParotid_2' gives left, parotid, 2."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _unaccented(name)).casefold())


def is_marked(name: str) -> bool:
    """Returns whether the name has TG-263's mark of a helper (a leading _) or of a partial contour (~ or ^)."""
    return bool(re.search(r"^\s*_|[~^+*!?#<>=]", name))


def _spelt(text: str) -> list[str]:
    """The words of a list in the vocabulary, those with an umlaut in both of their plain spellings."""
    if text.isascii():
        return text.replace("|", " ").split()
    return words(text) + words(text.translate({ord("ä"): "ae", ord("ö"): "oe", ord("ü"): "ue"}))


def _phrases(organs: Mapping[str, str]) -> Iterator[tuple[Phrase, str, Extent]]:
    for organ, text in organs.items():
        for phrase in map(str.strip, text.split(",")):
            extent: Extent = "part" if phrase.startswith("~") else "stand-in" if phrase.startswith("(") else "whole"
            for each in product(*map(_spelt, phrase.strip("~()").split())):
                yield each, organ, extent


class Lexicon:
    """A vocabulary, arranged for looking names up."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.paired, self.pairs = set(vocabulary.paired.split()), vocabulary.pairs
        self.prv, self.minus, self.helpers, self.side_like = (
            set(_spelt(text)) for text in (vocabulary.prv, vocabulary.minus, vocabulary.helpers, vocabulary.side_like)
        )
        self.versions = set(_spelt(vocabulary.versions))
        self._letters: set[str] = set()
        self.hints = [(phrase, organ) for phrase, organ, _ in _phrases(vocabulary.hints)]
        self._kin = vocabulary.kin
        self.phrases: list[tuple[Phrase, str]] = []
        self.sides: dict[str, Side] = {}
        self.both: set[str] = set()
        self.fillers: set[str] = set()
        self._organs: dict[frozenset[str], tuple[str, Extent, dict[str, Side]]] = {}
        for language in vocabulary.languages.values():
            self.sides |= _sides(language.left, language.right)
            self.both |= set(_spelt(language.both))
            self.fillers |= set(_spelt(language.fillers))
            letters = _sides(language.left_letter, language.right_letter)
            self._letters |= set(letters)
            for phrase, organ, extent in _phrases(language.organs):
                self.phrases.append((phrase, organ))
                self._organs.setdefault(frozenset(phrase), (organ, extent, letters))
        self.organ_words = {word for phrase, _ in self.phrases for word in phrase}
        self._words = self.organ_words | self.fillers | self.both | self.side_like | self.versions | set(self.sides)
        self._single = {both: one for one, both in self.pairs.items()}
        self._read: dict[str, Recognised | None] = {}

    def with_kin(self, organ: str) -> set[str]:
        """Returns the organ, and those that clinics may draw in its place."""
        return {organ, *self._kin.get(organ, "").split()}

    def before_minus_gtv(self, name: str) -> str | None:
        """Returns what the GTV is taken from, such as 'Lungs' for 'Lungs-GTV' or 'Lungs ohne GTV'."""
        minus = "|".join(sorted(self.minus, key=len, reverse=True))
        found = re.fullmatch(
            rf"(?i)(.+?)[\s_(]*(?:[-−–]|{minus})[\s_.]*i?gtv(?:s|[\s_]*(?:all|total|tot))?\)?", name.strip()
        )
        return found[1] if found else None

    def read(self, name: str) -> Recognised | None:
        """Returns the organ that the whole name stands for, or None."""
        if name not in self._read:
            self._read[name] = self._best_reading(name)
        return self._read[name]

    def _best_reading(self, name: str) -> Recognised | None:
        """Of several readings the one with the fewest words counts."""
        plain = re.sub(
            r"(?i)(?<![a-z])(l|r|lt|rt|li|re|left|right)\s*\+\s*(?=(l|r|lt|rt|li|re|left|right)(?![a-z]))", r"\1 ", name
        )
        marks = "|".join(sorted(self.prv))
        prv = rf"(?:{marks})(?:[\s_+]*{_MARGIN})?|(?:\+|plus)[\s_]*{_MARGIN}"
        plain, is_prv = re.subn(prv, " ", plain, flags=re.IGNORECASE)
        if is_prv:
            plain = re.sub(r"(?i)\d+(?:[.,]\d+)?\s*[mc]m", " ", plain)
        if name.lstrip().startswith("_") or is_marked(plain.strip(" _")):
            return None
        readings: dict[int, set[Recognised]] = {}
        for pieces in self._splits(words(plain), len(name) == _ID_LENGTH and name[-1].isalpha()):
            if reading := self._reading(pieces, bool(is_prv)):
                readings.setdefault(len(pieces), set()).add(reading)
        if not readings or len(best := readings[min(readings)]) > 1:
            return None
        return best.pop()

    def _reading(self, pieces: Phrase, is_prv: bool) -> Recognised | None:
        places = [place for place, word in enumerate(pieces) if word in self.sides]
        # 'Brain-Brainstem' has a word twice, and the RT of 'RT_Lung_L' is no side.
        if len(set(pieces)) < len(pieces) or (places and places[-1] - places[0] > 1 + ("and" in pieces)):
            return None
        sides: set[Side] = {self.sides[word] for word in pieces if word in self.sides}
        rest = frozenset(word for word in pieces if word not in self.sides) - self.both - self.versions
        rest = rest if rest in self._organs else rest - self.fillers
        is_plural = rest not in self._organs
        rest = frozenset(word if word in self._words else word[:-1] for word in rest)
        if rest not in self._organs and len(letters := rest & self.side_like) == 1 and not sides:
            (letter,) = letters
            rest -= letters
            if rest not in self._organs or letter not in self._organs[rest][2]:
                return None
            sides = {self._organs[rest][2][letter]}
            is_plural = False
        if rest not in self._organs:
            return None
        organ, extent, _ = self._organs[rest]
        if extent == "whole" and not self.versions.isdisjoint(pieces):
            extent = "stand-in"
        if sides and self._single.get(organ, organ) not in self.paired:
            return None
        if len(sides) == 1:
            return Recognised(self._single.get(organ, organ), sides.pop(), is_prv, extent)
        is_both = is_plural or sides or self.both.intersection(pieces)
        return Recognised(self.pairs.get(organ, organ) if is_both else organ, None, is_prv, extent)

    def _splits(self, spoken: list[str], is_cut_off: bool) -> Iterator[Phrase]:
        """Every way to write the name as a row of known words, whether or not it has spaces between them."""
        text, edges = "".join(spoken), {0, *accumulate(map(len, spoken))}

        def stands(start: int, stop: int) -> bool:
            word = text[start:stop]
            if word not in self._words:
                is_plural = len(word) > 3 and word[-1] == "s" and word[:-1] in self.organ_words
                return is_plural and edges.isdisjoint(range(start + 1, stop))
            if start in edges and stop in edges:
                return len(word) > 3 or edges.isdisjoint(range(start + 1, stop))
            if not edges.isdisjoint(range(start + 1, stop)):
                return False
            if len(word) > 2:
                return True
            # Only a side or an initial is joined to a word. The ends of 'retinal' and 'cochlear' are no sides.
            if start in edges:
                return word in self.sides or word in self.organ_words
            if len(word) == 2:
                return stop in edges and (word in self.sides or word in self.organ_words)
            return stop in edges and (word in self._letters or (word in self.sides and text[start - 1] != "a"))

        def onward(start: int, pieces: Phrase) -> Iterator[Phrase]:
            if start == len(text):
                yield pieces
            elif len(pieces) < _MOST_WORDS:
                for stop in range(start + 1, min(len(text), start + 30) + 1):
                    if stands(start, stop):
                        yield from onward(stop, (*pieces, text[start:stop]))
                if is_cut_off and len(end := text[start:]) > 1 and end not in self._words and end not in self.helpers:
                    known = (*self.organ_words, *self.sides) if len(end) > 2 else self.organ_words
                    yield from ((*pieces, word) for word in known if word.startswith(end))

        return onward(0, ())


def _sides(left: str, right: str) -> dict[str, Side]:
    sides: dict[Side, str] = {"L": left, "R": right}
    return {word: side for side, text in sides.items() for word in _spelt(text)}


def lexicon_of(vocabulary: Vocabulary) -> Lexicon:
    return _arranged(vocabulary.model_dump_json())


@lru_cache(maxsize=8)
def _arranged(vocabulary: str) -> Lexicon:
    return Lexicon(Vocabulary.model_validate_json(vocabulary))
