from dataclasses import replace

import pytest
from building import ball, case_of, dose_of, patient_of

from priorplan.core.anatomy.matching import spellings
from priorplan.core.anatomy.preparation import prepare
from priorplan.core.base.errors import InputError
from priorplan.core.naming.names import proposed_dose_gy
from priorplan.core.plan.case import Prescription
from priorplan.core.protocol.choices import Choices
from priorplan.plugin.inputs.protocols import load_protocol

HEAD_NECK = load_protocol("head-neck")
SLOTS = (
    spellings(load_protocol("nasopharynx")) | spellings(load_protocol("prostate")) | spellings(load_protocol("lung"))
)

TYPED = {
    "Parotid_L": ["Parotid_L", "Lt Parotid", "LeftParotid", "parotid left", "L_PAROTID", "LPAROTID", "Parotid (L)"],
    "Parotid_R": ["Parotid_R", "Parotid RT", "RightParotid", "rtparotid", "Parotis rechts", "Parotide droite"],
    "SpinalCord": ["SpinalCord", "Spinal Cord", "spinal_cord", "CORD", "Rückenmark", "Moelle épinière"],
    "SpinalCord_PRV": ["SpinalCord_PRV05", "Cord PRV", "PRV_Cord", "cord+5mm"],
    "Brainstem": ["Brainstem", "BRAIN STEM", "BrainStem"],
    "OpticNrv_R": ["OpticNrv_R", "Rt Optic Nerve", "optic nerve r"],
    "Femur_Head_L": ["Femur_Head_L", "Lt Femoral Head", "FemHeadLeft", "Femoral L Head"],
    "Lungs": ["Lungs", "Total Lung"],
    "Larynx": ["Larynx"],
    "Rectum": ["Rectum", " rectum "],
    None: [
        *("Parotid", "Parotids", "Parotid_L_R", "Ipsi Parotid", "Parotid_S", "Lung", "Lens"),
        *("zParotid_L", "_Parotid_L", "Parotid_L_opt", "Parotid_L-PTV", "Parotid_L~", "Parotid_L^old", "Parotid_L_PRV"),
        *("Cord ring", "Cord_05", "SpinalCord2", "SpinalCanal", "Brain", "BrainStem_Core", "Larynx_SG"),
        *("Rectum_Wall", "Rectal wall", "Bladder-PTV", "x_Rectum", "Prosthesis_L", "Femur_Head_L_implant"),
    ],
}


@pytest.mark.parametrize(("name", "slot"), [(name, slot) for slot, names in TYPED.items() for name in names])
def test_a_name_fits_its_organ_and_no_other(name, slot):
    assert [each for each, spelling in SLOTS.items() if spelling.fits(name)] == ([slot] if slot else [])


@pytest.mark.parametrize(
    ("name", "dose_gy"),
    [
        *(("PTV_7000", 70), ("PTV 70Gy", 70), ("PTV70", 70), ("PTV_5940", 59.4), ("PTV59,4", 59.4), ("PTV_59p4", 59.4)),
        *(("PTVn1_5600", 56), ("PTV 800cGy", 8), ("PTV", None), ("PTV_2", None), ("PTV594", None), ("PTV60_54", None)),
        *(("PTV154Gy", None), ("PTV15400cGy", None), ("PTV 20mm", None), ("PTV 95%", None), ("PTV_70Gy_35fx", 70)),
    ],
)
def test_the_dose_that_a_name_proposes(name, dose_gy):
    assert proposed_dose_gy(name) == dose_gy


def structures(*names):
    return [ball(name, (0, 0, 12 * index - 30), 8) for index, name in enumerate(names)]


def doses(case, **options):
    levels = patient_of(case, HEAD_NECK, **options).levels
    return {part.name: level.prescription_gy for level in levels for part in level.targets}


