"""No output replaces an input, a file of another kind, an earlier result, or what another process has written."""

import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from building import change_dose, editing, rename
from running import read, run

from priorplan.core.audit.audit_log import PlanRecords, all_events
from priorplan.core.base import atomic_write as storage
from priorplan.core.base.errors import InputError
from priorplan.core.library.store import Library
from priorplan.core.models.model_file import load_model
from priorplan.core.protocol.choices import Choices
from priorplan.plugin import api
from priorplan.plugin.cli import clinic
from priorplan.plugin.commands import library_table
from priorplan.plugin.commands import train as training
from priorplan.plugin.commands.model_output import decide
from priorplan.plugin.inputs.cases import exported
from priorplan.plugin.inputs.choices import ChoiceSources
from priorplan.plugin.installation import install as installing
from priorplan.plugin.installation.saved_corrections import remember
from priorplan.plugin.installation.site import Site
from priorplan.plugin.reports.result_folder import ResultFolder

QUICKLY = ("--protocol", "prostate", "--method", "ovh-minimum")


@pytest.fixture(autouse=True)
def in_one_process(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


@pytest.fixture
def ours(model_path, tmp_path):
    return shutil.copy(model_path, tmp_path / "ours.model")


@pytest.fixture
def five(demo):
    return sorted((demo / "library").iterdir())[:5]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def meanwhile(monkeypatch, module, name, other):
    """`other` happens when the module calls that function."""
    original = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: (other(), original(*given))[1])


def test_no_run_loses_a_result_of_the_runs_before_it(case, model_path, tmp_path):
    change_dose(case, lambda gy, mask: gy + 8 * (mask("Bladder") & ~mask("PTV")))
    results, arguments = tmp_path / "out/case", (case, "--model", model_path, "-o", tmp_path / "out")
    assert run("check", *arguments).status == 1
    for command, *options in (
        ("plan",),
        ("check",),
        ("check", "--not-spared", "Bladder"),
        ("predict", "--dose", "--export"),
        ("check", "--dose-file", results / "dose.dcm"),
        ("eligibility",),
        ("eligibility", "--prescription", "PTV_7800=74Gy"),
    ):
        before = contents(results)
        assert run(command, *arguments, *options).status in (0, 1)
        after = contents(results)
        assert set(before.values()) <= set(after.values())
        assert all(after[path] == before[path] for path in before if path.parent != results)
    assert read(results / "earlier/qa.json")["structures"]["Bladder"]["flagged"]
    run(command, *arguments, *options)
    assert contents(results) == after  # the same result again is not kept twice


def test_a_result_is_not_written_through_a_link_or_among_another_patients(tmp_path):
    first, second = (ResultFolder(tmp_path / "case", patient, ()) for patient in "AB")
    first.write({"qa.json": b"A"}, "model")
    with pytest.raises(InputError, match="another patient"):
        second.write({"qa.json": b"B"}, "model")
    (tmp_path / "RD.dcm").write_bytes(b"clinical")
    (tmp_path / "case/dose.dcm").symlink_to(tmp_path / "RD.dcm")
    first.write({"dose.dcm": b"trial"}, "model")
    assert (tmp_path / "RD.dcm").read_bytes() == b"clinical" and (tmp_path / "case/dose.dcm").read_bytes() == b"trial"


def test_no_output_replaces_an_input_or_a_file_of_another_kind(case, ours, five, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("protocols", "prostate", "-o", "ours.yaml")
    run("library", "add", "plans", case, "--protocol", "prostate")
    run("check", case, "--model", ours, "-o", "out")
    for name in ("theirs/report.html", "theirs/study.html", "theirs/cohort.html", "theirs/case/qa.json"):
        storage.write_file(tmp_path / name, b"<title>Validation</title>")
    shutil.copytree(case, "clinic/new-patient")
    with editing(tmp_path / "clinic/new-patient/RS.dcm") as dataset:
        dataset.PatientID = "4711"
    (tmp_path / "link").symlink_to("ours.yaml")
    (tmp_path / "cut.model").write_bytes(ours.read_bytes()[:-9])
    before = contents(tmp_path)
    models = ("ours.yaml", "link", "case/RD.dcm", "plans/library.sqlite", "out/case/qa.json", "cut.model")
    for arguments in (
        *(("train", *five, "--protocol", "ours.yaml", "-o", out) for out in models),
        *(("model", "amend", ours, "--protocol", "ours.yaml", "-o", out) for out in ("ours.yaml", "ours.model")),
        *(("validate", *five, *QUICKLY, "-o", out) for out in ("theirs", "out/case")),
        *(("compare", *five[:2], "--protocol", "prostate", "-o", out) for out in ("theirs", "out/case")),
        ("study", case, "--model", ours, "-o", "theirs"),
        ("check", *five, "--model", ours, "-o", "theirs"),
        ("predict", case, "--model", ours, "-o", "theirs"),
        ("library", "export", "plans", "-o", "ours.yaml"),
        ("protocols", "lung", "-o", "ours.model"),
        ("pareto", "plans", "-o", "plans"),
        ("demo", "-o", "clinic"),
    ):
        assert run(*arguments).is_refusal("Choose another"), arguments
    with pytest.raises(InputError, match="is no model"):
        api.train("plans", "ours.yaml", protocol="ours.yaml")
    assert {path for path, content in contents(tmp_path).items() if before[path] != content} <= {
        tmp_path / "plans/library.sqlite"  # it notes each table that is exported
    }
    assert len(Library(tmp_path / "plans").entries()) == 1


def test_a_report_that_is_replaced_is_kept(five, tmp_path):
    for second in five[1:3]:
        before = set(contents(tmp_path).values())
        assert run("compare", five[0], second, "--protocol", "prostate", "-o", tmp_path).status == 0
    assert before == set(contents(tmp_path / "earlier").values())
    assert run("validate", *five, *QUICKLY, "-o", tmp_path).is_refusal("report.html", "another kind")


def test_an_approval_during_training_is_kept_and_so_is_the_new_model(ours, five, tmp_path, monkeypatch):
    meanwhile(monkeypatch, training, "encode_model", lambda: decide(ours, "approved", "Physics", "prostate"))
    result = run("train", *five, *QUICKLY, "-o", ours)
    (new,) = tmp_path.glob("ours-*.model")
    assert result.is_refusal("meanwhile", new.name)
    assert load_model(ours).state == "approved" and load_model(new).validation.plans == 5


def test_decisions_at_once_are_all_kept(ours, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (link := tmp_path / "elsewhere/current.model").symlink_to(ours)
    decisions = [(ours, "approved", "A"), (link, "retired", "B"), (ours, "retired", "C"), (link, "approved", "D")]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: decide(*each, "reason"), decisions))
    assert sorted(decision.by for decision in load_model(ours).decisions) == list("ABCD")


