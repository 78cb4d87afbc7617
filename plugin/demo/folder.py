"""Keeps the demo from writing over a clinic's own files."""

from pathlib import Path

from ...adapters.dicom.files import identify
from ...core.base.errors import InputError

_WRITTEN = ("library*/phantom-*/R[SPD].dcm", "new-patient/R[SPD].dcm", "poor-plan/R[SPD].dcm")


def require_room_for_demo(out: Path, site: str) -> None:
    """Refuses a folder in which the demo would replace a patient's files, or a model that no demo has written."""
    cases = [path for pattern in _WRITTEN for path in out.glob(pattern)]
    models = [] if cases else list(out.glob(f"{site}*.model"))
    if others := [*models, *(path for path in cases if not _is_phantom(path))]:
        raise InputError(f"{others[0]} is not from a demo, and would be replaced. Choose another -o.")


def _is_phantom(path: Path) -> bool:
    file = identify(path)
    return file is not None and "-phantom-" in file.text("PatientID")
