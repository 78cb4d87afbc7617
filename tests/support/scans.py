"""Writes a small CT."""

import numpy as np
from building import ORIENTATIONS, instance, item, save
from pydicom import uid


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
