"""Each published method on hand-built subjects whose answers follow from its definition."""

import sys
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest
from building import ball, case_of, patient_of
from scipy.stats import skewnorm

from priorplan.core.anatomy.matched_case import LOWER_TARGET, TOP_TARGET
from priorplan.core.anatomy.ovh import TISSUE, Geometry
from priorplan.core.anatomy.plan_traits import Traits
from priorplan.core.base.errors import InputError
from priorplan.core.dosimetry.dvh import VOLUME_PERCENT
from priorplan.core.methods.base import PriorPlan, Subject, no_progress
from priorplan.core.methods.published.beam_gru import SingleBeamSettings
from priorplan.core.methods.published.dose_at_distance import DoseAtDistance
from priorplan.core.methods.published.gru_network import LAYERS, run_network
from priorplan.core.methods.registry import METHODS
from priorplan.core.models.training import Learner

EVEN = (np.arange(1000) + 0.5) / 1000
NO_TORCH = "training beam-gru needs torch, which is in the gru extra"
TRAITS = Traits(
    prescription_gy=70,
    lowest_level_percent=100,
    fractions=35,
    technique="arcs",
    target_cc=50,
    is_one_sided=False,
    has_implant=False,
    anatomy="",
)
GEOMETRY_METHODS = [name for name in METHODS if name not in ("voxel-trees", "beam-gru")]


def part(distance, dose=None, slice_mm=0.0, key="Rectum", prescribed=0.0, inside=1.0):
    """Equal voxels. `distance` has a row for each level, if there are several."""
    level_mm = np.atleast_2d(distance).astype(np.float32)
    order = np.argsort(level_mm[-1], kind="stable")

    def column(values):
        return np.broadcast_to(values, order.shape).astype(np.float32)[order]

    planned = np.empty(0) if dose is None else column(dose)
    share = column(inside / len(order))
    return Geometry(level_mm[:, order], column(slice_mm), column(slice_mm), key, 50.0, prescribed, share, planned)


def subject(organ, target_dose=1.0, own=None):
    target, far_mm = part(-10 * EVEN, target_dose, key=TOP_TARGET, prescribed=1.0), 100 * EVEN
    tissue = part(far_mm, 1 - far_mm / 100, key=TISSUE)
    return Subject(np.ones(1), {"target": target, "organ": organ}, tissue, own or {})


def plan_of(anatomy):
    achieved = {name: np.percentile(each.dose, 100 - VOLUME_PERCENT) for name, each in anatomy.parts.items()}
    return PriorPlan("plan", "patient", TRAITS, anatomy, achieved)


def plan(*arguments, **keywords):
    return plan_of(subject(*arguments, **keywords))


def fit(name, plans, **options):
    return METHODS[name].fit(
        plans, [index % 2 for index in range(len(plans))], Learner(METHODS[name], options).options, no_progress
    )[0]


def predict(name, plans, organ, **options):
    return fit(name, plans, **options).estimate(subject(organ))["organ"]


def at(estimate, *percent):
    return np.interp(percent, VOLUME_PERCENT, estimate.curve)


def test_svdl_median_gives_each_voxel_the_median_at_its_distance():
    distance = np.repeat([5, 15], 500)
    plans = [plan(part(distance, np.repeat(doses, 500))) for doses in ((0.6, 0.1), (0.7, 0.2), (0.99, 0.6))]
    estimate = predict("svdl-median", plans, part(np.repeat([5, 15], [250, 750]), 0.3))
    assert at(estimate, 0, 24, 26, 100) == pytest.approx([0.7, 0.7, 0.2, 0.2], abs=1e-3)
    assert estimate.voxel_error == pytest.approx(0.25 * 0.4**2 + 0.75 * 0.1**2, abs=1e-3)


def test_svdl_skew_normal_recovers_and_mixes_skew_normal_bins():
    near, far = skewnorm(-4, 0.95, 0.1), skewnorm(3, 0.2, 0.15)
    plans = [plan(part(np.repeat([2, 20], 1000), np.r_[near.ppf(EVEN), far.ppf(EVEN)]))] * 3
    doses = np.array([0.25, 0.35, 0.5, 0.8, 0.9])
    estimate = predict("svdl-skew-normal", plans, part(np.repeat([2, 20], [300, 700])))
    assert at(estimate, *(30 * near.sf(doses) + 70 * far.sf(doses))) == pytest.approx(doses, abs=0.006)


