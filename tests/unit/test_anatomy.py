"""A name is held against the structure's side, size and place, and a target against the shapes around it."""

from dataclasses import replace

import pytest
from building import ball, case_of, dose_of, hollowed, patient_of, rod

from priorplan.core.anatomy.preparation import prepare
from priorplan.core.base.errors import InputError
from priorplan.core.plan.case import UNREADABLE
from priorplan.core.protocol.choices import Choices, parse_choices
from priorplan.plugin.demo.phantoms import liver_phantom, lung_phantom, prostate_phantom
from priorplan.plugin.inputs.protocols import load_protocol

PTV = ball("PTV70", 0, 15)
HEAD_NECK = load_protocol("head-neck")


def renamed(case, **names):
    structures = tuple(replace(s, name=names[s.name]) if s.name in names else s for s in case.structures)
    return replace(case, structures=tuple(s for s in structures if s.name))


@pytest.mark.parametrize(
    ("phantom", "protocol"), [(prostate_phantom, "prostate"), (lung_phantom, "lung"), (liver_phantom, "liver-sbrt")]
)
def test_the_demos_patients_raise_no_doubt(phantom, protocol):
    assert [patient_of(phantom(seed), protocol).doubts for seed in range(3)] == [()] * 3


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ({"Femur_Head_L": "Femur_Head_R", "Femur_Head_R": ""}, "to the patient's left of the midline"),
        ({"Femur_Head_L": "", "Femur_Head_R": "Hüftkopf links"}, "to the patient's right of the midline"),
        ({"Femur_Head_L": "Femur_Head_R", "Femur_Head_R": "Femur_Head_L"}, "swapped"),
        ({"Bladder": "Rectum", "Rectum": "Bladder"}, "'Bladder' lies behind 'Rectum'"),
        ({"Bladder": "PenileBulb", "PenileBulb": ""}, "too much for that organ"),
    ],
)
@pytest.mark.parametrize("position", ["HFS", "FFP"])
def test_a_name_that_the_anatomy_contradicts_is_doubted(names, words, position):
    case = renamed(prostate_phantom(0), **names)
    patient = patient_of(replace(case, beams=(replace(case.beams[0], position=position),)), "prostate")
    assert words in patient.doubts[0]
    assert patient.doubts[0] in [notice.text for notice in patient.notices if notice.serious]


@pytest.mark.parametrize(
    ("organs", "words"),
    [
        ([ball("Parotid_R", (0, 0, 55), 14)], "left of the midline"),
        ([ball("Parotid_L", (0, 0, 60), 14), ball("Parotid_R", (0, 0, 50), 14)], "left of the midline"),
        ([ball("Brainstem", 0, 58)], "too much"),
        ([rod("SpinalCord", (0, 30, 70), (50, 5, 5))], "off the midline"),
        ([ball("Brainstem", (-40, 30, 0), 12), rod("Cord", (20, 30, 0), (30, 5, 5))], "lies below"),
    ],
)
def test_doubts_in_the_head_and_neck(organs, words):
    (doubt,) = patient_of(case_of(PTV, *organs)).doubts
    assert words in doubt


def test_one_lung_is_not_both_and_a_prosthesis_is_no_femoral_head():
    (doubt,) = patient_of(renamed(lung_phantom(0), **{"Lt Lung": "Lungs", "Rt Lung": ""}), "lung").doubts
    assert "left only" in doubt
    case = prostate_phantom(0)
    (doubt,) = patient_of(
        replace(case, structures=(*case.structures, ball("THR_L", (5, 0, 90), 18))), "prostate"
    ).doubts
    assert "'Femur_Head_L'" in doubt and "the implant 'THR_L'" in doubt


