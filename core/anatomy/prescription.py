"""Which structures are targets, and their doses. A dose comes from the plan or the user, never from a name alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..base.errors import InputError, Notice, Remedy
from ..geometry.structure import Structure
from ..naming.names import listed, mentions, proposed_dose_gy, same_name, starts_with, target_name
from ..naming.spelling import Spelling
from ..plan.case import Case
from ..protocol.choices import Choices
from .matched_case import NO_CONTOURS
from .matching import named
from .targets import TargetSearch, lies_in

SAME_DOSE_GY = 0.1
_D95_AGREES = 0.07


@dataclass(frozen=True)
class Targets:
    doses_gy: dict[Structure, float]
    notices: tuple[Notice, ...]


def prescribe(
    case: Case,
    choices: Choices,
    aliases: Sequence[str] = ("PTV",),
    organs: Iterable[Spelling] = (),
    planned_d95_gy: Callable[[Structure], float] | None = None,
) -> Targets:
    """Returns the targets and their doses in Gy. `planned_d95_gy` may confirm the dose in a lower level's name."""
    search = TargetSearch(case, aliases, organs)
    typed = {s: dose_gy for name, dose_gy in choices.prescription.items() for s in _one_named(name, case)}
    linked = [item.structure for item in case.prescriptions if item.structure in search.similar]
    targets = [s for s in dict.fromkeys([*search.candidates, *linked, *typed]) if s and typed.get(s, True) is not None]
    _require_readable(case, choices, aliases)
    if not targets:
        offered = listed(s.name for s in search.similar or case.structures)
        raise InputError(f"No target was found among {offered}. Name it ", Remedy("target"), ".")

    def agrees_with_plan(target: Structure, dose_gy: float) -> bool:
        return planned_d95_gy is not None and abs(planned_d95_gy(target) / dose_gy - 1) <= _D95_AGREES

    def is_the_one_meant(target: Structure) -> bool:
        """There is one target and one dose, which the plan gives to no structure, or to another version of it."""
        is_alone = len(set(search.candidates) & set(targets)) == len(stated) == 1
        return is_alone and all(item.structure is None or lies_in(target, [item.structure]) for item in usable)

    usable = [item for item in case.prescriptions if not item.lacks_structure]
    stated = _distinct(item.dose_gy for item in usable)
    confirmed_gy = [*stated, *filter(None, typed.values())]
    doses: dict[Structure, float] = {}
    notices = []
    for target in targets:
        own = _distinct(item.dose_gy for item in case.prescriptions if item.structure is target)
        proposed = proposed_dose_gy(target.name)
        if typed_gy := typed.get(target):
            doses[target] = typed_gy
            if own and _find(typed_gy, own) is None:
                notices.append(Notice(f"{target.name}: {typed_gy:g} Gy is used; the plan says {own[0]:g} Gy.", True))
        elif len(own) == 1:
            doses[target] = own[0]
            if proposed and _find(proposed, own) is None:
                notices.append(Notice(f"{target.name} is prescribed {own[0]:g} Gy, unlike its name.", True))
        elif own:
            continue
        elif proposed and (dose_gy := _find(proposed, stated)):
            doses[target] = dose_gy
            notices.append(Notice(f"{target.name} is taken for the plan's {dose_gy:g} Gy, by its name."))
        elif not proposed and is_the_one_meant(target):
            doses[target] = stated[0]
        elif proposed and proposed < max(confirmed_gy, default=0) and agrees_with_plan(target, proposed):
            doses[target] = proposed
    # A level that the user has given another dose keeps its helpers, which are named for the old one.
    is_renumbered = any(_find(proposed_dose_gy(s.name) or gy, [gy]) is None for s, gy in doses.items())
    unknown = [target for target in targets if target not in doses]
    if unknown := unknown or [s for s in search.unexplained(doses, not is_renumbered) if s not in typed]:
        raise _no_prescription(unknown, stated)
    accounted_for = {*doses, *typed}
    for item in case.prescriptions:
        is_given = item.structure in accounted_for or _find(item.dose_gy, list(doses.values())) is not None
        if item.lacks_structure or not is_given:
            text = f"The plan prescribes {item.dose_gy:g} Gy to a target that is not here, or has no contours."
            if not typed:
                raise InputError(f"{text} Export that target too, or state the targets ", Remedy("prescription"), ".")
            notices.append(Notice(text, True))
    if absent := [name for name, dose_gy in choices.prescription.items() if dose_gy and not _one_named(name, case)]:
        is_empty = any(same_name(name, empty) for name in absent for empty, _ in case.passed_over)
        notices.append(Notice(f"No contours here for the prescribed {listed(absent)}.", is_empty))
    if left_out := [s.name for s in search.similar if s not in doses and s not in typed]:
        notices.append(Notice(f"Taken for helper structures, not targets: {listed(left_out)}."))
    return Targets(doses, tuple(notices))


def reference_doses_gy(case: Case, choices: Choices) -> dict[Structure, float | None]:
    """Returns each structure's 100% dose without a protocol: a target's own prescription, and else the highest one.

    A target whose name proposes another dose, which nothing confirms, has none.
    """
    own = {item.structure: item.dose_gy for item in case.prescriptions if item.structure}
    own |= {s: gy for name, gy in choices.prescription.items() for s in _one_named(name, case) if gy}
    unlinked = _distinct(item.dose_gy for item in case.prescriptions if item.structure is None)
    if not own and len(unlinked) != 1:
        text = "A metric relative to the prescription was asked for, but the files state no single prescription."
        raise InputError(f"{text} State it ", Remedy("target"), ".")
    known = sorted([*own.values(), *unlinked])

    def reference(structure: Structure) -> float | None:
        proposed = proposed_dose_gy(structure.name) if starts_with(structure.name, ("PTV", "CTV")) else None
        return own.get(structure, _find(proposed, known) if proposed else known[-1])

    return {structure: reference(structure) for structure in case.structures}


def _require_readable(case: Case, choices: Choices, aliases: Sequence[str]) -> None:
    """Refuses a case in which something that is named like a target has contours that give no volume."""
    no_targets = [name for name, dose_gy in choices.prescription.items() if dose_gy is None]
    for name, why in case.passed_over:
        is_target = starts_with(name, aliases) or (mentions(name, aliases) and target_name(name) == "plain")
        if is_target and why not in NO_CONTOURS and not any(same_name(typed, name) for typed in no_targets):
            text = f"'{name}' is {why}. Export it on the planning CT's slices, or, if it is no target, give it 'none' "
            raise InputError(text, Remedy("prescription"), ".")


def _one_named(name: str, case: Case) -> list[Structure]:
    structures = named(name, case.structures)
    if len(structures) > 1:
        raise InputError(f"{len(structures)} structures are called '{name}'. Give them different names.")
    return structures


def _find(dose_gy: float, among: Sequence[float]) -> float | None:
    return next((other for other in among if abs(other - dose_gy) <= SAME_DOSE_GY), None)


def _distinct(doses_gy: Iterable[float]) -> list[float]:
    return sorted({round(dose_gy, 2) for dose_gy in doses_gy})


def _no_prescription(targets: Sequence[Structure], stated_gy: Sequence[float]) -> InputError:
    plan = f"the plan states {', '.join(f'{dose:g} Gy' for dose in stated_gy)}" if stated_gy else "the plan states none"
    name, proposed = targets[0].name, proposed_dose_gy(targets[0].name)
    text = f"No certain prescription for {listed(t.name for t in targets)} ({plan}, and a name alone is not enough). "
    return InputError(text, Remedy("doses", name, f"{proposed:g}" if proposed else "…"))
