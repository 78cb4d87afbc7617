"""Wrong verdicts from the field, through the commands and under a model that 0.3.0 stored."""

import zipfile

import numpy as np
import pytest
from building import change_dose, rename
from pytest import approx
from running import ROOT, metrics, read, run

from priorplan.core.objectives.adjustments import Override, Tuning
from priorplan.plugin.inputs.choices import ChoiceSources
from priorplan.plugin.session.from_dicom import session_on_files


def nearest(mask, voxels, towards):
    """That many of the mask's voxels, around the one that lies nearest to the cell `towards`."""
    cells = np.argwhere(mask)
    centre = cells[np.linalg.norm(cells - towards, axis=1).argmin()]
    chosen = np.zeros_like(mask)
    chosen[*cells[np.argsort(np.linalg.norm(cells - centre, axis=1))[:voxels]].T] = True
    return chosen


def in_target(voxels, gy):
    return lambda old, mask: np.where(nearest(mask("PTV"), voxels, np.argwhere(mask("PTV")).mean(0)), gy, old)


def in_tissue(voxels, gy):
    def change(old, mask):
        free = (old > 0) & ~(
            mask("PTV") | mask("Rectum") | mask("Bladder") | mask("Femur_Head_L") | mask("Femur_Head_R")
        )
        return np.where(nearest(free, voxels, np.multiply(old.shape, (0.5, 0.25, 0.75))), np.maximum(gy, old), old)

    return change


# A voxel of the phantom has 0.048 cc.
@pytest.mark.parametrize(
    ("change", "rank", "cause", "words"),
    [
        (in_target(30, 156), "unsafe", "hot_spot", "in PTV_7800"),
        (in_tissue(520, 97.5), "unsafe", "hot_spot", "in unspecified tissue"),
        (in_target(8, 20), "unsafe", "cold_spot", "in PTV_7800"),
        (in_tissue(29_000, 60), "review", "tissue_dose", "in unspecified tissue"),
    ],
)
def test_a_gross_fault_is_flagged_with_its_place(change, rank, cause, words, case, model_path, tmp_path):
    change_dose(case, change)
    result = run("check", case, "--model", model_path, "-o", tmp_path / "out")
    qa, report = read(tmp_path / "out/case/qa.json"), (tmp_path / "out/case/report.html").read_text("utf-8")
    (finding,) = qa["findings"]
    assert (result.status, finding["rank"], finding["cause"]) == (1, rank, cause)
    assert finding["where"]["words"].startswith(words) and finding["text"] in result.out and finding["text"] in report
    assert qa["structures"][finding["structure"]]["flagged"] and qa["unsafe"] == (rank == "unsafe")


@pytest.mark.parametrize("model", ["svdl-median", "voxel-distance", "ovh-minimum"])
def test_a_stored_model_sees_the_whole_patient(model, case, tmp_path):
    zipfile.ZipFile(ROOT / "tests/compatibility/stored/format-1.zip").extract(f"{model}.model", tmp_path)
    change_dose(case, lambda gy, mask: in_tissue(29_000, 60)(in_target(30, 156)(gy, mask), mask))
    assert run("check", case, "--model", tmp_path / f"{model}.model", "-o", tmp_path / "out").status == 1
    causes = [finding["cause"] for finding in read(tmp_path / "out/case/qa.json")["findings"]]
    assert causes[0] == "hot_spot" and "tissue_dose" in causes


def test_every_structure_has_the_values_that_dvh_gives(case, model_path, tmp_path):
    assert run("check", case, "--model", model_path, "-o", tmp_path / "out").status == 0
    qa, measured = read(tmp_path / "out/case/qa.json"), metrics(case, asked=("Mean[Gy]", "Max[Gy]", "D95%[Gy]"))
    assert qa["structures"].keys() == measured.keys() and qa["trial"]
    for name, own in qa["structures"].items():
        listed = [own["planned_mean_gy"], own["planned_max_gy"]]
        assert listed == approx(
            [measured[name]["Mean[Gy]"], measured[name]["Max[Gy]"]], abs=0.02 if name == "BODY" else 1e-9
        )
    assert qa["structures"]["PTV_7800"]["coverage"]["D95%[Gy]"]["planned_gy"] == measured["PTV_7800"]["D95%[Gy]"]


def test_the_check_uses_the_limit_that_was_applied(case, model_path):
    sitting = session_on_files([case], model_path, None, ChoiceSources())
    row = next(
        row for row in Tuning().rows(sitting.state.forecast) if row.key[0] == "Rectum" and row.proposed.is_hard_limit
    )
    sitting.apply(Tuning().overriding(row, Override(dose_gy=12), 78), (), then_optimize=False)
    sitting.check()
    assert sitting.state.check.flags[0].startswith("Unsafe: Rectum breaks its hard limit V12Gy <= 15 %")
    assert sitting.state.check.goals[0].source == "set by the planner, in place of V75Gy <= 15 %"
    sitting.undo()
    sitting.check()
    assert sitting.state.check.headline == "No flags"


def test_five_metastases_are_each_judged_on_their_own_isodose(real):
    files = [real / "dicom/raystation-brain" / name for name in ("RS.dcm", "RD.vmat.dcm")]
    found = metrics(*files, asked=("CI100%", "R50%"), options=["--prescription=PTV_ALL=35Gy"])
    lesions = [found[f"PTV_{number}"] for number in range(1, 6)]
    assert all(1 < each["CI100%"] < 6 and each["R50%"] < 45 for each in lesions)
    for metric in ("CI100%", "R50%"):
        whole_cc = found["PTV_ALL"][metric] * found["PTV_ALL"]["volume"]
        assert sum(each[metric] * each["volume"] for each in lesions) == approx(whole_cc, rel=0.03)


def test_a_check_is_incomplete_until_the_side_is_confirmed(case, model_path, tmp_path):
    rename(case, "Femur_Head_R", "Bone")
    rename(case, "Femur_Head_L", "Femur_Head_R")
    check = ("check", case, "--model", model_path, "-o", tmp_path / "out")
    assert run(*check).status == 2
    assert "left of the midline" in str(read(tmp_path / "out/case/qa.json"))
    assert "check" not in run("inspect", case, "--json").json["cases"][0]["ready_for"]
    assert run(*check, "--match", "Femur_Head_L=Femur_Head_R").status in (0, 1)
