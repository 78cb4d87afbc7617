"""Against shapes and doses whose answers are known in closed form."""

import numpy as np
import pytest
from building import ball, dose_of, rod
from pytest import approx
from scipy.spatial.distance import cdist

from priorplan.core.dosimetry.dose import Dose
from priorplan.core.dosimetry.dvh import dvh_fine, dvh_on_grid
from priorplan.core.dosimetry.fine_measure import FineMeasure
from priorplan.core.dosimetry.metrics import parse_metric
from priorplan.core.geometry.distance import distance_to
from priorplan.core.geometry.grid import Grid
from priorplan.core.geometry.shapes import ellipsoid, stack_of_ellipses
from priorplan.core.geometry.structure import Contours, Margin, Minus, Occupancy, Structure, Union
from priorplan.core.geometry.voxels import Voxelizer

GRID = Grid.of(-60, 2, (61, 61, 61))


def block(z, y, x, step=2.0):
    planes = np.arange(z[0] + step / 2, z[1], step)
    outline = np.array([(y[0], x[0]), (y[0], x[1]), (y[1], x[1]), (y[1], x[0])], float)
    return Structure("block", Contours(planes, planes[:, None] + [-step / 2, step / 2], ((outline,),) * len(planes)))


# 40 mm along x in a gradient of 1 Gy/mm: 16 cc, spread evenly from 20 to 60 Gy. The prescription is 50 Gy.
EVEN = {
    "Min[Gy]": 20,
    "Max[Gy]": 60,
    "Mean[Gy]": 40,
    "Mean[cGy]": 4000,
    "Dmean[%]": 80,
    "D95%[Gy]": 22,
    "D95%[cGy]": 2200,
    "D0.03cc[Gy]": 59.925,
    "D4cc[Gy]": 50,
    "DC4cc[Gy]": 30,
    "DC10%[Gy]": 24,
    "V30Gy[%]": 75,
    "V3000cGy[cc]": 12,
    "V95%[cc]": 5,
    "V95%[%]": 31.25,
    "CV25Gy[cc]": 2,
    "CV25Gy[%]": 12.5,
    "EUD1[Gy]": 40,
    "EUD10[Gy]": ((60**11 - 20**11) / 11 / 40) ** 0.1,
    "gEUD(a=-10)[Gy]": ((20**-9 - 60**-9) / 9 / 40) ** -0.1,
    "HI": (59.2 - 20.8) / 40,
}


@pytest.fixture(scope="module")
def even():
    return FineMeasure(dose_of(lambda x, y, z: np.clip(40 + x, 0, None), GRID)), block((-10, 10), (-10, 10), (-20, 20))


@pytest.mark.parametrize("text", EVEN)
def test_metric_in_a_linear_gradient(even, text):
    measure, structure = even
    assert measure.value(parse_metric(text), structure, 50) == approx(EVEN[text], rel=1e-3)


def test_a_volume_larger_than_the_structure_has_no_dose(even):
    assert even[0].value(parse_metric("D17cc[Gy]"), even[1], None) is None


def test_conformity_and_fall_off_of_a_spherical_dose():
    def field(x, y, z):
        return np.clip(50 - 1.25 * (np.sqrt(x * x + y * y + z * z) - 15), 0, 60)

    measure, target = FineMeasure(dose_of(field, GRID)), Structure("PTV", ellipsoid(0, 15, 1.0))
    value = lambda text: measure.value(parse_metric(text), target, 50)  # noqa: E731
    assert value("CI100%") == approx(1, rel=0.02)
    assert value("CI") == approx((17 / 15) ** 3, rel=0.02)
    assert value("R50%") == approx((35 / 15) ** 3, rel=0.02)
    assert value("D2cm[%]") == approx(50, abs=1.5)


def test_an_isodose_that_leaves_the_grid_has_no_conformity():
    measure = FineMeasure(dose_of(lambda x, y, z: 60, GRID))
    assert measure.value(parse_metric("CI"), ball("PTV", 0, 15), 50) is None


