"""The main job on real anatomy, scored by the data set's own scorer.

To keep the suite short it trains on half of the plans; benchmarks/default_method.py uses all.
"""

import json
import shutil
import subprocess
import sys

import openkbp_scores
import pytest
from pytest import approx
from running import SHARED_DATA, read, run, run_apart


@pytest.fixture(scope="module")
def head_neck(training_half, tmp_path_factory):
    path = tmp_path_factory.mktemp("openkbp") / "head-neck.model"
    result = run_apart("train", *training_half, "--protocol", "head-neck", "-o", path)
    assert result.status == 0 and "98 plans" in result.out, result.err
    return path


def score(folder):
    """On the patients that it has."""
    (packed := folder.with_name("packed")).mkdir()
    for case in folder.glob("pt_*"):
        shutil.copy(SHARED_DATA / "openkbp/validation" / f"{case.name}.npz.xz", packed)
    return json.loads(subprocess.check_output([sys.executable, SHARED_DATA / "score.py", folder, packed]))


def test_predictions_on_the_validation_patients(real, head_neck, tmp_path):
    out = tmp_path / "predicted"
    assert run("predict", real / "openkbp/validation-blind", "--dose", "--model", head_neck, "-o", out).status == 0
    scores = score(out)
    assert scores["patients"] == 40 and scores["dvh_score"] <= 1.9 and scores["organ_mean_error"] <= 1.8
    assert 0.86 <= scores["band_coverage"] <= 0.94 and scores["curve_against_own_dose"] <= 0.3


def test_plans_on_the_validation_patients(real, head_neck, tmp_path):
    cases = sorted((real / "openkbp/validation-blind").iterdir())[::10]
    run("plan", *cases, "--model", head_neck, "-o", tmp_path / "plans")
    for case in cases:
        results = tmp_path / "plans" / case.name
        euds = [item for item in read(results / "objectives.json")["objectives"] if item["type"] == "max_eud"]
        assert euds
        for item in euds:
            wanted = item["alpha"] * item["c_oar"] * item["predicted_gy"]
            assert item["dose_gy"] < wanted if item["limited_by"] else item["dose_gy"] == approx(wanted)
        run("check", case, "--model", head_neck, "--dose-file", results / "dose.dcm", "-o", tmp_path / "checks")
        own, again = read(results / "qa.json"), read(tmp_path / "checks" / case.name / "qa.json")
        assert (again["flags"], again["complete"]) == (own["flags"], "SpinalCord" in own["structures"])
        assert not any(found["limit_broken"] for found in again["structures"].values())
        shutil.copytree(real / "openkbp/validation" / case.name, tmp_path / "validation" / case.name)
    scores, of_benchmarks = score(tmp_path / "plans"), openkbp_scores.score(tmp_path / "plans", tmp_path)
    assert scores["organ_mean_minus_reference"] < 0
    assert {key: of_benchmarks[key] for key in scores} == approx(scores, abs=0.0011)
