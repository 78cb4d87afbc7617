"""The window through the doubles of both systems and through `priorplan open`: opening it, Apply, Check plan and Undo.

Usage: python benchmarks/button.py OPENKBP_CASE HEAD_NECK_MODEL
       python benchmarks/button.py 1mm PROSTATE_MODEL

An OpenKBP case keeps its targets and organs. It gets a synthetic head with shoulders, 60 finely drawn structures in
all, two arcs and a 2.5 mm grid. '1mm' is the largest case of commands.py. It needs Mono, and draws on Qt's offscreen
platform. The time of Apply includes the double's own, which makes the helper structures.
"""

import json
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from commands import clinical_size, export_without_dose, finely_drawn
from timing import PRIORPLAN, row, timed

from priorplan.adapters.dicom.sources import find_cases
from priorplan.adapters.dicom.synthetic import case_files
from priorplan.adapters.dicom.system import DicomSystem
from priorplan.core.base.atomic_write import write_files
from priorplan.core.geometry.grid import Grid
from priorplan.core.geometry.shapes import stack_of_ellipses
from priorplan.core.geometry.structure import Contours, Structure, bounds_mm
from priorplan.core.plan.case import Beam

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from doubles.scenario import write_scenario
from doubles.sites import Eclipse, RayStation, build_eclipse

ENGINE = """#!/bin/sh
case "$3" in *button) exec "{python}" -I "{hand}" "$4";; esac
exec "{python}" "$@"
"""
HAND = Path(__file__).with_name("planners_hand.py").absolute()
OPENING, BUTTONS, RUNS = ("Window", "Objectives", "DVHs"), ("Apply", "Check plan", "Undo"), 3


def head_and_neck(source: Path, folder: Path) -> str:
    system, random = DicomSystem(find_cases([source])[0]), np.random.default_rng(0)
    case = system.read_case()
    kept = [structure for structure in case.structures if structure.role != "body"]
    z, y, x = case.beams[0].isocentre_mm
    planes = next(each.shape.z_mm for each in case.structures if each.role == "body")
    step = float(planes[1] - planes[0])

    def drawn(centre: np.ndarray, half_mm: float, radii: object) -> Contours:
        shape = stack_of_ellipses(centre[0] - half_mm, centre[0] + half_mm, step, lambda at: (centre[1:], radii(at)))
        return replace(shape, z_mm=shape.z_mm + planes[0] % step, slabs_mm=shape.slabs_mm + planes[0] % step)

    body = drawn(np.array([z, y + 10, x]), 180, lambda at: (115, np.interp(at - z, [-110, -60], [240, 90])))
    centres = np.array([z, y, x]) + random.uniform(-50, 50, (59 - len(kept), 3))
    others = [drawn(each, random.uniform(10, 60), lambda _, r=random.uniform(8, 45, 2): r) for each in centres]  # noqa: B008
    made = [Structure("BODY", body, "body"), *(Structure(f"Other {n}", each) for n, each in enumerate(others))]
    structures = (*map(finely_drawn, made), *kept)
    grid, arcs = Grid.filling(bounds_mm(made[0]), 2.5), (Beam((z, y, x), 181, 358),) * 2
    case = replace(case, structures=structures, grid=grid, beams=arcs)
    write_files(folder, case_files(case, system.read_dose().dose.on(grid)))
    points = sum(len(each.shape.edges[1]) for each in structures)
    return f"{len(structures)} structures, {points:,} contour points, {grid.size / 1e6:.1f} million voxels"


def fine_grid(model: Path, folder: Path) -> str:
    export_without_dose(case := clinical_size(1.0, 100), folder)
    timed(PRIORPLAN, "plan", folder, "--model", model, "-o", folder.with_name("out"), allowed=(0, 1))
    shutil.copy(folder.with_name("out") / folder.name / "dose.dcm", folder / "RD.dcm")
    return f"{len(case.structures)} structures, {case.grid.size / 1e6:.1f} million voxels"


def measure(name: str, open_window: Callable[[dict[str, str]], object], work: Path) -> None:
    """A user's first click also copies the caches. Undo leaves the plan as it was for the next run."""
    runs = []
    for pressed in ((), *[BUTTONS] * RUNS):
        start = time.time()
        open_window({"SEEN": str(work / "seen"), "PRESS": ",".join(pressed), "XDG_CACHE_HOME": str(work / name)})
        seen = json.loads((work / "seen").read_text())
        runs.append([*(seen[step] - start for step in OPENING), *(seen[button] for button in pressed)])
    row(name, *map(statistics.median, zip(*runs[1:], strict=True)), runs[0][1])


def click(tps: RayStation | Eclipse, button: Path, environment: dict[str, str]) -> None:
    tps.click(button, env=environment)
    if failure := tps.wait(120):
        sys.exit(failure)


def open_files(case: Path, site: Path, environment: dict[str, str]) -> None:
    timed("env", *map("=".join, environment.items()), sys.executable, "-I", HAND, "open", case, "--site", site)


def main(source: Path, model: Path, work: Path) -> None:
    print(fine_grid(model, work / "case") if str(source) == "1mm" else head_and_neck(source, work / "case"))
    (engine := work / "engine").write_text(ENGINE.format(python=sys.executable, hand=HAND))
    engine.chmod(0o755)
    esapi, site = build_eclipse(work / "esapi"), work / "site"
    timed(PRIORPLAN, "install", "raystation", site, "--python", engine)
    timed(PRIORPLAN, "install", "eclipse", site, "--python", engine, "--esapi", esapi)
    installed = shutil.copy(model, site / "models" / model.name)
    timed(PRIORPLAN, "model", "approve", installed, "--by", "Benchmark", "--scope", "doubles only")
    scenario = write_scenario(work / "scenario", {"dicom": work / "case"})
    row(f"Seconds, median of {RUNS}", *OPENING, *BUTTONS, "Objectives at a user's first click")
    with RayStation(scenario, "2025") as tps:
        tps.state()
        measure("RayStation", partial(click, tps, site / "priorplan_button.py"), work)
    with Eclipse(scenario, esapi) as tps:
        tps.state()
        measure("Eclipse", partial(click, tps, site / "priorplan.esapi.dll"), work)
    measure("DICOM files", partial(open_files, work / "case", site), work)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch))
