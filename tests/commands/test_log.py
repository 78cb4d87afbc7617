"""The log that a clinic sends in says where priorplan failed, and nothing of the patient."""

import re
import shutil
import subprocess
import sys

import pydicom
import pytest
from running import ROOT, run, run_apart

from priorplan.core import workflow

PATIENT = "Mustermann"
CRASH = """
from priorplan.plugin.commands import check
def crash(name, *_):
    raise KeyError(name)
check.check_and_write = crash"""


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/priorplan/priorplan.log"


def identifiers_in(case):
    for path in case.glob("*.dcm"):
        yield path.name
        for element in pydicom.dcmread(path).iterall():
            if element.VR == "UI" or element.keyword in ("PatientName", "PatientID", "ROIName", "RTPlanLabel"):
                yield str(element.value)


def test_failures_in_workers_are_logged_without_identifiers(case, model_path, log, tmp_path):
    cases = [shutil.copytree(case, tmp_path / "cohort" / f"{PATIENT} {number}") for number in (1, 2)]
    (cases[1] / "RD.dcm").unlink()
    (tmp_path / "cohort" / f"{PATIENT} packed").mkdir()
    (tmp_path / "cohort" / f"{PATIENT} packed/export.zip").touch()
    result = run_apart("check", tmp_path / "cohort", "--model", model_path, "-o", tmp_path / "out", before=CRASH)
    assert result.status == 2 and f"KeyError: '{PATIENT} 1'" in result.err and str(log) in result.err
    assert f"no case, is in: '{PATIENT} packed'" in result.err
    assert run("predict", cases[0], "--model", model_path, "-o", tmp_path / "out", "--match=Rectum=Rektum").is_refusal()
    assert run("library", "add", tmp_path / PATIENT, *cases, "--protocol", "prostate").is_refusal(PATIENT)
    text = log.read_text()
    assert all(words in text for words in ("command check: priorplan ", "Batch of 2", "KeyError", "InputError"))
    assert re.search(r"priorplan\.plugin\.commands\.check:\d+ in job", text)
    assert not [each for each in {PATIENT, "Rektum", "/", "\\", *identifiers_in(case)} if each and each in text]
    assert "priorplan.log" not in (tmp_path / "out/cohort.json").read_text()


@pytest.mark.parametrize("has_home", [True, False])
def test_a_failure_names_the_log_if_there_is_one(has_home, case, model_path, log, tmp_path, monkeypatch):
    if not has_home:
        (tmp_path / "state").touch()
    assert run("protocols").status == 0
    monkeypatch.setattr(workflow, "forecast", lambda *_, **__: 1 / 0)
    result = run("predict", case, "--model", model_path, "-o", tmp_path / "out")
    assert "unexpectedly (ZeroDivisionError" in result.err and (str(log) in result.err) == has_home


def test_the_log_stays_small(log):
    log.parent.mkdir(parents=True)
    for _ in range(2):
        log.write_text("old\n" * 125_000)
        assert run("protocols").status == 0 and log.stat().st_size < 1000
    assert sorted(path.name for path in log.parent.iterdir()) == ["priorplan.log", "priorplan.log.1"]


def test_python_writes_no_log_by_itself(case, log):
    code = f"from priorplan.plugin import api; api.dvh({str(case)!r}, ['Mean[Gy]'])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, "") and not log.exists()
