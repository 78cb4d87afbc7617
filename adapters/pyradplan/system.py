"""DICOM files, planned by pyRadPlan. It is imported only when it is used, since that takes seconds."""

from dataclasses import replace
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from ...core.base.errors import InputError, Notice
from ...core.dose_engine.engine import Engine
from ...core.plan.case import Case
from ..dicom.ct import Scan, find_scan
from ..dicom.sources import Source
from ..dicom.system import DicomSystem
from ..dicom.writing import Origin

VERSION, BEAMLET_MM = "0.10.2", 10.0
_SOURCE_MM = 1000.0  # from the isocentre, in its generic machine


def require_installed() -> None:
    try:
        found = version("pyRadPlan")
    except PackageNotFoundError:
        found = None
    if found != VERSION:
        there = f"version {found} is installed" if found else "it is not installed"
        raise InputError(f'This needs pyRadPlan {VERSION}, and {there}. Install the extra: pip install ".[pyradplan]"')


def pyradplan_engine(beamlet_mm: float = BEAMLET_MM, cache: Path | None = None, scan: Scan | None = None) -> Engine:
    require_installed()
    from .engine import PyRadPlan

    return PyRadPlan(beamlet_mm, cache, scan)


class PyRadPlanSystem(DicomSystem):
    name = "pyRadPlan"

    def __init__(self, source: Source, beamlet_mm: float = BEAMLET_MM, cache: Path | None = None) -> None:
        super().__init__(source)
        self._scan = find_scan(source, self._export)
        self._engine = pyradplan_engine(beamlet_mm, cache, self._scan)

    @cached_property
    def _case(self) -> Case:
        case = self._export.read_case()
        medium = "the CT, through its default density table" if self._scan else "water, since the case has no CT"
        notices = [Notice(f"pyRadPlan calculates with its generic 6 MV machine in {medium}.")]
        if any(abs(beam.source_distance_mm - _SOURCE_MM) > 1 for beam in case.beams):
            notices.append(Notice(f"pyRadPlan's source is {_SOURCE_MM:g} mm away, and the plan's is not.", True))
        return replace(case, notices=(*case.notices, *notices))

    @cached_property
    def fingerprint(self) -> str:
        slices = [str(header.SOPInstanceUID) for header in self._scan.headers] if self._scan else []
        return " ".join([super().fingerprint, VERSION, *slices])

    @property
    def origin(self) -> Origin:
        return "pyRadPlan on the CT" if self._scan else "pyRadPlan in water"
