"""Exports that would give a wrong dose or wrong beams, fill the memory, or put a patient's name into results."""

import shutil
import tracemalloc
import zlib

import pytest
from beam_doses import beam_dose, read_case
from building import BOX, PLAN_UID, beam, box, dose, editing, item, plan, prism, rectangle, save, structure_set
from pydicom import uid
from pydicom.encaps import encapsulate
from pytest import approx
from running import metrics, read, run

from priorplan.adapters.dicom.files import without_file_names

WHOLE = {"Box": approx(BOX, rel=1e-4)}


@pytest.fixture
def folder(tmp_path):
    return save(tmp_path / "export", RS=structure_set({"Box": box()}), RP=plan(), RD=dose())


def metered(beams, units):
    rp = plan(beams)
    for referred, mu in zip(rp.FractionGroupSequence[0].ReferencedBeamSequence, units, strict=True):
        if mu is not None:
            referred.BeamMeterset = mu
    return rp


def refer_to_another_plan_too(rd):
    rd.ReferencedRTPlanSequence.append(item(ReferencedSOPInstanceUID="1.8"))


SUMS = {
    "first plan only": lambda rd: rd.update(item(DoseSummationType="MULTI_PLAN")),
    "no plan": lambda rd: rd.update(item(DoseSummationType="MULTI_PLAN", ReferencedRTPlanSequence=[])),
    "typed PLAN": refer_to_another_plan_too,
    "composed": lambda rd: rd.update(item(DerivationCodeSequence=[item(CodeValue="121371")])),
}


@pytest.mark.parametrize("change", SUMS.values(), ids=SUMS)
def test_a_sum_of_plans_is_not_the_dose_of_one(folder, change):
    summed = dose(lambda x, y, z: 60 + 0 * x)
    change(summed)
    assert metrics(save(folder, sum=summed)) == WHOLE
    (folder / "RD.dcm").unlink()
    assert run("dvh", folder).is_refusal("sum of several plans")
    assert "sum of several plans" in run("dvh", folder / "RS.dcm", folder / "sum.dcm").err


def test_a_sum_of_plans_chooses_no_plan_and_passes_no_check(folder, case, model_path, tmp_path):
    save(folder, RP2=plan(SOPInstanceUID="1.8"), RD=dose(DoseSummationType="MULTI_PLAN"))
    assert run("dvh", folder).is_refusal("several plans: RP")
    with editing(shutil.copy(case / "RD.dcm", tmp_path / "sum.dcm")) as rd:
        rd.DoseSummationType = "MULTI_PLAN"
    assert (
        run("check", case, "--dose-file", tmp_path / "sum.dcm", "--model", model_path, "-o", tmp_path / "o").status == 2
    )
    assert "sum of several plans" in str(read(tmp_path / "o/case/qa.json")["incomplete_because"])


@pytest.mark.parametrize("kind", ["RECORD", "FRACTION_SESSION", "BEAM_SESSION", "CONTROL_POINT", "BRACHY", ""])
def test_no_other_summation_type_is_the_plans_dose(folder, kind):
    assert run("dvh", save(folder, RD=dose(DoseSummationType=kind))).is_refusal("partial dose")


def test_a_plan_dose_that_lists_only_some_beams_is_not_the_plans(folder):
    rd = beam_dose(1, 1)
    rd.DoseSummationType = "PLAN"
    assert run("dvh", save(folder, RD=rd)).is_refusal("beams [2] are not among them")


@pytest.mark.parametrize("zero", ["treats", "set-up", "twice", "plan", "other grid"])
def test_beam_doses_are_summed_although_one_file_is_zero(folder, zero):
    (folder / "RD.dcm").unlink()
    blank = dose(lambda x, y, z: 0 * x) if zero == "plan" else beam_dose(1 if zero == "twice" else 3, 0)
    if zero == "other grid":
        blank.PixelSpacing = [3, 3]
    rp = metered([beam(1), beam(2), beam(3)], (100, 100, 1 if zero == "treats" else None))
    assert metrics(save(folder, RP=rp, A=blank, B1=beam_dose(1, 0.25), B2=beam_dose(2, 0.75))) == WHOLE
    (folder / "B2.dcm").unlink()
    assert run("dvh", folder).is_refusal("cover beams")
    assert run("dvh", save(folder, B1=beam_dose(1, 0), B2=beam_dose(2, 0))).is_refusal("zero everywhere")


