"""A voxel's features from the quick plans, the anatomy and the beams. All patients of a protocol have the same."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter

from ...dose_engine import kernels
from ...geometry.distance import FAR_MM
from ...geometry.grid import Array
from .anatomy_maps import AnatomyMaps

# Columns. Doses are shares of the LOCAL one, the nearby targets' prescription, so that any boost ratio looks alike.
LOCAL, QUICK_DOSE, LIGHT_PLAN, HEAVY_PLAN = 0, 1, 3, 4
QUICK_PLANS = ("open", "light", "heavy", "usual", "modulated", "tight")
_MIDLINE_MM = 1e-3  # a target this near counts as left, so that rounding does not choose its side

Column = tuple[str, Array | float]


def table_of(columns: Collection[Array], dtype: type = np.float32) -> Array:
    """Returns the columns as one contiguous array (row, column)."""
    return np.ascontiguousarray(np.array(list(columns), np.float32).T, dtype)


def dose_of(rows: Array, difference: Array) -> Array:
    """Returns each row's dose from its learned difference to the quick dose. Zero is kept for outside the body."""
    return (rows[:, LOCAL] * (rows[:, QUICK_DOSE] + difference)).clip(1e-6)


class Features:
    """`fluences` are by the names of `QUICK_PLANS`, and `doses` (plan, voxel) in that order."""

    def __init__(self, maps: AnatomyMaps, fluences: Mapping[str, Array]) -> None:
        self.maps, self._fluences = maps, fluences
        self.doses = maps.beams.doses_in([fluences[name] for name in QUICK_PLANS], maps.grid, maps.in_body)
        self.quick_dose = self.doses[QUICK_PLANS.index("usual")]
        self._blurs: dict[tuple[str, float | tuple[float, ...]], Array] = {}

    def columns(self, voxels: Array) -> dict[str, Array]:
        """Returns each feature by name, with a value for each of the `voxels`."""
        local = self.maps.local_prescription(voxels)
        tissue = {mm: self.blurred("body", self.maps.in_body, mm)[voxels] for mm in (4, 12)}
        columns = [
            ("local", local),
            *((name, column / local) for name, column in self._dose_columns(voxels, tissue)),
            *((f"tissue within {mm}", share) for mm, share in tissue.items()),
            *self._anatomy_columns(voxels),
            *self._beam_columns(voxels),
        ]
        return {name: np.broadcast_to(np.float32(column), voxels.shape) for name, column in columns}

    def blurred(self, name: str, field: Array, sigma_mm: float | tuple[float, ...]) -> Array:
        """Returns the map `field` under a Gaussian blur, computed once for each `name` and width."""
        if (name, sigma_mm) not in self._blurs:
            grid = self.maps.grid
            sigma, field = np.divide(sigma_mm, grid.spacing_mm), field.astype(np.float32).reshape(grid.shape)
            self._blurs[name, sigma_mm] = gaussian_filter(field, sigma, mode="constant", truncate=2.5).ravel()
        return self._blurs[name, sigma_mm]

    @cached_property
    def _landmarks(self) -> tuple[Array, float, int]:
        maps, grid = self.maps, self.maps.grid
        top_centre = grid.points_mm(np.flatnonzero(maps.level_shares[0])).mean(0)
        midline = grid.points_mm(np.flatnonzero(maps.in_body))[:, 2].mean()
        side = 1 if top_centre[2] >= midline - _MIDLINE_MM else -1
        return grid.points_mm(np.flatnonzero(maps.level_shares[-1])), midline, side

    @property
    def side(self) -> int:
        """The sign of x on the side of the highest target."""
        return self._landmarks[2]

    @property
    def three_levels(self) -> dict[str, int]:
        """The indices of three nested levels, so that any number of levels gives the same columns."""
        return {"top": 0, "high": sum(dose >= 0.85 for dose in self.maps.level_doses) - 1, "all": -1}

    def _dose_columns(self, voxels: Array, tissue: dict[int, Array]) -> Iterator[tuple[str, Array]]:
        maps, quick = self.maps, self.quick_dose[voxels]
        conformal, light, heavy = self.doses[:3, voxels]
        yield from (("quick", quick), ("conformal", conformal), ("light", light), ("heavy", heavy))
        yield from (("light - heavy", light - heavy), ("conformal - quick", conformal - quick))
        yield "quick - prescribed", quick - maps.prescribed[voxels]
        for mm, share in tissue.items():
            smooth = self.blurred("quick", self.quick_dose, mm)[voxels] / share
            yield from ((f"quick within {mm}", smooth), (f"quick within {mm} - quick", smooth - quick))
        yield "prescribed", maps.prescribed[voxels]
        for mm in (4, 10, 25):
            yield f"prescribed within {mm}", self.blurred("prescribed", maps.prescribed, mm)[voxels]
        yield from ((f"falling off over {mm}", maps.falling_off(mm, voxels)) for mm in (10, 40))

    def _anatomy_columns(self, voxels: Array) -> Iterator[Column]:
        maps, patient, grid = self.maps, self.maps.patient, self.maps.grid
        for name, level in self.three_levels.items():
            yield f"surface: {name} targets", maps.level_distances_mm[level][voxels]
            yield f"volume: {name} targets", float(maps.level_shares[level].sum()) * grid.voxel_cc
        yield "surface: body", maps.voxelizer.distance_mm(patient.body)[voxels]

        present = {
            organ.whole.key: maps.voxelizer.distance_mm(organ.whole.region)[voxels] for organ in patient.spared_organs
        }
        for name, rules in patient.protocol.organs.items():
            keys = [f"{name}/near", f"{name}/far"] if rules.paired else [name]
            yield from ((f"organ: {key}", present.get(key, FAR_MM)) for key in keys)
            if rules.paired:
                yield f"organ: {name}", np.minimum(present.get(keys[0], FAR_MM), present.get(keys[1], FAR_MM))
        yield "organ: /any", np.min([np.full(len(voxels), FAR_MM), *present.values()], axis=0)

        points, (targets, midline, side) = grid.points_mm(voxels), self._landmarks
        offset = points - targets.mean(0)
        above, below = points[:, 0] - targets[:, 0].max(), targets[:, 0].min() - points[:, 0]
        yield from (("distance: above", above), ("distance: below", below), ("surface: ends", np.maximum(above, below)))
        yield from (("z", offset[:, 0]), ("y", offset[:, 1]), ("lateral", np.abs(offset[:, 2])))
        yield from (("radius", np.hypot(offset[:, 1], offset[:, 2])), ("towards top", (points[:, 2] - midline) * side))
        yield from zip(("slice", "pixel"), grid.spacing_mm[:2], strict=True)

    def _beam_columns(self, voxels: Array) -> Iterator[Column]:
        """Summaries over the beams, so that any number of fixed beams or arc samples gives the same columns."""
        beams = self.maps.beams
        planes = (beams.outline_distance_mm, beams.blur(self._fluences["light"] + self._fluences["heavy"]))
        edge_mm, dose, gain = np.zeros((3, len(beams.views), len(voxels)), np.float32)
        for view, spots in enumerate(beams.spots(self.maps.grid.points_mm(voxels))):
            gain[view] = spots[0, :, 2]
            kernels.gather(spots, planes[1][view : view + 1], dose[view])
            spots[0, :, 2] = 1
            kernels.gather(spots, planes[0][view : view + 1], edge_mm[view])
        edge_mm.sort(axis=0)
        for rank, view in enumerate(np.rint(np.linspace(0, len(edge_mm) - 1, 5)).astype(int)):
            yield f"{'distance' if rank % 4 else 'surface'}: field edge {rank}", edge_mm[view]
        yield from (("distance: field edges", edge_mm.mean(0)), ("in fields", (edge_mm < 0).mean(0)))
        yield from (("gain", gain.mean(0)), ("strongest beam", dose.max(0) * len(dose)))
        yield "beams' spread", dose.std(0) * len(dose)
