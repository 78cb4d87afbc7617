"""From the click on the button to the window, and to the objectives painted in it, in the doubles of both systems.

Usage: python benchmarks/button.py OPENKBP_CASE HEAD_NECK_MODEL

The case keeps its targets and organs. It gets a synthetic head with shoulders, 60 finely drawn structures in all, two
arcs and a 2.5 mm grid. It needs Mono, and draws on Qt's offscreen platform.
"""

import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from commands import finely_drawn
from timing import PRIORPLAN, row, timed

from priorplan.adapters.dicom.sources import find_cases
from priorplan.adapters.dicom.synthetic import case_files
from priorplan.adapters.dicom.system import DicomSystem
from priorplan.core.case import Beam
from priorplan.core.grid import Grid
from priorplan.core.shapes import stack_of_ellipses
from priorplan.core.storage import write_files
from priorplan.core.structure import Contours, Structure, bounds_mm

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from doubles.scenario import write_scenario
from doubles.sites import Eclipse, RayStation, build_eclipse

ENGINE = """#!/bin/sh
case "$3" in *button) exec "{python}" -I "{watcher}" "$4";; esac
exec "{python}" "$@"
"""
WATCHER = """
import os, sys, time
os.environ["QT_QPA_PLATFORM"] = "offscreen"
from priorplan.plugin import button

def watch():
    from PySide6.QtCore import QTimer
    from priorplan.plugin.window import frame
    seen = {}

    def painted(window, event):
        seen.setdefault("window", time.time())
        if window.planner and "objectives" not in seen:
            seen["objectives"] = None
            QTimer.singleShot(0, lambda: filled(window))

    def filled(window):
        seen["objectives"] = time.time()
        assert window.findChild(frame.QWidget, "objectives").rowCount() > 20
        timer = QTimer(window)
        timer.timeout.connect(lambda: window.planner.curves and window.planner.curves._rest and end(window))
        timer.start(10)

    def end(window):
        seen.setdefault("curves", time.time())
        open(os.environ["SEEN"], "w").write(" ".join(map(str, seen.values())))
        window.close()

    frame.PlannerWindow.paintEvent = painted

send_ahead = button.Pipes.send_ahead
button.Pipes.send_ahead = lambda *arguments: (send_ahead(*arguments), watch())
button.main(sys.argv[1])
"""


def clinical_size(source: Path, folder: Path) -> str:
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


def main(source: Path, model: Path, work: Path) -> None:
    print(clinical_size(source, work / "case"))
    (work / "watcher.py").write_text(WATCHER)
    (engine := work / "engine").write_text(ENGINE.format(python=sys.executable, watcher=work / "watcher.py"))
    engine.chmod(0o755)
    esapi, site = build_eclipse(work / "esapi"), work / "site"
    timed(PRIORPLAN, "install", "raystation", site, "--python", engine)
    timed(PRIORPLAN, "install", "eclipse", site, "--python", engine, "--esapi", esapi)
    shutil.copy(model, site / "models" / "head-neck.model")
    scenario = write_scenario(work / "scenario", {"dicom": work / "case"})
    row("Seconds, median of 5", "Window", "Objectives", "DVHs", "Objectives at a user's first click")
    for name, button in (("RayStation", "priorplan_button.py"), ("Eclipse", "priorplan.esapi.dll")):
        with RayStation(scenario, "2025") if name == "RayStation" else Eclipse(scenario, esapi) as tps:
            tps.state()
            runs = []
            for _ in range(6):
                start = time.time()
                tps.click(site / button, env={"SEEN": str(work / "seen"), "XDG_CACHE_HOME": str(work / name)})
                if failure := tps.wait(120):
                    sys.exit(failure)
                runs.append([float(moment) - start for moment in (work / "seen").read_text().split()])
        row(name, *map(statistics.median, zip(*runs[1:], strict=True)), runs[0][1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch))