@pytest.mark.parametrize(
    ("field", "units", "technique"),
    [
        ({}, (400, None), "arcs"),
        ({}, (400, 0), "arcs"),
        ({}, (None, 0), "arcs"),
        ({"BeamName": "MV setup AP"}, (400, 2), "arcs"),
        ({"BeamName": "kV_270"}, (None, None), "arcs"),
        ({"weights": (0, 0)}, (None, None), "arcs"),
        ({"TreatmentDeliveryType": "OPEN_PORTFILM"}, (None, 2), "arcs"),
        ({}, (400, 3), "arcs and fixed beams"),
        ({"BeamName": "As set up"}, (400, 80), "arcs and fixed beams"),
        ({}, (None, None), "arcs and fixed beams"),
        ({}, (0, 0), "arcs and fixed beams"),
    ],
)
def test_only_beams_that_treat_count(folder, field, units, technique):
    beams = [beam(1, (181, 179), "CW"), beam(2, **{"TreatmentDeliveryType": "TREATMENT"} | field)]
    assert read_case(save(folder, RP=metered(beams, units))).technique == technique


def test_a_beam_outside_the_fraction_group_does_not_treat_and_a_missing_one_is_noticed(folder):
    rp = plan()
    rp.BeamSequence.append(beam(3, (200, 200)))
    assert [each.gantry_deg for each in read_case(save(folder, RP=rp)).beams] == [0, 90]
    del rp.BeamSequence[0]
    assert "beams that it refers to are missing" in run("inspect", save(folder, RP=rp)).out


@pytest.mark.parametrize(
    ("field", "machine"),
    [
        ({"SourceAxisDistance": 850}, "helical unit"),
        ({"Manufacturer": "TomoTherapy Incorporated"}, "helical unit"),
        ({"SourceAxisDistance": 1435}, "MR-linac"),
        ({"ManufacturerModelName": "MRIdian"}, "MR-linac"),
        ({"TreatmentMachineName": "CyberKnife M6"}, "robotic unit"),
        ({"TreatmentMachineName": "Community 2", "SourceAxisDistance": 1000}, "C-arm linac"),
    ],
)
def test_the_kind_of_machine(folder, field, machine):
    assert read_case(save(folder, RP=plan([beam(1, **field)]))).machine == machine


@pytest.mark.parametrize(("last_mm", "mu", "is_conformal"), [(20, 90, True), (5, 90, False), (20, None, False)])
def test_a_plan_is_conformal_if_it_has_monitor_units_and_its_leaves_stand_still(folder, last_mm, mu, is_conformal):
    field = beam(1)
    for point, mm in zip(field.ControlPointSequence, (20, last_mm), strict=True):
        point.BeamLimitingDevicePositionSequence = [item(RTBeamLimitingDeviceType="MLCX", LeafJawPositions=[-20, mm])]
    assert read_case(save(folder, RP=metered([field], [mu]))).is_conformal == is_conformal


def test_planes_far_apart_give_metrics_with_a_warning_or_a_refusal(folder):
    sparse = prism(rectangle(-6, 14, -10, 6), (-75, 0, 75))
    assert run("dvh", save(folder, RS=structure_set({"Far": sparse}))).is_refusal("'Far' is of unknown slice")
    assert run("dvh", save(folder, RS=structure_set({"Empty": []})), "--json").is_refusal("'Empty' is empty")
    found = run("dvh", save(folder, RS=structure_set({"Far": sparse, "Box": box()})), "--json").json
    assert list(found["structures"]) == ["Far", "Box"] and "'Far' is drawn on slices far apart" in found["notes"][0]