def test_svdl_kernel_widens_each_dose_by_silvermans_bandwidth():
    plans = [plan(part([10, 10], [0.3, 0.7]))] * 4
    bandwidth = 0.9 * 0.2 * 8**-0.2
    doses = np.array([0.15, 0.3, 0.4, 0.65, 0.85])
    above = [100 - 50 * sum(NormalDist(mean, bandwidth).cdf(dose) for mean in (0.3, 0.7)) for dose in doses]
    assert at(predict("svdl-kernel", plans, part(np.full(50, 10))), *above) == pytest.approx(doses, abs=0.004)


def graded(offset):
    """f = 0.9 - r / 50 in field. 12 mm beyond, the weight is 0.4 and 0.6 in alternate bins."""
    distance = np.arange(0, 30, 0.5)
    mean = 0.9 - distance / 50
    doses = np.r_[mean + offset, mean * np.tile([0.4, 0.6], 30)]
    return part(np.tile(distance, 2), doses, np.repeat([0, 12], 60))


def test_the_four_functions_are_those_of_the_voxels():
    functions = DoseAtDistance.of([graded(0.05), graded(-0.05), part([70, 80], np.nan), part([90])])
    assert functions.distance_mm[[0, -1]].tolist() == [0, 29.5]
    assert functions.mean[10:-10] == pytest.approx(0.9 - functions.distance_mm[10:-10] / 50, abs=1e-4)
    assert functions.sd == pytest.approx(0.05, abs=1e-4)
    assert functions.slice_mm[[0, -1]].tolist() == [0, 12]
    assert functions.slice_mean[[0, -1]] == pytest.approx([1, 0.5], abs=1e-4)
    assert functions.slice_sd[[0, -1]] == pytest.approx([0, 0.1 * (60 / 59) ** 0.5], abs=1e-4)


@pytest.mark.parametrize("geometries", [[], [part([20, 30], 0.1, slice_mm=15)]])
def test_the_four_functions_are_empty_without_voxels_in_field(geometries):
    assert [len(values) for values in vars(DoseAtDistance.of(geometries)).values()] == [0] * 6


def test_voxel_distance_draws_from_the_product_of_two_normals():
    method = fit("voxel-distance", [plan(graded(offset)) for offset in (0.05, -0.05) * 2])
    in_field, beyond = (method.estimate(subject(part(np.full(40, 15), slice_mm=z)))["organ"] for z in (0, 12))
    assert at(in_field, 15.87, 50, 84.13) == pytest.approx([0.65, 0.6, 0.55], abs=0.004)
    doses = at(beyond, *100 * EVEN)
    assert doses.mean() == pytest.approx(0.6 * 0.5, abs=0.004)
    assert doses.var() == pytest.approx((0.6**2 + 0.05**2) * (0.5**2 + 0.01) - 0.3**2, rel=0.1)


@pytest.mark.parametrize("name", ["svdl-median", "svdl-kernel", "voxel-distance", "pca-regression"])
def test_an_organ_inside_the_target_is_not_spared_because_it_never_was_there(name):
    plans = [plan(part(40 + 20 * EVEN, 0.2))] * 4
    assert at(predict(name, plans, part(-2 - 5 * EVEN)), 10, 90) == pytest.approx([1, 1], abs=0.01)


def shifted(start_mm, hottest, **keywords):
    """rv = start + 0.4 v, and Dv falls evenly to half of the hottest."""
    return plan(part(start_mm + 40 * EVEN, hottest * (1 - EVEN / 2), **keywords))


def test_ovh_minimum_takes_the_best_of_those_at_least_as_hard():
    plans = [shifted(0, 0.9), shifted(4, 0.7), shifted(8, 0.8), shifted(20, 0.3)]
    estimate = predict("ovh-minimum", plans, part(10 + 40 * EVEN))
    assert estimate.points == (10, 30, 50, 65, 80)
    assert estimate.curve == pytest.approx(0.7 * (1 - VOLUME_PERCENT / 200), abs=1e-3)
    assert predict("ovh-minimum", plans, part(-3 + 40 * EVEN)).points == ()