def test_an_organ_at_the_midline_or_in_a_lopsided_body_raises_no_doubt():
    assert not patient_of(case_of(PTV, ball("OpticNrv_L", (30, -30, -4), 4), fractions=33), "nasopharynx").doubts
    beside_an_arm = case_of(PTV, rod("Cord", (0, 30, -40), (50, 5, 5)), ball("Lens_L", (0, -40, -15), 4), fractions=33)
    assert not patient_of(beside_an_arm, "nasopharynx").doubts


def test_a_match_for_this_patient_confirms_and_one_for_many_does_not():
    case, choices = case_of(PTV, ball("Parotid_R", (0, 0, 55), 14)), parse_choices(["right parotid=Parotid_R"])
    assert not prepare(case, HEAD_NECK, choices).doubts
    assert not patient_of(case, match=["Parotid_L=Parotid_R"]).doubts
    assert prepare(case, HEAD_NECK, choices.for_many_patients()).doubts
    assert not prepare(case, HEAD_NECK, choices.for_many_patients().overridden_by(choices)).doubts


def test_a_doubted_organ_keeps_its_objectives_and_is_not_learned_from():
    case = case_of(PTV, ball("Parotid_R", (0, 0, 55), 14), ball("Larynx", (0, -40, 0), 12))
    assert len(prepare(case, HEAD_NECK, Choices()).spared_organs) == 2
    prior = prepare(case, HEAD_NECK, Choices(), dose_of(lambda x, y, z: 70, case.grid))
    assert [organ.slot for organ in prior.spared_organs] == ["Larynx"]


def targets(*structures, stated=None, **options):
    levels = patient_of(case_of(*structures, doses=stated), HEAD_NECK, **options).levels
    return {part.name: level.prescription_gy for level in levels for part in level.targets}


@pytest.mark.parametrize("name", ["LN PTV60", "H&N PTV_60Gy", "Lt neck PTV 6000"])
def test_a_target_with_its_site_first_takes_the_plans_dose(name):
    assert targets(PTV, ball(name, (0, 0, 50), 12), stated={"PTV70": 70, None: 60}) == {"PTV70": 70, name: 60}


@pytest.mark.parametrize("name", ["Boost PTV", "SIB PTV76", "PTV76_opt", "Larynx PTV", "Tonsil PTV76"])
def test_a_boost_within_a_target_is_not_taken_for_its_helper(name):
    with pytest.raises(InputError, match=f"No certain prescription for '{name}'"):
        targets(ball("PTV70", 0, 35), ball(name, 0, 12))


@pytest.mark.parametrize(
    ("name", "role"), [("PTV 1mm (off brainstem)", "other"), ("PTV_3mm", "ptv"), ("Larynx PTV", "ptv")]
)
def test_the_only_ptv_is_the_target_whatever_its_name_adds(name, role):
    assert targets(ball(name, 0, 20, role), ball("PTV_ring", 0, 30), stated={None: 70}) == {name: 70}


@pytest.mark.parametrize("name", ["PTV60Buffer", "PTV in air", "PTV_ring", "PTV+5mm"])
def test_a_helper_alone_is_no_target(name):
    with pytest.raises(InputError, match="No target"):
        targets(ball(name, 0, 20, "ptv"), stated={None: 60})


def test_helpers_are_known_by_their_shape():
    ptv, larynx = ball("PTV70", 0, 20), ball("Larynx", 0, 35)
    assert targets(ptv, larynx, hollowed("Larynx_PTV", larynx, ptv), ball("PTV_5mm", 0, 25)) == {"PTV70": 70}


def test_a_target_that_is_typed_as_a_helper_or_cannot_be_read_is_not_dropped():
    with pytest.raises(InputError, match="No certain prescription for 'PTV2'"):
        targets(PTV, ball("PTV2", (0, 0, 50), 12, "helper"))
    for why in (UNREADABLE, "not a closed contour"):
        case = replace(case_of(PTV), passed_over=(("LN PTV60", why),))
        with pytest.raises(InputError, match=f"'LN PTV60' is {why}"):
            patient_of(case)
        assert len(patient_of(case, prescription=["LN PTV60=none"]).levels) == 1
