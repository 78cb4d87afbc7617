"""Cases and their geometry as files of JSON and plain arrays."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ..anatomy.ovh import Geometry
from ..anatomy.plan_traits import Traits
from ..base.errors import Notice
from ..dosimetry.dose import Dose
from ..geometry.grid import Array, Grid
from ..geometry.structure import Contours, Occupancy, Structure
from ..methods.base import PriorPlan, Subject
from ..plan.case import Beam, Case, PlannedDose, Prescription, machine_at


def pack(content: Any) -> bytes:
    """Returns an .npz file of JSON data in which any value may be an array."""
    arrays: list[Array] = []

    def set_aside(array: Array) -> dict[str, int]:
        arrays.append(np.asarray(array))
        return {"$array": len(arrays) - 1}

    text, buffer = json.dumps(content, default=set_aside), BytesIO()
    np.savez_compressed(buffer, *arrays, json=np.frombuffer(text.encode(), np.uint8))
    return buffer.getvalue()


def unpack(path: Path) -> Any:
    """Reads what `pack` wrote."""
    with np.load(path, allow_pickle=False) as file:
        return json.loads(
            file["json"].tobytes(),
            object_hook=lambda found: file[f"arr_{found['$array']}"] if list(found) == ["$array"] else found,
        )


def _shape_data(shape: Contours | Occupancy) -> dict[str, Any]:
    if isinstance(shape, Occupancy):
        return {"grid": asdict(shape.grid), "share": shape.share}
    lengths = [[len(outline) for outline in plane] for plane in shape.polygons]
    return {"z_mm": shape.z_mm, "slabs_mm": shape.slabs_mm, "points": shape.edges[1], "lengths": lengths}


def _shape_from(data: Mapping[str, Any]) -> Contours | Occupancy:
    if "share" in data:
        return Occupancy(Grid.of(**data["grid"]), data["share"])
    outlines = iter(np.split(data["points"], np.cumsum([n for plane in data["lengths"] for n in plane])[:-1]))
    return Contours(data["z_mm"], data["slabs_mm"], tuple(tuple(next(outlines) for _ in p) for p in data["lengths"]))


def content_digest(case: Case, dose: Dose) -> str:
    """Returns a digest of the contours and the dose, which ignores names, order, UIDs and the patient."""
    shapes = [s.shape.edges[1] if isinstance(s.shape, Contours) else s.shape.share for s in case.structures]
    digests = sorted(sha256(np.ascontiguousarray(array).tobytes()).digest() for array in shapes)
    return sha256(b"".join([*digests, dose.gy.round(3).tobytes()])).hexdigest()


def pack_case(case: Case, planned: PlannedDose) -> bytes:
    """Returns the case's file, without the patient, the plan's label, and the messages that name files."""
    return pack(
        {
            "structures": [{"name": s.name, "role": s.role, "shape": _shape_data(s.shape)} for s in case.structures],
            "beams": [asdict(beam) for beam in case.beams],
            "prescriptions": [
                [item.dose_gy, item.structure and case.structures.index(item.structure), item.lacks_structure]
                for item in case.prescriptions
            ],
            "case": {name: getattr(case, name) for name in ("fractions", "radiation", "machine", "is_conformal")},
            "passed_over": case.passed_over,
            "grid": asdict(planned.dose.grid),
            "dose_gy": planned.dose.gy,
            "dose": {name: getattr(planned, name) for name in ("may_be_partial", "is_weighted", "is_trial")},
        }
    )


def unpack_case(path: Path) -> tuple[Case, PlannedDose]:
    """Reads what `pack_case` wrote, in either format of the library."""
    data = unpack(path)
    structures = tuple(Structure(s["name"], _shape_from(s["shape"]), s["role"]) for s in data["structures"])
    dose = Dose(Grid.of(**data["grid"]), data["dose_gy"])
    # A case that was stored in format 1 names no machine, but has its beams' source distances.
    stated = {"machine": machine_at(beam["source_distance_mm"] for beam in data["beams"])} | data["case"]
    case = Case(
        structures,
        tuple(Beam(**beam | {"isocentre_mm": tuple(beam["isocentre_mm"])}) for beam in data["beams"]),
        tuple(
            Prescription(gy, None if at is None else structures[at], lacks) for gy, at, lacks in data["prescriptions"]
        ),
        grid=dose.grid,
        passed_over=tuple((name, reason) for name, reason in data["passed_over"]),
        **stated,
    )
    return case, PlannedDose(dose, **data["dose"])


def pack_plan(plan: PriorPlan) -> bytes:
    """Returns the file of a plan's geometry and curves. A method's features are stored apart."""

    def plain(geometry: Geometry) -> dict[str, Any]:
        return {field.name: getattr(geometry, field.name) for field in fields(geometry)}

    return pack(
        {
            "traits": plan.traits.model_dump(),
            "level_doses": plan.subject.level_doses,
            "parts": [[name, plain(geometry)] for name, geometry in plan.subject.parts.items()],
            "tissue": plain(plan.subject.tissue),
            "achieved": list(plan.achieved.items()),
            "notices": [asdict(notice) for notice in plan.notices],
        }
    )


def unpack_plan(path: Path, name: str, patient_id: str) -> PriorPlan:
    """Reads what `pack_plan` wrote. The plan has no features yet."""
    data = unpack(path)
    parts = {part: Geometry(**geometry) for part, geometry in data["parts"]}
    subject = Subject(data["level_doses"], parts, Geometry(**data["tissue"]), {})
    notices = tuple(Notice(**notice) for notice in data["notices"])
    return PriorPlan(name, patient_id, Traits(**data["traits"]), subject, dict(data["achieved"]), notices)
