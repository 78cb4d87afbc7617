"""What real exports do with files, plans and beams."""

import shutil
from dataclasses import astuple

import pydicom
import pytest
from beam_doses import beam_dose, read_case
from building import BOX, PLAN_UID, beam, box, dose, editing, instance, item, plan, save, slope, structure_set
from pydicom import uid
from pytest import approx
from running import metrics, read, run

from priorplan.adapters.dicom.sources import find_cases


@pytest.fixture
def folder(tmp_path):
    return save(tmp_path / "export", RS=structure_set({"Box": box()}), RP=plan(), RD=dose())


def dose_of_plan(plan_uid):
    return dose(lambda *at: 2 * slope(*at), ReferencedRTPlanSequence=[item(ReferencedSOPInstanceUID=plan_uid)])


def test_the_plan_dose_counts_once_and_beam_doses_only_if_complete(folder):
    save(folder, B1=beam_dose(1, 0.25), B2=beam_dose(2, 0.75))
    shutil.copy(folder / "RD.dcm", folder / "RD - Copy.dcm")
    assert metrics(folder)["Box"] == approx(BOX, rel=1e-4)
    for name in ("RD.dcm", "RD - Copy.dcm"):
        (folder / name).unlink()
    assert metrics(folder)["Box"] == approx(BOX, rel=1e-4)
    save(folder, B3=beam_dose(2, 0.75))
    assert run("dvh", folder).is_refusal("[1, 2, 2]")
    for name in ("B2.dcm", "B3.dcm"):
        (folder / name).unlink()
    assert run("dvh", folder).is_refusal("cover beams [1]", "[1, 2]")


def test_files_are_paired_by_their_references(folder):
    other = structure_set({"Other": box()})
    other.SOPInstanceUID = "1.9"
    save(folder, A_set=other, A_plan=plan(SOPInstanceUID="1.8"), A_dose=dose_of_plan("1.7"))
    assert metrics(folder) == {"Box": approx(BOX, rel=1e-4)}


def test_an_ambiguous_folder_lists_the_choices(folder):
    save(folder, RP2=plan(SOPInstanceUID="1.8", RTPlanLabel="Second"), RD2=dose_of_plan("1.8"))
    assert run("dvh", folder).is_refusal("RP.dcm", "RP2.dcm ('Second')")
    assert metrics(folder / "RS.dcm", folder / "RD2.dcm")["Box"]["Mean[Gy]"] == approx(64.4, rel=1e-4)


def test_two_doses_of_one_plan_are_ambiguous(folder):
    assert run("dvh", save(folder, RD2=dose_of_plan(PLAN_UID))).is_refusal("RD.dcm", "RD2.dcm")


def test_a_plan_whose_structure_set_is_absent_is_refused_unless_the_files_are_named(folder):
    with editing(folder / "RS.dcm") as dataset:
        dataset.SOPInstanceUID = "1.9"
    assert run("dvh", folder).is_refusal("RP.dcm", "not here")
    assert metrics(*folder.iterdir())["Box"] == approx(BOX, rel=1e-4)


@pytest.mark.parametrize(("keyword", "cause"), [("FrameOfReferenceUID", "frames of ref"), ("PatientID", "patient")])
def test_another_frame_or_patient_is_refused_even_if_named(folder, keyword, cause):
    with editing(folder / "RD.dcm") as dataset:
        setattr(dataset, keyword, "1.9")
    assert run("dvh", folder).is_refusal("RD.dcm", cause)
    assert run("dvh", folder / "RS.dcm", folder / "RD.dcm").is_refusal("RD.dcm", cause)


def test_files_as_they_are_found_in_the_wild(folder):
    bare = pydicom.dcmread(folder / "RS.dcm")
    bare.preamble = None
    del bare.file_meta
    bare.save_as(folder / "1.2.840.5", implicit_vr=True, little_endian=True)
    (folder / "RS.dcm").unlink()
    (folder / "RD.dcm").rename(folder / "RD.DCM")
    save(folder / "images", CT1=instance(uid.CTImageStorage, "CT"))
    for name, content in {"notes.txt": b"hello", "Thumbs.db": bytes(500), "._RD.dcm": b"x", "junk.dcm": b""}.items():
        (folder / name).write_bytes(content)
    assert metrics(folder)["Box"] == approx(BOX, rel=1e-4)


