"""Each command, and its Python function, on a small synthetic case and on two with 60 finely drawn structures.

Usage: python benchmarks/commands.py
"""

import gc
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from timeit import timeit

import numpy as np
from timing import PRIORPLAN, median_of, row, timed

from priorplan.adapters.dicom.synthetic import case_files
from priorplan.core.base.atomic_write import write_files
from priorplan.core.dosimetry.dose import Dose
from priorplan.core.geometry.grid import Grid
from priorplan.core.geometry.shapes import cylinder, ellipsoid
from priorplan.core.geometry.structure import Structure, bounds_mm
from priorplan.core.plan.case import Case, Prescription
from priorplan.plugin import api
from priorplan.plugin.commands.dvh import DEFAULT_METRICS
from priorplan.plugin.demo.phantoms import prostate_phantom


def finely_drawn(structure: Structure) -> Structure:
    """With a point about every millimetre, as on a 512 x 512 scan."""

    def resampled(outline: np.ndarray) -> np.ndarray:
        at = np.linspace(0, len(outline), int(np.pi * np.ptp(outline, axis=0).mean()) + 8, endpoint=False)
        return np.column_stack([np.interp(at, range(len(outline)), axis, period=len(outline)) for axis in outline.T])

    polygons = tuple(tuple(map(resampled, plane)) for plane in structure.shape.polygons)
    return replace(structure, shape=replace(structure.shape, polygons=polygons))


def clinical_size(spacing_mm: float, half_length_mm: float) -> Case:
    case, random = prostate_phantom(50, spacing_mm), np.random.default_rng(0)
    body = Structure("BODY", cylinder(0, (half_length_mm, 125, 190), spacing_mm), "body")
    others = [
        Structure(f"Other {n}", ellipsoid(random.uniform(-50, 50, 3), random.uniform(8, 45, 3), spacing_mm))
        for n in range(53)
    ]
    structures = tuple(map(finely_drawn, (body, *case.structures[1:], *others)))
    grid = Grid.filling(bounds_mm(body), spacing_mm)
    return replace(
        case, structures=structures, prescriptions=(Prescription(78, structures[1]),), grid=grid, beams=case.beams * 2
    )


def export_without_dose(case: Case, folder: Path) -> None:
    write_files(folder, case_files(case, Dose(case.grid, np.zeros(case.grid.shape, np.float32))))
    # Or a check would ask whether one of the nameless structures is the bowel.
    (folder / "priorplan.yaml").write_text("match: {Bowel_Small: none}")


def calls(folder: Path, model: Path, out: Path) -> dict[str, tuple[list[object], Callable[[], object] | None]]:
    """The command's arguments, and the same from Python. `plan` comes first, since the others need its dose."""
    common = [folder, "--model", model, "-o", out]
    return {
        "plan": (["plan", *common], lambda: api.plan(folder, model, out)),
        "predict": (["predict", *common], lambda: api.predict(folder, model, out)),
        "predict --dose": (["predict", "--dose", *common], lambda: api.predict(folder, model, out, dose=True)),
        "check": (["check", *common], lambda: api.check(folder, model, out)),
        "eligibility": (["eligibility", *common], None),
        "dvh": (["dvh", folder], lambda: api.dvh(folder, DEFAULT_METRICS)),
        "inspect": (["inspect", folder], None),
        "library add": (
            ["library", "add", out / "plans", folder, "--protocol", "prostate"],
            lambda: api.add_to_library(out / "more plans", folder, protocol="prostate"),
        ),
    }


def main(work: Path) -> None:
    demo, usage = timed(PRIORPLAN, "demo", "-o", work), median_of(7, PRIORPLAN, "--help")
    print(f"demo: {demo.seconds:.0f} s; --help: {usage.seconds:.2f} s\n")
    model, cells, functions = work / "prostate.model", defaultdict(list), []
    cases = prostate_phantom(50), clinical_size(2.5, 200), clinical_size(1.0, 100)
    for number, case in enumerate(cases):
        folder, out = work / f"case{number}", work / f"out{number}"
        export_without_dose(case, folder)
        for title, (arguments, function) in calls(folder, model, out).items():
            run = timed(PRIORPLAN, *arguments, allowed=(0, 1))
            cells[title].append(f"{run.seconds:.1f} s, {run.megabytes / 1000:.1f} GB")
            functions += [(title, number, function)] if function else []
            if title == "plan":
                shutil.copy(out / folder.name / "dose.dcm", folder / "RD.dcm")
    # These come last, since a command's peak memory would count what this process held when it started it.
    api.plan(work / "new-patient", model, work / "warm")
    for title, number, function in functions:
        cells[title][number] += f"; {timeit(function, gc.enable, number=1):.1f} s"
    row("Command; in a running Python", *(f"{case.grid.size / 1e6:.1f} million voxels" for case in cases))
    for title, own in cells.items():
        row(f"`{title}`", *own)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
