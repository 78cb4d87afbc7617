import numpy as np
import pytest
from building import FRAME, ORIENTATIONS, box, editing, instance, item, plan, save, structure_set
from pydicom import uid
from pytest import approx

from priorplan.adapters.dicom.ct import find_scan
from priorplan.adapters.dicom.export import Export
from priorplan.adapters.dicom.sources import find_cases
from priorplan.core.errors import InputError
from priorplan.core.grid import Grid

GRID = Grid.of((-6, -9, -12), (4, 6, 3), (4, 4, 9))
EVERYWHERE = np.ones(GRID.shape, bool)


def ramp(x, y, z):
    return 100 + 8 * x - 4 * y + 6 * z


def write_ct(folder, field=ramp, planes=range(-21, 22, 2), position="HFS", series="1.2.9", half_mm=24, **fields):
    """Pixels of 1 mm between rows and 0.5 mm between columns, whose faces lie on whole millimetres."""
    across, down = np.reshape(ORIENTATIONS[position], (2, 3))
    r, c = (axis[..., None] for axis in np.meshgrid(np.arange(2 * half_mm), np.arange(4 * half_mm) / 2, indexing="ij"))
    for number, z in enumerate(planes):
        origin = np.array([0, 0, z]) + (0.25 - half_mm) * across + (0.5 - half_mm) * down
        hu = field(*np.moveaxis(origin + r * down + c * across, -1, 0))
        image = instance(uid.CTImageStorage, "CT", SeriesInstanceUID=series, SliceThickness=2)
        geometry = item(ImagePositionPatient=origin.tolist(), ImageOrientationPatient=ORIENTATIONS[position])
        pixels = item(Rows=hu.shape[0], Columns=hu.shape[1], SamplesPerPixel=1, PixelSpacing=[1, 0.5])
        coding = item(BitsAllocated=16, BitsStored=16, HighBit=15, PixelRepresentation=0, RescaleSlope=0.5)
        values = item(PhotometricInterpretation="MONOCHROME2", RescaleIntercept=-1024)
        for part in (geometry, pixels, coding, values, item(**fields)):
            image.update(part)
        image.PixelData = np.rint(2 * (hu + 1024)).astype("<u2").tobytes()
        save(folder, **{f"CT.{series}.{7 * number % 101}.{number}": image})


@pytest.fixture
def folder(tmp_path):
    return save(tmp_path, RS=structure_set({"Box": box()}), RP=plan())


def scan_in(folder):
    (source,) = find_cases([folder])
    return find_scan(source, Export(source))


@pytest.mark.parametrize("position", ["HFS", "FFS", "HFP", "HFDL", "FFDR"])
def test_a_voxel_gets_the_mean_of_its_pixels_however_the_patient_lies(folder, position):
    write_ct(folder / "CT", position=position)
    z, y, x = np.meshgrid(*(GRID.centres_mm(axis) for axis in range(3)), indexing="ij")
    assert scan_in(folder).hu_on(GRID, EVERYWHERE) == approx(ramp(x, y, z), abs=0.3)


def test_a_case_without_a_ct_has_none(folder):
    assert scan_in(folder) is None


def test_of_two_series_the_one_that_was_contoured_is_taken(folder):
    write_ct(folder)
    write_ct(folder, lambda x, y, z: 0 * x - 700, series="1.2.10")
    with pytest.raises(InputError, match="several CT series"):
        scan_in(folder)
    with editing(folder / "RS.dcm") as dataset:
        study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID="1.2.10")])
        dataset.ReferencedFrameOfReferenceSequence = [
            item(FrameOfReferenceUID=FRAME, RTReferencedStudySequence=[study])
        ]
    assert scan_in(folder).hu_on(GRID, EVERYWHERE) == approx(np.full(GRID.shape, -700), abs=0.01)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"FrameOfReferenceUID": "1.2.77"}, "not the one on which"),
        ({"planes": [*range(-21, 0, 2), *range(3, 22, 2)]}, "lacks slices above z = -1"),
        ({"planes": [*range(-21, 22, 2), 1]}, "two slices at one position"),
        ({"planes": range(-21, 0, 2)}, "50% of the body lies outside"),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 0.96, 0.28]}, "not axial"),
    ],
)
def test_a_ct_that_would_give_wrong_densities_is_refused(folder, options, words):
    write_ct(folder, **options)
    with pytest.raises(InputError, match=words):
        scan_in(folder).hu_on(GRID, EVERYWHERE)
