"""What a structure's name says. A name matches only as a whole, so 'Cord_PRV' or 'zParotid_L' is never the organ."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from .lexicon import Lexicon, Recognised, Side, is_marked, lexicon_of, words
from .protocol.vocabulary import Vocabulary, shipped_vocabulary
from .resemblance import Resemblance

TargetName = Literal["plain", "joined", "derived", "surrounding"]

_SIDE_WORDS: dict[Side, tuple[str, ...]] = {
    "L": ("l", "lt", "lft", "left", "li", "links", "gauche"),
    "R": ("r", "rt", "rgt", "right", "re", "rechts", "droit", "droite"),
}
_MINUS = r"\s*(?:[-−–]|[\s_]*(?:minus|sub|excl|without)[\s_]*)[\s_]*"
_SURROUNDING_WORD = re.compile(r"ring|rind|wall|shell|prv|avoid\w*|exp|expand\w*|mm|cm|not|out|nt")
_DERIVED_WORD = re.compile(r"opt|opti|optim\w*|eval|dvh|crop\w*|minus|sub|help\w*|hot|cold|overlap|ovl|old|test")
_JOINED_WORD = re.compile(r"total|tot|all|sum|comb\w*|union|and")


@lru_cache(maxsize=4096)
def compact(name: str) -> str:
    return "".join(words(name))


@cache
def shipped_lexicon() -> Lexicon:
    return lexicon_of(Vocabulary.model_validate(shipped_vocabulary()))


@cache
def _resemblance() -> Resemblance:
    return Resemblance(shipped_lexicon())


@lru_cache(maxsize=4096)
def recognise(name: str) -> Recognised | None:
    """The organ that the whole name stands for in this release's vocabulary. A helper, ring or crop is none."""
    return shipped_lexicon().read(name)


def is_helper_name(name: str) -> bool:
    """Whether the name evidently is that of a target, ring, crop or other structure made for planning."""
    spoken = words(name)
    if spoken[:1] == ["opt"] and re.match(r"n|chia", "".join(spoken[1:])):  # as in 'Opt Nerve'
        spoken = spoken[1:]
    is_prefixed = re.match(r"\s*_|[xz]+[A-Z]|[zZ]{2}", name) or re.search(r"(?i)[pcgi]tv", name)
    return recognise(name) is None and bool(is_prefixed or shipped_lexicon().helpers.intersection(spoken))


@lru_cache(maxsize=4096)
def organs_resembled(name: str) -> tuple[str, ...]:
    """The organs that the name could be by a typing slip or with further words. An evident helper resembles none."""
    if known := recognise(name):
        return (known.organ,)
    return () if is_helper_name(name) or is_implant(name) else _resemblance().organs(name)


@dataclass(frozen=True)
class Spelling:
    """The ways to write one organ."""

    aliases: frozenset[str]
    side: Side | None = None
    is_prv: bool = False
    initials: frozenset[str] = frozenset()

    @classmethod
    def of(cls, aliases: Iterable[str], side: Side | None = None, is_prv: bool = False) -> "Spelling":
        spoken = list(filter(None, map(words, aliases)))
        initials = frozenset("".join(word[0] for word in alias) for alias in spoken if len(alias) > 1)
        return cls(frozenset(map("".join, spoken)), side, is_prv, initials)

    def fits(self, name: str) -> bool:
        if self.is_prv:
            if name.lstrip().startswith("_"):
                return False
            name, marks = re.subn(r"prv(?:[\s_]*\d+(?:\s*mm)?)?|\+\s*[\d.]+\s*(?:[mc]m)?", " ", name, flags=re.I)
            if not marks:
                return False
            name = name.strip(" _")
        if is_marked(name):
            return False
        parts = words(name)
        whole = "".join(parts)
        if self.side is None:
            return whole in self.aliases
        sides = _SIDE_WORDS[self.side]
        rests = ["".join(parts[:i] + parts[i + 1 :]) for i, word in enumerate(parts) if word in sides]
        rests += [whole.removeprefix(side) for side in sides if parts and parts[0].startswith(side)]
        rests += [whole.removesuffix(side) for side in sides if parts and parts[-1].endswith(side)]
        return whole not in self.aliases and not self.aliases.isdisjoint(rests)

    def fits_minus_gtv(self, name: str) -> bool:
        found = re.fullmatch(rf"(.+?){_MINUS}i?gtvs?", name.strip(), re.IGNORECASE)
        return found is not None and self.fits(found[1])

    def resembles(self, name: str) -> bool:
        """Close enough to offer as a candidate, never to take."""
        other_sides = [word for side, spelt in _SIDE_WORDS.items() if self.side not in (None, side) for word in spelt]
        parts, whole = words(name), compact(name)
        if set(parts) & set(other_sides) or (self.is_prv and "prv" not in whole):
            return False
        if self.initials.intersection(parts):
            return True
        stem = "".join(word for word in parts if not any(word in spelt for spelt in _SIDE_WORDS.values()))
        return any(alias in whole or (len(stem) > 2 and alias.startswith(stem)) for alias in self.aliases) or bool(
            difflib.get_close_matches(stem, self.aliases, 1, 0.8)
        )


def sides_in(name: str) -> set[Side]:
    return {side for side, spelt in _SIDE_WORDS.items() if set(spelt) & set(words(name))}


def mentions(name: str, prefixes: Iterable[str]) -> bool:
    return any(compact(prefix) in compact(name) for prefix in prefixes)


def starts_with(name: str, prefixes: Iterable[str]) -> bool:
    """For targets, whose names go on freely: PTVp, PTV_7000, PTV high."""
    return compact(name).startswith(tuple(filter(None, map(compact, prefixes))))


def is_implant(name: str) -> bool:
    return mentions(name, ("prosthe", "prothe", "protesi", "implant", "metal", "titanium", "hip replacement"))


def target_name(name: str) -> TargetName:
    """PTV_7000 is plain, PTV_Total joined, zPTV and PTV56-PTV70 derived, PTV_ring and PTV+5 surrounding."""
    spoken = [re.sub(r"^i?[pcg]tv|[pcg]tv$", "", word) for word in words(re.sub(r"(?i)chest[\s_]*wall", "", name))]
    if re.search(r"\+\s*[\d.]+\s*$", name) or any(map(_SURROUNDING_WORD.fullmatch, spoken)):
        return "surrounding"
    marked = rf"^\s*(?:[_~]|[xz]+[\s_]*[a-z]?[pcgi]tv)|{_MINUS}[pcgi]tv|\d{_MINUS}0\d\s*$"
    if re.search(marked, name, re.IGNORECASE) or any(map(_DERIVED_WORD.fullmatch, spoken)):
        return "derived"
    return "joined" if "+" in name or any(map(_JOINED_WORD.fullmatch, spoken)) else "plain"


def proposed_dose_gy(name: str) -> float | None:
    """The dose in a name such as PTV_7000, PTV 70Gy or PTV59.4. Only a proposal: it needs confirming."""
    doses = set()
    for whole, decimals, unit in re.findall(r"(?<!\d)(\d{1,5})(?:[.,p](\d{1,2}))?(?!\d)\s*(c?gy)?", name.lower()):
        value = float(f"{whole}.{decimals or 0}")
        if unit == "cgy" or (not unit and len(whole) == 4):
            doses.add(value / 100)
        elif unit == "gy" or (len(whole) == 2 and value >= 15):
            doses.add(value)
    return doses.pop() if len(doses) == 1 else None


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def same_name(typed: str, name: str) -> bool:
    """Whether a name that the user typed means this structure: letter case and spaces do not count."""
    first, second = ("".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in (typed, name))
    return first == second
