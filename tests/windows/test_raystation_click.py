"""The installation, and a click in the RayStation double from the installed button to the real engine's window."""

import ctypes
import json
import os
import shutil

import linking
import pytest
from running import run, run_installed

DAY = """
import json
seen = {}
for button, label in (("Apply", "told"), ("Check plan", "verdict"), ("Undo", "told")):
    hands.press(button)
    seen[button] = hands.text(label) + hands.text("error")
Path(os.environ["TEST_SAW"]).write_text(json.dumps(seen | {"title": hands.text("title")}))"""
FAILING = """
import sys
sys.modules["priorplan.plugin.window"] = type(sys)("Besançon")"""
IS_WINE = os.name == "nt" and hasattr(ctypes.windll.ntdll, "wine_get_version")
PATIENT = "Müller-Łukasz 7"


@pytest.fixture(scope="module")
def site(clinic_files):
    site, python = clinic_files / "the site", linking.engine_with_hands(clinic_files / "the engine", DAY)
    done = run_installed("install", "raystation", site, "--python", python, "--records", clinic_files / "Einträge")
    assert done.status == 0 and "priorplan_button.py" in done.out, done.err
    shutil.copy(clinic_files / "prostate.model", site / "models")
    return site


def test_doctor_passes_the_installation(site):
    found = run_installed("doctor", "--site", site)
    assert found.status == 0, found.out + found.err
    assert all(f"ok   {name}" in found.out for name in ("Window", "Buttons", "Records", "prostate.model"))
    assert "Einträge" in found.out and "Zoë Müller" in found.out


@pytest.mark.skipif(not IS_WINE, reason="only Wine can hide one of the system's DLLs")
def test_doctor_names_a_dll_that_qt_lacks():
    import winreg

    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, r"Software\Wine\DllOverrides") as overrides:
        winreg.SetValueEx(overrides, "dwrite", 0, winreg.REG_SZ, "")
        try:
            found = run_installed("doctor")
        finally:
            winreg.DeleteValue(overrides, "dwrite")
    assert found.status == 2 and "FAIL Window: Qt does not start: this Windows lacks dwrite.dll." in found.out


def test_a_click_applies_checks_and_undoes(site, clinic_files, tmp_path):
    theirs = linking.own("raystation", "rectum", 40)
    plan = {"dicom": clinic_files / "case", "patient": PATIENT, "objectives": [theirs]}
    with linking.double("raystation-11B", tmp_path / "scenario", None, plan) as tps:
        before = tps.state()
        tps.click(site / "priorplan_button.py", env={"TEST_SAW": tmp_path / "saw", "XDG_CACHE_HOME": tmp_path})
        assert tps.wait(300) is None
        after = tps.state()
    saw = json.loads((tmp_path / "saw").read_text())
    assert PATIENT in saw["title"] and "objectives are in the plan" in saw["Apply"]
    assert saw["Check plan"].startswith("No flags")
    assert after["edits"] > 40 and after["saves"] == 0
    assert (after["objectives"], after["structures"]) == (before["objectives"], before["structures"])

    events = run("records", "--site", site, "--patient", PATIENT, "--json").json["events"]
    assert [event["kind"] for event in events if event["kind"] != "outcome"] == ["apply", "check", "undo"]
    assert "Müller" in run_installed("records", "--site", site).out


def test_the_planner_can_read_why_the_engine_failed(clinic_files, tmp_path):
    python = linking.engine(tmp_path / "engine", FAILING, has_priorplan=True)
    site = linking.install(tmp_path / "site", python, None)
    with linking.double("raystation-2025", tmp_path / "scenario", None, {"dicom": clinic_files / "case"}) as tps:
        tps.click(site.folder / "priorplan_button.py")
        ending = tps.wait(300)
    assert "Nothing was written" in ending and "from 'Besançon'" in ending


GIVES_UP = """
import time
from priorplan.adapters.link.channel import Pipes
Pipes.inherited().lose("a reply made no sense")
time.sleep(200)"""


def test_raystation_is_free_again_while_a_failed_engine_shows_its_message(tmp_path):
    site = linking.install(tmp_path / "site", linking.engine(tmp_path / "engine", GIVES_UP, has_priorplan=True), None)
    with linking.double("raystation-11B", tmp_path / "scenario", None) as tps:
        tps.click(site.folder / "priorplan_button.py")
        assert "The engine says: a reply made no sense." in tps.wait(60)
