"""Doses of single beams, and reading a case back."""

from building import PLAN_UID, dose, item, slope

from priorplan.adapters.dicom.export import Export
from priorplan.adapters.dicom.sources import find_cases


def beam_dose(number, share):
    group = item(ReferencedBeamSequence=[item(ReferencedBeamNumber=number)])
    reference = item(ReferencedSOPInstanceUID=PLAN_UID, ReferencedFractionGroupSequence=[group])
    return dose(lambda *at: share * slope(*at), DoseSummationType="BEAM", ReferencedRTPlanSequence=[reference])


def read_case(folder):
    return Export(find_cases([folder])[0]).read_case()
