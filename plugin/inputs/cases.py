"""The plans that a command is given, whether they are DICOM exports or lie in a library."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...adapters.dicom.export import Export
from ...adapters.dicom.files import without_file_names
from ...adapters.dicom.plan import plan_date
from ...adapters.dicom.sources import Source, as_unicode, find_cases
from ...adapters.dicom.system import DicomSystem
from ...core.base.errors import InputError
from ...core.library.catalogue import is_library
from ...core.library.entry import Entry, Selection
from ...core.library.store import Library
from ...core.methods.base import Method, PriorPlan
from ...core.plan.case import Case, PlannedDose
from ...core.plan.planning_system import PlanSource
from ...core.protocol.choices import Choices
from ...core.protocol.schema import ClinicalProtocol
from ...core.workflow import read_prior_plan
from ..runtime.batch import SEND_THE_LOG, Refusal
from .choices import ChoiceSources


@dataclass(frozen=True)
class Exported:
    source: Source
    choice_sources: ChoiceSources

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def paths(self) -> tuple[Path, ...]:
        """Its files, without links that lead nowhere."""
        return tuple(filter(os.path.exists, self.source.paths))

    @property
    def problem(self) -> str:
        return self.source.problem

    @property
    def choices(self) -> Choices:
        return self.choice_sources.for_case(self.source)

    def open(self, dose_file: Path | None = None) -> DicomSystem:
        return DicomSystem(self.source, dose_file)

    def prior_plan(self, protocol: ClinicalProtocol, method: type[Method] | None) -> PriorPlan:
        return read_prior_plan(self.name, self.open(), protocol, self.choices, method)

    def lies_in(self, selection: Selection) -> bool:
        """Returns whether its date is in the range. Without a readable date it is, so that its job can refuse it."""
        try:
            plan = Export(self.source).plan
            return not (plan and (day := plan_date(plan))) or selection.spans(day)
        except (InputError, OSError):
            return True


@dataclass(frozen=True)
class Stored:
    library: Library
    entry: Entry
    choice_sources: ChoiceSources

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def paths(self) -> tuple[Path, ...]:
        return ()

    @property
    def choices(self) -> Choices:
        return self.choice_sources.around(self.entry.choices)

    def open(self, dose_file: Path | None = None) -> PlanSource:
        if dose_file:
            raise InputError("--dose-file goes with DICOM files: a library holds no UIDs to tie a dose to its plan.")
        return _StoredPlan(self.entry.digest, *self.library.read(self.entry))

    def prior_plan(self, protocol: ClinicalProtocol, method: type[Method] | None) -> PriorPlan:
        return self.library.prior_plan(self.entry, protocol, self.choices, method)


@dataclass(frozen=True)
class _StoredPlan:
    identity: str
    case: Case
    planned: PlannedDose

    def read_case(self) -> Case:
        return self.case

    def read_dose(self) -> PlannedDose:
        return self.planned


CaseSource = Exported | Stored


def recorded(refusals: Sequence[Refusal], cases: Sequence[CaseSource], *more: Path) -> list[Refusal]:
    """Returns the refusals without the names of the cases' files, or of `more`, since those may name a patient."""
    paths = {case.name: case.source.paths for case in cases if isinstance(case, Exported)}

    def cleaned(refusal: Refusal) -> str:
        reason = refusal.reason.partition(SEND_THE_LOG)[0]
        return as_unicode(without_file_names(reason, [*paths.get(refusal.case, ()), *more]))

    return [Refusal(each.case, cleaned(each)) for each in refusals]


def _is_library(path: Path) -> bool:
    """A folder that cannot be entered is taken for a case, and refused by name."""
    try:
        return is_library(path)
    except OSError:
        return False


def exported(paths: Sequence[Path], choice_sources: ChoiceSources) -> list[Exported]:
    """Returns the cases in DICOM files and folders. It refuses a library."""
    if libraries := [path for path in paths if _is_library(path)]:
        raise InputError(f"{libraries[0]} is a library, and this command takes DICOM files.")
    sources = find_cases(paths)
    choice_sources.require_used(sources)
    return [Exported(source, choice_sources) for source in sources]


def cases_in(
    paths: Sequence[Path], choice_sources: ChoiceSources, selection: Selection | None = None
) -> list[CaseSource]:
    """Returns the selected cases in folder trees and libraries, without those that a library excludes."""
    selection, folders = selection or Selection(), [path for path in paths if not _is_library(path)]
    if folders and selection.conditions:
        raise InputError(f"--where selects by a library's tags, and {folders[0]} is not a library.")
    cases: list[CaseSource] = []
    for library in (Library(path) for path in dict.fromkeys(paths) if _is_library(path)):
        entries = [entry for entry in selection.of(library.entries()) if not entry.excluded]
        cases += [Stored(library, entry, choice_sources) for entry in entries]
    if not folders:
        choice_sources.require_among(
            {name for c in cases if isinstance(c, Stored) for name in c.entry.review.structures}
        )
    else:
        cases += [
            case for case in exported(folders, choice_sources) if not selection.has_dates or case.lies_in(selection)
        ]
    if not cases:
        raise InputError("No plan is selected. Check --where, --since and --until, and what is excluded.")
    return cases