def test_no_structure_vanishes(folder):
    rs = structure_set([("Box", box()), ("Twin", []), ("Twin", []), ("Lost", box())])
    del rs.StructureSetROISequence[3]
    assert list(run("dvh", save(folder, RS=rs), "--json").json["passed_over"]) == ["Twin (1)", "Twin (2)", "ROI 4"]


def test_no_identifier_reaches_the_json_results(case, model_path, tmp_path):
    case = case.rename(tmp_path / "MRN4711")
    with editing(case / "RP.dcm") as rp:
        rp.RTPlanLabel, rp.ReferencedStructureSetSequence[0].ReferencedSOPInstanceUID = "Smith", "1.9.4711.4711"
    files = [path.rename(case / f"{path.stem}.MRN4711_Smith.dcm") for path in sorted(case.iterdir())]
    texts = [run("dvh", *files, "--json").out]
    assert run("check", *files, "--model", model_path, "-o", tmp_path / "named").status == 2
    with editing(files[1]) as rp:
        del rp.ReferencedStructureSetSequence
    with editing(files[0]) as rd:
        rd.ReferencedRTPlanSequence[0].ReferencedSOPInstanceUID = "1.8.4711.4711"
    (case / "CT.MRN4711_Smith.dcm").write_bytes(b"damaged")
    assert run("check", case, "--model", model_path, "-o", tmp_path / "folder").status == 2
    texts += [(tmp_path / out / "MRN4711/qa.json").read_text() for out in ("named", "folder")]
    assert "other contours" in texts[0] and "other contours" in texts[1]
    assert "not made for this plan" in texts[2] and "cannot be read" in texts[2]
    assert not [word for word in ("MRN", "Smith", "4711.4711", "phantom", PLAN_UID) if word in "".join(texts)]


def test_a_refusal_can_be_recorded_without_file_names_and_labels(folder):
    save(folder, Smith=plan(SOPInstanceUID="1.8", RTPlanLabel="O'Smith (2)"), RD=dose(ReferencedRTPlanSequence=[]))
    reason = run("dvh", folder).err
    assert "Smith" in reason and "several plans: [file], [file]. Name" in without_file_names(reason, folder.iterdir())


def refused_in_little_memory(folder, *words):
    run("dvh", "--help")
    tracemalloc.start()
    result = run("dvh", folder)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result.is_refusal("RD.dcm", *words) and peak < 50e6


def test_a_deflated_file_is_read_unless_it_unpacks_to_a_huge_size(folder):
    rd = dose()
    rd.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    assert metrics(save(folder, RD=rd)) == WHOLE
    content, packer = (folder / "RD.dcm").read_bytes(), zlib.compressobj(wbits=-zlib.MAX_WBITS)
    header = content[: 144 + int.from_bytes(content[140:144], "little")]
    megabyte = packer.compress(bytes(1_000_000)) + packer.flush(zlib.Z_FULL_FLUSH)
    (folder / "RD.dcm").write_bytes(header + 1200 * megabyte + packer.flush())
    assert refused_in_little_memory(folder, "unpacks to more than 100 MB")


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"Rows": 1500, "Columns": 1500}, "unpacks to more"),
        ({"SamplesPerPixel": 60000}, "unpacks to more"),
        ({"PixelData": encapsulate([b"\x81\x00" * 1_000_000] * 2)}, "larger than its header"),
    ],
    ids=["rows", "samples", "runs"],
)
def test_compressed_pixel_data_is_not_unpacked_to_a_huge_size(folder, claims, cause):
    rd = dose(bits=16)
    rd.compress(uid.RLELossless)
    assert metrics(save(folder, RD=rd))["Box"] == approx(BOX, rel=1e-3)
    for keyword, value in claims.items():
        rd[keyword].value = value
    assert refused_in_little_memory(save(folder, RD=rd), cause)
