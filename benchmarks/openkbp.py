"""Every method, trained on OpenKBP's training patients and scored on its validation patients.

Usage: python benchmarks/openkbp.py DICOM [METHOD...]
DICOM is what openkbp_to_dicom.py wrote.
"""

import sys
import tempfile
import time
from pathlib import Path

from openkbp_scores import score
from timing import PRIORPLAN, median_of, row, timed

from priorplan.core import workflow
from priorplan.core.methods.registry import METHODS
from priorplan.core.models.model_file import load_model
from priorplan.plugin.inputs.cases import exported
from priorplan.plugin.inputs.choices import ChoiceSources

WITH_DOSE = ("voxel-trees", "voxel-distance", "svdl-median")


def seconds_to_predict(model_path: Path, cases: Path) -> float:
    """The slowest of ten cases, from contours in memory to objectives."""
    model, seconds = load_model(model_path), []
    for member in exported([cases], ChoiceSources())[::4]:
        case, start = member.open().read_case(), time.perf_counter()
        workflow.forecast(case, model, member.choices)
        seconds.append(time.perf_counter() - start)
    return max(seconds)


def main(dicom: Path, methods: list[str], work: Path) -> None:
    blind, library = dicom / "validation-blind", work / "library"
    filling = timed(PRIORPLAN, "library", "add", library, dicom / "train", "--protocol", "head-neck")
    print(f"Filling the library: {filling.seconds:.0f} s\n")
    row("Method", "Dose", "DVH", "Mean", "Curve", "EUD", "In band", "Band width", "Train s", "Predict s", "Command s")
    for method in methods:
        model, out = work / f"{method}.model", work / method
        training = timed(PRIORPLAN, "train", library, "--method", method, "-o", model)
        timed(PRIORPLAN, "predict", blind, "--model", model, "-o", out, *["--dose"] * (method in WITH_DOSE))
        found = score(out, dicom)
        row(
            f"`{method}`",
            found.get("dose_score", ""),
            found.get("dvh_score", found["dvh_score_of_curves"]),
            *(found[f"organ_{error}_error"] for error in ("mean", "curve", "eud")),
            f"{found['band_coverage']:.0%}",
            f"{found['band_width']:.1f}",
            f"{training.seconds:.0f}",
            seconds_to_predict(model, blind),
            f"{median_of(3, PRIORPLAN, 'predict', blind / 'pt_201', '--model', model, '-o', work / 'one').seconds:.1f}",
        )
        if method == "voxel-trees":
            details = (
                f"{found}\nTraining took {training.megabytes:.0f} MB; the model has {model.stat().st_size:,} bytes"
            )
    if "voxel-trees" in methods:
        print(f"\nvoxel-trees: {details}")
        use = ("--model", work / "voxel-trees.model", "-o")
        for objectives in ("predicted", "protocol"):
            run = timed(
                PRIORPLAN, "plan", blind, *use, work / objectives, "--objectives", objectives, allowed=(0, 1, 2)
            )
            found = {k: v for k, v in score(work / objectives, dicom).items() if "criteria" in k or "minus" in k}
            print(f"Planned with {objectives} objectives in {run.seconds:.0f} s: {found}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), sys.argv[2:] or list(METHODS), Path(folder))
