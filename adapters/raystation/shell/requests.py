"""Answers the engine's requests. Nothing here saves the patient."""

from __future__ import annotations

import getpass
import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ...link import frames
from . import reading, writing
from .plan import OpenPlan, Refusal

_OLDEST = 12  # 11B
_READS = {
    "plan": reading.plan,
    "structures": reading.structures,
    "voxels": reading.voxels,
    "dose": reading.dose,
    "other_plans": reading.other_plans,
    "measure": reading.measure,
    "objectives": writing.objectives,
}


def _text(error: Exception) -> str:
    return str(getattr(error, "Message", None) or error).strip().split("\n")[0].rstrip(".")


def _query(database: Any, patient: str, use_index: bool) -> list[Any]:
    """Finds patients by ID. Only the index service knows a secondary database, and it may lack recent patients."""
    found = database.QueryPatientInfo(Filter={"PatientID": f"^{re.escape(patient)}$"}, UseIndexService=use_index)
    return [info for info in found if info["PatientID"] == patient]


class Shell:
    def __init__(self, is_harvest: bool) -> None:
        # Before 2025, a clinic's own folder may go by the newer name.
        is_newer = find_spec("raystation") and hasattr(import_module("raystation"), "get_current")
        self._api: Any = import_module("raystation" if is_newer else "connect")
        self._is_harvest, self._has_opened = is_harvest, False
        self._harvested: OpenPlan | None = None
        self._changes: list[str] = []

    def written(self) -> str:
        if not self._changes:
            return "Nothing was written."
        return f"Before that: {'; '.join(self._changes)}. Click again to see the plan's state, or to undo."

    def answer(self, message: dict[str, Any]) -> bytes:
        try:
            reply = self._answer(**message)
            return frames.encode(*reply) if isinstance(reply, tuple) else frames.encode(reply)
        except Refusal as error:
            return frames.encode({"refused": str(error)})
        except Exception as error:  # RayStation's own arrive as .NET exceptions of any type
            return frames.encode({"refused": f"RayStation failed at '{message.get('request')}': {_text(error)}."})

    def _answer(self, request: str, **arguments: Any) -> Any:
        if request in _READS:
            return _READS[request](self._plan(), **arguments)
        if request == "hello":
            return self._hello()
        if request == "open" and self._is_harvest:
            self._open(**arguments)
        elif request in ("write", "optimize") and not self._is_harvest:
            self._change(request, **arguments)
        elif request != "goodbye":
            raise Refusal(f"The request '{request}' is not allowed here.")
        return {}

    def _current(self, name: str) -> Any:
        try:
            return self._api.get_current(name)
        except Exception:  # it raises where there is no such object
            return None

    def _hello(self) -> dict[str, str]:
        ui = self._current("ui")
        version = "" if ui is None else str(ui.GetApplicationVersion())
        if version and int(version.split(".")[0]) < _OLDEST:
            raise Refusal(f"RayStation {version} is too old; priorplan needs 11B or later.")
        if self._is_harvest and not self._has_opened and self._current("Patient") is not None:
            raise Refusal("Close the patient first: a harvest opens other patients in its place.")
        return {"system": "RayStation", "version": version, "user": getpass.getuser()}

    def _plan(self) -> OpenPlan:
        if self._is_harvest and self._harvested:
            return self._harvested
        patient, case, plan = (self._current(name) for name in ("Patient", "Case", "Plan"))
        if patient is None or case is None or plan is None:
            raise Refusal("Open a patient and a plan, and click again.")
        return OpenPlan(patient, case, plan)

    def _open(self, patient: str, course: str, plan: str) -> None:
        self._hello()
        self._harvested, self._has_opened = None, True
        database = self._api.get_current("PatientDB")
        found = _query(database, patient, use_index=False) or _query(database, patient, use_index=True)
        if len(found) != 1:
            raise Refusal(f"{len(found)} patients have this ID.")
        try:
            loaded = database.LoadPatient(PatientInfo=found[0], AllowPatientUpgrade=False)  # an upgrade is a write
        except Exception as error:
            cure = "If an older version saved this patient, open and save it in RayStation first."
            raise Refusal(f"RayStation did not open the patient: {_text(error)}. {cure}") from error
        plans = [
            OpenPlan(loaded, case, each)
            for case in loaded.Cases
            for each in case.TreatmentPlans
            if each.Name == plan and course in ("", case.CaseName)
        ]
        if len(plans) != 1:
            raise Refusal(f"The patient has {len(plans)} plans of this name{' in this case' if course else ''}.")
        self._harvested = plans[0]

    def _change(self, request: str, revision: str, **edit: Any) -> None:
        plan = self._plan()
        writing.require_writable(plan, revision)
        if request == "write":
            writing.require_sound(plan, **edit)
        self._changes.append(f"{'a change of objectives' if request == 'write' else 'an optimization'} failed half way")
        if request == "write":
            with self._api.CompositeAction("priorplan"):
                writing.write(plan, **edit)
            self._changes[-1] = writing.summary(**edit)
        else:
            writing.optimize(plan, edit["reset"] is True)
            self._changes[-1] = "the plan was optimized"
