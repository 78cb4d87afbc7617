"""Clicks an installed button in a double. The test process is the engine, at the far end of the shell's real pipes."""

import os
import shutil
import site as site_folders
import socket
import sys
import sysconfig
import venv
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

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
SUPPORT = Path(__file__).resolve().parent
_FORECASTS = {}


def engine(folder, code, has_priorplan=False):
    """Makes a Python that runs `code` first whenever it is started as a button's engine, and returns its path."""
    venv.create(folder, symlinks=os.name != "nt")
    places = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    lines = [f"import site; site.addsitedir({path!a})" for path in site_folders.getsitepackages() if has_priorplan]
    lines.append("import sys; 'priorplan.plugin.button' in sys.orig_argv and __import__('stand_in')")
    Path(places["purelib"], "stand_in.pth").write_text("\n".join(lines), encoding="ascii")
    Path(places["purelib"], "stand_in.py").write_text(code, encoding="utf-8")
    return Path(places["scripts"], "python.exe" if os.name == "nt" else "python")


def relay(folder):
    """Makes an engine that passes the shell's pipes on to `Clinic.raw_pipes`."""
    return engine(folder, (SUPPORT / "relay.py").read_text(encoding="utf-8"))


def engine_with_hands(folder, steps):
    """Makes the real engine, whose window is worked by the code `steps` once it is filled, and then closed."""
    code = f"import sys; sys.path.append({str(SUPPORT)!r}); import at_the_window; at_the_window.work({steps!r})"
    return engine(folder, code, has_priorplan=True)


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
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.settimeout(60)
            self.tps.click(button or button_of(self.kind, self.site), env={"TEST_PORT": server.getsockname()[1]})
            with server.accept()[0] as replies, server.accept()[0] as requests:
                requests.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                return replies.makefile("rb"), requests.makefile("wb")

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
