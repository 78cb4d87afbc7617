"""Batches on a real local Dask cluster, and batches that are interrupted."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from joblib import cpu_count
from running import COMMAND, read, run

from priorplan.core.library.store import Library
from priorplan.plugin.runtime.batch import WORKER_DIED, Refusal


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


def wait_for_the_end_of(process):
    """And of all that it has started. It leads a group of its own."""
    for _ in range(100):
        if subprocess.run(["pgrep", "--runstates", "RSD", "-g", str(process.pid)], capture_output=True).returncode:
            return
        time.sleep(0.1)
    os.killpg(process.pid, signal.SIGKILL)
    pytest.fail("a worker lives on")


BATCH = """
import os, signal, time
from types import SimpleNamespace
from priorplan.plugin.runtime.batch import run_batch
def job(item):
    if item.name == "fatal":
        os.kill(os.getpid(), signal.SIGKILL)
    if item.name == "endless":
        print("working", flush=True)
        time.sleep(600)
    return item.name
for result in run_batch(job, [SimpleNamespace(name=name) for name in {names}]):
    print(result)"""
on_several_cores = pytest.mark.skipif(cpu_count() < 2, reason="a batch on one core has no workers")


@on_several_cores
def test_the_workers_end_with_a_batch_that_is_killed():
    command = [sys.executable, "-c", BATCH.format(names=["endless"] * 2)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert "working" in process.stdout.readline()
        process.kill()
        wait_for_the_end_of(process)


@on_several_cores
def test_a_case_that_kills_its_worker_is_refused_and_the_batch_goes_on():
    command = [sys.executable, "-c", BATCH.format(names=["a", "b", "fatal", "c", "d"])]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines == ["a", "b", repr(Refusal("fatal", WORKER_DIED)), "c", "d"]


def test_ctrl_c_in_a_cohort_check_leaves_the_table_of_what_was_finished(cohort, model_path, tmp_path):
    command = [*COMMAND, "check", cohort, "--model", model_path, "-o", tmp_path / "out"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as process:
        finished = next(line for line in process.stderr if line.startswith("[2/12]")).split()[1].rstrip(":")
        for _ in range(3):  # an impatient user
            os.killpg(process.pid, signal.SIGINT)
            time.sleep(0.1)
        listed, said = process.communicate()
    assert process.returncode == 2 and "Stopped." in said and "Traceback" not in said, said
    names = [row["case"] for row in read(tmp_path / "out/cohort.json")["rows"]]
    assert finished in names and 2 <= len(names) < 12
    assert all(name in listed and name in (tmp_path / "out/cohort.csv").read_text("utf-8") for name in names)
    assert f"did not reach: {12 - len(names)}." in (tmp_path / "out/cohort.html").read_text("utf-8")
    wait_for_the_end_of(process)


def test_ctrl_c_stops_a_batch_cleanly_and_the_next_run_goes_on(cohort, tmp_path):
    arguments = ["library", "add", str(tmp_path / "plans"), str(cohort), "--protocol", "prostate"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert "Adding plans: 3/12" in process.stderr.readline()
        os.killpg(process.pid, signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == 2 and "Stopped." in said and "Traceback" not in said and "Warning" not in said, said
    wait_for_the_end_of(process)
    assert "added before: 0" not in (again := run(*arguments)).out and "12 ready" in again.out
