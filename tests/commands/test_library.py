import csv
import io
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pydicom
import pytest
from building import change_dose, editing, rename
from running import COMMAND, killed_at, read, run, run_apart

from priorplan.adapters.dicom import files
from priorplan.core.library import store
from priorplan.core.library.entry import parse_date
from priorplan.core.models.model_file import load_model
from priorplan.core.protocol.choices import Choices
from priorplan.plugin.inputs.cases import exported
from priorplan.plugin.inputs.choices import ChoiceSources
from priorplan.plugin.inputs.protocols import load_protocol

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and resource limits")


def plans(library, *options):
    return {plan["name"]: plan for plan in run("library", "list", library, "--json", *options).json["plans"]}


def name_of(library, folder):
    return run("library", "find", library, folder).out.splitlines()[1].split()[0]


def all_bytes(library):
    return {path: path.read_bytes() for path in library.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def filled(demo, tmp_path_factory):
    library = tmp_path_factory.mktemp("filled") / "library"
    assert "New: 12" in run("library", "add", library, demo / "library", "--protocol", "prostate").out
    return library


@pytest.fixture
def library(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "library")


def test_adding_is_incremental_and_knows_a_duplicate_by_its_content(library, demo, case, tmp_path):
    before = all_bytes(library)
    assert "New: 0; duplicates: 0; added before: 12" in run("library", "add", library, demo / "library").out
    assert all_bytes(library) == before
    for path in case.iterdir():
        with editing(path) as dataset:
            dataset.PatientID = "anonymized"
            for element in dataset.iterall():
                element.value = "2" + element.value[1:] if element.keyword.endswith("InstanceUID") else element.value
    rename(case, "Rectum", "Rektum")
    bad = shutil.copytree(case, tmp_path / "bad")
    (bad / "RD.dcm").unlink()
    result = run("library", "add", library, bad, case)
    assert result.is_refusal("bad") and "no dose" in result.err and "New: 0; duplicates: 1" in result.out
    assert len(plans(library)) == 12


def test_a_second_run_opens_only_the_cases_that_are_new_or_changed(demo, tmp_path, monkeypatch):
    def copy(number, name):
        return shutil.copytree(demo / f"library/phantom-0{number}", tmp_path / "exports" / name)

    def add(*options):
        opened.clear()
        return run("library", "add", tmp_path / "plans", tmp_path / "exports", "--protocol", "prostate", *options)

    opened, modality_of = set(), files.modality_of
    monkeypatch.setattr(files, "modality_of", lambda path: opened.add(path.parent) or modality_of(path))
    kept, split = copy(3, "2025/a/export"), copy(2, "2026/b")
    for path in list(split.iterdir()):
        (split / path.stem).mkdir()
        path.rename(split / path.stem / path.name)
    assert "New: 2;" in add().out
    assert "New: 0; duplicates: 0; added before: 2" in add("--match", "Rectum=Rectum").out and not opened

    (new := copy(1, "2026/c/export")).joinpath("RD.dcm").rename(tmp_path / "RD.dcm")
    assert f"{new}: passed over" in add().err and opened == {new}
    (tmp_path / "RD.dcm").rename(new / "RD.dcm")
    assert "New: 1; duplicates: 0; added before: 2" in add().out and opened == {new}
    (split / "RD/RD.dcm").touch()
    assert "New: 0; duplicates: 1; added before: 2" in add().out and not opened & {kept, new}

    for path in (demo / "library/phantom-04").iterdir():
        shutil.copy(path, kept.parent)  # a case in a folder above one that is known
    assert "New: 1; duplicates: 0; added before: 3" in add().out
    run("library", "remove", tmp_path / "plans", name_of(tmp_path / "plans", kept))
    assert "New: 1; duplicates: 0; added before: 3" in add().out
    assert add("--match", "Rectum=Rctum").is_refusal("Rctum")


def test_it_holds_pseudonyms_and_still_finds_a_source_that_has_moved(library, demo, cohort):
    content = b"".join(all_bytes(library).values()) + b"".join(map(bytes, library.rglob("*.npz")))
    content += json.dumps([store.serialization.unpack(path) for path in library.rglob("*.npz")], default=str).encode()
    dataset = pydicom.dcmread(cohort / "phantom-05/RP.dcm")
    for secret in ("phantom", "Synthetic", str(demo), dataset.SOPInstanceUID, dataset.FrameOfReferenceUID):
        assert secret.encode() not in content
    name = name_of(library, demo / "library/phantom-05")
    assert run("library", "find", library, cohort, "--plan", name).out.split()[-1] == str(cohort / "phantom-05")
    assert run("library", "find", library, cohort / "phantom-04", "--plan", name).is_refusal(name)


def test_tags_exclusions_and_removal_select_what_is_trained_on(library, tmp_path):
    names = list(plans(library))
    assert run("library", "tag", library, *names[:7], "--tag", "kind=Pareto", "--tag", "planner=A, B").status == 0
    assert run("library", "tag", library, names[8], "nobody", "--tag", "kind=pareto").is_refusal("'nobody'")
    assert run("library", "tag", library, names[0], "--tag", "date=1/2/2026").is_refusal("year-month-day")
    assert run("library", "exclude", library, names[0], "--reason", "Hip implant").status == 0
    assert run("library", "remove", library, names[1]).status == 0
    assert len(list(library.rglob("*.npz"))) == 22
    assert list(plans(library, "--where", "kind=pareto", "--where", "planner=a, b")) == [names[0], *names[2:7]]
    assert list(plans(library, "--where", "kind!=pareto")) == names[7:]
    assert plans(library)[names[0]]["excluded"] == "Hip implant"
    dates = sorted(plan["tags"]["date"] for plan in plans(library).values())
    assert len(plans(library, "--since", dates[2], "--until", dates[5])) == 4
    result = run("train", library, "--where", "kind=pareto", "--method", "svdl-median", "-o", tmp_path / "a")
    assert result.status == 0 and load_model(tmp_path / "a").validation.plans == 5
    assert run("train", library, "--where", "planner=C", "-o", tmp_path / "a").is_refusal("No plan is selected")


def test_a_library_gives_the_model_that_its_exports_give(library, model_path, tmp_path):
    assert run("train", library, "-o", tmp_path / "a").status == 0
    assert (tmp_path / "a").read_bytes() == model_path.read_bytes()


def test_geometry_is_computed_once_even_for_leave_one_out(library, tmp_path):
    shutil.rmtree(library / "cases")
    result = run(
        "validate", library, "--leave-one-out", "--method", "ovh-regression", "--no-learning-curve", "-o", tmp_path
    )
    assert result.status == 0 and read(tmp_path / "validation.json")["plans"] == 12


def test_rule_11_boosts_replans_and_compromised_coverage_are_marked(library, case, demo, tmp_path):
    change_dose(case, lambda gy, _: 0.93 * gy)
    boost = shutil.copytree(demo / "new-patient", tmp_path / "boost")
    change_dose(boost, lambda gy, mask: 20 * mask("PTV"))
    with editing(boost / "RP.dcm") as rp:
        rp.DoseReferenceSequence[0].TargetPrescriptionDose, rp.FractionGroupSequence[0].NumberOfFractionsPlanned = (
            20,
            10,
        )
    assert run("library", "add", library, case, boost).status == 0
    found = plans(library)
    assert found[name_of(library, case)]["marks"] == ["compromised coverage", "replan"]
    assert found[name_of(library, demo / "library/phantom-03")]["marks"] == ["replan"]
    assert (found[name_of(library, boost)]["marks"], found[name_of(library, boost)]["status"]) == (
        ["boost"],
        "unsettled",
    )
    assert len(plans(library, "--where", "mark!=replan", "--where", "mark!=boost")) == 11


def test_a_newer_library_is_refused_by_name(library):
    with closing(sqlite3.connect(library / "library.sqlite")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("delete",)
        database.execute("PRAGMA user_version = 3")
    assert run("library", "list", library).is_refusal("format 3", "newer")


KILLED_IN_TRANSACTION = """
import os, signal, sqlite3
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
connect, inserts = sqlite3.connect, []
def watched(*arguments, **options):
    database = connect(*arguments, **options)
    def trace(sql):
        inserts.extend([sql] * sql.startswith("INSERT OR REPLACE"))
        if len(inserts) == 3:
            os.kill(os.getpid(), signal.SIGKILL)
    database.set_trace_callback(trace)
    return database
sqlite3.connect = watched"""

DISK_FILLS = """
import itertools, os, resource
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
calls, fsync = itertools.count(1), os.fsync
os.fsync = lambda file: next(calls) == {} and resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)) or fsync(file)"""


@on_linux
@pytest.mark.parametrize(
    "mishap",
    [killed_at("fsync", 5), killed_at("replace", 6), KILLED_IN_TRANSACTION, DISK_FILLS.format(5), DISK_FILLS.format(6)],
    ids=["kill in a case", "kill in its geometry", "kill in the catalogue", "full in a case", "full in the catalogue"],
)
def test_it_survives_a_mishap_and_resumes(demo, tmp_path, mishap):
    library, cases = tmp_path / "library", sorted((demo / "library").iterdir())[:5]
    result = run_apart("library", "add", library, *cases, "--protocol", "prostate", before=mishap)
    assert result.status == (-signal.SIGKILL if "SIGKILL" in mishap else 2) and "unexpectedly" not in result.err
    assert [plan["status"] for plan in plans(library).values()] == ["ready"] * 2
    assert "New: 3; duplicates: 0; added before: 2" in run("library", "add", library, *cases).out
    assert run("train", library, "--method", "ovh-neighbours", "-o", tmp_path / "a").status == 0


def test_two_processes_fill_one_library_at_once(demo, tmp_path):
    library, cases = tmp_path / "library", sorted((demo / "library").iterdir())
    command = [*COMMAND, "library", "add", library, "--protocol", "prostate"]
    running = [
        subprocess.Popen([*command, *part], stdout=subprocess.PIPE, text=True) for part in (cases[:7], cases[2:9])
    ]
    printed = [process.communicate()[0] for process in running]
    assert [process.returncode for process in running] == [0, 0]
    assert sum(int(text.split()[1].rstrip(";")) for text in printed) == len(plans(library)) == 9
    assert len(list((library / "cases").glob("*.npz"))) == 9


@pytest.fixture(scope="module")
def messy(demo, tmp_path_factory):
    """Three plans: one with an ambiguous organ, one without prescription and fractions, one with awkward names."""
    root = tmp_path_factory.mktemp("messy")
    cases = [shutil.copytree(demo / "library" / f"phantom-0{n}", root / f"case{n}") for n in (3, 6, 9)]
    rename(cases[0], "PenileBulb", "Rektum")
    with editing(cases[1] / "RP.dcm") as rp:
        del rp.DoseReferenceSequence, rp.FractionGroupSequence[0].NumberOfFractionsPlanned
    for old, new in {"BODY": "=1+1", "Rectum": "1-2", "Bladder": "Blase; „voll“", "PenileBulb": "SEPT1"}.items():
        rename(cases[2], old, new)
    result = run("library", "add", root / "library", *cases, "--protocol", "prostate")
    assert result.status == 0 and "1 ready, 2 unsettled" in result.out
    assert run("library", "export", root / "library", "-o", root / "table.csv").status == 0
    return root, [name_of(root / "library", case) for case in cases]


def edited_rows(messy):
    root, names = messy
    rows = {row["plan"]: row for row in csv.DictReader(io.StringIO((root / "table.csv").read_text("utf-8-sig")))}
    ambiguous, bare, awkward = (rows[name] for name in names)
    assert (ambiguous["Rectum"], ambiguous["candidates"]) == ("", "Rectum: Rectum | Rektum")
    assert (bare["target 1"], bare["dose 1 [Gy]"], bare["fractions"]) == ("PTV_7800", "", "")
    assert awkward["Body"] == "'=1+1" and not any(
        cell[:1] in "=+-@" for row in rows.values() for cell in row.values() if cell
    )
    ambiguous |= {"Rectum": "rectum", "PenileBulb": "Rektum", "not spared": "Bladder", "date": "31.03.2026"}
    bare |= {"dose 1 [Gy]": "77.5", "fractions": "39", "include": "No", "reason": "Trial, arm 2", "kind": "Pareto"}
    awkward |= {"Rectum": "'1-2", "Bladder": "Blase; „voll“", "PenileBulb": "SEPT1", "Femur_Head_R": "none"}
    return [list(ambiguous), *(list(row.values()) for row in rows.values())]


def saved(rows, delimiter=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


AS_SAVED = {
    "plain": lambda rows: saved(rows, lineterminator="\n"),
    "german": lambda rows: "\ufeff" + saved([[cell.replace("77.5", "77,5") for cell in row] for row in rows], ";"),
    "title and empty rows": lambda rows: saved([["Plan review, March"], [], rows[0], [""] * 9, *rows[1:], []], ";"),
    "tabs, reordered, quoted": lambda rows: saved([row[::-1] for row in rows], "\t", quoting=csv.QUOTE_ALL),
    "capitals and spaces": lambda rows: saved([[f" {cell.upper()} " for cell in rows[0]], *rows[:0:-1]]),
}


@pytest.mark.parametrize("variant", AS_SAVED)
def test_plans_are_settled_in_one_table(messy, tmp_path, variant):
    library = shutil.copytree(messy[0] / "library", tmp_path / "library")
    (tmp_path / "edited.csv").write_bytes(AS_SAVED[variant](edited_rows(messy)).encode())
    assert (
        "Changed: 3. The library has 2 ready, 0 unsettled, 1 excluded"
        in run("library", "import", library, tmp_path / "edited.csv").out
    )
    ambiguous, bare, awkward = (plans(library)[name] for name in messy[1])
    assert ambiguous["review"]["matches"]["PenileBulb"] == ["Rektum"] and ambiguous["tags"]["date"] == "2026-03-31"
    assert bare["review"]["targets_gy"] == {"PTV_7800": 77.5} and not bare["review"]["problem"]
    assert (bare["excluded"], bare["tags"]["kind"]) == ("Trial, arm 2", "pareto")
    matches = awkward["review"]["matches"]
    assert [matches[slot] for slot in ("Rectum", "Bladder", "Femur_Head_R")] == [["1-2"], ["Blase; „voll“"], []]
    run("library", "export", library, "--semicolons", "-o", tmp_path / "again.csv")
    assert "'SEPT1" in (tmp_path / "again.csv").read_text("utf-8")
    for table in ("again.csv", "edited.csv"):
        assert "Changed: 0" in run("library", "import", library, tmp_path / table).out


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("'1-2", "02-Jan", "no structure '02-Jan'"),
        ("77.5", '"7,750"', "could mean"),
        ("77.5", "77,5", "more cells than the header"),
        ("31.03.2026", "3/4/2026", "year-month-day"),
        ('"Trial, arm 2"', "", "without a reason"),
        ("Femur_Head_R,PenileBulb,,,arcs", ",PenileBulb,,,arcs", "write 'none'"),
        ("PTV_7800,78 Gy", ",", "dose 'none'"),
        (",yes,,", ",yes,Implant,", "says yes"),
        (",No,", ",maybe,", "yes or no"),
        (",Bladder,arcs", ",Bowel,arcs", "not a structure of this protocol"),
    ],
)
def test_a_mistake_in_the_table_is_named_and_nothing_is_changed(messy, tmp_path, old, new, cause):
    text, before = saved(edited_rows(messy)), plans(messy[0] / "library")
    assert old in text
    (tmp_path / "edited.csv").write_bytes(text.replace(old, new, 1).encode())
    assert run("library", "import", messy[0] / "library", tmp_path / "edited.csv").is_refusal(", line ", cause)
    assert plans(messy[0] / "library") == before


def test_an_older_table_changes_only_what_was_edited_in_it(library, tmp_path):
    first, second, third, *_ = plans(library)
    run("library", "export", library, "-o", tmp_path / "old.csv")
    run("library", "exclude", library, first, "--reason", "Implant")
    run("library", "tag", library, second, "--tag", "kind=pareto")
    rows = list(csv.reader(io.StringIO((tmp_path / "old.csv").read_text("utf-8-sig"))))
    for planner in ("A", ""):
        rows[3][rows[0].index("planner")] = planner
        (tmp_path / "old.csv").write_text(saved(rows), "utf-8", newline="")
        assert (
            f"{third}: planner = '{planner}'\nChanged: 1."
            in run("library", "import", library, tmp_path / "old.csv").out
        )
        found = plans(library)
        assert (found[first]["excluded"], found[second]["tags"]["kind"]) == ("Implant", "pareto")
        assert found[third]["tags"].get("planner", "") == planner


def test_a_mistyped_selection_is_refused(library):
    assert run("library", "list", library, "--where", "mark!=compromised").is_refusal("compromised coverage")
    assert run("library", "list", library, "--where", "technique!=arc").is_refusal("leaves out nothing")


def test_a_corrected_export_never_gets_the_geometry_of_an_abandoned_one(case, tmp_path):
    def swap():
        for old, new in (("Rectum", "x"), ("Bladder", "Rectum"), ("x", "Bladder")):
            rename(case, old, new)

    def stage():
        system = exported([case], ChoiceSources())[0].open()
        entry = library.stage(system.read_case(), system.read_dose(), Choices(), {}).entry
        return library.prior_plan(entry, library.protocol, Choices(), None).subject.parts

    library = store.Library.create(tmp_path / "library", load_protocol("prostate"))
    swap()
    abandoned = stage()
    swap()
    assert stage()["Rectum"].volume_cc == abandoned["Bladder"].volume_cc


def test_a_patient_named_in_a_structure_is_pointed_out(case, tmp_path):
    rename(case, "PenileBulb", "Bulb prostate-phantom-03")
    assert "seems to name the patient" in run("library", "add", tmp_path / "new", case, "--protocol", "prostate").err


@pytest.mark.parametrize("text", ["2026-03-25", "2026/3/25", "25.3.2026", "25/03/2026", "3/25/2026"])
def test_a_date_with_one_reading_is_taken(text):
    assert parse_date(text).isoformat() == "2026-03-25"
