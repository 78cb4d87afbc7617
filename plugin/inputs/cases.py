"""The plans that a command is given, whether they are DICOM exports or lie in a library."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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
    settled: ChoiceSources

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
        return self.settled.for_case(self.source)

    def open(self, dose_file: Path | None = None) -> DicomSystem:
        return DicomSystem(self.source, dose_file)

    def prior_plan(self, protocol: ClinicalProtocol, method: type[Method] | None) -> PriorPlan:
        return read_prior_plan(self.name, self.open(), protocol, self.choices, method)

    def lies_in(self, selection: Selection) -> bool:
        """A case that cannot be read or has no date is not dropped here: its job will refuse it by name."""
        try:
            plan = Export(self.source).plan
            return not (plan and (day := plan_date(plan))) or selection.spans(day)
        except (InputError, OSError):
            return True


@dataclass(frozen=True)
class Stored:
    library: Library
    entry: Entry
    settled: ChoiceSources

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def paths(self) -> tuple[Path, ...]:
        return ()

    @property
    def choices(self) -> Choices:
        return self.settled.around(self.entry.choices)

    def open(self, dose_file: Path | None = None) -> PlanSource:
        if dose_file:
            raise InputError("--dose-file goes with DICOM files: a library holds no UIDs to tie a dose to its plan.")
        return _StoredPlan(self.library, self.entry)

    def prior_plan(self, protocol: ClinicalProtocol, method: type[Method] | None) -> PriorPlan:
        return self.library.prior_plan(self.entry, protocol, self.choices, method)


class _StoredPlan:
    def __init__(self, library: Library, entry: Entry) -> None:
        self._library, self._entry = library, entry

    @cached_property
    def _content(self) -> tuple[Case, PlannedDose]:
        return self._library.read(self._entry)

    @property
    def identity(self) -> str:
        return self._entry.digest

    def read_case(self) -> Case:
        return self._content[0]

    def read_dose(self) -> PlannedDose:
        return self._content[1]


CaseSource = Exported | Stored


def recorded(refusals: Sequence[Refusal], members: Sequence[CaseSource], *more: Path) -> list[Refusal]:
    """Returns the refusals without the names of the cases' files, or of `more`, since those may name a patient."""
    paths = {member.name: member.source.paths for member in members if isinstance(member, Exported)}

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


def exported(paths: Sequence[Path], settled: ChoiceSources) -> list[Exported]:
    if libraries := [path for path in paths if _is_library(path)]:
        raise InputError(f"{libraries[0]} is a library, and this command takes DICOM files.")
    sources = find_cases(paths)
    settled.require_used(sources)
    return [Exported(source, settled) for source in sources]


def find_members(paths: Sequence[Path], settled: ChoiceSources, selection: Selection | None = None) -> list[CaseSource]:
    """Of a library, the plans that are selected and not excluded."""
    selection, folders = selection or Selection(), [path for path in paths if not _is_library(path)]
    if folders and selection.conditions:
        raise InputError(f"--where selects by a library's tags, and {folders[0]} is not a library.")
    members: list[CaseSource] = []
    for library in (Library(path) for path in dict.fromkeys(paths) if _is_library(path)):
        entries = [entry for entry in selection.of(library.entries()) if not entry.excluded]
        members += [Stored(library, entry, settled) for entry in entries]
    if not folders:
        settled.require_among({name for m in members if isinstance(m, Stored) for name in m.entry.review.structures})
    else:
        members += [
            member for member in exported(folders, settled) if not selection.has_dates or member.lies_in(selection)
        ]
    if not members:
        raise InputError("No plan is selected. Check --where, --since and --until, and what is excluded.")
    return members