@pytest.mark.parametrize("axis", "xyz")
@pytest.mark.parametrize("shift", [0, 0.7, 1.5])
def test_a_sphere_on_thick_slices_wherever_it_lies(axis, shift):
    dose = dose_of(lambda x, y, z: 70 + {"x": x, "y": y, "z": z}[axis] - shift, GRID)
    dvh = dvh_fine(ball("sphere", shift, 12), dose)
    height = np.array([4, 8, 12, 16, 20])  # nearer the poles, the shape is the end cap by convention
    cap_cc = np.pi * height**2 * (36 - height) / 3000
    assert dvh.volume_cc == approx(4 / 3 * np.pi * 1.2**3, rel=0.02)
    if axis == "z":
        assert np.diff([dvh.volume_at(82 - mm) for mm in height]) == approx(np.diff(cap_cc), rel=0.01)
    else:
        assert dvh.dose_at(cap_cc / (4 / 3 * np.pi * 1.2**3) * 100) == approx(82 - height, abs=0.25)


def test_a_cone_follows_its_slope_between_the_planes():
    cone = Structure("cone", stack_of_ellipses(-0.1, 30.1, 5, lambda z: (0, 5 + z / 2)))
    dvh = dvh_fine(cone, dose_of(lambda x, y, z: 60 + z, GRID))
    frustum_cc = lambda low, high: 2 / 3 * np.pi * ((5 + high / 2) ** 3 - (5 + low / 2) ** 3) / 1000  # noqa: E731
    for low in (10, 12.5, 21):
        assert dvh.volume_at(60 + low) - dvh.volume_at(62.5 + low) == approx(frustum_cc(low, low + 2.5), rel=0.015)


def test_an_oblique_nerve_keeps_its_volume_although_its_outlines_do_not_overlap():
    nerve = Structure("nerve", stack_of_ellipses(-10, 10, 3, lambda z: ((0, 2 * z), 2)))
    assert dvh_fine(nerve, dose_of(lambda x, y, z: 1, GRID)).volume_cc == approx(np.pi * 4 * 21 / 1000, rel=0.01)


def test_the_maximum_of_a_large_structure_is_the_hottest_voxel():
    gy = np.ones(GRID.shape, np.float32)
    gy[20, 31, 17] = 9
    assert dvh_fine(rod("body", 0, 55), Dose(GRID, gy)).dose_gy[0] == 9


def test_on_the_grid_voxels_count_by_their_share_without_interpolation():
    structure = block((-1, 1), (-1, 1), (-1, 2))  # one voxel, and half of the next
    dvh = dvh_on_grid(Voxelizer(GRID).voxels(structure), GRID, dose_of(lambda x, y, z: 60 + x, GRID))
    assert dvh.dose_gy.tolist() == [62, 60]
    assert dvh.cc == approx([0.004, 0.008])


def test_set_operations_are_exact_within_a_voxel():
    left, right = block((-9, 9), (-9, 9), (-9, 0)), block((-9, 9), (-9, 9), (0, 9))
    voxelizer = Voxelizer(GRID)
    assert voxelizer.volume_cc(Union((left, right))) == approx(18**3 / 1000)
    assert voxelizer.volume_cc(Minus(left, right)) == approx(18**3 / 2000)
    assert voxelizer.volume_cc(Minus(left, left)) == 0


@pytest.mark.parametrize("mm", [-8, -3, 3, 10])
def test_a_margin_moves_the_surface_of_a_sphere(mm):
    volume_cc = Voxelizer(GRID).volume_cc(Margin(Structure("sphere", ellipsoid(0.3, 25, 1.0)), mm))
    assert (volume_cc * 750 / np.pi) ** (1 / 3) == approx(25 + mm, abs=0.5)


def test_voxel_occupancy_is_a_structure_too():
    share = np.zeros(GRID.shape)
    share[28:33, 28:33, 28:33], share[33, 28:33, 28:33] = 1, 0.5
    assert Voxelizer(GRID).volume_cc(Structure("voxels", Occupancy(GRID, share))) == approx(137.5 * 0.008)


def test_distance_agrees_with_brute_force():
    mask, spacing = np.random.default_rng(1).random((7, 9, 8)) < 0.03, np.array([3.0, 1.0, 2.2])
    to_box = lambda a, b: np.linalg.norm((np.abs(a - b) - 0.5).clip(0) * spacing)  # noqa: E731
    expected = cdist(np.argwhere(np.ones_like(mask)), np.argwhere(mask), to_box).min(1)
    assert distance_to(mask, tuple(spacing)).ravel() == approx(expected, abs=1e-4)


@pytest.mark.parametrize("text", ["D95", "D95%", "V20[%]", "V20Gy", "D120%[Gy]", "Mean[cc]", "EUD[Gy]", "HI[Gy]", "Q"])
def test_a_metric_without_its_units_is_refused(text):
    with pytest.raises(ValueError, match=text[0]):
        parse_metric(text)
