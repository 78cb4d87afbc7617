"""Several programs at the same files: two writers of a library, locks, and readers that hold a result open."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from running import read, run, run_installed

from priorplan.adapters.dicom.sources import RESULTS_MARKER
from priorplan.adapters.dicom.synthetic import case_files
from priorplan.core.base import atomic_write
from priorplan.core.base.errors import InputError
from priorplan.core.dosimetry.dose import Dose
from priorplan.core.library.store import Library

on_windows = pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to replace a file that is open")


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*.*")
        if path.is_file() and path.suffix != ".lock"
    }


def test_two_writers_fill_one_library(phantom, clinic_files, tmp_path):
    case, dose = phantom
    cases = [tmp_path / f"Fall {number} é" for number in (1, 2, 3)]
    for number, folder in enumerate(cases):
        own = replace(case, patient_id=f"phantom {number}"), Dose(dose.grid, dose.gy * (1 + number / 100))
        atomic_write.write_files(folder, case_files(*own))
    root = clinic_files / "Bibliothèque"

    def add(own):
        return run_installed("library", "add", root, *own, "--protocol", "prostate")

    with ThreadPoolExecutor() as writers:
        results = list(writers.map(add, (cases[:2], [cases[2], cases[1]])))
    assert [result.status for result in results] == [0, 0], results
    assert sorted(result.out.split("New: ")[1][0] for result in results) == ["1", "2"]
    library = Library(root)
    entries = library.entries()
    assert len(entries) == 3 and sorted(os.listdir(root / "cases")) == sorted(entry.file for entry in entries)
    assert all(library.prior_plan(entry, library.protocol, entry.choices, None).achieved for entry in entries)
    assert not list(root.rglob(".priorplan-*"))


@pytest.fixture(scope="module")
def earlier_run(clinic_files):
    out = clinic_files / "Résultats"
    assert run("predict", clinic_files / "case", "--model", clinic_files / "prostate.model", "-o", out).status == 0
    return out


@pytest.fixture
def results(earlier_run, tmp_path):
    return shutil.copytree(earlier_run, tmp_path / "Résultats") / "case"


def predict_again(clinic_files, results):
    options = "--model", clinic_files / "prostate.model", "--prescription", "PTV 78Gy=76Gy", "-o", results.parent
    return run("predict", clinic_files / "case", *options)


def test_results_are_replaced_once_their_reader_lets_go(clinic_files, results, monkeypatch):
    old, sleep = contents(results), atomic_write.sleep
    with (results / "report.html").open("rb") as reader:
        # The reader lets go only when the writer has been refused, and waits.
        monkeypatch.setattr(atomic_write, "sleep", lambda seconds: (reader.close(), sleep(seconds)))
        done = predict_again(clinic_files, results)
        assert done.status == 0, done.err
        assert reader.closed == (os.name == "nt")
    assert contents(results / "earlier") == {name: held for name, held in old.items() if name != RESULTS_MARKER}
    assert all((results / name).read_bytes() != old[name] for name in ("report.html", "objectives.json"))
    assert read(results / "objectives.json")["objectives"] and not list(results.rglob(".priorplan-" + "?" * 32))


@on_windows
def test_no_result_changes_if_a_reader_never_lets_go(clinic_files, results, monkeypatch):
    monkeypatch.setattr(atomic_write, "_READER_WAIT_S", 0.5)
    old = contents(results)
    with (results / "report.html").open("rb"):
        done = predict_again(clinic_files, results)
    assert done.is_refusal("report.html", "open in another program", "Close it")
    assert contents(results) == old


@on_windows
@pytest.mark.parametrize("names", [["held.txt"], ["first.txt", "held.txt"]])
def test_a_write_waits_for_a_reader_and_is_all_or_nothing(names, tmp_path, monkeypatch):
    atomic_write.write_files(tmp_path, old := dict.fromkeys(names, b"old"))
    new = dict.fromkeys(names, b"new")
    with (tmp_path / "held.txt").open("rb") as reader:
        with monkeypatch.context() as impatient, pytest.raises(InputError, match=r"held.txt .* open in another"):
            impatient.setattr(atomic_write, "_READER_WAIT_S", 0.2)
            atomic_write.write_files(tmp_path, new)
        assert contents(tmp_path) == old and sorted(os.listdir(tmp_path)) == names
        threading.Timer(0.5, reader.close).start()
        atomic_write.write_files(tmp_path, new)
    assert contents(tmp_path) == new


HOLDS_THE_LOCK = """
import os, sys
from pathlib import Path
from priorplan.core.base.atomic_write import locked
with locked(Path(sys.argv[1])):
    print(os.getpid(), flush=True)
    sys.stdin.read()"""


def test_a_lock_keeps_others_out_until_its_holder_is_killed(tmp_path, monkeypatch):
    command = [sys.executable, "-c", HOLDS_THE_LOCK, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        pid = int(holder.stdout.readline())
        with monkeypatch.context() as impatient, pytest.raises(InputError, match="Another priorplan has been writing"):
            impatient.setattr(atomic_write, "_WAIT_S", 0.3)
            atomic_write.create_files(tmp_path, {"new.txt": b"new"}, "")
        os.kill(pid, 9)
        atomic_write.create_files(tmp_path, {"new.txt": b"new"}, "")
    assert contents(tmp_path) == {"new.txt": b"new"}
