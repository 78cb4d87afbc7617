"""The window and the self-test on DICOM files."""

import getpass
from collections.abc import Sequence
from pathlib import Path

from ...adapters.dicom.export import Export
from ...adapters.dicom.stored_dvhs import stored_measure
from ...core.analysis.self_test import Compared, self_test
from ...core.errors import InputError
from ...core.records import PlanRecords
from ..members import Exported, exported
from ..settling import Settled
from .site import Site
from .sitting import Sitting


def _one(paths: Sequence[Path], settled: Settled) -> Exported:
    members = exported(paths, settled)
    if len(members) > 1:
        raise InputError(f"These are {len(members)} cases. Name one.")
    return members[0]


def sitting_on_files(paths: Sequence[Path], models: Path | None, folder: Path | None, settled: Settled) -> Sitting:
    """Without models or a site, those in the current folder are proposed."""
    member, site = _one(paths, settled), folder and Site.open(folder)
    system = member.open()
    case, measure = system.read_case(), stored_measure(Export(member.source))
    records = site and PlanRecords(site.records, system.name, getpass.getuser(), case.patient_id, case.plan_label)
    return Sitting(system, models or (site.models if site else Path()), measure, site, records, member.choices)


def self_test_of_files(paths: Sequence[Path]) -> list[Compared]:
    export = Export(_one(paths, Settled()).source)
    return list(self_test(export.read_case(for_planning=False), export.read_dose().dose, stored_measure(export)))
