"""Makes a case and a dose of what a shell sends."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from math import prod

import numpy as np

from ...core.base.errors import InputError, Notice
from ...core.base.input_limits import require_within
from ...core.geometry.grid import Grid
from ...core.geometry.slice_thickness import Slices
from ...core.geometry.structure import Contours, Occupancy, Structure
from ...core.plan.case import UNREADABLE, Case, PlannedDose, Prescription
from ..layout import Layout, refuse_too_large
from ..outlines import axial_outlines, contours_of, require_small_box, role_of
from . import messages
from .beams import with_beams
from .channel import Channel
from .course import course_notices, require_whole_course
from .messages import Lattice, Plan, Shape, ask

UNCONFIRMED_IMPORT = "The dose was imported into RayStation, where nobody has chosen to consider it clinical."
_MOST_VOXELS = 3_000_000
_WITHOUT_GRID = Grid.of(0, 2.0, (1, 1, 1))


@dataclass(frozen=True, eq=False)
class Reading:
    plan: Plan
    case: Case

    @cached_property
    def digests(self) -> dict[str, str]:
        """A digest of each structure's shape and role, by its name."""
        return {
            each.name: sha256(each.role.encode() + _content(each.shape)).hexdigest() for each in self.case.structures
        }

    def renewed_by(self, later: "Reading") -> "Reading":
        """Returns the later reading. What has not changed stays the same object, so that its results still hold."""
        if later.changes_since(self):
            return later
        if later.plan == self.plan and later.case.notices == self.case.notices:
            return self
        kept = replace(later.case, structures=self.case.structures, prescriptions=self.case.prescriptions)
        return Reading(later.plan, kept)

    def with_beams_of(self, later: Plan) -> "Reading":
        """Takes over what an optimization did to the beams: it can add a second arc, or split one at a sector."""
        with _reading("plan"):
            case = with_beams(self.case, later)
        is_same = (case.beams, case.is_conformal) == (self.case.beams, self.case.is_conformal)
        return Reading(self.plan.model_copy(update={"beams": later.beams}), self.case if is_same else case)

    def changes_since(self, earlier: "Reading") -> list[str]:
        """Lists in words what has changed. The dose grid does not count, since optimizing may make one."""
        now, then = self.plan, earlier.plan
        if (now.patient_id, now.key, now.scan) != (then.patient_id, then.key, then.scan):
            return ["the patient" if now.patient_id != then.patient_id else "the plan"]
        names = sorted({name for name, _ in set(self.digests.items()) ^ set(earlier.digests.items())})
        changed = {
            "the prescription": (now.prescriptions, now.fractions) != (then.prescriptions, then.fractions),
            "the beams": self.case.beams != earlier.case.beams,
        }
        return [what for what, is_changed in changed.items() if is_changed] + [f"'{name}'" for name in names]


def _content(shape: Contours | Occupancy) -> bytes:
    if isinstance(shape, Occupancy):
        return repr(shape.grid).encode() + shape.share.tobytes()
    return shape.z_mm.tobytes() + shape.edges[1].tobytes()


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"The planning system's {what} cannot be used: {error}.") from error


def read_plan(channel: Channel) -> Reading:
    plan = ask(channel, Plan, "plan")[0]
    require_whole_course(plan)
    with _reading("plan"):
        grid = plan.grid and _layout(plan.grid).grid
        structures, passed_over, notices = _structures(channel, grid or _WITHOUT_GRID)
    by_name, empty = {structure.name: structure for structure in structures}, dict(passed_over)
    prescriptions = tuple(
        Prescription(dose_gy, by_name.get(name or ""), name in empty)
        for dose_gy, name in dict.fromkeys((round(each.dose_gy, 4), each.structure) for each in plan.prescriptions)
        if dose_gy > 0
    )
    case = Case(
        tuple(structures),
        (),
        prescriptions,
        plan.fractions or None,
        grid,
        plan.patient_id,
        plan.patient_name,
        plan.label,
        plan.date,
        plan.radiation,
        tuple(passed_over),
        (*notices, *course_notices(plan)),
    )
    with _reading("plan"):
        return Reading(plan, with_beams(case, plan))


