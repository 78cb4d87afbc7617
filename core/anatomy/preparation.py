"""Applies a protocol to a case, or says why that cannot be done."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from ..base.errors import InputError, Message, Notice, Remedy
from ..base.input_limits import require_within
from ..dosimetry.dose import Dose
from ..dosimetry.dvh import UNCOVERED_TOLERANCE, dvh_on_grid
from ..geometry.grid import Grid, Window
from ..geometry.structure import Intersection, Region, Structure, bounds_mm, drawn_in, unite
from ..geometry.voxels import Voxelizer
from ..naming.lexicon import Recognised
from ..naming.names import listed, recognise
from ..plan.case import Beam, Case, technique_of
from ..protocol.choices import Choices
from ..protocol.schema import ClinicalProtocol
from .matched_case import LOWER_TARGET, TOP_TARGET, DoseLevel, MatchedCase, Namer, Roi
from .matching import BODY, GTV, Match, match_structures, minus_gtv, refuse_ambiguous, slot_named, spellings
from .name_doubts import Anatomy, Doubt
from .organs import OrganFinder
from .prescription import SAME_DOSE_GY, prescribe
from .targets import lies_in

DEFAULT_SPACING_MM = 3.0
_FARTHEST_ISOCENTRE_MM = 250.0


def prepare(
    case: Case,
    protocol: ClinicalProtocol,
    choices: Choices,
    prior_dose: Dose | None = None,
    techniques: Sequence[str] = (),
) -> MatchedCase:
    """Matches the case's structures to the protocol, finds its dose levels, and builds its organs.

    `prior_dose` is given for training only, where it may confirm the dose in a target's name.
    A case without beams gets the protocol's default beams if `techniques` are given: theirs, where it has them.
    """
    matches = match_structures(case, protocol, choices)
    refuse_ambiguous(matches.values())

    def planned_d95_gy(target: Structure) -> float:
        assert prior_dose is not None
        dvh = dvh_on_grid(Voxelizer(prior_dose.grid).voxels(target), prior_dose.grid, prior_dose)
        return float(dvh.dose_at(95)) if dvh.is_known else 0.0

    organs = spellings(protocol).values()
    targets = prescribe(case, choices, protocol.targets.aliases, organs, planned_d95_gy if prior_dose else None)
    body = _body(matches[BODY])
    if not case.beams and techniques:
        case = replace(case, beams=_default_beams(protocol, techniques, unite(*targets.doses_gy)))
    if case.radiation != "photon" and not case.beams:
        raise InputError(f"The plan uses {case.radiation}; priorplan's models are for photon beams only.")
    if not case.beams:
        raise InputError("The plan has no treatment beams. Add its beams or arcs, and ", Remedy("export_it"), ".")
    fractions = choices.fractions or case.fractions
    if fractions is None:
        raise InputError("The plan does not state its number of fractions. State it ", Remedy("fractions"), ".")
    schedule = protocol.schedule_for(fractions)

    name = Namer(case)
    levels = _levels(targets.doses_gy, name)
    notices = [*case.notices, *targets.notices, *_compare_levels(levels, protocol, schedule)]
    for match in matches.values():
        if match.unheeded and match.structure:
            notices.append(Notice(f"{match.slot} is '{match.structure.name}'; {listed(match.unheeded)} is not here."))
    if case.fractions not in (None, fractions):
        notices.append(Notice(f"{fractions} fractions are used; the plan says {case.fractions}.", True))
    _require_aimed_at(unite(*targets.doses_gy), case)
    dose_grid = dose_grid_for(case, body)
    contoured = [structure for match in matches.values() if match.slot != BODY for structure in match.structures]
    voxelizer = Voxelizer(grid_holding([*targets.doses_gy, *contoured], dose_grid))
    for target in targets.doses_gy:
        _require_in_reach(target, body, voxelizer, dose_grid)

    _require_treated(matches.get(GTV), list(targets.doses_gy))
    finder = OrganFinder(case, protocol, schedule, matches, voxelizer, levels, body, name)
    not_spared = {slot_named(organ, protocol) for organ in choices.not_spared}
    confirmed = {slot_named(organ, protocol) for organ in choices.match if organ not in choices.unconfirmed}
    doubts, doubted = [], set()
    for doubt in _doubts(case, protocol, matches, body, voxelizer):
        if unsettled := [slot for slot in doubt.slots if not (slot in confirmed and matches[slot].is_chosen)]:
            remedy = Remedy("match", unsettled[0] if len(unsettled) == 1 else "ORGAN")
            doubts.append(Message(f"{doubt.text} Correct or confirm {' and '.join(unsettled)} ", remedy, "."))
            doubted.update(doubt.slots)
        else:
            notices.append(Notice(f"{doubt.text} It is used as you have matched it."))
    if prior_dose:  # a model must not learn from what may be another organ
        in_doubt = {structure for slot in doubted for structure in matches[slot].structures}
        not_spared |= {o.slot for o in finder.organs for part in o.parts if in_doubt & {*drawn_in(part.region)}}
    patient = MatchedCase(
        case,
        protocol,
        schedule,
        fractions,
        body,
        levels,
        tuple(replace(organ, is_spared=organ.slot not in not_spared) for organ in finder.organs),
        tuple(finder.missing),
        dose_grid,
        voxelizer,
        (*notices, *finder.notices, *(Notice(doubt, True) for doubt in doubts)),
        tuple(doubts),
        frozenset(doubted),
    )
    names = [part.name for part in patient.parts]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"{listed(twice)} would stand for two structures. Give each its own name, or match it once.")
    return patient


def _doubts(
    case: Case, protocol: ClinicalProtocol, matches: dict[str, Match], body: Structure, voxelizer: Voxelizer
) -> Iterator[Doubt]:
    matched = {}
    for slot, spelling in spellings(protocol).items():
        known = recognise(spelling.organ) or Recognised(spelling.organ)
        kind = Recognised(known.organ, spelling.side or known.side, spelling.is_prv or known.is_prv)
        for each in (slot, minus_gtv(slot)):
            if slot != BODY and each in matches and (structure := matches[each].structure):
                matched[each] = kind, structure
    return Anatomy(matched, body, voxelizer).doubts(case.structures)


def _body(match: Match) -> Structure:
    if match.structure is None:
        offered = f" Candidates: {listed(match.candidates)}." if match.candidates else ""
        text = "There is no body contour, which is needed to trace beams to depth and to keep dose inside the patient."
        raise InputError(f"{text} Add one, or name it ", Remedy("match", BODY), f".{offered}")
    return match.structure


def _levels(doses_gy: dict[Structure, float], name: Namer) -> tuple[DoseLevel, ...]:
    groups: dict[float, list[Structure]] = {}
    for target, dose_gy in sorted(doses_gy.items(), key=lambda item: (-item[1], item[0].name)):
        groups.setdefault(next((gy for gy in groups if gy - dose_gy <= SAME_DOSE_GY), dose_gy), []).append(target)
    levels = []
    for dose_gy, targets in groups.items():
        key = LOWER_TARGET if levels else TOP_TARGET
        parts = tuple(Roi(target.name, key, target) for target in targets)
        whole = parts[0] if len(parts) == 1 else Roi(name(f"PTVs_{dose_gy:g}Gy"), key, unite(*targets))
        levels.append(DoseLevel(dose_gy, parts, whole))
    return tuple(levels)


def _compare_levels(levels: tuple[DoseLevel, ...], protocol: ClinicalProtocol, schedule: str) -> Iterator[Notice]:
    usual = protocol.schedules[schedule].dose_levels
    expected = f"the dose levels of protocol '{protocol.name}' ({', '.join(f'{gy:g}' for gy in usual)} Gy)"
    for level in levels:
        prescribed = f"{level.whole.name} is prescribed {level.prescription_gy:g} Gy"
        if not min(usual) / 4 <= level.prescription_gy <= 2 * max(usual):
            text = f"{prescribed}, far from {expected}. State the course's total dose "
            raise InputError(text, Remedy("prescription"), ".")
        if all(abs(level.prescription_gy - gy) > SAME_DOSE_GY for gy in usual):
            yield Notice(f"{prescribed}, which is not one of {expected}.")


def dose_grid_for(case: Case, body: Structure) -> Grid:
    """Returns the case's dose grid, or one of 3 mm around the body for a plan that has no dose yet."""
    return case.grid or Grid.filling(bounds_mm(body) + DEFAULT_SPACING_MM * np.array([[-1], [1]]), DEFAULT_SPACING_MM)


