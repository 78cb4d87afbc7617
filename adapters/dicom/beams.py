"""Which beams of an RTPLAN treat, on what machine, and whether they are modulated."""

from pydicom.dataset import Dataset

from ...core.plan.case import Machine
from ..delivery import is_named_for_imaging, machine_named

_SET_UP = ("SETUP", "OPEN_PORTFILM", "TRMT_PORTFILM", "VERIFICATION")
_MOST_FIELDS_AT_ONE_ANGLE = 3  # more are the segments of a modulated beam, stored one by one


def treatment_beams(plan: Dataset) -> list[Dataset]:
    """The beams of the fraction groups, without set-up and imaging fields.

    Where some have monitor units, those without do not treat. Before optimizing none has any, so other signs decide.
    """
    units = metersets(plan)
    beams = [
        beam
        for beam in all_beams(plan)
        if (not units or int(beam.BeamNumber) in units)
        and str(beam.get("TreatmentDeliveryType")).upper() not in _SET_UP
    ]

    def mu(beam: Dataset) -> float | None:
        return units.get(int(beam.BeamNumber))

    beams = [beam for beam in beams if not is_named_for_imaging(str(beam.get("BeamName") or ""), mu(beam))] or beams
    if metered := [beam for beam in beams if mu(beam)]:
        return metered
    beams = [beam for beam in beams if mu(beam) is None] or beams
    return [beam for beam in beams if _turns(beam) or _has_weight(beam)] or beams


def all_beams(plan: Dataset) -> list[Dataset]:
    return [*(plan.get("BeamSequence") or ()), *(plan.get("IonBeamSequence") or ())]


def metersets(plan: Dataset) -> dict[int, float | None]:
    """The monitor units of each beam that a fraction group refers to, by its number. None where none are stated."""
    units: dict[int, float | None] = {}
    for group in plan.get("FractionGroupSequence") or ():
        for item in group.get("ReferencedBeamSequence") or ():
            number, mu = int(item.ReferencedBeamNumber), item.get("BeamMeterset")
            units[number] = units.get(number) or (None if mu is None else float(mu))
    return units


def machine_of(plan: Dataset) -> Machine:
    """By the names of the maker, model and machine, or else by the distance from the source to the isocentre."""
    beams = treatment_beams(plan)
    keywords = ("Manufacturer", "ManufacturerModelName", "TreatmentMachineName")
    names = (str(each.get(keyword) or "") for each in (plan, *beams) for keyword in keywords)
    return machine_named(names, (float(beam.get("SourceAxisDistance") or 0) for beam in beams))


def is_conformal(plan: Dataset) -> bool:
    """Whether every beam has monitor units and one fixed aperture. Open fields without units await optimizing."""
    beams, units = treatment_beams(plan), metersets(plan)
    if not beams or not all(units.get(int(beam.BeamNumber)) and _has_one_aperture(beam) for beam in beams):
        return False
    directions = {(_points(beam)[0].get("GantryAngle"), _points(beam)[0].get("PatientSupportAngle")) for beam in beams}
    # A helical unit keeps its leaves' openings in private elements, so only a C-arm plan shows its modulation.
    return len(beams) <= _MOST_FIELDS_AT_ONE_ANGLE * len(directions) and machine_of(plan) == "C-arm linac"


def _points(beam: Dataset) -> list[Dataset]:
    return list(beam.get("ControlPointSequence") or beam.get("IonControlPointSequence") or ())


def _turns(beam: Dataset) -> bool:
    return any(point.get("GantryRotationDirection") in ("CW", "CC") for point in _points(beam))


def _has_weight(beam: Dataset) -> bool:
    return any(point.get("CumulativeMetersetWeight") for point in _points(beam))


def _has_one_aperture(beam: Dataset) -> bool:
    """Whether it states an aperture whose leaves stand still. A jaw may move, as in a dynamic wedge."""
    first: dict[str, object] = {}
    for point in _points(beam):
        for device in point.get("BeamLimitingDevicePositionSequence") or ():
            kind, positions = str(device.get("RTBeamLimitingDeviceType")), device.get("LeafJawPositions")
            if first.setdefault(kind, positions) != positions and kind.startswith("MLC"):
                return False
    return bool(first) and not beam.get("NumberOfCompensators")
