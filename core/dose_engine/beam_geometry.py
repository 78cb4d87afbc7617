"""Where a beam comes from, in patient axes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..base.input_limits import require_within
from ..geometry.grid import Array
from ..plan.case import Beam, Position

# The patient's superior and posterior directions in IEC 61217 couch axes (X right, Y towards the gantry, Z up).
_SUPERIOR = {"HF": (0, 1, 0), "FF": (0, -1, 0)}
_POSTERIOR: dict[Position, tuple[int, int, int]] = {
    "HFS": (0, 0, -1),
    "FFS": (0, 0, -1),
    "HFP": (0, 0, 1),
    "FFP": (0, 0, 1),
    "HFDL": (-1, 0, 0),
    "HFDR": (1, 0, 0),
    "FFDL": (1, 0, 0),
    "FFDR": (-1, 0, 0),
}


@dataclass(frozen=True, eq=False)
class View:
    """One beam direction. The rows of `axes` are the beam's length, width and travel directions, as (z, y, x)."""

    source_mm: Array
    axes: Array
    source_distance_mm: float

    def upright(self) -> "View":
        """Returns the view turned by 180 degrees about its own axis if its length runs towards the feet."""
        is_upside_down = tuple(self.axes[0].round(4)) < (0, 0, 0)
        return replace(self, axes=self.axes * [[-1], [-1], [1]]) if is_upside_down else self


def view_of(beam: Beam, gantry_deg: float) -> View:
    """Returns the beam's source and axes at a gantry angle (IEC 61217), in patient coordinates."""
    gantry, couch = np.radians([gantry_deg, beam.couch_deg])
    in_room = np.array([[0, 1, 0], [np.cos(gantry), 0, -np.sin(gantry)], [-np.sin(gantry), 0, -np.cos(gantry)]])
    couch_axes = np.array([[np.cos(couch), np.sin(couch), 0], [-np.sin(couch), np.cos(couch), 0], [0, 0, 1]])
    superior, posterior = np.array(_SUPERIOR[beam.position[:2]]), np.array(_POSTERIOR[beam.position])
    axes = in_room @ couch_axes.T @ np.array([superior, posterior, np.cross(posterior, superior)]).T
    return View(beam.isocentre_mm - beam.source_distance_mm * axes[2], axes, beam.source_distance_mm)


def sample_views(beams: Iterable[Beam], arc_step_deg: float) -> list[View]:
    """Returns each distinct beam direction once. Arcs are sampled at the multiples of `arc_step_deg`."""
    views = {}
    for beam in beams:
        first, last = np.ceil(beam.gantry_deg / arc_step_deg), (beam.gantry_deg + beam.span_deg) // arc_step_deg
        angles = np.arange(first, last + 1) * arc_step_deg
        for angle in angles if angles.size and beam.span_deg else [beam.gantry_deg + beam.span_deg / 2]:
            view = view_of(beam, angle)
            views[tuple(np.r_[view.axes[2].round(4), view.source_mm.round(1)] + 0.0)] = view
    require_within(len(views), "beam directions", "The plan")
    return [views[key] for key in sorted(views)]
