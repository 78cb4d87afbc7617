"""Reads RS.dcm, RP.dcm and RD.dcm into plain data, in mm and Gy."""

import numpy as np
import pydicom

CONTOUR_DATA = 0x30060050


def _points(contour):
    value = contour.get_item(CONTOUR_DATA).value
    # Splitting the raw text is many times faster than pydicom's object per number.
    numbers = value.rstrip(b"\0 ").split(b"\\") if isinstance(value, bytes) else value
    return np.array([float(number) for number in numbers]).reshape(-1, 3)


def read_structures(path):
    """The structure set's description, and the points of all its contours as one (n, 3) array."""
    data = pydicom.dcmread(path, force=True)
    types = {
        int(item.ReferencedROINumber): str(item.get("RTROIInterpretedType") or "")
        for item in data.get("RTROIObservationsSequence", [])
    }
    drawn = {int(item.ReferencedROINumber): item.get("ContourSequence", []) for item in data.ROIContourSequence}
    structures, polygons, start = [], [], 0
    for roi in data.StructureSetROISequence:
        number = int(roi.ROINumber)
        own = [_points(item) for item in drawn.get(number, []) if item.ContourGeometricType.startswith("CLOSED")]
        sizes = [len(polygon) for polygon in own]
        structures.append(
            {"name": str(roi.ROIName), "number": number, "type": types.get(number, ""), "start": start, "sizes": sizes}
        )
        polygons += own
        start += sum(sizes)
    points = np.concatenate(polygons) if polygons else np.zeros((1, 3))
    planes = np.unique(np.round(points[:, 2], 3))
    gaps = np.diff(planes)
    gaps = gaps[gaps > 0.1]
    spacing = 3.0
    if len(gaps):
        span = planes[-1] - planes[0]
        spacing = span / np.round(gaps / gaps.min()).sum()
    frames = data.get("ReferencedFrameOfReferenceSequence")
    return {
        "uid": str(data.SOPInstanceUID),
        "frame": str(frames[0].FrameOfReferenceUID) if frames else "",
        "patient": str(data.get("PatientID", "")),
        "last_name": str(data.get("PatientName", "")).split("^")[0],
        "low": points.min(axis=0).tolist(),
        "high": points.max(axis=0).tolist(),
        "spacing": float(spacing),
        "structures": structures,
    }, points


def _beam(beam, meterset):
    current = {"GantryAngle": 0.0, "PatientSupportAngle": 0.0, "BeamLimitingDeviceAngle": 0.0}
    current["CumulativeMetersetWeight"] = 0.0
    sequence = beam.get("ControlPointSequence") or beam.IonControlPointSequence
    points = []
    for point in sequence:
        current.update({key: float(point.get(key)) for key in current if point.get(key) not in (None, "")})
        points.append(dict(zip(("gantry", "couch", "collimator", "weight"), current.values(), strict=True)))
    first = sequence[0]
    turning = len({point["gantry"] for point in points}) > 1
    return {
        "number": int(beam.BeamNumber),
        "name": str(beam.get("BeamName") or f"Field {beam.BeamNumber}"),
        "setup": beam.get("TreatmentDeliveryType") == "SETUP",
        "machine": str(beam.get("TreatmentMachineName") or "Linac1"),
        "energy": f"{float(first.get('NominalBeamEnergy') or 6):g}",
        "distance": float(beam.get("SourceAxisDistance") or 1000),
        "isocenter": [float(value) for value in first.get("IsocenterPosition") or (0, 0, 0)],
        "rotation": str(first.get("GantryRotationDirection") or "NONE") if turning else "NONE",
        "meterset": meterset,
        "points": points,
    }


def read_plan(path, structures):
    data = pydicom.dcmread(path, force=True)
    names = {structure["number"]: structure["name"] for structure in structures}
    group = (data.get("FractionGroupSequence") or [{}])[0]
    metersets = {
        int(item.ReferencedBeamNumber): float(item.get("BeamMeterset") or 0)
        for item in group.get("ReferencedBeamSequence", [])
    }
    prescriptions = [
        {
            "structure": names.get(int(item.get("ReferencedROINumber") or -1)),
            "description": str(item.get("DoseReferenceDescription") or "Site"),
            "dose": float(item.TargetPrescriptionDose),
        }
        for item in data.get("DoseReferenceSequence", [])
        if item.get("TargetPrescriptionDose")
    ]
    beams = data.get("BeamSequence") or data.get("IonBeamSequence") or []
    return {
        "uid": str(data.SOPInstanceUID),
        "position": str((data.get("PatientSetupSequence") or [{}])[0].get("PatientPosition") or "HFS"),
        "fractions": int(group.get("NumberOfFractionsPlanned") or 0) or None,
        "prescriptions": prescriptions,
        "beams": [_beam(beam, metersets.get(int(beam.BeamNumber), 0.0)) for beam in beams],
    }


def read_dose(path):
    """The grid (first voxel's centre, step and size along x, y, z, all ascending) and the dose as [z, y, x]."""
    data = pydicom.dcmread(path, force=True)
    values = data.pixel_array.reshape(-1, data.Rows, data.Columns) * float(data.DoseGridScaling)
    row, column = np.array(data.ImageOrientationPatient, float).reshape(2, 3)
    gaps = np.diff(np.array(data.GridFrameOffsetVector, float))
    if np.ptp(gaps) > 0.02:
        raise ValueError(f"{path}: planning systems keep dose on evenly spaced planes")
    between_rows, between_columns = map(float, data.PixelSpacing)
    strides = np.array([np.cross(row, column) * gaps.mean(), column * between_rows, row * between_columns])
    order = [int(np.abs(strides[:, axis]).argmax()) for axis in (2, 1, 0)]
    values, step = values.transpose(order), strides[order[::-1]].diagonal()
    size = np.array(values.shape[::-1])
    origin = np.array(data.ImagePositionPatient, float) + np.minimum(step, 0) * (size - 1)
    values = np.flip(values, [2 - axis for axis in range(3) if step[axis] < 0])
    return {"origin": origin.tolist(), "step": np.abs(step).tolist(), "size": size.tolist()}, values
