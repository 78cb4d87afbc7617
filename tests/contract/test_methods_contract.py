"""What every method promises, on small phantoms with two dose levels."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache
from io import BytesIO

import numpy as np
import pytest
from small_libraries import FOLDS, fit, fitted, library, phantom

from priorplan.core.dosimetry.dvh import VOLUME_PERCENT, dvh_on_grid
from priorplan.core.methods.base import subject_of
from priorplan.core.methods.registry import METHODS
from priorplan.core.models.reference_phantom import reference_curves

WITH_DOSE = {"voxel-trees", "voxel-distance", "svdl-median"}


@cache
def new_subject(name, low_gy=56):
    return subject_of(phantom(2, low_gy, extra=True), METHODS[name])


def with_dose_halved(plan, organ):
    """In all that the plan holds about this organ."""
    anatomy = plan.subject
    parts = anatomy.parts | {organ: replace(anatomy.parts[organ], dose=anatomy.parts[organ].dose / 2)}
    own = dict(anatomy.features)
    if "dose" in own:
        own["dose"] = own["dose"].copy()
        own["dose"][own[f"rows/{organ}"]] /= 2
    achieved = {name: curve / 2 if name == organ else curve for name, curve in plan.achieved.items()}
    return replace(plan, subject=replace(anatomy, parts=parts, features=own), achieved=achieved)


def assert_valid(estimate):
    assert estimate.curve.shape == estimate.spread.shape == VOLUME_PERCENT.shape
    assert np.isfinite([estimate.curve, estimate.spread]).all()
    assert (np.diff(estimate.curve) <= 0).all()
    assert estimate.curve.min() >= 0
    assert estimate.spread.min() > 0


@pytest.fixture(params=METHODS)
def name(request):
    return request.param


def test_every_curve_is_valid(name):
    method, held_out = fitted(name)
    assert [set(estimates) for estimates in held_out] == [set(plan.achieved) for plan in library(name)]
    new = method.estimate(new_subject(name))
    assert set(new) == set(new_subject(name).parts)
    for estimates in (new, *held_out):
        for estimate in estimates.values():
            assert_valid(estimate)


def test_unknown_organs_get_dose_only_inside_the_body(name):
    estimates = fitted(name)[0].estimate(new_subject(name))
    inside = 100 * (1 - new_subject(name).parts["Brainstem"].outside_share)
    assert 30 < inside < 70
    assert not estimates["Brainstem"].curve[inside + 1 < VOLUME_PERCENT].any()
    assert 0.1 < estimates["Brainstem"].curve[0] < 0.8
    assert not estimates["Esophagus"].curve.any()


def test_the_reference_phantom_is_predicted(name):
    curves, spreads = reference_curves(fitted(name)[0], phantom(0).protocol).transpose(1, 0, 2)
    assert ((curves[:, 0] > 0) & (curves[:, 0] < 1.5)).all()
    assert (spreads > 0).all()


def test_another_boost_ratio_moves_the_lower_level_and_its_neighbour(name):
    usual, lower = (fitted(name)[0].estimate(new_subject(name, low_gy)) for low_gy in (56, 42))
    medians = [np.median(estimates[target].curve) for estimates in (usual, lower) for target in ("High", "Low")]
    assert medians == pytest.approx([1.01, 0.81, 1.01, 0.61], abs=0.03 if name == "voxel-trees" else 0.02)
    assert lower["Larynx"].curve.mean() < usual["Larynx"].curve.mean()


def test_arrays_are_plain_and_give_the_same_estimates(name):
    method, buffer = fitted(name)[0], BytesIO()
    np.savez(buffer, **method.arrays())
    arrays = dict(np.load(BytesIO(buffer.getvalue()), allow_pickle=False))
    assert not any("secret" in str(array.tolist()) for array in arrays.values() if array.dtype.kind in "US")
    loaded = METHODS[name].from_arrays(arrays, json.loads(method.settings.model_dump_json()))
    assert loaded.settings == method.settings == METHODS[name].default_settings
    before, after = (each.estimate(new_subject(name)) for each in (method, loaded))
    for part, estimate in before.items():
        np.testing.assert_equal(vars(after[part]), vars(estimate))


def test_an_array_of_another_shape_is_refused(name):
    arrays, settings = fitted(name)[0].arrays(), fitted(name)[0].settings.model_dump(mode="json")
    for key, array in arrays.items():
        with pytest.raises(ValueError, match="malformed"):
            METHODS[name].from_arrays(arrays | {key: array[None]}, settings)


def test_a_second_fit_is_the_same_whatever_the_dose_in_a_part_not_achieved(name):
    *plans, last = library(name)
    np.testing.assert_equal(
        fit(name, [*plans, with_dose_halved(last, "SpinalCord")])[0].arrays(), fitted(name)[0].arrays()
    )


def test_a_held_out_estimate_does_not_follow_its_own_plan(name):
    plans = [with_dose_halved(p, "Larynx") if fold else p for p, fold in zip(library(name), FOLDS, strict=True)]
    before, after = fitted(name)[1], fit(name, plans)[1]
    own, other = (after[index]["Larynx"].curve - before[index]["Larynx"].curve for index in (3, 2))
    assert other.mean() < -0.02
    if name == "voxel-trees":  # its second stage learns from other folds' errors, which this fold had a part in
        assert own.mean() > -0.005
    else:
        assert not own.any()


def test_a_dose_agrees_with_the_curves(name):
    (method, held_out), patient = fitted(name), phantom(2, extra=True)
    estimates = method.estimate(new_subject(name))
    dose = method.dose(patient, estimates)
    assert (dose is not None) == (held_out[0]["Larynx"].voxel_error is not None) == (name in WITH_DOSE)
    assert estimates["Larynx"].voxel_error is None
    if dose is not None:
        assert not dose.gy[~patient.in_body].any()
        assert np.array_equal(dose.gy, method.dose(patient, estimates).gy)
        assert 0 < held_out[0]["Larynx"].voxel_error < 0.02
        in_parts = method.dose(patient, estimates, parts_only=True).gy.ravel()
        for part in patient.parts:
            own = patient.voxels(part).indices
            assert in_parts[own] == pytest.approx(dose.gy.ravel()[own], abs=0.01)
            d30_gy = dvh_on_grid(patient.voxels(part), patient.grid, dose).dose_at(30)
            assert d30_gy == pytest.approx(70 * np.interp(30, VOLUME_PERCENT, estimates[part.name].curve), abs=2)


def test_importing_the_methods_loads_nothing_heavy():
    code = "import sys, priorplan.core.methods.registry; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "priorplan.core.methods.published.beam_gru" in loaded
    assert not {"torch", "scipy.stats", "lightgbm"} & set(loaded)