def test_a_decision_goes_through_a_link_and_keeps_the_files_mode(ours, tmp_path):
    (link := tmp_path / "current.model").symlink_to(ours.name)
    ours.chmod(0o440)
    retire = ("model", "retire", link, "--by", "Physics", "--reason", "New linac")
    assert run(*retire).status == 0
    assert link.is_symlink() and load_model(ours).state == "retired" and stat.S_IMODE(ours.stat().st_mode) == 0o440
    os.link(ours, tmp_path / "twin.model")
    assert run(*retire).is_refusal("hard link")


def test_a_lock_that_is_never_freed_is_named(ours, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_WAIT_S", 0.1)
    with storage.locked(tmp_path), ThreadPoolExecutor(1) as pool, pytest.raises(InputError, match="Another priorplan"):
        pool.submit(decide, ours, "approved", "Physics", "prostate").result()


def test_an_import_does_not_undo_an_exclusion_made_meanwhile(case, tmp_path, monkeypatch):
    run("library", "add", tmp_path / "plans", case, "--protocol", "prostate")
    library = Library(tmp_path / "plans")
    name = library.entries()[0].name
    (tmp_path / "table.csv").write_text(f"plan,planner\n{name},AB\n")
    with monkeypatch.context() as patch:
        meanwhile(patch, library_table, "run_batch", lambda: library.update([name], lambda e: e.changed(excluded="x")))
        assert run("library", "import", library.root, tmp_path / "table.csv").is_refusal("meanwhile")
    assert run("library", "import", library.root, tmp_path / "table.csv").status == 0
    assert [(entry.excluded, entry.tags["planner"]) for entry in library.entries()] == [("x", "AB")]


def test_a_library_lists_no_plan_whose_file_was_removed_meanwhile(case, model, tmp_path):
    library, system = Library.create(tmp_path / "plans", model.protocol), exported([case], ChoiceSources())[0].open()
    first, second = (library.stage(system.read_case(), system.read_dose(), Choices(), {}) for _ in range(2))
    library.remove([library.commit(first, "first")[0]])
    with pytest.raises(InputError, match="removed"):
        library.commit(second, "second")
    assert library.entries() == []


def test_records_written_at_once_are_all_kept(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda who: PlanRecords(tmp_path, "TPS", who, "4711", "plan").add("check", {}), "ABCDEFGH"))
    assert sorted(event.who for event in all_events(tmp_path)) == list("ABCDEFGH")


def test_installations_at_once_keep_each_others_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(installing, "warm_caches", lambda site, python: None)
    settings = [{name: tmp_path / name} for name in ("models", "records")]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda own: clinic.install(clinic.System.raystation, tmp_path / "site", **own), settings))
    site = Site.open(tmp_path / "site")
    assert (site.models, site.records) == (tmp_path / "models", tmp_path / "records")


def test_a_correction_that_another_planner_has_remembered_is_kept(case, model, tmp_path):
    rename(case, "Rectum", "Structure 7")
    planned = exported([case], ChoiceSources())[0].open().read_case()
    for planner in ("First", "Second"):
        remember(tmp_path, planned, model.protocol, Choices(match={"Rectum": ("Structure 7",)}), planner)
    assert ["First" in path.read_text() for path in tmp_path.glob("remembered/earlier/*.yaml")] == [True]