def test_a_case_may_keep_each_kind_of_file_in_a_folder_of_its_own(tmp_path):
    for name in ("a", "b"):
        save(tmp_path / name / "RTSTRUCT" / "series", RS=structure_set({"Box": box()}))
        save(tmp_path / name / "RTDOSE" / "series", RD=dose())
    assert [(source.name, len(source.paths)) for source in find_cases([tmp_path])] == [("a", 2), ("b", 2)]


@pytest.mark.parametrize("name", ["RS.dcm", "RP.dcm", "RD.dcm"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.3, 0.5, 0.77, 0.999])
def test_a_file_that_is_cut_short_is_named(case, model_path, tmp_path, name, kept):
    content = (case / name).read_bytes()
    (case / name).write_bytes(content[: int(kept * len(content))])
    assert run("check", case, "--model", model_path, "-o", tmp_path / "out").is_refusal(name)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("kept", [0.3, 0.6, 0.9])
def test_a_cut_is_noticed_in_sequences_of_undefined_length(folder, kept):
    rs = structure_set({"Box": box(), "Twin": box()})
    for element in rs.iterall():
        element.is_undefined_length = element.VR == "SQ"
    content = (save(folder, RS=rs) / "RS.dcm").read_bytes()
    (folder / "RS.dcm").write_bytes(content[: int(kept * len(content))])
    assert run("dvh", folder).is_refusal("RS.dcm")


@pytest.mark.parametrize(
    ("options", "spans"),
    [
        ({"angles": (40, 40, 40)}, [(40, 0)]),
        ({"angles": (181, 179), "sense": "CW"}, [(181, 358)]),
        ({"angles": (179, 181), "sense": "CC"}, [(181, 358)]),
        ({"angles": (180, 180), "sense": "CW"}, [(180, 360)]),
        ({"angles": (30, 10, 350, 330), "sense": "CC"}, [(330, 60)]),
        ({"angles": (200, 250, 290, 20), "sense": "CW", "weights": (0, 0.5, 0.5, 1)}, [(200, 50), (290, 90)]),
    ],
    ids=["fixed", "clockwise", "counter-clockwise", "full circle", "through zero", "avoidance sector"],
)
def test_fixed_beams_and_arcs(folder, options, spans):
    beams = read_case(save(folder, RP=plan([beam(1, **options)]))).beams
    assert [astuple(each)[:3] for each in beams] == [((3, 2, 1), *span) for span in spans]


def test_set_up_beams_are_ignored(folder):
    beams = [beam(1, (10, 10)), beam(2, (270, 270), TreatmentDeliveryType="SETUP")]
    assert [each.gantry_deg for each in read_case(save(folder, RP=plan(beams))).beams] == [10]


@pytest.mark.parametrize("kind", ["PROTON", "ELECTRON", "brachytherapy"])
def test_other_radiation_has_dvhs_but_no_prediction(case, model_path, tmp_path, kind):
    with editing(case / "RP.dcm") as rp:
        rp.BeamSequence[0].RadiationType = kind.upper()
        if kind == "PROTON":
            rp.IonBeamSequence = rp.BeamSequence
        if kind == "brachytherapy":
            rp.ApplicationSetupSequence = [item(ApplicationSetupNumber=1)]
        if kind != "ELECTRON":
            del rp.BeamSequence
    assert metrics(case, asked=["D95%[Gy]"])["PTV_7800"]["D95%[Gy]"] == approx(78, abs=0.01)
    assert run("predict", case, "--model", model_path, "-o", tmp_path / "out").is_refusal(kind.lower(), "photon")


def test_several_fraction_groups_and_an_unknown_position_are_refused(case, model_path, tmp_path):
    predict = ("predict", case, "--model", model_path, "-o", tmp_path / "out")
    with editing(case / "RP.dcm") as rp:
        del rp.PatientSetupSequence
    assert run(*predict).is_refusal("patient position")
    with editing(case / "RP.dcm") as rp:
        rp.FractionGroupSequence.append(item(FractionGroupNumber=2, NumberOfFractionsPlanned=5))
    assert run(*predict).is_refusal("2 fraction groups")


