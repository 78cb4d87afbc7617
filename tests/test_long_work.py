"""Batches on a real local Dask cluster, and batches that are interrupted."""

import os
import shutil
import signal
import subprocess
import time

import pytest
from running import COMMAND, run

from priorplan.core.library.store import Library


@pytest.fixture
def few(demo, tmp_path, monkeypatch):
    for name in ("phantom-01", "phantom-02", "phantom-03"):
        shutil.copytree(demo / "library" / name, tmp_path / "few" / name)
    (tmp_path / "few/phantom-02/RD.dcm").unlink()
    return tmp_path / "few"


def test_a_cluster_gives_what_one_machine_gives(few, model_path, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed", reason="the extra 'cluster' is not installed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path / "dask"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster:
        monkeypatch.chdir(tmp_path)  # the workers stay where they were
        said = {}
        for name, more in {"here": [], "there": ["--scheduler", cluster.scheduler_address]}.items():
            added = run("library", "add", f"{name}-library", "few", "--protocol", "prostate", *more)
            assert added.is_refusal("phantom-02") and "New: 2" in added.out
            said[name] = run("check", "few", "--model", model_path, "-o", name, *more)
        assert cluster.scheduler.n_tasks >= 6
    assert said["there"].status == 2 and "phantom-01: Warning: This case was in the model's" in said["there"].err
    for name in ("cohort.csv", "phantom-01/qa.json", "phantom-03/report.html"):
        assert (tmp_path / "here" / name).read_bytes() == (tmp_path / "there" / name).read_bytes()
    here, there = (Library(tmp_path / f"{name}-library").entries() for name in said)
    assert {each.digest: each.review for each in here} == {each.digest: each.review for each in there}
    assert run("check", "few", "--model", model_path, "-o", "x", "--scheduler", "nonsense://").is_refusal("reached")


def test_ctrl_c_stops_a_batch_cleanly_and_the_next_run_goes_on(cohort, tmp_path):
    arguments = ["library", "add", str(tmp_path / "plans"), str(cohort), "--protocol", "prostate"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert "Adding plans: 3/12" in process.stderr.readline()
        os.killpg(process.pid, signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == 2 and "Stopped." in said and "Traceback" not in said and "Warning" not in said, said
    for _ in range(100):
        if subprocess.run(["pgrep", "--runstates", "RSD", "-g", str(process.pid)], capture_output=True).returncode:
            break
        time.sleep(0.1)
    else:
        pytest.fail("a worker lives on")
    assert "added before: 0" not in (again := run(*arguments)).out and "12 ready" in again.out
