"""Organs by the names that clinics give them, under today's protocols and under those that 0.3.0 stored."""

import zipfile
from functools import cache

import pytest
from building import ball, case_of, rename
from names import MATCHED, WRONG, outcome, rows_of
from running import ROOT, SHARED_DATA, read, run

from priorplan.core.anatomy.matching import match_structures
from priorplan.core.models.model_file import read_card
from priorplan.core.naming.names import Recognised, is_implant, organs_resembled, recognise, shipped_lexicon
from priorplan.core.protocol.choices import Choices
from priorplan.core.protocol.schema import ClinicalProtocol
from priorplan.plugin.inputs.protocols import is_same_but_for_release, load_protocol, shipped_protocols

protocol_named = cache(load_protocol)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    zipfile.ZipFile(ROOT / "tests/compatibility/stored/format-1.zip").extractall(folder)
    return folder


@pytest.fixture(scope="module")
def released(stored):
    return read_card(stored / "svdl-median.model").protocol


def matches(protocol, *names):
    protocol = protocol_named(protocol) if isinstance(protocol, str) else protocol
    return match_structures(case_of(*(ball(name, 0, 9) for name in names)), protocol, Choices())


def taken(protocol, *names):
    return {slot: m.structure.name for slot, m in matches(protocol, *names).items() if m.structure and slot != "Body"}


TAKEN = {
    ("head-neck", "Brainstem"): "B Stem; Brn_Stem; OAR_Brainstem; Tronc cérébral; Hersenstam; Tronco encefalico",
    ("head-neck", "SpinalCord"): "Sp Cord; Cord_Spinal; O_Myelon; Ruggenmerg; Midollo; Médula; Rueckenmark; Cord_AI",
    ("head-neck", "SpinalCord_PRV"): "PRV moelle; Myelon+5mm; Sp cord PRV 5mm",
    ("head-neck", "Parotid_L"): "Lt. Parotid Gland; Glnd_Parotid_L; PAROTIDEG; Parótida izq; Parotide sx; Parotis sin",
    ("head-neck", "Parotid_R"): "Parotide D; Parotida dcha; Parotide DX; Oorspeekselklier re; ParotidGland_Rig",
    ("lung", "BrachialPlex_L"): "Brac_Plx_L; Plexus_Brachial_L; Left Brachial Pl; Plesso brachiale sn; LBP",
    ("lung", "Lungs"): "Lung_L+R; Whole lung; Bilat lungs; Lunge gesamt; Longen; Polmoni; Pulmones",
    ("lung", "Lung_R"): "Lungs_R; Poumon Dt; Long rechts; RLUNG",
    ("lung", "Lungs-GTV"): "Lung-GTV; LUNGS_NOT_GTV; Lungen ohne GTV; Total Lung - GTV",
    ("prostate", "Femur_Head_L"): "Lt Hip; Hip (L); Femur_L; Femoral Head Lef; Hüftkopf li; Tête fémorale G; FH_L",
    ("prostate", "Bowel_Small"): "Dünndarm; Duenndarm; Sm_Bowel; Dunne darm; Grêle; Intestino delgado; Tenue",
    ("prostate", "PenileBulb"): "Bulb; Bulb_Penile; Bulbe pénien; Bulbo peneano",
    ("prostate", "Bladder"): "Blaas; Vescica; Bladder_O; Bladder1",
}
OFFERED = {
    ("head-neck", "Brainstem"): "Brainstme; Brian stem; Brainstem core; Hirnstam; zBrainstem",
    ("head-neck", "SpinalCord"): "Spinal crod; Spinal canal; Canal médullaire; Cord-PTV; Cord old; Myleon",
    ("head-neck", "SpinalCord_PRV"): "Cord_05; Cord 5mm; Cord exp",
    ("head-neck", "Parotid_L"): "Lt parotud; Parotid_G; Parotide S; Parotida I; Ipsi parotid; RT_Parotid_L; Parotids",
    ("head-neck", "Esophagus"): "Esophogus; Cervical esophagus",
    ("lung", "Lungs"): "Lung; Lugns; RT_Lung_L; Lungs-PTV",
    ("prostate", "Bowel_Small"): "Bag_Bowel; Spc_Bowel; Bowel; Darm; Ileum; Smal bowl; Anse intestinali; Bowel-PTV",
    ("prostate", "Rectum"): "Rectun; Rectal wall; Rectosigmoid",
}


def each(table):
    return [(*key, name) for key, names in table.items() for name in names.split("; ")]


@pytest.mark.parametrize(("protocol", "slot", "name"), each(TAKEN))
def test_a_usual_name_is_taken(protocol, slot, name):
    assert taken(protocol, name) == {slot: name}


@pytest.mark.parametrize(("protocol", "slot", "name"), each(OFFERED))
def test_a_slip_a_part_or_an_unsure_side_is_offered_and_never_taken(protocol, slot, name):
    assert taken(protocol, name) == {}
    assert matches(protocol, name)[slot].candidates == (name,)


@pytest.mark.parametrize(
    "name", ["Brain-Brainstem", "Brainstem_L", "Cord ring", "zCord", "Rectum-PTV", "Retinal", "Couch", "Total Hip L"]
)
def test_what_is_no_organ_is_not_recognised(name):
    assert recognise(name) is None


