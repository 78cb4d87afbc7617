"""The benchmarks' converter. The download itself is not at hand, so its CSV files are written here."""

import numpy as np
import pytest
from joblib import parallel_config
from openkbp_scores import read_reference
from openkbp_to_dicom import convert
from pytest import approx
from running import metrics

from priorplan.plugin.inputs.cases import exported
from priorplan.plugin.inputs.choices import ChoiceSources


@pytest.fixture(autouse=True)
def in_this_process():
    with parallel_config("sequential"):
        yield


def write_patient(download, split, name, spacing_mm, masks, dose):
    """Arrays run posterior, left and inferior, and lie in a corner of the cube."""
    (folder := download / "provided-data" / f"{split}-pats" / name).mkdir(parents=True)
    np.savetxt(folder / "voxel_dimensions.csv", spacing_mm)
    for stem, volume in (masks | {"dose": dose}).items():
        indices = np.ravel_multi_index(np.nonzero(volume), (128, 128, 128))
        values = volume[volume > 0].round(3) if stem == "dose" else [""] * len(indices)
        (folder / f"{stem}.csv").write_text(",data\n" + "".join(map("{},{}\n".format, indices, values)))


def test_axes_holes_rounding_and_who_is_left_out(tmp_path):
    body, target, parotid = np.zeros((3, 6, 8, 10), bool)
    body[:], target[1:4, 1:4, 2:8], parotid[4:, 6:, :3] = True, True, True
    target[2, 2], target[4, 4, 2:8] = False, True  # a hole, and a voxel that only shares a corner
    masks = {"possible_dose_mask": body, "PTV70": target, "LeftParotid": parotid}
    for split, name in (("train", "pt_1"), ("train", "pt_38"), ("validation", "pt_201")):
        write_patient(tmp_path, split, name, (4, 5, 2.5), masks, 70.04 * target + 20.26 * parotid)
    convert(tmp_path, dicom := tmp_path / "dicom")
    cases = {case.relative_to(dicom).as_posix() for case in dicom.glob("*/*")}
    assert cases == {"train/pt_1", "validation/pt_201", "validation-blind/pt_201"}

    found = read_reference(dicom / "train/pt_1")
    assert found.spacing_mm == approx([2.5, 4, 5]) and found.masks["PTV70"].sum() == target.sum()
    # Superior, posterior and left, with one voxel around the body.
    assert np.argwhere(found.masks["LeftParotid"]).mean(0) == approx([9, 5.5, 7.5])
    assert found.dose_gy == approx(70 * found.masks["PTV70"] + 20.3 * found.masks["LeftParotid"])
    assert metrics(dicom / "validation-blind/pt_201")["PTV70"] == approx({"volume": 54 * 0.05, "Mean[Gy]": 1}, rel=0.01)

    convert(tmp_path, tmp_path / "full", in_full=True)
    assert read_reference(tmp_path / "full/train/pt_38").dose_gy.max() == approx(70.04)


def test_a_real_patient_comes_back_as_the_results_were_measured_on(real, tmp_path):
    before = read_reference(measured := real / "openkbp/validation/pt_202")

    def as_published(volume):
        return np.moveaxis(volume[::-1], 0, 2)

    masks = {name: as_published(mask) for name, mask in (before.masks | {"possible_dose_mask": before.body}).items()}
    for split in ("train", "validation"):
        write_patient(tmp_path, split, "pt_202", before.spacing_mm[[1, 2, 0]], masks, as_published(before.dose_gy))
    convert(tmp_path, tmp_path / "dicom")
    after = read_reference(converted := tmp_path / "dicom/validation/pt_202")
    np.testing.assert_equal(vars(after), vars(before))
    planned = (exported([folder], ChoiceSources())[0].open().read_case() for folder in (converted, measured))
    ours, theirs = (
        (case.beams, case.fractions, [(p.structure.name, p.dose_gy) for p in case.prescriptions]) for case in planned
    )
    assert ours == theirs