def test_an_ambiguous_organ_is_listed_and_can_be_settled():
    case = case_of(*structures("PTV70", "Parotid_L", "Lt Parotid"))
    with pytest.raises(InputError, match=r"'Parotid_L', 'Lt Parotid'.*--match Parotid_L="):
        patient_of(case)
    (organ,) = patient_of(case, match=["left parotid=lt parotid"]).organs
    assert (organ.slot, organ.whole.name) == ("Parotid_L", "Lt Parotid")


def test_two_structures_of_one_name_are_ambiguous():
    with pytest.raises(InputError, match="different names"):
        patient_of(case_of(*structures("PTV70", "Larynx", "Larynx")))


def test_a_missing_organ_is_reported_with_its_candidates():
    patient = patient_of(case_of(*structures("PTV70", "Parotid", "Parotid_R_opt", "Cord_PRV")))
    assert [organ.slot for organ in patient.organs] == ["SpinalCord_PRV"]
    candidates = {missing.slot: missing.candidates for missing in patient.missing}
    assert candidates["Parotid_L"] == ("Parotid",)
    assert candidates["Parotid_R"] == ("Parotid", "Parotid_R_opt")
    assert candidates["SpinalCord"] == ()
    missing = {each.slot: each for each in patient_of(case_of(*structures("PTV70", "SC PRV", "BS"))).missing}
    assert (missing["SpinalCord_PRV"].candidates, missing["Brainstem"].candidates) == (("SC PRV",), ("BS",))
    assert missing["SpinalCord_PRV"].leaves_check_incomplete and not missing["Brainstem_PRV"].leaves_check_incomplete


def test_a_choice_cannot_serve_two_organs_or_name_an_unknown_one():
    case = case_of(*structures("PTV70", "Gland"))
    with pytest.raises(InputError, match="ambiguous"):
        patient_of(case, match=["Parotid_L=Gland", "Parotid_R=Gland"])
    with pytest.raises(InputError, match="'Parotid' is not a structure of this protocol"):
        patient_of(case, match=["Parotid=Gland"])


def test_sides_that_contradict_the_anatomy_are_pointed_out():
    notices = patient_of(case_of(*structures("PTV70", "Parotid_L", "Parotid_R"))).notices
    assert any("swapped" in notice.text and notice.serious for notice in notices)


@pytest.mark.parametrize(("x", "near"), [(20, "Parotid_L"), (-20, "Parotid_R")])
def test_paired_organs_are_known_as_near_and_far(x, near):
    case = case_of(ball("PTV70", (0, 0, x), 15), ball("Parotid_L", (0, 0, 60), 12), ball("Parotid_R", (0, 0, -60), 12))
    assert [organ.slot for organ in patient_of(case).organs if organ.whole.key == "Parotid/near"] == [near]


INSIDE = [
    "zPTV70",
    "PTV70_opt",
    "PTV_eval",
    "PTV56-PTV70",
    "PTV70-03",
    "PTV_Total",
    "CTV70",
    "oPTV70",
    "Mod PTV",
    "PTV-PRV",
]
AROUND = ["Ring_PTV", "PTV70+5", "PTV70_expanded", "NT_PTV70", "Larynx-PTV", "PTV70Buffer", "PTV in air"]
AROUND += ["Body-PTV", "Oral cavity - PTV70", "Thyroid minus PTV", "NS_PTV", "PTV 2cm", "PTV70+5mm", "PTV_flash"]
AROUND += ["Lungs-PTV5mm"]


@pytest.mark.parametrize("helper", INSIDE + AROUND)
def test_a_helper_is_no_target(helper):
    case = case_of(ball("PTV 70Gy", 0, 20), ball(helper, 0, 19 if helper in INSIDE else 40), doses={None: 70})
    assert doses(case) == {"PTV 70Gy": 70}
    assert not any(notice.serious for notice in patient_of(case).notices)