def test_a_fraction_dose_is_checked_against_the_prescription_and_never_multiplied(case, model_path, tmp_path):
    check = ("check", case, "--model", model_path, "-o", tmp_path / "out")
    with editing(case / "RD.dcm") as rd:
        rd.DoseSummationType = "FRACTION"
    assert run(*check).status == 0
    assert read(tmp_path / "out/case/qa.json")["complete"]
    with editing(case / "RD.dcm") as rd:
        rd.DoseGridScaling = f"{rd.DoseGridScaling / 39:.6e}"
    assert run(*check).is_refusal("whole course", "78 Gy")
    assert metrics(case, asked=["D95%[Gy]"])["PTV_7800"]["D95%[Gy]"] == approx(2, abs=0.01)
    assert "nowhere reaches the prescribed 78 Gy" in run("dvh", case).err


def test_without_a_body_only_what_needs_it_is_refused(case, model_path, tmp_path):
    with editing(case / "RS.dcm") as rs:
        del rs.ROIContourSequence[0]
    assert "Rectum" in metrics(case)
    assert run("predict", case, "--model", model_path, "-o", tmp_path / "out").is_refusal("body", "trace beams")


def test_a_percentage_of_the_prescription_needs_one(folder):
    assert run("dvh", folder, "--metric", "V95%[cc]").is_refusal("--prescription")
    found = metrics(folder, asked=["Mean[%]"], options=["--prescription", "Box=6440cGy"])
    assert found["Box"]["Mean[%]"] == approx(50, rel=1e-4)


def test_inspect_shows_pairing_matches_and_obstacles(case):
    found = run("inspect", case, "--json").json["cases"][0]
    assert found["ready_for"] == ["dvh", "predict", "check", "train"]
    assert {row["file"]: row["refers_to"] for row in found["files"]} == {
        "RD.dcm": "RP.dcm",
        "RP.dcm": "RS.dcm",
        "RS.dcm": "",
    }
    assert {row["name"]: row["use"] for row in found["structures"]}["PTV_7800"] == "target, 78 Gy"
    (case / "RD.dcm").unlink()
    with editing(case / "RP.dcm") as rp:
        del rp.DoseReferenceSequence
    result = run("inspect", case, "--protocol", "prostate")
    assert result.status == 2
    assert all(text in result.out for text in ("no dose (RTDOSE)", "No certain prescription", "Femur_Head_L"))


def test_a_lower_level_has_its_own_reference_and_changes_no_other(tmp_path):
    stated = item(DoseReferenceType="TARGET", DoseReferenceStructureType="SITE", TargetPrescriptionDose=70)
    rs = structure_set({"PTV70": box(), "PTV56": box(), "Organ": box()})
    save(tmp_path, RS=rs, RP=plan(DoseReferenceSequence=[stated]), RD=dose())
    for options, low in (([], None), (["--prescription", "PTV56=56Gy"], approx(57.5, rel=1e-4))):
        found = [each["Mean[%]"] for each in metrics(tmp_path, asked=["Mean[%]"], options=options).values()]
        assert found == [approx(46, rel=1e-4), low, approx(46, rel=1e-4)]


def test_a_beam_without_monitor_units_is_a_set_up_beam(folder):
    rp = plan()
    for referred, units in zip(rp.FractionGroupSequence[0].ReferencedBeamSequence, (0, 150), strict=True):
        referred.BeamMeterset = units
    assert [each.gantry_deg for each in read_case(save(folder, RP=rp)).beams] == [90]


def test_a_biologically_weighted_dose_is_not_checked(case, model_path, tmp_path):
    with editing(case / "RD.dcm") as rd:
        rd.DoseType = "EFFECTIVE"
    assert run("check", case, "--model", model_path, "-o", tmp_path / "out").is_refusal("weighted")
    assert "weighted" in run("dvh", case).err