def test_ovh_minimum_predicts_only_as_far_as_the_organ_is_in_field():
    plans, organ = [shifted(0, 0.9)] * 3, part(10 + 40 * EVEN, slice_mm=np.where(EVEN < 0.4, 6, 7))
    assert predict("ovh-minimum", plans, organ).points == (10, 30)
    assert predict("ovh-minimum", plans, organ, ovh="plain").points == (10, 30, 50, 65, 80)
    assert predict("ovh-minimum", plans, replace(organ, key="Heart")).points == ()


def test_ovh_minimum_does_not_take_an_underdosed_plan_for_a_better_one():
    plans = [shifted(0, 0.8), shifted(0, 0.8), plan(part(40 * EVEN, 0.9 * 0.85 * (1 - EVEN / 2)), target_dose=0.9)]
    assert at(predict("ovh-minimum", plans, part(5 + 40 * EVEN)), 50) == pytest.approx([0.6], abs=1e-3)


def test_ovh_regression_finds_the_rv_that_the_volumes_follow():
    def organ(r10, others, dose=None):
        return part(
            np.interp(EVEN, [0, 0.07, 0.09, 0.11, 0.13, 1], [-others, -others, r10, r10, 30 + others, 60]), dose
        )

    # The volume at 0.8 is 70 - 2 r10 percent, and the rest gets 0.2.
    plans = [
        plan(organ(r10, others, np.where(0.7 - r10 / 50 > EVEN, 0.8, 0.2)))
        for r10, others in ((0, 3), (5, 9), (10, 1), (20, 6))
    ]
    estimate = predict("ovh-regression", plans, organ(15, 20))
    assert at(estimate, 5, 39, 41, 95) == pytest.approx([0.8, 0.8, 0.2, 0.2], abs=0.011)


def test_ovh_neighbours_averages_the_nearest_without_outliers():
    # Evenly from 0.7 to 0.3 of the target's D50, give or take; the fifth is an outlier, and the rest lie elsewhere.
    alike = [
        plan(part(40 * EVEN, d50 * (0.7 + shift - 0.4 * EVEN)), target_dose=d50)
        for shift, d50 in ((-0.03, 0.9), (-0.01, 1.1), (0.01, 1.0), (0.03, 1.0), (0.4, 1.0))
    ]
    plans = [shifted(30, 0.1)] * 15 + alike
    assert at(predict("ovh-neighbours", plans, part(40 * EVEN), neighbours="5"), 25, 50) == pytest.approx(
        [0.6, 0.5], abs=0.003
    )
    assert at(predict("ovh-neighbours", plans, part(40 * EVEN)), 25) < 0.2


def test_pca_regression_fits_each_piece_and_joins_them_by_volume():
    def organ(distance_mm, counts):
        doses = np.repeat([1.02, 0.2 + 0.6 * np.exp(-distance_mm / 30), 0.05], counts)
        return part(np.repeat([-3, distance_mm, 50], counts), doses, np.repeat([0, 0, 30], counts))

    plans = [plan(organ(distance_mm, (100, 700, 200))) for distance_mm in range(2, 42, 4)]
    estimate = predict("pca-regression", plans, organ(16, (300, 300, 400)))
    middle = 0.2 + 0.6 * np.exp(-16 / 30)
    assert at(estimate, 1, 29, 31, 59, 61, 99) == pytest.approx(np.repeat([1.02, middle, 0.05], 2), abs=0.006)


@pytest.mark.parametrize("name", GEOMETRY_METHODS)
def test_an_organ_by_a_lower_level_gets_dose_in_proportion(name):
    """The library's dose is exp(-r / 25), which for a level of 0.6 also holds at the equivalent distance."""
    plans = [plan(part(r, np.exp(-r / 25))) for r in (start + 20 * EVEN for start in np.arange(0, 20, 0.5))]
    distance = 2.5 + 20 * EVEN
    levels = Subject(np.array([1, 0.6]), {"organ": part([distance + 80, distance])}, plans[0].subject.tissue, {})
    options = {"neighbours": "5"} if name == "ovh-neighbours" else {}
    parts = {"target": plans[0].subject.parts["target"]} | levels.parts
    parts["target"] = replace(parts["target"], level_mm=np.tile(parts["target"].level_mm, (2, 1)))
    estimate = fit(name, plans, **options).estimate(replace(levels, parts=parts))["organ"]
    assert at(estimate, 50) == pytest.approx(0.6 * np.exp(-12.5 / 25), abs=0.02)


