"""What a flag says, how often it is raised, and how poor plans are found in a library."""

import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from building import ball, case_of, change_dose, dose_of, patient_of, spoil_sparing
from pytest import approx
from running import ROOT, read, run
from small_libraries import prior_plan

from priorplan.core.dosimetry.dvh import VOLUME_PERCENT, dvh_on_grid
from priorplan.core.methods.base import Estimate
from priorplan.core.models.calibration import calibrate, excess_score
from priorplan.core.models.model_file import load_model
from priorplan.core.models.outliers import poor_sparing
from priorplan.core.qa.avoidable import lie_abreast, place_of_excess
from priorplan.plugin.inputs.protocols import load_protocol, shipped_protocols

ORGANS, ERROR = ("SpinalCord", "Larynx"), 0.02


def checked(case, model_path, folder):
    assert run("check", case, "--model", model_path, "-o", folder / "out").status == 1
    return read(folder / "out/case/qa.json")


def upper_half(mask):
    return mask & (np.arange(len(mask)) > np.nonzero(mask)[0].mean())[:, None, None]


def test_a_flag_says_how_much_where_and_what_recovers_it(case, model_path, tmp_path):
    change_dose(case, lambda gy, mask: gy + 16 * upper_half(mask("Bladder") & ~mask("PTV")))
    qa = checked(case, model_path, tmp_path)
    bladder, rectum = (qa["structures"][name] for name in ("Bladder", "Rectum"))
    assert bladder["avoidable_gy"] == approx(8, abs=2) and bladder["where"]["sides"] == ["superior"]
    objective, mean = bladder["recovering_objective"], bladder["compared"]["mean"]
    assert (objective["structure"], objective["type"], objective["a"]) == ("Bladder-PTV", "max_eud", 1)
    assert objective["dose_gy"] == approx(0.97 * mean["predicted_gy"]) and not bladder["traded_for_gy"]
    assert qa["flags"][0].startswith(bladder["finding"]) and "in its superior part" in bladder["finding"]
    assert f"mean dose of Bladder-PTV to {objective['dose_gy']:.1f} Gy" in qa["flags"][0]
    assert rectum["finding"] is rectum["where"] is rectum["recovering_objective"] is None


