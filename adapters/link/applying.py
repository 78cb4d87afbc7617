"""Works out the one edit that puts our objectives into a plan."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...core.dvh import fine_grid
from ...core.errors import InputError, Notice
from ...core.grid import Grid
from ...core.names import compact, mentions
from ...core.objective import Objective
from ...core.structure import Region, recipe
from ...core.system import Competitor
from ...core.voxels import Voxelizer
from .helpers import candidate_names, derived, is_helper, sources, steps_for
from .journal import Edit, Journal
from .messages import Objectives
from .native import Dialect, found_in, without

_ANY_GRID = Grid.of(0, 1000, (1, 1, 1))
_UNTOUCHED = 1e-4  # of its volume: a helper that differs by more has been edited
_DOUBTFUL, _WRONG = (0.1, 1.0), (0.33, 3.0)  # by this share and this many cc from our own volume


@dataclass(frozen=True)
class Application:
    """`helpers` are the derived regions, by their names in the plan."""

    edit: Edit
    helpers: dict[str, Region]
    notices: tuple[Notice, ...]


def competitors(objectives: Sequence[Objective], state: Objectives, journal: Journal) -> list[Competitor]:
    """On a structure that ours are about, on one named after it, or on a helper of ours."""
    about = {structure.name for item in objectives for structure in sources(item.region, with_cuts=False)}
    named = [name for name in about if len(compact(name)) > 2]
    ours, has_falloff = journal.ours(state.objectives), any(item.falloff for item in objectives)
    return [
        Competitor(index, str(each), each.why_kept)
        for index, each in enumerate(state.objectives)
        if index not in ours
        and (
            has_falloff
            if each.is_sole
            else each.values.get("weight") != 0
            and (each.structure in about or is_helper(each.structure) or mentions(each.structure, named))
        )
    ]


def application(
    objectives: Sequence[Objective],
    replacing: Collection[int],
    state: Objectives,
    journal: Journal,
    dialect: Dialect,
    digests: Mapping[str, str],
) -> Application:
    present, replaceable = state.objectives, competitors(objectives, state, journal)
    ours, notices = journal.ours(present), []
    if set(replacing) - {index for index, each in enumerate(present) if index not in ours and not each.why_kept}:
        raise InputError("One of the planner's objectives cannot be replaced, since Undo could not bring it back.")
    regions, taken = derived(objectives), {name.casefold() for name in state.structures}
    names = _helper_names(regions, state, journal, digests, taken)
    helpers = {names[label]: region for label, region in regions.items()}
    scratch = (name for name in candidate_names("scratch", "") if _take(name, taken))
    steps, passing = steps_for(
        {name: region for name, region in helpers.items() if name not in state.structures},
        [names.get(item.structure, "") for item in objectives if item.asks_for_dose],
        lambda: next(scratch),
    )

    wanted = dialect.translate(objectives, {item.structure: item.structure for item in objectives} | names)
    kept = [index for index in range(len(present)) if index not in ours and index not in replacing]
    if any(present[index].is_sole for index in kept) and any(each.is_sole for each in wanted):
        wanted = [each for each in wanted if not each.is_sole]
        notices.append(Notice("The plan's own normal-tissue objective is kept, so ours is not written."))
    if staying := [each for each in replaceable if each.key in kept and not present[each.key].is_sole]:
        notices.append(Notice(f"Kept beside ours: {'; '.join(each.text for each in staying)}."))
    wanted = without(wanted, [present[index] for index in kept])
    unchanged = found_in(present, wanted, ours)
    edit = Edit(
        make=tuple(steps),
        remove=tuple(sorted(ours - set(unchanged) | set(() if dialect.mutes else replacing))),
        reweigh=tuple((index, 0.0) for index in sorted(set(replacing)) if dialect.mutes),
        add=tuple(without(wanted, [present[index] for index in unchanged])),
        delete=tuple(reversed(passing)),
    )
    return Application(edit, helpers, tuple(notices))


def _take(name: str, taken: set[str]) -> bool:
    is_free = name.casefold() not in taken
    taken.add(name.casefold())
    return is_free


def _helper_names(
    regions: Mapping[str, Region], state: Objectives, journal: Journal, digests: Mapping[str, str], taken: set[str]
) -> dict[str, str]:
    """Other plans may use a helper, so one is never changed: it is used as it was made, or another is made."""
    as_made, names = journal.helpers_cc(), {}

    def is_untouched(name: str) -> bool:
        now_cc, then_cc = state.structures.get(name), as_made.get(name)
        return bool(now_cc and then_cc and abs(now_cc / then_cc - 1) < _UNTOUCHED) and name not in names.values()

    for label, region in regions.items():
        content = json.dumps([recipe(region), [digests[structure.name] for structure in sources(region)]])
        names[label] = next(
            name for name in candidate_names(label, content) if is_untouched(name) or _take(name, taken)
        )
    return names


def compare_helpers(helpers: Mapping[str, Region], state: Objectives) -> Iterator[Notice]:
    """Raises if the planning system has made another shape than the one that was predicted for."""
    for name, region in helpers.items():
        own_cc = Voxelizer(fine_grid(region, _ANY_GRID, 100_000)).volume_cc(region)
        their_cc = state.structures.get(name) or 0.0
        is_doubtful, is_wrong = (abs(their_cc - own_cc) > max(share * own_cc, cc) for share, cc in (_DOUBTFUL, _WRONG))
        text = f"The helper structure '{name}' has {their_cc:.1f} cc, where {own_cc:.1f} cc were expected."
        if is_wrong or not their_cc:
            raise InputError(text)
        if is_doubtful:
            yield Notice(f"{text} Look at it.", True)
