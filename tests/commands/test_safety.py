"""Nothing lost, nothing leaked, and a quick refusal past a limit. Each run is a real process."""

import html
import re
import signal
import sys
import zipfile

import numpy as np
import pytest
from building import box, dose, editing, item, prism, rectangle, rename, save, structure_set
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from running import ROOT, killed_at, read, run, run_apart

from priorplan.core.base.input_limits import LIMITS
from priorplan.core.models.model_file import load_model

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and resource limits")


FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("name", ["plan", "check"])
@pytest.mark.parametrize("moment", ["kill", "late", "full"])
def test_earlier_results_stay_whole(case, model_path, tmp_path, name, moment):
    arguments, changed = (name, case, "--model", model_path, "-o"), ("--prescription", "PTV_7800=76Gy")
    run(*arguments, tmp_path / "old")
    run(*arguments, tmp_path / "new", *changed)
    old, new = visible(tmp_path / "old/case"), visible(tmp_path / "new/case")
    # The late kill falls after the old files were copied to `earlier`, and the marker and one new file are in place.
    mishap = {"kill": killed_at("fsync", 2), "late": killed_at("replace", len(old) + 3), "full": FULL_DISK}[moment]
    result = run_apart(*arguments, tmp_path / "old", *changed, before=mishap, timeout=120)
    assert result.is_refusal("cannot be written") if mishap == FULL_DISK else result.status == -signal.SIGKILL
    after = visible(tmp_path / "old/case")
    assert old != new and after.keys() == old.keys() and all(after[file] in (old[file], new[file]) for file in after)
    assert visible(tmp_path / "old/case/earlier") == old != after if moment == "late" else after == old


@pytest.mark.parametrize("mishap", [killed_at("fsync", 1), FULL_DISK], ids=["kill", "full"])
def test_an_earlier_model_stays_whole(demo, model_path, tmp_path, mishap):
    (tmp_path / "ours.model").write_bytes(model_path.read_bytes())
    cases = sorted((demo / "library").iterdir())[:6]
    in_one_process = f"import os; os.environ['LOKY_MAX_CPU_COUNT'] = '1'\n{mishap}"
    options = "--protocol", "prostate", "-o", tmp_path / "ours.model"
    result = run_apart("train", *cases, *options, before=in_one_process)
    assert result.is_refusal("cannot be written") if mishap == FULL_DISK else result.status == -signal.SIGKILL
    assert list(visible(tmp_path)) == ["ours.model"] and load_model(tmp_path / "ours.model").validation.plans == 12


def test_a_name_stays_text_in_every_output(case, model_path, tmp_path):
    names = {"Rectum": "<script>alert(1)</script>", "Bladder": "=1+1", "PenileBulb": "[/b]{{7*7}}$\\frac$\x1b[2J"}
    for old, new in names.items():
        rename(case, old, new)
    matches = [f"--match={old}={new}" for old, new in names.items()]
    result = run("plan", case, "--model", model_path, "-o", tmp_path / "out", "--objectives", "protocol", *matches)
    page = (tmp_path / "out/case/report.html").read_text(encoding="utf-8")
    assert "<script" not in page and all(name in html.unescape(page) for name in names.values())
    for file in ("prediction.json", "qa.json"):
        assert set(names.values()) <= set(read(tmp_path / "out/case" / file)["structures"])
    for printed in (result.out, run("dvh", case).out, run("inspect", case).out):
        assert names["Rectum"] in printed and "\x1b" not in printed


