"""A case whose volumes and DVHs have closed forms: a ball inside a larger one, in a dose that is linear in space."""

import numpy as np
from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian, generate_uid

RADIUS_MM = 25.0


def ball_cc(radius_mm):
    return 4 / 3 * np.pi * radius_mm**3 / 1000


def _item(**fields):
    item = Dataset()
    item.update(fields)
    return item


def _save(data, path):
    data.update({"SOPClassUID": generate_uid(), "SOPInstanceUID": generate_uid(), "PatientID": "ball"})
    data.ensure_file_meta()
    data.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    data.save_as(path, enforce_file_format=True)


def _contours(radius):
    turn = np.exp(2j * np.pi * np.arange(64) / 64)
    for z in np.arange(1 - radius, radius, 2):
        ring = turn * np.sqrt(radius**2 - z**2)
        points = np.column_stack([ring.real, ring.imag, np.full(64, z)]).round(2)
        yield _item(ContourGeometricType="CLOSED_PLANAR", ContourData=points.ravel().tolist())


def write_ball(folder, position="HFS", arc=True):
    """The ball is prescribed 50 Gy in 25 fractions. The dose is 50 + 0.3 x + 0.4 z Gy, a slope of 0.5 Gy per mm."""
    folder.mkdir(parents=True)
    rois = [(1, "Ball", "PTV", RADIUS_MM), (2, "Body", "EXTERNAL", 41.0)]
    structures = _item(
        StructureSetROISequence=[_item(ROINumber=n, ROIName=name) for n, name, _, _ in rois],
        RTROIObservationsSequence=[_item(ReferencedROINumber=n, RTROIInterpretedType=kind) for n, _, kind, _ in rois],
        ROIContourSequence=[_item(ReferencedROINumber=n, ContourSequence=list(_contours(r))) for n, _, _, r in rois],
    )
    _save(structures, folder / "RS.dcm")
    points = [_item(GantryAngle=181, GantryRotationDirection="CW"), _item(GantryAngle=179 if arc else 181)]
    plan = _item(
        DoseReferenceSequence=[_item(ReferencedROINumber=1, TargetPrescriptionDose=50)],
        FractionGroupSequence=[_item(NumberOfFractionsPlanned=25)],
        BeamSequence=[_item(BeamNumber=1, ControlPointSequence=points)],
        PatientSetupSequence=[_item(PatientPosition=position)],
    )
    _save(plan, folder / "RP.dcm")
    z, _, x = np.mgrid[-44:45:2, -46:47:2, -48:49:2]
    dose = _item(
        ImagePositionPatient=[-48, -46, -44],
        ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
        PixelSpacing=[2, 2],
        GridFrameOffsetVector=list(range(0, 89, 2)),
        DoseGridScaling=0.1,
    )
    dose.set_pixel_data((500 + 3 * x + 4 * z).astype(np.uint16), "MONOCHROME2", 16)
    _save(dose, folder / "RD.dcm")
    return folder