@pytest.mark.parametrize(
    "name",
    [
        *("PTV_LN+", "PTV Prostate and SV", "PTV_ChestWall", "PTV56-1", "PTV_Optic", "PTV56_3mm", "PTV56_opt"),
        *("PTV_low_opt", "LN PTV60", "H&N PTV_62Gy", "LN-PTV", "LN-PTV60", "Nodes_PTV", "larynx ptv 2 (65.25 gy)"),
        *("Parotid PTV", "Lung PTV", "surg bed ptv 60gy", "big ptv2", "PTV_LN_5mm", "PTV_AbdWall", "PTV2 not cord"),
        *("PTV_LN_noAir", "PVT60", "Planning target 2", "pPTV", "xPTV2", "Shoulder_PTV70", "PTV154Gy", "LN PTV 5mm"),
        *("PTVn-PRV", "PTVn_opt_3mm", "Larynx-PTV60"),
    ],
)
def test_a_level_is_not_dropped_for_its_name(name):
    with pytest.raises(InputError, match="No certain prescription"):
        doses(case_of(*structures("PTV70", "Larynx", "Gap", name)))


@pytest.mark.parametrize("boost", ["PTV_High_eval", "GTV", "PTV_P+N"])
def test_the_dose_of_a_boost_never_goes_to_the_volume_around_it(boost):
    stated = {None if "+" in boost else boost: 70}
    with pytest.raises(InputError, match="No certain prescription for 'PTV_Low'"):
        doses(case_of(ball("PTV_Low", 0, 40), ball(boost, 0, 15), doses=stated))


def test_the_dose_of_a_target_without_contours_goes_to_no_other():
    case = replace(case_of(ball("PTV_Low", 0, 40)), prescriptions=(Prescription(70, lacks_structure=True),))
    with pytest.raises(InputError, match="No certain prescription"):
        doses(case)
    with pytest.raises(InputError, match="70 Gy to a target that is not here"):
        doses(replace(case, prescriptions=(*case.prescriptions, Prescription(70, case.structures[1]))))


@pytest.mark.parametrize(
    ("names", "stated", "cause"),
    [
        (["PTV70"], {}, "states none"),
        (["PTV70"], {None: 50}, "states 50 Gy"),
        (["PTV_7000", "PTV_5600"], {None: 70}, "'PTV_5600'"),
        (["PTV_High", "PTV_Low"], {None: 70}, "'PTV_High', 'PTV_Low'"),
        (["PTV56"], {"PTV56": 56, "absent": 70}, "70 Gy to a target that is not here"),
        (["CTV", "Larynx"], {None: 70}, "No target"),
        (["PTV"], {"PTV": 2}, "total dose"),
    ],
)
def test_a_prescription_is_never_guessed(names, stated, cause):
    with pytest.raises(InputError, match=cause):
        doses(case_of(*structures(*names), doses=stated))


def test_what_settles_a_prescription():
    assert doses(case_of(ball("PTV", 0, 20), ball("PTV_eval", 0, 19), doses={"PTV_eval": 70}))["PTV"] == 70
    case = case_of(*structures("PTV_7000", "PTV_5600", "PTV2", "Boost"), doses={None: 70})
    typed = ["ptv_5600=5600 cGy", "PTV2=none", "Boost=72,5Gy"]
    assert doses(case, prescription=typed) == {"Boost": 72.5, "PTV_7000": 70, "PTV_5600": 56}


def test_in_a_prior_plan_the_dose_confirms_the_name_of_a_lower_level():
    case = case_of(*structures("PTV_7000", "PTV_5600"), doses={None: 70})
    patient = prepare(case, HEAD_NECK, Choices(), dose_of(lambda x, y, z: 57, case.grid))
    assert [level.prescription_gy for level in patient.levels] == [70, 56]
    with pytest.raises(InputError, match="PTV_5600"):
        prepare(case, HEAD_NECK, Choices(), dose_of(lambda x, y, z: 45, case.grid))
