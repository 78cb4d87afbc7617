"""What real exports do with dose grids and contours."""

import struct

import numpy as np
import pydicom
import pytest
from building import BOX, ORIENTATIONS, box, dose, item, prism, rectangle, save, slope, structure_set
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pytest import approx
from running import metrics, run

EXTREMES = ("Mean[Gy]", "Min[Gy]", "Max[Gy]")
BOX_EXTREMES = BOX | {"Min[Gy]": slope(-6, -10, -9), "Max[Gy]": slope(14, 6, 13)}


def measured(folder, rd, rois=None, asked=("Mean[Gy]",)):
    return metrics(save(folder, RS=structure_set(rois or {"Box": box()}), RD=rd), asked=asked)


@pytest.mark.parametrize("position", ORIENTATIONS)
def test_every_patient_position_with_unequal_spacing(tmp_path, position):
    found = measured(tmp_path, dose(position=position, spacing=(3.0, 1.5)), asked=EXTREMES)
    assert found["Box"] == approx(BOX_EXTREMES, rel=1e-4)


UNEVEN = [0, 4, 8, 12, 16, 18, 20, 22, 24, 27, 30, 36, 42, 48]


@pytest.mark.parametrize("position", ["HFS", "FFS"])
@pytest.mark.parametrize("is_absolute", [False, True])
@pytest.mark.parametrize("offsets", [range(0, -49, -2), UNEVEN, [0, 7.3, 13.1, 21.7, 30.9, 41.2, 48]], ids=str)
def test_frame_offsets_descending_uneven_or_absolute(tmp_path, offsets, is_absolute, position):
    rd = dose(offsets=offsets, position=position)
    if is_absolute:
        sense = 1 if position == "HFS" else -1
        rd.GridFrameOffsetVector = [round(rd.ImagePositionPatient[2] + sense * offset, 4) for offset in offsets]
    assert measured(tmp_path, rd, asked=EXTREMES)["Box"] == approx(BOX_EXTREMES, rel=1e-4)


def test_uneven_planes_keep_a_peak_that_lies_on_one(tmp_path):
    rd = dose(lambda x, y, z: np.where(z == 3, 50.0, 10.0), offsets=UNEVEN)
    assert measured(tmp_path, rd, asked=["Max[Gy]"])["Box"]["Max[Gy]"] == approx(50)


