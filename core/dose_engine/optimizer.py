"""The built-in optimizer: objectives in, dose out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array
from threadpoolctl import ThreadpoolController

from ..dosimetry.dose import Dose
from ..dosimetry.dvh import fine_grid
from ..geometry.grid import Array, Grid
from ..geometry.structure import Region, unite
from ..geometry.voxels import Voxelizer
from ..plan.objective import LIMIT_HEADROOM, Falloff, Objective
from .beam_model import BeamModel, PointDose
from .fluence import open_field, thin_out
from .penalties import penalty

_STEPS, _FURTHER_STEPS, FURTHER_ROUNDS = 100, 40, 3
_POINTS_PER_REGION, _TARGET_POINTS, _NEAR_TISSUE_POINTS = 5000, 15_000, 12_000
_LIMIT_VOXELS = 40_000
BROKEN_ABOVE = 2 * LIMIT_HEADROOM / (1 + LIMIT_HEADROOM)  # of a constraint: it then gets more weight

Cost = Callable[[Array], tuple[float, Array]]  # dose at the points -> value and gradient
_thread_pools = cache(ThreadpoolController)


@dataclass(eq=False)
class _Term:
    """An objective at its sample points. `sampling` maps the dose in the grid's voxels to those points."""

    objective: Objective
    sampling: csr_array
    shares: Array
    level: Array | float
    weight: float


def optimize(objectives: Sequence[Objective], model: BeamModel, body: Region, voxelizer: Voxelizer) -> Dose:
    """Optimizes the fluence, and returns the dose in Gy on the voxelizer's grid, zero outside the body."""
    grid, in_body = voxelizer.grid, voxelizer.centres_in(body).ravel()
    unit_gy = max(objective.dose_gy for objective in objectives if objective.asks_for_dose)
    terms = _terms(objectives, voxelizer, voxelizer.volume_cc(model.targets), unit_gy)

    used = np.unique(np.concatenate([term.sampling.indices for term in terms]))
    used = used[in_body[used]]
    operator = PointDose(model, grid.points_mm(used))
    narrowed = {id(term.sampling): term.sampling[:, used] for term in terms}
    transposed = {key: sampling.T.tocsr() for key, sampling in narrowed.items()}

    def cost(dose: Array) -> tuple[float, Array]:
        doses = {key: sampling @ dose.astype(float) for key, sampling in narrowed.items()}
        total, pulls = 0.0, {key: np.zeros(len(values)) for key, values in doses.items()}
        for term in terms:
            value, gradient = penalty(term.objective, doses[id(term.sampling)], term.shares, term.level)
            total += term.weight * value
            pulls[id(term.sampling)] += term.weight * gradient
        return total, np.sum([transposed[key] @ pull for key, pull in pulls.items()], axis=0)

    wanted, stiffness = np.zeros((2, len(used)))
    for term in terms:
        spread = transposed[id(term.sampling)] @ term.shares
        if term.objective.asks_for_dose:
            wanted[spread > 0] = term.level
        if not term.objective.is_hard_limit:
            stiffness += term.weight * spread
    beamlets = _solve(operator, cost, open_field(operator, wanted), stiffness, _STEPS)
    for _ in range(FURTHER_ROUNDS):
        dose = operator.forward(beamlets).astype(float)
        broken = [term for term in terms if _breaks_constraint(term, narrowed[id(term.sampling)] @ dose)]
        if not broken:
            break
        for term in broken:
            term.weight *= 10
        beamlets = _solve(operator, cost, beamlets, stiffness, _FURTHER_STEPS)

    dose_gy = model.doses_in([operator.fluence(beamlets * unit_gy)], grid, in_body)
    return Dose(grid, dose_gy.reshape(grid.shape))


def _solve(operator: PointDose, cost: Cost, start: Array, stiffness: Array, steps: int) -> Array:
    """Returns beamlets (>= 0) that lower the cost. `stiffness` is about its second derivative at each point."""
    curvature = operator.transposed(stiffness).astype(float)
    scale = 1 / np.sqrt(curvature + 0.1 * curvature.mean())

    def value_and_gradient(scaled: Array) -> tuple[float, Array]:
        value, gradient = cost(operator.forward(scaled * scale))
        return value, operator.transposed(gradient) * scale

    # One thread is faster at this size, and sums in the same order alone as in a batch.
    with _thread_pools().limit(limits=1):
        options = {"maxiter": steps, "maxcor": 6, "ftol": 0, "gtol": 0}
        result = minimize(
            value_and_gradient, start / scale, jac=True, method="L-BFGS-B", bounds=Bounds(0, np.inf), options=options
        )
    return result.x * scale