def test_an_organ_that_lost_to_another_is_shown_as_a_trade(case, model_path, tmp_path):
    spoil_sparing(case, "Bladder", 8)
    change_dose(case, lambda gy, mask: np.where(mask("Rectum") & ~mask("PTV"), 0.5, 1) * gy)
    structures = checked(case, model_path, tmp_path)["structures"]
    bladder, rectum = structures["Bladder"], structures["Rectum"]
    gain_gy = rectum["compared"]["mean"]["predicted_gy"] - rectum["compared"]["mean"]["planned_gy"]
    assert bladder["flagged"] and bladder["traded_for_gy"] == {"Rectum": approx(gain_gy)}
    assert "looks like a trade" in bladder["finding"]
    assert "trade with Rectum" in (tmp_path / "out/case/report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def patient():
    organs = ball("Larynx", (0, -40, 0), 15), ball("SpinalCord", (0, 40, 0), 8), ball("Brainstem", (45, 40, 0), 8)
    return patient_of(case_of(ball("PTV70", 0, 20), *organs))


@pytest.mark.parametrize(("axis", "sides"), [(0, ("right", "left")), (1, ("anterior", "posterior"))])
def test_sides_are_the_patients(patient, axis, sides):
    larynx = next(organ.whole for organ in patient.organs if organ.slot == "Larynx")
    predicted = dose_of(lambda x, y, z: 20 + 0 * x, patient.grid)
    curve = dvh_on_grid(patient.voxels(larynx), patient.grid, predicted).curve_gy()
    for sign, side in zip((-1, 1), sides, strict=True):
        planned = dose_of(lambda x, y, z, sign=sign: 20 + 10 * (sign * (x, y + 40)[axis] > 4), patient.grid)
        place = place_of_excess(patient, larynx, planned, curve, predicted, 1)
        assert (place.sides, place.doses_gy) == ((side,), approx((30, 30)))
        assert str(place_of_excess(patient, larynx, planned, curve, None, 1)) == "where the plan gives about 30 Gy"


def test_only_organs_in_the_same_planes_can_trade(patient):
    parts = {organ.slot: organ.whole for organ in patient.organs}
    assert lie_abreast(patient, parts["Larynx"], parts["SpinalCord"])
    assert not lie_abreast(patient, parts["Larynx"], parts["Brainstem"])


def test_a_model_of_the_first_release_explains_its_flags_and_takes_another_rate(case, tmp_path):
    stored = tmp_path / "stored"
    zipfile.ZipFile(ROOT / "tests/compatibility/stored/format-1.zip").extractall(stored)
    spoil_sparing(case, "Bladder", 12)
    bladder = checked(case, stored / "voxel-trees.model", tmp_path)["structures"]["Bladder"]
    assert bladder["flagged"] and bladder["where"]["centre_mm"] and bladder["recovering_objective"]
    with (stored / "protocol.yaml").open("a", encoding="utf-8") as file:
        file.write("\nflags: {false_alarms: 30 %}\n")
    amend = ("model", "amend", stored / "voxel-trees.model", "--protocol", stored / "protocol.yaml")
    assert run(*amend, "-o", stored / "new.model").status == 0
    old, new = (load_model(stored / f"{name}.model").calibrations["Rectum/outside"] for name in ("voxel-trees", "new"))
    assert new.flag_above < old.flag_above


def test_the_rate_of_false_alarms_can_be_amended(model, model_path, tmp_path):
    text = shipped_protocols()["prostate"].read_text(encoding="utf-8")
    (tmp_path / "ours.yaml").write_text(f"{text}\nflags: {{false_alarms: 30 %}}\n", encoding="utf-8")
    assert run("model", "amend", model_path, "--protocol", tmp_path / "ours.yaml", "-o", tmp_path / "m").status == 0
    amended = load_model(tmp_path / "m").calibrations
    assert amended["Rectum/outside"].flag_above < model.calibrations["Rectum/outside"].flag_above
    assert amended["Rectum/outside"].quantiles == model.calibrations["Rectum/outside"].quantiles


def scattered(count, seed, added=lambda index: 0.0):
    """Plans that differ from their prediction by chance, and by what is `added` to their organs."""
    plan, random = prior_plan("svdl-median", 0), np.random.default_rng(seed)
    estimate = Estimate(0.7 - VOLUME_PERCENT / 250, np.full(len(VOLUME_PERCENT), 0.8 * ERROR))
    plans = [
        replace(plan, achieved={name: estimate.curve + random.normal(added(index), ERROR) for name in ORGANS})
        for index in range(count)
    ]
    return plans, [dict.fromkeys(ORGANS, estimate)] * count


@pytest.mark.parametrize("percent", [2, 5, 20])
def test_the_protocols_rate_of_false_alarms_holds_on_new_plans(percent):
    protocol = load_protocol("head-neck")
    protocol = type(protocol).model_validate(protocol.data | {"flags": {"false_alarms": f"{percent} %"}})
    calibration, (plans, held_out) = calibrate(*scattered(400, 0), protocol)[0]["Larynx"], scattered(1500, 1)
    scores = np.array([excess_score(p.achieved["Larynx"], held_out[0]["Larynx"], "mean", 1) for p in plans])
    assert 100 * np.mean(scores > calibration.flag_above) == approx(percent, rel=0.15, abs=1.5)


def test_a_fifth_of_a_library_does_not_hide_behind_its_own_scatter():
    """Their agreement scores are about 8, under the fixed limit of 10."""
    poor = poor_sparing(*scattered(200, 0, lambda index: 4 * ERROR * (index % 5 == 0)))
    assert sum(map(bool, poor[::5])) >= 37
    assert sum(bool(found) for index, found in enumerate(poor) if index % 5) <= 4
    assert sum(map(bool, poor_sparing(*scattered(200, 1)))) <= 8


def test_training_names_a_poor_plan_also_without_refining(demo, tmp_path):
    cohort = shutil.copytree(demo / "library", tmp_path / "cohort")
    spoil_sparing(cohort / "phantom-04", "Bladder", 18)
    result = run("train", cohort, "--protocol", "prostate", "--method", "svdl-median", "-o", tmp_path / "m")
    (line,) = [line for line in result.err.splitlines() if "poor sparing" in line]
    assert result.status == 0 and "phantom-04" in line and "BLADDER" in line and "--refine" in result.err
    assert not load_model(tmp_path / "m").validation.refined
