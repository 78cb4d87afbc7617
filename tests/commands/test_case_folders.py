"""No folder stops a cohort, or vanishes from it."""

import os
import shutil
import sys

import pytest
from running import read, run, run_apart

from priorplan.adapters.dicom.sources import find_cases
from priorplan.plugin import api

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="makes symbolic links")

BAD = {"broken": "cannot be followed", "closed": "Permission denied", "loop": "a loop", "self": "cannot be followed"}


@pytest.fixture
def exports(demo, tmp_path, monkeypatch):
    """A linked case, one nested in another, and four folders that give no files."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    root = tmp_path / "exports"
    for number, name in enumerate(("plain", "plain/nested", "closed"), 1):
        shutil.copytree(demo / f"library/phantom-0{number}", root / name)
    for name, target in {"linked": demo / "library/phantom-04", "broken": "gone", "loop": ".", "self": "self"}.items():
        (root / name).symlink_to(target)

    def scandir(path, original=os.scandir):  # permissions do not bind the superuser
        if str(path).endswith("closed"):
            raise PermissionError(13, "Permission denied", str(path))
        return original(path)

    monkeypatch.setattr(os, "scandir", scandir)
    monkeypatch.setattr(os, "access", lambda path, mode, own=os.access: "closed" not in str(path) and own(path, mode))
    return root


def assert_named(text):
    for name, cause in BAD.items():
        assert [line for line in text.splitlines() if f"{name}: " in line and cause in line], text


@pytest.mark.parametrize("one_by_one", [False, True])
def test_check_judges_or_names_every_folder(exports, model_path, tmp_path, one_by_one):
    given = [exports / name for name in ("plain", "linked", "broken", "closed", "self")] if one_by_one else [exports]
    result = run("check", *given, "--model", model_path, "-o", tmp_path / "out", "--since", "2020-01-01")
    rows = {row["case"]: row["result"] for row in read(tmp_path / "out/cohort.json")["rows"]}
    assert result.status == 2 and "unexpectedly" not in result.err
    assert {name for name, said in rows.items() if said != "Refused"} == {"plain", "nested", "linked"}
    assert {name for name, said in rows.items() if said == "Refused"} == set(BAD) - ({"loop"} if one_by_one else set())


def test_a_library_takes_or_names_every_folder_at_every_run(exports, demo, tmp_path):
    add = ("library", "add", tmp_path / "plans", exports, "--protocol", "prostate")
    for counts in ("New: 3;", "New: 0;"):
        result = run(*add)
        assert result.is_refusal(*BAD) and counts in result.out
        assert_named(result.err)
    (exports / "later").symlink_to(demo / "library/phantom-05")
    assert set(api.add_to_library(tmp_path / "plans", exports)) == set(BAD)
    assert "later" in run("library", "find", tmp_path / "plans", exports).out


def test_the_other_commands_name_them_too(exports, demo, model_path, tmp_path):
    more = [demo / f"library/phantom-0{number}" for number in (5, 6)]
    learning = ("--protocol", "prostate", "--method", "ovh-minimum")
    for arguments in (
        ("train", exports, *more, *learning, "-o", tmp_path / "ours.model"),
        ("eligibility", exports, "--model", model_path, "-o", tmp_path / "out"),
    ):
        result = run(*arguments)
        assert result.status == 2
        assert_named(result.err)
    assert (tmp_path / "ours.model").is_file() and (tmp_path / "out/linked/eligibility.json").is_file()
    result = run("inspect", exports)
    assert result.status == 2 and all(f"{name}: ready for nothing" in result.out for name in BAD)
    assert run("dvh", exports / "broken").is_refusal("broken", "cannot be followed")


def test_a_file_that_leads_nowhere_refuses_only_its_case_and_is_not_recorded(case, demo, model_path, tmp_path):
    (case / "RD.dcm").unlink()
    (case / "RD.MRN4711.dcm").symlink_to("gone")
    (tmp_path / "empty").mkdir()
    cases = case, tmp_path / "empty", demo / "library/phantom-04"
    result = run("library", "add", tmp_path / "plans", *cases, "--protocol", "prostate")
    assert result.is_refusal("case", "empty") and "RD.MRN4711.dcm cannot be read" in result.err
    assert "New: 1" in result.out
    assert run("check", *cases, "--model", model_path, "-o", tmp_path / "out").status == 2
    assert "MRN4711" not in (tmp_path / "out/cohort.json").read_text(encoding="utf-8")


def test_every_case_gets_a_name_of_its_own_that_can_be_stored(case, tmp_path):
    names = ("pt", "PT", os.fsdecode(b"M\xfcller"), os.fsdecode(b"M\xf6ller"))
    (root := tmp_path / "all").mkdir()
    for name in names:
        (root / name).symlink_to(case)
    found = [source.name.casefold().encode() for source in find_cases([root])]
    assert len(set(found)) == len(names)


def test_a_folder_without_a_case_is_told_and_our_results_are_not(case, tmp_path, model_path):
    shutil.copytree(case, tmp_path / "second")
    (tmp_path / "packed").mkdir()
    (tmp_path / "packed/export.zip").touch()
    for gy in (78, 76, 74):
        run("predict", case, "--dose", "--model", model_path, "-o", tmp_path / "out", f"--prescription=PTV_7800={gy}Gy")
    shutil.copytree(case, tmp_path / "out/case/put-here")
    assert (tmp_path / "out/case/earlier/2/dose.dcm").is_file()
    assert {source.name for source in find_cases([tmp_path])} == {"case", "second", "put-here"}
    told = run_apart("dvh", tmp_path).err.splitlines()
    assert told[:-1] == ["No DICOM structure set, plan or dose, and so no case, is in: 'packed'."]
