import io
import json
import pickle
import zipfile
from dataclasses import replace
from importlib.metadata import version

import lightgbm
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from running import run

from priorplan.core.base.errors import InputError
from priorplan.core.dose_engine.beam_model import BeamModel
from priorplan.core.methods.voxel_trees import settings as voxel_settings
from priorplan.core.methods.voxel_trees.trees import Trees
from priorplan.core.models.model_file import encode_model, load_model, seal
from priorplan.plugin.inputs.protocols import load_protocol


@pytest.fixture(scope="module")
def members(model_path):
    with zipfile.ZipFile(model_path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "other.model"
    return lambda content: path.write_bytes(content) * 0 or load_model(path)


def with_manifest(members, **changes):
    return seal(members | {"model.json": json.dumps(json.loads(members["model.json"]) | changes).encode()})


def as_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_our_trees_predict_what_lightgbm_does():
    random = np.random.default_rng(0)
    rows = random.normal(size=(3000, 6)).round(2).astype(np.float32)
    booster = lightgbm.train({"verbosity": -1}, lightgbm.Dataset(rows, np.sin(rows[:, 0]) * rows[:, 1]), 40)
    assert Trees.from_lightgbm(booster.dump_model()).predict(rows) == pytest.approx(booster.predict(rows), abs=1e-6)


def test_a_model_holds_its_protocol_and_validation_and_is_written_back_unchanged(model, model_path):
    assert model.version == version("priorplan")
    assert dict(model.protocol) == dict(load_protocol("prostate"))
    assert (model.validation.plans, model.validation.structures["Rectum"].plans) == (12, 12)
    assert set(zipfile.ZipFile(io.BytesIO(encode_model(model))).namelist()) == set(
        zipfile.ZipFile(model_path).namelist()
    )
    assert encode_model(model) == model_path.read_bytes()


def test_no_identifier_is_in_the_model_or_in_what_training_prints(demo, members, model_path):
    printed = (demo / "printed.txt").read_text().partition("A new patient, before")[0]
    content = b"".join([model_path.read_bytes(), *members.values(), printed.encode()])
    secrets = {str(demo), "phantom", "PTV_7800", "Lt Femoral Head"}
    for path in (demo / "library").rglob("*.dcm"):
        dataset = pydicom.dcmread(path)
        secrets |= {str(element.value) for element in dataset if element.VR in ("UI", "PN") and element.value}
    assert len(secrets) > 50 and not [secret for secret in secrets if secret.encode() in content]
    assert {member.date_time[0] for member in zipfile.ZipFile(model_path).infolist()} == {1980}


@given(st.data())
def test_any_damage_is_noticed(model_path, load, data):
    content = bytearray(model_path.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1) | st.integers(len(content) - 1200, len(content) - 1))
    if data.draw(st.booleans()):
        content[place] ^= data.draw(st.integers(1, 255))
    else:
        del content[place:]
    with pytest.raises(InputError, match=r"other\.model"):
        load(content)


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)


@settings(max_examples=60)
@given(st.data())
def test_a_well_sealed_file_with_any_manifest_is_read_or_refused(members, load, data):
    manifest = node = json.loads(members["model.json"])
    while True:
        key = data.draw(st.sampled_from(sorted(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 3))):
            break
        node = node[key]
    node[key] = data.draw(JSON)
    try:
        assert load(with_manifest(members, **manifest)).method.name == "voxel-trees"
    except InputError as error:
        assert "other.model" in str(error)


