"""Clicks an installed button in a double. The test process is the engine, at the far end of the shell's real pipes."""

import os
import shutil
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import pytest
from doubles.scenario import write_scenario
from doubles.sites import Eclipse, RayStation, build_eclipse

from priorplan.adapters.link.channel import Pipes
from priorplan.adapters.link.system import LinkedSystem
from priorplan.core import workflow
from priorplan.core.protocol.choices import Choices
from priorplan.plugin.installation.install import install_eclipse, install_raystation, site_for

KINDS = ("raystation-11B", "raystation-2025", "raystation-py38", "eclipse-Gy", "eclipse-cGy-de")
BOTH = ("raystation-11B", "eclipse-cGy-de")
RELAY = """#!/bin/sh
exec 3<&0
cat <&3 >"$TEST_PIPES/replies" 2>/dev/null &
exec cat "$TEST_PIPES/requests"
"""
_FORECASTS = {}


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


def python_38():
    if "PRIORPLAN_TEST_PYTHON38" not in os.environ:
        pytest.skip("PRIORPLAN_TEST_PYTHON38 does not name a Python 3.8 with numpy 1.19")
    return os.environ["PRIORPLAN_TEST_PYTHON38"]


def install(folder, python, esapi):
    """For RayStation and, with the double's assemblies, for Eclipse."""
    site = site_for(folder, None, None, esapi)
    install_raystation(site, python)
    if esapi:
        install_eclipse(site, python)
    return site


def double(kind, folder, esapi, *plans, **options):
    if kind.startswith("eclipse"):
        if esapi is None:
            pytest.skip("Mono is not installed")
        if (version := kind.removeprefix("eclipse-")) in ("16.1", "18.0"):
            esapi = build_eclipse(esapi / version, version)
        scenario = write_scenario(folder, *plans, dose_unit="cGy" if "cGy" in kind else "Gy", **options)
        return Eclipse(scenario, esapi, "de_DE.UTF-8" if kind.endswith("de") else None)
    python = python_38() if kind.endswith("py38") else sys.executable
    return RayStation(write_scenario(folder, *plans, **options), "2025" if "2025" in kind else "11B", python)


def button_of(kind, site):
    return site.folder / ("priorplan.esapi.dll" if kind.startswith("eclipse") else "priorplan_button.py")


class Clinic:
    """A double with a plan open, and records of its own."""

    def __init__(self, kind, tps, site, folder):
        self.kind, self.tps, self.folder = kind, tps, folder
        self.is_eclipse = kind.startswith("eclipse")
        self.site = replace(site, records=folder / "records")
        self.site.records.mkdir(exist_ok=True)

    def raw_pipes(self, button=None):
        """Replies and requests."""
        folder = Path(mkdtemp(dir=self.folder))
        for name in ("replies", "requests"):
            os.mkfifo(folder / name)
        self.tps.click(button or button_of(self.kind, self.site), env={"TEST_PIPES": str(folder)})
        return (folder / "replies").open("rb"), (folder / "requests").open("wb")

    @contextmanager
    def pipes(self, button=None):
        pipes = Pipes(*self.raw_pipes(button))
        try:
            yield pipes
        finally:
            pipes.close()
            ending = self.tps.wait()
        assert ending is None

    @contextmanager
    def click(self, button=None):
        with self.pipes(button) as pipes:
            yield LinkedSystem(pipes, self.site.records)

    def state(self):
        """What a planner would see of the plan; the order of objectives means nothing."""
        state = self.tps.state()
        assert state["saves"] == 0 and not state.get("crashed")
        return {
            "objectives": sorted(map(rounded, state["objectives"]), key=str),
            "structures": set(state["structures"]),
        }

    @property
    def objectives(self):
        return self.state()["objectives"]

    @property
    def edits(self):
        return self.tps.state()["edits"]

    def own(self, structure, gy, weight=7):
        """A planner's objective, as the double takes it."""
        return own(self.kind, structure, gy, weight)


def rounded(objective):
    return {key: round(float(v), 4) if type(v) in (int, float) else v for key, v in sorted(objective.items())}


def own(kind, structure, gy, weight=7):
    if kind.startswith("eclipse"):
        dose = gy * (100 if "cGy" in kind else 1)
        return {
            "structure": structure,
            "type": "point",
            "operator": "Upper",
            "dose": dose,
            "volume": 20,
            "priority": weight,
        }
    fields = {"DoseLevel": 100 * gy, "PercentVolume": 20, "Weight": weight}
    return {"structure": structure, "type": "MaxDvh", "constraint": False, "robust": True, **fields}


def foresee(system, model):
    return workflow.forecast(system.read_case(), model, Choices())


def foreseen(system, model):
    """Made once for all cases with the same content, for tests that are about writing and not about predicting."""
    case = system.read_case()
    shapes = [(s.name, s.role, s.shape.slabs_mm.tobytes(), s.shape.edges[1].tobytes()) for s in case.structures]
    doses = [replace(each, structure=each.structure and each.structure.name) for each in case.prescriptions]
    key = model, *shapes, *doses, repr(replace(case, structures=(), prescriptions=()))
    if key not in _FORECASTS:
        _FORECASTS[key] = foresee(system, model)
    return _FORECASTS[key]


def plan_in(system, forecast):
    workflow.apply(system, forecast)
    workflow.optimize(system, forecast.patient)


def has_mono():
    return bool(shutil.which("mcs") and shutil.which("mono"))