def grid_holding(regions: Sequence[Region], dose_grid: Grid) -> Grid:
    """Returns the dose grid, extended by whole voxels until it holds the regions."""
    windows = [dose_grid.window_around(bounds_mm(region)) for region in regions]
    window = reduce(Window.__or__, windows, dose_grid.window)
    cure = "Look for a stray contour, or use a coarser dose grid."
    require_within(window.size, "voxels in a dose grid", "With its structures, the case", cure)
    return dose_grid if window == dose_grid.window else dose_grid.part(window)


def _default_beams(protocol: ClinicalProtocol, techniques: Sequence[str], targets: Region) -> tuple[Beam, ...]:
    centre = tuple(bounds_mm(targets).mean(0).tolist())
    sets = [tuple(beam.aimed_at(centre) for beam in beams) for beams in protocol.default_beams.values()]
    if not sets:
        raise InputError(f"There are no photon beams, and protocol '{protocol.name}' has no default_beams. Add them.")
    return next((beams for beams in sets if technique_of(beams) in techniques), sets[0])


def _require_treated(tumours: Match | None, targets: list[Structure]) -> None:
    """A GTV from before chemotherapy or from another scan would take healthy tissue out of an organ's limits."""
    if tumours and not tumours.is_chosen and (stray := [s.name for s in tumours.structures if not lies_in(s, targets)]):
        raise InputError(f"{listed(stray)} lies outside the targets. Name this plan's GTV ", Remedy("match", GTV), ".")


def _require_aimed_at(targets: Region, case: Case) -> None:
    low, high = bounds_mm(targets)
    away_mm = max(np.linalg.norm(beam.isocentre_mm - np.clip(beam.isocentre_mm, low, high)) for beam in case.beams)
    if away_mm > _FARTHEST_ISOCENTRE_MM:
        text = f"A beam's isocentre lies {away_mm:.0f} mm from the targets."
        raise InputError(f"{text} Place it, and ", Remedy("export"), ".")


def _require_in_reach(target: Structure, body: Structure, voxelizer: Voxelizer, dose_grid: Grid) -> None:
    voxels = voxelizer.voxels(target)
    if voxelizer.volume_cc(Intersection(target, body)) == 0:
        raise InputError(f"Target '{target.name}' has no volume inside the body '{body.name}'. Check both contours.")
    uncovered = voxels.cc[~dose_grid.covered(voxelizer.grid).ravel()[voxels.indices]].sum() / voxels.volume_cc
    if uncovered > UNCOVERED_TOLERANCE:
        raise InputError(f"{uncovered:.0%} of target '{target.name}' lies outside the dose grid. Enlarge the grid.")
