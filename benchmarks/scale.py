"""A small cohort against a large one: filling a library, training, checking every plan, and one prediction.

Usage: python benchmarks/scale.py WORK [SIZE...]

The sizes are 200 and 2000 if none is given. The patients are small synthetic phantoms, which stay in WORK for the
next run. Summing the memory needs psutil.
"""

import shutil
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from timing import PRIORPLAN, Run, row, timed

from priorplan.adapters.dicom.synthetic import case_files
from priorplan.core.base.atomic_write import write_files
from priorplan.core.dosimetry.dose import Dose
from priorplan.core.geometry.grid import Grid
from priorplan.core.geometry.shapes import cylinder, ellipsoid
from priorplan.core.geometry.structure import Structure, bounds_mm
from priorplan.core.plan.case import Beam, Case, Prescription

VOXEL_MM, DOSE_GY, CHANGED = 8.0, 78, 5


def phantom(seed: int) -> tuple[Case, Dose]:
    """A prostate under three beams. Its dose is a formula: it falls with distance, and faster in the organs."""
    between = np.random.default_rng(seed).uniform
    target, rectum, bladder = between(18, 26, 3), between([20, 10, 11], [28, 14, 16]), between(14, 20, 3)
    organs = {
        "Rectum": (np.array([0, target[1] + rectum[1] - between(1, 7), between(-4, 4)]), rectum),
        "Bladder": (np.array([between(4, 12), between(3, 9) - target[1] - bladder[1], between(-4, 4)]), bladder),
    }
    body = Structure("BODY", cylinder(0, (40, between(68, 76), between(68, 84)), VOXEL_MM), "body")
    ptv = Structure("PTV", ellipsoid(0, target, VOXEL_MM), "ptv")
    lattice = Grid.of(0, VOXEL_MM, (1, 1, 1))
    grid = lattice.part(lattice.window_around(bounds_mm(body)))
    points = grid.points_mm(np.arange(grid.size))
    beyond_mm = (np.linalg.norm(points / (target + VOXEL_MM), axis=1) - 1).clip(0) * target.mean()
    spared = sum(between(0.6, 1) * np.exp(-(((points - at) / radii) ** 2).sum(1) / 2) for at, radii in organs.values())
    gy = 1.02 * DOSE_GY * np.exp(-beyond_mm * (1 + 3 * spared) / 25)
    case = Case(
        (body, ptv, *(Structure(name, ellipsoid(*shape, VOXEL_MM)) for name, shape in organs.items())),
        tuple(Beam((0.0, 0.0, 0.0), angle) for angle in (0, 110, 250)),
        (Prescription(DOSE_GY, ptv),),
        39,
        grid,
        patient_id=f"phantom-{seed}",
        patient_name="Synthetic phantom",
        plan_label="Prostate",
        date=(date(2020, 1, 1) + timedelta(seed)).isoformat(),
    )
    return case, Dose(grid, gy.reshape(grid.shape).astype(np.float32))


def export(folder: Path, seed: int) -> None:
    write_files(folder, case_files(*phantom(seed)))


def export_cohort(folder: Path, size: int) -> None:
    cases = {seed: folder / f"phantom-{seed:05d}" for seed in range(1, size + 1)}
    missing = [(case, seed) for seed, case in cases.items() if not (case / "RD.dcm").exists()]
    Parallel(-1)(delayed(export)(*each) for each in missing)


def measured(*arguments: object) -> Run:
    return timed(PRIORPLAN, *arguments, allowed=(0, 1), sum_memory=True)


def report(step: str, size: int, run: Run) -> None:
    row(step, size, run.seconds, run.cpu_seconds / run.seconds, (run.summed_megabytes or 0) / 1000)


def measure_cohort(cohort: Path, size: int, out: Path) -> Path:
    """Returns the model. The cohort is left as it was."""
    library, model = out / "library", out / "prostate.model"
    add = ("library", "add", library, cohort, "--protocol", "prostate")
    report("library add", size, measured(*add))
    report("library add, nothing changed", size, measured(*add))
    report("train", size, measured("train", library, "-o", model))
    report("check", size, measured("check", library, "--model", model, "-o", out / "checked"))
    report("library list", size, measured("library", "list", library))
    changed = list(enumerate(sorted(cohort.iterdir())[:CHANGED], 1))
    try:
        for seed, case in changed:
            export(case, size + seed)
        run = measured(*add)
    finally:
        for seed, case in changed:
            export(case, seed)
    assert f"New: {len(changed)}; duplicates: 0; added before: {size - len(changed)}." in run.out, run.out
    report(f"library add, {len(changed)} changed", size, run)
    return model


def main(work: Path, sizes: list[int]) -> None:
    results, new = work / "results", work / "new-patient"
    shutil.rmtree(results, ignore_errors=True)
    export(new, 0)
    for size in sizes:
        export_cohort(work / f"cohort-{size}", size)
    row("Command", "Plans", "Seconds", "Cores busy", "GB in all processes")
    models = {size: measure_cohort(work / f"cohort-{size}", size, results / str(size)) for size in sizes}
    # In turns, so that a slow spell of the machine hits every model alike.
    turns = [[measured("predict", new, "--model", m, "-o", m.parent) for m in models.values()] for _ in range(5)]
    for (size, model), runs in zip(models.items(), zip(*turns, strict=True), strict=True):
        median = sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
        report(f"predict, model of {model.stat().st_size / 1e6:.2f} MB", size, median)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), [int(size) for size in sys.argv[2:]] or [200, 2000])