@pytest.mark.parametrize("encoding", ["16 bit", "big-endian", "big-endian 16 bit", "RLE", "explicit"])
def test_pixel_encodings(tmp_path, encoding):
    bits = 32 if encoding in ("big-endian", "explicit") else 16
    rd = dose(bits=bits)
    if encoding == "RLE":
        rd.compress(uid.RLELossless)
    elif encoding == "explicit":
        rd.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    elif encoding.startswith("big"):
        rd.PixelData = rd.pixel_array.astype(f">u{bits // 8}").tobytes()
        rd.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
    assert measured(tmp_path, rd)["Box"] == approx(BOX, rel=1e-4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"DoseUnits": "RELATIVE"}, "RELATIVE"),
        ({"PixelData": bytes(4 * 25**3)}, "zero everywhere"),
        ({"PixelData": b""}, "no dose values"),
        ({"NumberOfFrames": 1}, "single plane"),
        ({"DoseType": "ERROR"}, "difference"),
        ({"ImageOrientationPatient": [0.8, 0.6, 0, -0.6, 0.8, 0]}, "tilted"),
        ({"GridFrameOffsetVector": list(range(5, 54, 2))}, "z is unknown"),
        ({"GridFrameOffsetVector": [0, 2, 4]}, "plane positions"),
        ({"DoseGridScaling": 1}, "its values run"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_dose_is_refused_with_its_cause(tmp_path, change, cause):
    assert run("dvh", save(tmp_path, RS=structure_set({"Box": box()}), RD=dose(**change))).is_refusal("RD.dcm", cause)


def test_an_organ_that_leaves_the_grid_keeps_its_volume_and_gets_no_metric(tmp_path):
    save(tmp_path, RS=structure_set({"Long": prism(rectangle(0, 10, 0, 10), range(0, 51, 2))}), RD=dose())
    found = run("dvh", tmp_path, "--json").json["structures"]["Long"]
    assert found["volume_cc"] == approx(5.2, rel=1e-3)
    assert found["outside_grid_percent"] == approx(50, abs=0.5)
    assert set(found["metrics"].values()) == {None}


OUTER, HOLE, ISLAND = rectangle(-10, 10, -10, 10), rectangle(-5, 5, -5, 5), rectangle(-2, 2, -2, 2)
KEYHOLE = [*OUTER, OUTER[0], HOLE[0], *HOLE[::-1], OUTER[0]]
PLANES = range(-4, 5, 2)


@pytest.mark.parametrize(
    ("outlines", "kind", "area"),
    [
        ([OUTER, HOLE], "CLOSED_PLANAR", 300),
        ([HOLE, OUTER[::-1], ISLAND], "CLOSED_PLANAR", 316),
        ([KEYHOLE], "CLOSED_PLANAR", 300),
        ([OUTER, rectangle(0, 20, -10, 10)], "CLOSEDPLANAR_XOR", 400),
        ([OUTER, OUTER], "CLOSED_PLANAR", 400),
    ],
    ids=["ring", "nested", "keyhole", "xor", "stored twice"],
)
def test_even_odd_filling(tmp_path, outlines, kind, area):
    contours = [contour for outline in outlines for contour in prism(outline, PLANES, kind)]
    assert measured(tmp_path, dose(), {"Shape": contours})["Shape"]["volume"] == approx(area / 100, rel=0.005)


@pytest.mark.parametrize("with_others", [False, True])
@pytest.mark.parametrize(
    ("planes", "thickness"),
    [
        ([-8, -6, -4, 8, 10, 12], 12),
        ([-8, -6, -4, 0, 2, 4], 12),
        ([-8, -6, 12], 6),
    ],
    ids=["two pieces", "one slice missing", "a lone plane"],
)
def test_gaps_are_not_bridged(tmp_path, planes, thickness, with_others):
    rois = {"Pieces": prism(OUTER, planes)} | ({"Box": box()} if with_others else {})
    assert measured(tmp_path, dose(), rois)["Pieces"]["volume"] == approx(0.4 * thickness, rel=0.005)


def test_uneven_slices(tmp_path):
    found = measured(tmp_path, dose(), {"Uneven": prism(OUTER, [-9, -6, -3, 0, 1, 2, 3, 5, 7])})["Uneven"]
    assert found == approx({"volume": 0.4 * 18.5, "Mean[Gy]": slope(0, 0, -1.25)}, rel=0.002)


def test_a_structure_keeps_its_volume_beside_one_on_finer_planes(tmp_path):
    found = measured(tmp_path, dose(), {"Box": box(), "Fine": prism(HOLE, np.arange(-12, 16, 0.5))})
    assert found["Box"] == approx(BOX, rel=1e-3)
    assert found["Fine"]["volume"] == approx(2.8, rel=1e-3)


def test_one_slice_and_smaller_than_a_voxel(tmp_path):
    rois = {"Box": box(), "Slice": prism(OUTER, [4]), "Speck": prism(rectangle(0.2, 0.7, 0.2, 0.7), [4])}
    found = measured(tmp_path, dose(), rois, ["Min[Gy]", "D99%[Gy]", "D50%[Gy]", "D1%[Gy]", "Max[Gy]"])
    assert found["Slice"]["volume"] == approx(0.8, rel=1e-3)
    volume, *doses = found["Speck"].values()
    assert volume == approx(0.0005, rel=0.01)
    assert doses == sorted(doses)
    assert doses[::2] == approx([slope(0.2, 0.2, 3), slope(0.45, 0.45, 4), slope(0.7, 0.7, 5)], abs=0.01)


def test_rois_without_a_volume_are_listed_and_the_rest_is_read(tmp_path):
    rois = {
        "Empty": [],
        "Point": prism([(0, 0)], [1], "POINT"),
        "Wire": prism(OUTER, [0, 2], "OPEN_PLANAR"),
        "Box": box() + prism([(0, 0), (1, 1)], [20]),
    }
    found = run("dvh", save(tmp_path, RS=structure_set(rois), RD=dose()), "--json").json
    assert found["passed_over"] == {"Empty": "empty", "Point": "a point", "Wire": "not a closed contour"}
    assert found["structures"]["Box"]["volume_cc"] == approx(7.04, rel=1e-3)


def test_contours_are_joined_to_names_by_number(tmp_path):
    rs = structure_set({"Unlisted": [], "Box": box(), "Other": prism(OUTER, PLANES)})
    rs.ROIContourSequence = [*rs.ROIContourSequence[:0:-1], item(ReferencedROINumber=9, ContourSequence=box())]
    found = metrics(save(tmp_path, RS=rs, RD=dose()))
    assert {name: each["volume"] for name, each in found.items()} == approx({"Box": 7.04, "Other": 4}, rel=1e-3)


@pytest.mark.parametrize(("charset", "name"), [("ISO_IR 192", "腮腺 Œsophage"), ("ISO_IR 100", "Rückenmark")])
def test_names_stay_intact_and_a_duplicate_overwrites_nothing(tmp_path, charset, name):
    rs = structure_set([(name, box()), ("Twin", box()), ("Twin", prism(OUTER, PLANES))])
    rs.SpecificCharacterSet = charset
    volumes = {name: each["volume"] for name, each in metrics(save(tmp_path, RS=rs, RD=dose())).items()}
    assert volumes == approx({name: 7.04, "Twin (1)": 7.04, "Twin (2)": 4}, rel=1e-3)


def test_long_contours_stored_as_un(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 5000, endpoint=False)
    contours = []
    for z in PLANES:
        text = "\\".join(f"{10 * np.cos(a):.4f}\\{10 * np.sin(a):.4f}\\{z}" for a in angles).encode()
        contours.append(item(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=5000))
        contours[-1].add_new(0x30060050, "OB", text + b" " * (len(text) % 2))
    rs = structure_set({"Round": contours})
    rs.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    path, tag = save(tmp_path, RS=rs, RD=dose()) / "RS.dcm", struct.pack("<HH", 0x3006, 0x50)
    path.write_bytes(path.read_bytes().replace(tag + b"OB", tag + b"UN"))
    stored = pydicom.dcmread(path).ROIContourSequence[0].ContourSequence[0].get_item(Tag(0x30060050))
    assert isinstance(stored, RawDataElement) and stored.VR == "UN" and stored.length > 2**16
    assert metrics(tmp_path)["Round"]["volume"] == approx(np.pi, rel=1e-3)


def test_stored_volumes_and_dvhs_are_not_used(tmp_path):
    rs, stored = structure_set({"Box": box()}), item(DVHMeanDose=1, DVHData=[1, 99, 1, 0], DVHDoseScaling=1)
    rs.StructureSetROISequence[0].ROIVolume = 99
    stored.DVHReferencedROISequence = [item(ReferencedROINumber=1)]
    assert metrics(save(tmp_path, RS=rs, RD=dose(DVHSequence=[stored])))["Box"] == approx(BOX, rel=1e-4)


def test_contours_off_the_axial_planes_are_passed_over(tmp_path):
    contours = box()
    contours[3].ContourData[2] += 1
    found = run("dvh", save(tmp_path, RS=structure_set({"Tilted": contours, "Box": box()}), RD=dose()), "--json").json
    assert found["passed_over"] == {"Tilted": "not drawn on axial planes"} and list(found["structures"]) == ["Box"]


@pytest.mark.parametrize("offset", [0.05, 0.5])
def test_a_structure_on_offset_planes_changes_no_other(tmp_path, offset):
    planes = [-12, -9, -6, -3, 0, 1, 2, 3, 4, 7, 10, 13]
    rois = {"Long": prism(OUTER, planes), "One": prism(OUTER, [-6]), "Two": prism(OUTER, [7, 10])}
    found = measured(tmp_path, dose(), rois | {"Offset": prism(OUTER, np.add(planes[1:-1], offset).tolist())})
    assert [each["volume"] / 0.4 for each in found.values()] == approx([28, 3, 6, 22], rel=0.01)


def test_a_sliver_outside_the_grid_matters_only_where_the_structure_is_hot(tmp_path):
    rois = {"Cord": prism(HOLE, np.arange(-23.3, 25, 1).round(1).tolist())}
    for sense, hottest in ((1, None), (-1, approx(53.8))):
        found = measured(tmp_path, dose(lambda x, y, z, s=sense: 30 + s * z), rois, ["Max[Gy]"])
        assert found["Cord"]["Max[Gy]"] == hottest


def test_a_structure_drawn_on_every_second_slice_is_one_piece(tmp_path):
    rois = {"Long": prism(OUTER, range(-21, 22, 3)), "Sparse": prism(HOLE, range(-18, 19, 6))}
    assert measured(tmp_path, dose(), rois)["Sparse"]["volume"] == approx(4.2, rel=0.005)