def test_no_command_opens_a_connection_or_prints_an_identifier(demo, case, tmp_path):
    watch = """
import atexit, os, sys, traceback
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
# Where requests is installed, pydicom imports it, and its urllib3 asks whether the machine has IPv6. Nothing is sent.
def is_probe(event):
    callers = {frame.name for frame in traceback.extract_stack()}
    return event in ("socket.__new__", "socket.bind") and "_has_ipv6" in callers
sys.addaudithook(lambda event, _: event.startswith("socket.") and not is_probe(event) and os._exit(99))
atexit.register(lambda: "logfire" in sys.modules and os._exit(98))"""
    secrets = {"PatientName": "Zyxwv^Quux", "PatientID": "ID987654", "PatientBirthDate": "19430219"}
    for path in case.iterdir():
        with editing(path) as dataset:
            dataset.update(item(**secrets))
    model, cohort = tmp_path / "ours.model", [case, *sorted((demo / "library").iterdir())[4:8]]
    for arguments in (
        ("train", *cohort, "--protocol", "prostate", "-o", model),
        ("plan", case, "--model", model, "-o", tmp_path / "out"),
        ("dvh", case),
        ("inspect", case),
    ):
        result = run_apart(*arguments, before=watch)
        assert result.status in (0, 1), result.err
        assert not re.search(r"Zyxwv|987654|19430219|\d\.\d+\.\d+\.\d+\.\d", result.out + result.err)
    stored = [*map(zipfile.ZipFile(model).read, zipfile.ZipFile(model).namelist())]
    stored += [path.read_bytes() for path in (tmp_path / "out/case").glob("*.json")]
    assert not re.search(rb"Zyxwv|ID987654|[^\d.]19430219", b"".join(stored))


def refused_under_caps(*arguments):
    """Within 2 GB of address space and 20 s of processor time."""
    caps = """
import os, resource
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))"""
    return run_apart(*arguments, before=caps, timeout=120)


def raw_contour(text):
    contour = item(ContourGeometricType="CLOSED_PLANAR")
    contour["ContourData"] = RawDataElement(Tag("ContourData"), "DS", len(text), text, 0, True, True)
    contour.set_original_encoding(True, True, "iso8859")
    return contour


SQUARE = rectangle(0, 9, 0, 9)
TOO_MUCH = {
    "voxels in a dose grid": lambda: {"RD": dose(Rows=5000, Columns=5000)},
    "structures": lambda: {"RS": structure_set({f"S{n}": [] for n in range(1001)})},
    "contours": lambda: {"RS": structure_set({"Many": [item()] * 200_001})},
    "contour points": lambda: {"RS": structure_set({"Dense": [raw_contour(b"1\\" * 30_000_005 + b"1 ")]})},
    "planes in a structure": lambda: {"RS": structure_set({"Thin": prism(SQUARE, np.arange(5001) / 20)})},
    "mm from the origin": lambda: {"RS": structure_set({"Far": prism(rectangle(0, 1e9, 0, 9), [0, 2])})},
    "litres in the box around a structure": lambda: {
        "RS": structure_set({"Huge": prism(rectangle(-4000, 4000, -4000, 4000), range(0, 100, 2))})
    },
    "outline crossings in a structure": lambda: {
        "RS": structure_set({"Box": box(), "Scribble": [raw_contour(b"0\\0\\0\\9\\90\\0\\" * 100_000 + b"9\\0\\0 ")]})
    },
}


@pytest.mark.parametrize("limit", TOO_MUCH)
def test_dicom_past_a_limit(tmp_path, limit):
    save(tmp_path, **{"RS": structure_set({"Box": box()}), "RD": dose()} | TOO_MUCH[limit]())
    assert refused_under_caps("dvh", tmp_path).is_refusal(limit, f"the limit is {LIMITS[limit]:,}")


def test_a_file_past_the_limit(case):
    with (case / "RD.dcm").open("ab") as file:
        file.truncate(LIMITS["bytes in a DICOM file"] + 1)
    assert refused_under_caps("dvh", case).is_refusal("RD.dcm", "bytes in a DICOM file")


def test_a_model_that_unpacks_past_the_limit(case, tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("model.json", bytes(LIMITS["bytes in a model, unpacked"] + 1))
    assert refused_under_caps("check", case, "--model", tmp_path / "bomb", "-o", tmp_path).is_refusal("unpacked")


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a: " + "[" * 150_000, "levels of nesting"), ("#" * 200_001, "bytes in a YAML file"), (LAUGHS, "references")],
    ids=["deep", "large", "self-multiplying"],
)
def test_yaml_past_a_limit(tmp_path, text, cause):
    (tmp_path / "ours.yaml").write_text(text)
    assert refused_under_caps("protocols", tmp_path / "ours.yaml").is_refusal("ours.yaml", cause)


def test_the_manual_states_every_limit():
    manual = (ROOT / "docs/files.md").read_text(encoding="utf-8")
    assert [name for name, limit in LIMITS.items() if f"| {name} | {limit:,} |" not in manual] == []