@settings(max_examples=40)
@given(st.sampled_from(["left", "roots", "feature"]), st.integers(0, 10**6), st.integers(0, 2**32 - 1))
def test_trees_cannot_be_made_to_loop_or_read_out_of_bounds(members, load, name, place, value):
    array = np.load(io.BytesIO(members[f"voxel.{name}.npy"]))
    array[place % len(array)] = value % (np.iinfo(array.dtype).max + 1)
    try:
        trees = load(seal(members | {f"voxel.{name}.npy": as_npy(array)})).method.ensemble.trees
        inner = np.flatnonzero(trees.left)
        assert (trees.left[inner] > inner).all() and max(trees.left.max() + 1, trees.roots.max()) < len(trees.left)
    except InputError as error:
        assert "other.model" in str(error)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_model_runs_no_code_and_writes_no_file(members, load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trap = Trap(tmp_path / "ran")
    for content in (
        pickle.dumps(trap),
        seal(members | {"voxel.value.npy": as_npy(np.array([trap], object))}),
        seal(members | {"voxel.value.npy": pickle.dumps(trap)}),
        seal(members | {"./../escaped": b"x", str(tmp_path / "absolute"): b"x"}),
    ):
        with pytest.raises(InputError, match="damaged or is no model"):
            load(content)
    assert not list(tmp_path.iterdir()) and not (tmp_path.parent / "escaped").exists()


@pytest.mark.parametrize(
    ("change", "cause"), [({"format": 3}, "format 3, from a newer"), ({"recipe": 9}, "newer"), ({"method": "x"}, "'x'")]
)
def test_a_newer_model_is_refused_by_name(members, case, tmp_path, change, cause):
    (tmp_path / "new.model").write_bytes(with_manifest(members, **change))
    assert run("predict", case, "--model", tmp_path / "new.model", "-o", tmp_path / "out").is_refusal(
        "new.model", cause
    )
    assert not (tmp_path / "out").exists()


def test_a_model_from_before_the_first_release_is_refused(members, load):
    calibrations = json.loads(members["model.json"])["calibrations"]
    del calibrations["Rectum"]["flag_thresholds"]
    for change in ({"recipe": 1}, {"calibrations": calibrations}):
        with pytest.raises(
            InputError, match=r"other\.model: .* before 0\.3\.0, which was never released\. Train again"
        ):
            load(with_manifest(members, **change))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda stored: stored["beam"].update(wide_share=0.3), "does not reproduce"),
        (lambda stored: stored["styles"][0][1].update(organs=0.5), "does not reproduce"),
        (lambda stored: stored["points"].update(target=20), "does not reproduce"),
        (lambda stored: stored["beam"].pop("build_up_mm"), "settings are incomplete"),
        (lambda stored: stored["beam"].update(beamlet_mm=1e-6), "damaged"),
        (lambda stored: stored["beam"].update(energy=10), "damaged"),
    ],
    ids=["beam", "style", "points", "missing", "out of bounds", "unknown"],
)
def test_a_model_goes_by_the_settings_in_its_file(model, members, load, change, cause):
    stored = model.method.settings.model_dump(mode="json")
    assert load(with_manifest(members, settings=stored)).method.settings == model.method.settings
    change(stored)
    with pytest.raises(InputError, match=cause):
        load(with_manifest(members, settings=stored))


def test_amending_keeps_the_version_and_the_settings(model, members, tmp_path):
    stored = model.method.settings.model_dump(mode="json") | {"part_voxels": 2501}
    (tmp_path / "old.model").write_bytes(with_manifest(members, version="0.3.9", settings=stored))
    assert run("model", "amend", tmp_path / "old.model", "--protocol", "prostate", "-o", tmp_path / "new").status == 0
    amended = load_model(tmp_path / "new")
    assert (amended.version, amended.method.settings.part_voxels) == ("0.3.9", 2501)


@pytest.mark.parametrize("change", [{"wide_share": 0.3}, {"aperture_margin_mm": 10}], ids=["scatter", "aperture"])
def test_a_changed_engine_cannot_shift_a_model_in_silence(model_path, monkeypatch, change):
    def changed(beams, body, targets, stored):
        return BeamModel(beams, body, targets, replace(stored, **change))

    monkeypatch.setattr(voxel_settings, "BeamModel", changed)
    with pytest.raises(InputError, match="does not reproduce its reference prediction"):
        load_model(model_path)


@pytest.mark.parametrize(("place", "gy"), [((4, 0), 3.2), ((0, 0), -0.5), ((7, 1), 0.5), ((3, 0, 50), np.nan)])
def test_each_structure_of_the_reference_is_judged_apart(members, load, place, gy):
    curves = np.load(io.BytesIO(members["reference.npy"]))
    curves[place] += gy / 78
    with pytest.raises(InputError, match="does not reproduce its reference prediction"):
        load(seal(members | {"reference.npy": as_npy(curves)}))
