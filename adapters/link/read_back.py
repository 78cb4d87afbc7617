"""Compares the helper structures that a planning system has made with the regions that were predicted for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from ...core.base.errors import InputError, Notice
from ...core.dosimetry.dvh import fine_grid
from ...core.geometry.grid import Grid
from ...core.geometry.structure import Intersection, Margin, Minus, Region, Structure, Union, expand
from ...core.geometry.voxels import Voxelizer

_ANY_GRID = Grid.of(0, 1000, (1, 1, 1))
_MARGIN_SLACK_MM = 1.0  # systems differ by this much in a margin, which can double a thin rim
_DOUBTFUL, _WRONG = (0.1, 1.0), (0.2, 3.0)  # by this share and this many cc
_SLIVER_CC = 1.0


@dataclass(frozen=True)
class Helper:
    """A helper structure. `content` is a digest of its recipe and sources; one that `is_needed` may not be empty."""

    region: Region
    content: str
    is_needed: bool


def _with_slack(region: Region, mm: float) -> Region:
    """Returns the region with each margin moved by `mm` so as to make it larger, or smaller if `mm` is negative."""
    match region:
        case Structure():
            return region
        case Union(parts):
            return Union(tuple(_with_slack(part, mm) for part in parts))
        case Intersection(base, within):
            return Intersection(_with_slack(base, mm), _with_slack(within, mm))
        case Minus(base, cut):
            return Minus(_with_slack(base, mm), _with_slack(cut, -mm))
        case Margin(base, own_mm):
            return expand(_with_slack(base, mm), own_mm + mm)


@lru_cache(maxsize=64)  # every Apply reads the same helpers back
def _volume_cc(region: Region, slack_mm: float) -> float:
    grid = fine_grid(_with_slack(region, _MARGIN_SLACK_MM), _ANY_GRID, 100_000)
    return Voxelizer(grid).volume_cc(_with_slack(region, slack_mm))


def _is_off(cc: float, least_cc: float, most_cc: float, tolerance: tuple[float, float]) -> bool:
    share, fixed_cc = tolerance
    return not least_cc - max(share * least_cc, fixed_cc) <= cc <= most_cc + max(share * most_cc, fixed_cc)


def compare_helper(name: str, helper: Helper, their_cc: float | None) -> Iterator[Notice]:
    """Yields a warning if a helper's volume in the plan is doubtful, and raises `InputError` if it is wrong."""
    cc, own_cc = their_cc or 0.0, _volume_cc(helper.region, 0)
    if cc and not _is_off(cc, own_cc, own_cc, _DOUBTFUL):
        return
    least_cc, most_cc = (_volume_cc(helper.region, sign * _MARGIN_SLACK_MM) for sign in (-1, 1))
    text = f"The helper structure '{name}' has {cc:.1f} cc, where {own_cc:.1f} cc were expected."
    if _is_off(cc, least_cc, most_cc, _WRONG) or (not cc and (helper.is_needed or least_cc > _SLIVER_CC)):
        raise InputError(f"{text} Run the self-test, or switch its objectives off.")
    if not cc:
        yield Notice(f"{text} Its objectives are left out.", True)
    elif _is_off(cc, least_cc, most_cc, _DOUBTFUL):
        yield Notice(f"{text} Look at it.", True)