def test_targets_get_the_populations_curve_for_each_level_that_they_hold():
    method = fit("svdl-median", [plan(part(EVEN, 0.5), target_dose=dose) for dose in (1.0, 1.02, 1.1)])
    nested = part([np.where(EVEN < 0.25, -5, 5), -10 * EVEN], key=LOWER_TARGET, prescribed=0.5, inside=0.8)
    estimate = method.estimate(Subject(np.array([1, 0.5]), {"low": nested}, nested, {}))["low"]
    assert at(estimate, 1, 19, 21, 79, 81) == pytest.approx([1.02, 1.02, 0.51, 0.51, 0], abs=1e-4)


def test_the_spread_is_the_held_out_error():
    plans = [plan(part(np.full(10, 5), dose)) for dose in (0.4, 0.5) * 50]
    assert predict("svdl-median", plans, part([5])).spread == pytest.approx(0.1, abs=0.005)


def test_an_unknown_option_is_refused():
    with pytest.raises(InputError, match=r"neighbours=20\|5\|50"):
        fit("ovh-neighbours", [shifted(0, 0.5)] * 4, neighbours="7")


def test_single_beams_add_up_to_the_prescription_and_follow_the_levels():
    targets = ball("PTV70", (-30, 0, 0), 12), ball("PTV35", (30, 0, 0), 12)
    organs = ball("Larynx", (-30, 0, 0), 5), ball("Brainstem", (30, 0, 0), 5), ball("SpinalCord", (-30, 45, 0), 5)
    case = case_of(*targets, *organs, doses={"PTV70": 70, "PTV35": 35}, body=(60, 70, 70))
    curves = SingleBeamSettings().features(patient_of(case, prescription=["PTV70=70Gy", "PTV35=35Gy"]), None)
    assert curves["Larynx"].shape == (1000, 9)
    high, low, behind = (curves[organ.name][500] for organ in organs)
    assert 1 < high.sum() < 1.15
    assert high == pytest.approx(high.mean(), rel=0.05)  # at the centre of a cylinder
    assert low.sum() / high.sum() == pytest.approx(0.5, abs=0.05)
    assert np.count_nonzero(behind > 0.5 * behind.max()) <= 3  # only beams along the line to the target


def test_the_stored_network_gives_what_torch_gives():
    torch = pytest.importorskip("torch", reason=NO_TORCH)
    torch.manual_seed(1)
    layers = torch.nn.ModuleList(torch.nn.GRU(*sizes) for sizes in LAYERS)
    assert [layer.hidden_size for layer in layers] == [18, 9, 1]
    values = sequence = 3 * torch.randn(1000, 9)
    for layer in layers:
        values, _ = layer(values)
    weights = torch.nn.utils.parameters_to_vector(layers.parameters()).detach().numpy()
    assert run_network(weights, sequence.numpy()) == pytest.approx(values.detach().numpy()[:, 0], abs=1e-5)


def test_beam_gru_learns_a_rule_and_applies_it_without_torch(monkeypatch):
    pytest.importorskip("torch", reason=NO_TORCH)

    def anatomy(hottest):
        """The plan gives 0.7 of the nine beams' sum."""
        summed = hottest * (1 - 0.8 * EVEN)
        return subject(part(EVEN, 0.7 * summed), own={"organ": np.tile(summed[:, None] / 9, 9)})

    method = fit("beam-gru", [plan_of(anatomy(hottest)) for hottest in np.linspace(0.3, 1.1, 8)])
    monkeypatch.setitem(sys.modules, "torch", None)
    estimate = method.estimate(anatomy(0.8))["organ"]
    assert at(estimate, 0, 10, 50, 90) == pytest.approx(0.56 * np.array([1, 0.92, 0.6, 0.28]), abs=0.03)


def test_beam_gru_says_how_to_install_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"pip install '\.\[gru\]'"):
        fit("beam-gru", [shifted(0, 0.5)] * 4)
