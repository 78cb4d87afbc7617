"""Tells targets from the helpers that planners make of them, by name and, where a name could be either, by shape."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal

from ..dosimetry.dvh import fine_grid
from ..geometry.grid import Grid
from ..geometry.structure import Intersection, Region, Structure, expand, unite
from ..geometry.voxels import Voxelizer
from ..naming.lexicon import words
from ..naming.names import (
    MINUS,
    WIDEST_MARGIN_MM,
    TargetName,
    mentions,
    organs_in,
    proposed_dose_gy,
    recognise,
    same_name,
    shipped_lexicon,
    starts_with,
    stated_margin_mm,
    target_name,
)
from ..naming.spelling import Spelling
from ..plan.case import Case

# An 'unclear' name has other words before PTV, and nothing that marks a helper: 'Liver PTV', 'Rectum_PTV'.
_Kind = TargetName | Literal["unclear"]

_DERIVED = ("derived", "derived with margin")
_NEARLY_ALL = 0.9
_DRAWING_MM = 3.0
_OTHER_TERMS = re.compile(r"(?<![a-z])(?:pvt|tpv|pzv)(?![a-z])|planning[\s_]*target|zielvol|doelvol", re.IGNORECASE)
_SITE_WORD = re.compile(
    r"\d+|c?gy|h|n|hn|head|neck|and|lns?|lk|node?s?|nodal|lymph|primary|prim|boost|bst|sib|high|hi|mid|int|"
    r"intermediate|low|lo|hr|ir|lr|risk|elective|ph|phase|pelvis|pelvic|scf|sclav|axilla|bed|tumou?r"
)
_COPY_WORD = re.compile(r"[dem-pxz]+|plan|planning|mod|imrt|vmat|dose|in|inside|within|on|over|inter\w*")
_TISSUE_WORD = re.compile(r"ns|normal\w*|norm|healthy|tissue|rvr|oars?|rest|remain\w*|non|no|nicht|ohne|sans|hors")


def lies_in(region: Region, others: Iterable[Region]) -> bool:
    """Returns whether 90% of the region lies within 3 mm of the others, as two versions of a contour do."""
    if not (others := tuple(others)):
        return False
    voxelizer = Voxelizer(fine_grid(region, Grid.of(0, 1000, (1, 1, 1)), 30_000))
    inside_cc = voxelizer.volume_cc(Intersection(region, expand(unite(*others), _DRAWING_MM)))
    return inside_cc / max(voxelizer.volume_cc(region), 1e-9) >= _NEARLY_ALL


class TargetSearch:
    """`similar` holds everything that is named or typed like a target."""

    def __init__(self, case: Case, aliases: Sequence[str], organs: Iterable[Spelling]) -> None:
        self._case, self._aliases, self._organs = case, aliases, list(organs)
        self.similar = [
            s for s in case.structures if s.role == "ptv" or mentions(s.name, aliases) or _OTHER_TERMS.search(s.name)
        ]
        self._kinds = {structure: self._kind(structure) for structure in self.similar}

    def _kind(self, structure: Structure) -> _Kind:
        name, kind = structure.name, target_name(structure.name)
        is_leading = starts_with(name, self._aliases)
        if structure.role == "helper":
            return "derived" if is_leading and kind == "plain" else "surrounding"
        if kind == "surrounding" or is_leading:
            return kind
        before = self._before_alias(name)
        if structure.role == "ptv":
            is_organ = any(organ.is_mentioned_in(name) for organ in self._organs)
            return "unclear" if is_organ and kind not in _DERIVED else kind
        if self._is_crop(name, before):
            return "surrounding"
        if kind in _DERIVED or (any(map(_COPY_WORD.fullmatch, words(before))) and not self._is_site(before)):
            return kind if kind in _DERIVED else "derived"
        return kind if self._is_site(before) and mentions(name, self._aliases) else "unclear"

    def _before_alias(self, name: str) -> str:
        return re.split("|".join(map(re.escape, self._aliases)), name, flags=re.IGNORECASE)[0]

    def _is_site(self, text: str) -> bool:
        return all(_SITE_WORD.fullmatch(word) or word in shipped_lexicon().sides for word in words(text))

    def _is_crop(self, name: str, before: str) -> bool:
        """Whether the name says that it is an organ or other tissue, less the targets or made for optimizing."""
        spoken = words(before)
        if any(map(_TISSUE_WORD.fullmatch, spoken)):
            return True
        is_minus = re.search(rf"{MINUS}\W*[a-z]?$", before, re.IGNORECASE) or shipped_lexicon().minus & {*spoken}
        if not is_minus and target_name(name) not in _DERIVED:
            return False
        stem = re.sub(rf"{MINUS}$", "", before, flags=re.IGNORECASE)
        is_drawn = not self._is_site(stem) and any(same_name(stem, s.name) for s in self._case.structures)
        return bool(is_drawn or organs_in(before) or any(organ.is_mentioned_in(before) for organ in self._organs))

    @cached_property
    def candidates(self) -> list[Structure]:
        """A name such as PTV_Total or PTV_P+N is a helper only if its shape is that of other targets put together."""
        plain = [s for s in self.similar if self._kinds[s] == "plain"]
        named = [s for s in plain if s.role == "ptv" or starts_with(s.name, self._aliases)]
        plain = [s for s in plain if s in named or not _is_copy(s, named)]
        found = [s for s in self.similar if s in plain or (self._kinds[s] == "joined" and not _is_copy(s, plain))]
        if found or any(item.structure in self.similar for item in self._case.prescriptions):
            return found
        # With no other target, a margin or an organ in the name says how this one was drawn.
        left = [s for s, kind in self._kinds.items() if kind == "with margin" or (kind, s.role) == ("unclear", "ptv")]
        return left if len(left) == 1 else []

    def unexplained(self, doses_gy: Mapping[Structure, float], by_dose: bool) -> list[Structure]:
        """Structures that are no targets so far, and that these targets do not account for as helpers.

        With `by_dose`, the dose in a helper's name has to be accounted for too.
        """
        targets, others = list(doses_gy), (s for s in self.similar if s not in doses_gy)
        return [s for s in others if not self._is_made_from(s, targets) or (by_dose and self._is_level(s, doses_gy))]

    def _is_made_from(self, structure: Structure, targets: list[Structure]) -> bool:
        match self._kinds[structure]:
            case "surrounding":
                return True
            case "with margin" | "derived with margin":
                margin_mm = stated_margin_mm(structure.name) or WIDEST_MARGIN_MM
                return lies_in(structure, [expand(target, margin_mm) for target in targets])
            case "unclear":
                return _is_copy(structure, targets) or self._is_of_an_organ(structure, targets)
        return lies_in(structure, targets)

    def _is_of_an_organ(self, structure: Structure, targets: list[Structure]) -> bool:
        """Whether its shape is that of the organ in its name, within the targets or outside them."""
        mentioned = organs_in(self._before_alias(structure.name))
        organs = [s for s in self._case.structures if (known := recognise(s.name)) and known.organ in mentioned]
        if not lies_in(structure, organs):
            return False
        if lies_in(structure, targets):
            return any(lies_in(Intersection(unite(*organs), target), [structure]) for target in targets)
        return any(lies_in(organ, [structure, *targets]) for organ in organs)

    def _is_level(self, structure: Structure, doses_gy: Mapping[Structure, float]) -> bool:
        """Whether it is named for a dose which no target has, like PTV56_3mm, and no target gives it that much."""
        found = re.search(r"[pc]tv[a-z]?[\s_-]*([\d.,]+\s*(?:c?gy|[mc]m|cc|%)?)", structure.name, re.IGNORECASE)
        is_leading = re.match(r"[_xz\s]*[a-z]?[pc]tv", structure.name, re.IGNORECASE)
        is_helper = structure.role == "helper" or (not is_leading and target_name(structure.name) == "surrounding")
        is_around = is_helper and self._kinds[structure] == "surrounding"
        named_gy = found and not is_around and proposed_dose_gy(found[1])
        if not named_gy or any(abs(named_gy - gy) < 1 for gy in doses_gy.values()):
            return False
        return not lies_in(structure, [target for target, gy in doses_gy.items() if gy > named_gy])


def _is_copy(structure: Structure, targets: Sequence[Structure]) -> bool:
    """Whether its shape is that of one or several of the targets."""
    return lies_in(structure, targets) and any(lies_in(target, [structure]) for target in targets)


def lesions_among(structures: Iterable[Structure]) -> list[Structure]:
    """Returns the structures that are typed or named as a target volume and not as its helper, without a protocol."""
    found = (s for s in structures if s.role == "ptv" or starts_with(s.name, ("PTV", "CTV", "ITV", "GTV")))
    return [structure for structure in found if structure.role != "helper" and target_name(structure.name) == "plain"]