def test_organs_beyond_the_protocols_are_recognised():
    assert recognise("Cochlear") == Recognised("Cochlea")
    assert recognise("Hip bone L") == Recognised("Bone_Pelvic", "L")
    assert recognise("OpticNrv_PRV03_R") == Recognised("OpticNrv", "R", is_prv=True)
    assert (recognise("A_Aorta").organ, recognise("Bag_Bowel").organ) == ("GreatVes", "Bowel")
    assert organs_resembled("Optic chaism") == ("OpticChiasm",) and organs_resembled("Chiasm ring") == ()


def test_each_phrase_of_the_vocabulary_and_each_organs_own_name_is_read_as_that_organ():
    phrases = shipped_lexicon().phrases
    named = [*((" ".join(phrase), organ) for phrase, organ in phrases), *{(organ, organ) for _, organ in phrases}]
    assert [(name, organ) for name, organ in named if getattr(recognise(name), "organ", None) != organ] == []


@pytest.mark.parametrize("protocol", shipped_protocols())
def test_the_vocabulary_knows_each_organ_of_a_shipped_protocol(protocol):
    for organ, rules in protocol_named(protocol).organs.items():
        assert recognise(organ) == Recognised(rules.prv_of or organ, is_prv=bool(rules.prv_of))


def test_a_stand_in_gives_way_and_two_equal_names_do_not():
    assert taken("prostate", "Femur_L", "Fem head L") == {"Femur_Head_L": "Fem head L"}
    assert matches("head-neck", "Brainstem", "B Stem")["Brainstem"].is_ambiguous


def test_a_protocols_own_names_go_first_and_a_part_does_not_get_the_whole_organs_names():
    data = protocol_named("prostate").data
    rules = data["organs"]["PenileBulb"]
    own = {"Sigmoid": rules, "Femur": rules | {"paired": True}, "Cochlea": rules | {"paired": True}}
    protocol = ClinicalProtocol.model_validate(data | {"organs": data["organs"] | own})
    assert taken(protocol, "Colon", "Femur_L", "Cochlear") == {"Femur_L": "Femur_L"}


IMPLANTS = "THR_L; L THA; RTHR; Hip_R_THR; TEP li; Hüft-TEP re; PTH G; Prótesis cadera; Total hip R; Kunstheup; Ti_L"


@pytest.mark.parametrize("name", [*IMPLANTS.split("; "), "Hip arthroplasty L", "Femur_L_metal", "Lt hip prosth"])
def test_an_implant_is_noticed_and_is_neither_taken_nor_offered_as_a_femoral_head(name):
    assert is_implant(name)
    assert not any(m.structures or m.candidates for slot, m in matches("prostate", name).items() if slot != "Body")


@pytest.mark.parametrize("name", ["GTV_TEP", "THR40", "Thyroid", "Prostate", "Thalamus", "Lt Hip", "Urethra"])
def test_what_is_no_implant(name):
    assert not is_implant(name)


def test_what_the_released_names_matched_is_still_recognised(released):
    for organ, aliases in released.names.items():
        if organ != "GTV":
            assert {recognise(alias).organ for alias in aliases} == {organ}


def test_a_stored_protocol_matches_as_it_did_and_offers_the_new_names(released):
    names = ("Urinary bladder", "Lt Femoral Head", "Dünndarm", "Rt Hip")
    assert released.vocabulary is None
    assert taken(released, *names) == {"Bladder": "Urinary bladder", "Femur_Head_L": "Lt Femoral Head"}
    found = matches(released, *names)
    assert (found["Bowel_Small"].candidates, found["Femur_Head_R"].candidates) == (("Dünndarm",), ("Rt Hip",))


def test_a_stored_model_takes_up_the_new_names_when_it_is_amended(stored, tmp_path):
    def uses(model):
        out = tmp_path / model.stem
        assert run("predict", stored / "case", "--model", model, "-o", out).status == 0
        return "Blaas" in read(out / "case/prediction.json")["structures"]

    names = [each["name"] for each in run("inspect", stored / "case", "--json").json["cases"][0]["structures"]]
    rename(stored / "case", next(name for name in names if "bladder" in name.lower()), "Blaas")
    old, new = stored / "svdl-median.model", tmp_path / "amended.model"
    assert run("model", "amend", old, "--protocol", stored / "protocol.yaml", "-o", new).status == 0
    assert (uses(old), uses(new)) == (False, True)


def test_a_stored_librarys_protocol_is_still_the_shipped_one(stored, released):
    loaded = load_protocol(stored / "protocol.yaml")
    assert is_same_but_for_release(released, loaded)
    assert not is_same_but_for_release(
        released, ClinicalProtocol.model_validate(loaded.data | {"names": {"Body": "Hull"}})
    )
    assert not is_same_but_for_release(released, protocol_named("lung"))


@pytest.mark.skipif(not (SHARED_DATA / "names.tsv").is_file(), reason="the clinics' names are not in ../shared/data")
def test_nine_in_ten_of_real_clinics_names_are_matched_and_none_wrongly():
    results = [(row, outcome(row)) for row in rows_of(SHARED_DATA / "names.tsv")]
    assert [row["name"] for row, result in results if result == WRONG] == []
    organs = [result for row, result in results if row["organ"] != "-"]
    assert organs.count(MATCHED) >= 0.9 * len(organs)