def _breaks_constraint(term: _Term, dose: Array) -> bool:
    limit = term.level / LIMIT_HEADROOM * BROKEN_ABOVE
    return term.objective.is_constraint and penalty(term.objective, dose, term.shares, limit)[0] > 0


def _terms(objectives: Sequence[Objective], voxelizer: Voxelizer, target_cc: float, unit_gy: float) -> list[_Term]:
    """Large regions are thinned out with one draw, so that overlapping ones share their points."""
    grid = voxelizer.grid
    ceilings = {item: ceiling(item.falloff, voxelizer) for item in objectives if item.falloff}
    chance = np.zeros(grid.size, np.float32)
    for objective in objectives:
        indices = voxelizer.voxels(objective.region).indices
        groups = [(indices, _TARGET_POINTS if objective.asks_for_dose else _POINTS_PER_REGION)]
        if objective.falloff:
            groups.append((indices[ceilings[objective][1][indices]], _NEAR_TISSUE_POINTS))
        for group, points in groups:
            chance[group] = np.maximum(chance[group], min(1, points / max(len(group), 1)))
    is_drawn = np.zeros(grid.size, bool)
    is_drawn[thin_out(chance.reshape(grid.shape))] = True

    terms, samples = [], {}
    for objective in objectives:
        key = objective.region, objective.is_hard_limit
        if key not in samples:
            samples[key] = between_voxels(key[0], grid) if key[1] else _at_voxels(key[0], voxelizer, is_drawn, chance)
        sampling, cc = samples[key]
        if not len(cc):
            continue
        level = objective.dose_gy / unit_gy * (LIMIT_HEADROOM if objective.is_hard_limit else 1)
        shares = cc / cc.sum()
        if objective.falloff:
            # Against the targets' volume, so that the weight does not depend on how much body was scanned.
            level, shares = ceilings[objective][0][sampling.indices] / unit_gy, cc / target_cc
        terms.append(_Term(objective, sampling, shares, level, objective.weight))
    return terms


def _at_voxels(region: Region, voxelizer: Voxelizer, is_drawn: Array, chance: Array) -> tuple[csr_array, Array]:
    voxels = voxelizer.voxels(region)
    drawn = is_drawn[voxels.indices]
    indices = voxels.indices[drawn]
    return _sampling(indices[:, None], np.ones((len(indices), 1)), voxelizer.grid), voxels.cc[drawn] / chance[indices]


def between_voxels(region: Region, grid: Grid, voxels_in_box: int = _LIMIT_VOXELS) -> tuple[csr_array, Array]:
    """Returns the matrix that interpolates the dose at fine points of the region, and their cc, for hard limits."""
    fine = fine_grid(region, grid, voxels_in_box, voxels_in_box * 4)
    voxels = Voxelizer(fine, morphed=True).voxels(region)
    return _sampling(*grid.corners(fine.points_mm(voxels.indices)), grid), voxels.cc.astype(float)


def _sampling(indices: Array, weights: Array, grid: Grid) -> csr_array:
    starts = np.arange(len(indices) + 1) * indices.shape[1]
    return csr_array((weights.ravel().astype(float), indices.ravel(), starts), shape=(len(indices), grid.size))


def ceiling(falloff: Falloff, voxelizer: Voxelizer) -> tuple[Array, Array]:
    """Returns flat arrays: the Gy allowed in each voxel (inf in a target), and whether it lies in the fall-off."""
    ceiling_gy, nearest_mm = np.zeros(voxelizer.grid.size), np.full(voxelizer.grid.size, np.inf)
    for count, (_, dose_gy) in enumerate(falloff.targets, 1):
        # With the higher levels, so that nested and cropped contours give the same ceiling.
        nearest_mm = voxelizer.distance_mm(unite(*(region for region, _ in falloff.targets[:count])))
        allowed_gy = dose_gy * np.interp(nearest_mm, [0, falloff.distance_mm], [falloff.high, falloff.low])
        ceiling_gy = np.maximum(ceiling_gy, allowed_gy)
    ceiling_gy[nearest_mm <= 0] = np.inf
    return ceiling_gy, (nearest_mm > 0) & (nearest_mm < falloff.distance_mm)