def _structures(channel: Channel, lattice: Grid) -> tuple[list[Structure], list[tuple[str, str]], list[Notice]]:
    sent, array = ask(channel, messages.Shapes, "structures")
    lengths = [length for shape in sent.shapes for length in shape.outlines]
    for amount, of in (
        (len(sent.shapes), "structures"),
        (len(lengths), "contours"),
        (sum(lengths), "contour points"),
    ):
        require_within(amount, of, "The plan")
    # To a tenth of a micron, so that centimetres and millimetres give the same numbers.
    polygons = iter(np.split(np.frombuffer(array, "<f8").reshape(sum(lengths), 3).round(4), np.cumsum(lengths)[:-1]))
    drawn = [(shape, [next(polygons) for _ in shape.outlines]) for shape in sent.shapes]
    outlines = [(shape, axial_outlines([each for each in own if len(each)], shape.name)) for shape, own in drawn]
    slices = Slices([(own or [], role_of(shape.type) == "body") for shape, own in outlines])
    structures, passed_over = [], []
    for shape, own in outlines:
        found = _voxels(channel, shape, lattice) if shape.box else contours_of(own, slices, shape.name)
        if found:
            structures.append(Structure(shape.name, found, role_of(shape.type)))
        else:
            passed_over.append(
                (shape.name, "of unknown slice thickness" if own else "empty" if own == [] else UNREADABLE)
            )
    text = "is derived from other structures, and out of date. Update it."
    return (
        structures,
        passed_over,
        [Notice(f"'{shape.name}' {text}", True) for shape, _ in outlines if shape.is_outdated],
    )


def _voxels(channel: Channel, shape: Shape, lattice: Grid) -> Occupancy | None:
    """Asks for a structure as voxels on the dose grid's lattice, divided as finely as its size allows."""
    box_mm = np.array(shape.box)[:, ::-1]
    require_small_box(box_mm, shape.name)
    around = lattice.part(lattice.window_around(box_mm).grown(1))
    refuse_too_large(around.shape)
    parts = next((parts for parts in (4, 2) if around.size * parts**3 <= _MOST_VOXELS), 1)
    grid = Grid.filling(around.bounds_mm, np.divide(around.spacing_mm, parts))
    wanted = {"corner": grid.bounds_mm[0, ::-1].tolist(), "spacing": grid.spacing_mm[::-1], "size": grid.shape[::-1]}
    array = ask(channel, messages.Nothing, "voxels", structure=shape.name, **wanted)[1]
    share = np.frombuffer(array, np.uint8).reshape(grid.shape) / np.float32(255)
    return Occupancy(grid, share) if share.any() else None


def _layout(lattice: Lattice) -> Layout:
    refuse_too_large(lattice.size)
    if min(lattice.size) < 2 or min(lattice.spacing) <= 0:
        raise ValueError("its dose grid has no volume")
    offsets = [step * np.arange(count) for step, count in zip(np.round(lattice.spacing, 6), lattice.size, strict=True)]
    return Layout.of(np.round(lattice.origin, 4), np.array(lattice.directions)[::-1], offsets[::-1])


def read_dose(channel: Channel, plan: str | None = None) -> PlannedDose:
    """Reads the dose of the open plan, or of another plan by its key."""
    stated, array = ask(channel, messages.StatedDoseGrid, "dose", plan=plan)
    with _reading("dose"):
        layout, (columns, rows, planes) = _layout(stated.grid), stated.grid.size
        if len(array) != 4 * prod(stated.grid.size):
            raise ValueError("it does not fill its grid")
        gy = np.empty((planes, rows, columns), np.float32)
        # Plane by plane, since a whole grid of 1 mm in doubles is slow to make and to turn.
        for plane, raw in zip(gy, np.frombuffer(array, stated.type).reshape(planes, -1), strict=True):
            plane[:] = (
                raw.reshape(rows, columns, order="F" if stated.is_row_fastest else "C") * stated.scale + stated.offset
            )
        dose = layout.dose(gy)
    stale = UNCONFIRMED_IMPORT if stated.is_unconfirmed_import else stated.stale
    return PlannedDose(dose, stale, algorithm=stated.algorithm, normalization=stated.normalization)
