"""Builds a protocol's organs from the matched contours: PRVs, both sides, and the parts outside the targets."""

from dataclasses import replace

import numpy as np

from ..base.errors import Message, Notice, Remedy
from ..geometry.structure import Margin, Minus, Region, Structure, unite
from ..geometry.voxels import Voxelizer
from ..naming.lexicon import Side
from ..plan.case import Case
from ..protocol.goals import in_schedule
from ..protocol.schema import ClinicalProtocol, OrganRules
from .matched_case import NO_CONTOURS, DoseLevel, MissingOrgan, Namer, Organ, Roi
from .matching import GTV, SIDES, Match, minus_gtv, sided, slots_of, spellings

_NEGLIGIBLE_CC = 0.01


class OrganFinder:
    """Each of the protocol's organs ends up in `organs` or in `missing`."""

    def __init__(
        self,
        case: Case,
        protocol: ClinicalProtocol,
        schedule: str,
        matches: dict[str, Match],
        voxelizer: Voxelizer,
        levels: tuple[DoseLevel, ...],
        body: Structure,
        name: Namer,
    ) -> None:
        self._matches, self._voxelizer, self._name, self._schedule = matches, voxelizer, name, schedule
        self._targets = unite(*(level.whole.region for level in levels))
        self.organs: list[Organ] = []
        self.missing: list[MissingOrgan] = []
        self.notices: list[Notice] = []
        slots = spellings(protocol)
        for organ, rules in protocol.organs.items():
            near = None
            for slot, side in slots_of(organ, rules).items():
                whole = self._whole(slot, organ, rules, side)
                if whole and side:
                    # A model knows a paired organ by its place relative to the target, not as left or right.
                    near = near or self._near_side(organ, levels, body)
                    whole = replace(whole, key=f"{organ}/{'near' if side == near else 'far'}")
                if whole is not None and voxelizer.volume_cc(whole.region) > 0:
                    self.organs.append(self._organ(slot, rules, whole))
                else:
                    reasons = [why for name, why in case.passed_over if slots[slot].fits(name)]
                    reasons += [
                        f"perhaps '{name}', which is {why}"
                        for name, why in case.passed_over
                        if why not in NO_CONTOURS and not matches[slot].is_chosen and slots[slot].resembles(name)
                    ]
                    reason = "empty" if whole else next(iter(reasons), None)
                    offered = self._candidates(slot, rules)
                    self.missing.append(MissingOrgan(slot, rules, offered, reason, matches[slot].is_chosen))

    def _candidates(self, slot: str, rules: OrganRules) -> tuple[str, ...]:
        """For an organ of two sides, also the one side that was found, and what the other could be."""
        match = self._matches[slot]
        if match.is_chosen or not rules.both_sides_of:
            return match.candidates
        sides = [self._matches[sided(rules.both_sides_of, side)] for side in SIDES]
        found = [structure.name for side in sides for structure in side.structures]
        return tuple(dict.fromkeys([*match.candidates, *found, *(name for side in sides for name in side.candidates)]))

    def _whole(self, slot: str, key: str, rules: OrganRules, side: Side | None) -> Roi | None:
        if drawn := self._matches[slot].structure:
            return Roi(drawn.name, key, drawn)
        if rules.both_sides_of:
            left, right = (self._matches[sided(rules.both_sides_of, side)].structure for side in SIDES)
            if left and right:
                return Roi(self._name(slot), key, unite(left, right))
        if rules.goals_minus and (cropped := self._matches[minus_gtv(slot)].structure):
            return Roi(cropped.name, key, cropped)
        if rules.prv_of and rules.margin and (base := self._matches[sided(rules.prv_of, side)].structure):
            return Roi(self._name(slot), key, Margin(base, rules.margin))
        return None

    def _organ(self, slot: str, rules: OrganRules, whole: Roi) -> Organ:
        optimized: Roi | None = whole
        if rules.minus_targets:
            outside = Minus(whole.region, self._targets)
            optimized = Roi(self._name(f"{whole.name}-PTV"), f"{whole.key}/outside", outside)
            if self._voxelizer.volume_cc(outside) < _NEGLIGIBLE_CC:
                optimized = None
        judged = self._without_gtv(slot, whole) if rules.goals_minus else whole
        limits, goals = (in_schedule(goals, self._schedule) for goals in (rules.hard_limits, rules.goals))
        return Organ(slot, rules, whole, optimized, judged, limits, goals)

    def _without_gtv(self, slot: str, whole: Roi) -> Roi | None:
        drawn, tumours = self._matches[minus_gtv(slot)].structure, self._matches[GTV].structures
        if drawn:
            return whole if drawn is whole.region else Roi(drawn.name, f"{whole.key}/judged", drawn)
        if tumours and self._voxelizer.volume_cc(region := Minus(whole.region, unite(*tumours))) > 0:
            return Roi(self._name(minus_gtv(whole.name)), f"{whole.key}/judged", region)
        cause = "no GTV was found (a PTV does not count)"
        text = f"The limits and goals of {whole.name} apply without the GTV, and {cause}."
        self.notices.append(Notice(Message(f"{text} Name it ", Remedy("match", GTV), "."), True))
        return None

    def _near_side(self, organ: str, levels: tuple[DoseLevel, ...], body: Structure) -> Side:
        left, right = (self._matches[sided(organ, side)].structure for side in SIDES)
        midline = np.mean([self._centre_x_mm(region) for region in ((left, right) if left and right else (body,))])
        return "L" if self._centre_x_mm(levels[0].whole.region) >= midline else "R"

    def _centre_x_mm(self, region: Region) -> float:
        voxels, grid = self._voxelizer.voxels(region), self._voxelizer.grid
        return float(grid.centres_mm(2)[voxels.indices % grid.shape[2]] @ voxels.cc) / max(voxels.volume_cc, 1e-9)
