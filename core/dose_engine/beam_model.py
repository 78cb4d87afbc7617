"""Divergent photon beams in a water-filled body. There is no influence matrix: fluence is blurred, then looked up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import ndtr

from ..base.threads import in_threads
from ..geometry.distance import signed_distance
from ..geometry.grid import Array, Grid
from ..geometry.structure import Region, bounds_mm
from ..geometry.voxels import Voxelizer
from ..plan.case import Beam
from . import kernels
from .beam_geometry import View, sample_views

_BLOCK = 100_000


@dataclass(frozen=True)
class BeamSettings:
    """A 6 MV beam. Lengths in the beam's eye view are at the isocentre. The bounds hold for a model's file."""

    arc_step_deg: Annotated[float, Field(ge=1, le=90)] = 10.0
    beamlet_mm: Annotated[float, Field(ge=1, le=50)] = 5.0
    aperture_margin_mm: Annotated[float, Field(ge=0, le=50)] = 7.5
    attenuation_per_mm: Annotated[float, Field(ge=0, le=0.1)] = 0.0032
    surface_dose: Annotated[float, Field(ge=0, le=1)] = 0.4
    build_up_mm: Annotated[float, Field(ge=0.1, le=50)] = 4.0
    narrow_sigma_mm: Annotated[float, Field(ge=0.1, le=50)] = 2.5
    wide_sigma_mm: Annotated[float, Field(ge=0.1, le=100)] = 22.0
    wide_share: Annotated[float, Field(ge=0, le=1)] = 0.16
    ray_step_mm: Annotated[float, Field(ge=1, le=20)] = 3.0
    is_upright: bool = False  # fluence maps then lie alike in a head-first and a feet-first patient


class BeamModel:
    """Fluence is an array (view, row, column), free inside `aperture`, which follows the targets' outline."""

    def __init__(self, beams: Sequence[Beam], body: Region, targets: Region, settings: BeamSettings) -> None:
        self.settings, self.targets = settings, targets
        views = sample_views(beams, settings.arc_step_deg)
        self.views = [view.upright() for view in views] if settings.is_upright else views
        body_grid = Grid.filling(bounds_mm(body), settings.ray_step_mm)
        water = Voxelizer(body_grid).share(body)
        target_grid = Grid.filling(bounds_mm(targets), settings.beamlet_mm / 2)
        target_points = target_grid.points_mm(Voxelizer(target_grid).voxels(targets).indices)

        outlines = [self._beamlets_hit(view, target_points) for view in self.views]
        border = int(np.ceil((settings.aperture_margin_mm + 2.5 * settings.wide_sigma_mm) / settings.beamlet_mm))
        self._shape = tuple(np.max([np.ptp(hit, axis=0) + 1 + 2 * border for hit in outlines], axis=0).tolist())
        self._projections, self._gains, edges = [], [], []
        for view, hit in zip(self.views, outlines, strict=True):
            first = (hit.min(0) + hit.max(0) + 1 - self._shape) // 2
            outline = np.zeros(self._shape, np.float32)
            outline[tuple((hit - first).T)] = 1
            edges.append(signed_distance(outline, (settings.beamlet_mm,) * 2))
            self._add_view(view, first, body_grid, water)
        self.outline_distance_mm = np.array(edges)
        self.aperture = self.outline_distance_mm <= settings.aperture_margin_mm
        self._blurs = [
            (np.float32(share), *(_blur_matrix(length, sigma_mm / settings.beamlet_mm) for length in self._shape))
            for share, sigma_mm in (
                (1 - settings.wide_share, settings.narrow_sigma_mm),
                (settings.wide_share, settings.wide_sigma_mm),
            )
        ]

    def blur(self, fluence: Array) -> Array:
        """Returns the fluence (view, row, column) with penumbra and scatter. This map is its own transpose."""
        return np.sum([share * (rows @ fluence @ columns) for share, rows, columns in self._blurs], axis=0)

    def spots(self, points_mm: Array) -> Iterator[Array]:
        """Yields for each view an array (1, point, 3): row and column in its map, and dose per fluence."""
        for projection, gain in zip(self._projections, self._gains, strict=True):
            spots = np.empty((1, len(points_mm), 3), np.float32)
            kernels.locate(points_mm, projection, gain, spots[0])
            yield spots

    def doses_in(self, fluences: Sequence[Array], grid: Grid, mask: Array) -> Array:
        """Returns (fluence, voxel) doses, zero outside the flat `mask`. Memory does not grow with the views."""
        doses, blurred = np.zeros((len(fluences), grid.size), np.float32), [self.blur(f) for f in fluences]

        def fill(start: int) -> None:
            voxels = start + np.flatnonzero(mask[start : start + _BLOCK])
            block = np.zeros((len(blurred), len(voxels)), np.float32)  # small enough for the processor's cache
            for view, spots in enumerate(self.spots(grid.points_mm(voxels))):
                for maps, dose in zip(blurred, block, strict=True):
                    kernels.gather(spots, maps[view : view + 1], dose)
            doses[:, voxels] = block

        in_threads(fill, range(0, grid.size, _BLOCK))
        return doses

    def _beamlets_hit(self, view: View, points_mm: Array) -> Array:
        in_view = (points_mm - view.source_mm) @ view.axes.T
        return np.rint(in_view[:, :2] / in_view[:, 2:] * (view.source_distance_mm / self.settings.beamlet_mm)).astype(
            int
        )

    def _add_view(self, view: View, first_beamlet: Array, body_grid: Grid, water: Array) -> None:
        settings, step = self.settings, self.settings.ray_step_mm
        slope = settings.beamlet_mm / view.source_distance_mm
        reach = (np.array(list(product(*body_grid.bounds_mm.T))) - view.source_mm) @ view.axes[2]
        distances = np.arange(max(reach.min(), step), reach.max() + 2 * step, step)
        rays = (np.indices(self._shape).reshape(2, -1).T + first_beamlet) * slope @ view.axes[:2] + view.axes[2]
        source = (view.source_mm - body_grid.origin_mm) / body_grid.spacing_mm
        depth = kernels.trace_depth(water, source, rays / body_grid.spacing_mm, np.linalg.norm(rays, axis=1), distances)
        gain = 1 - np.float32(1 - settings.surface_dose) * np.exp(depth / np.float32(-settings.build_up_mm))
        gain *= np.exp(depth * np.float32(-settings.attenuation_per_mm))
        gain *= ((view.source_distance_mm / distances) ** 2).astype(np.float32)
        self._gains.append(gain.reshape(*self._shape, -1))

        linear = np.array([*(view.axes[:2] / slope - np.outer(first_beamlet, view.axes[2])), view.axes[2]])
        projection = np.column_stack([linear, -linear @ view.source_mm])
        self._projections.append(np.vstack([projection, (projection[2] - [0, 0, 0, distances[0]]) / step]))


def _blur_matrix(length: int, sigma: float) -> Array:
    offset = np.abs(np.subtract.outer(np.arange(length), np.arange(length)))
    weights = ndtr((0.5 - offset) / sigma) - ndtr((-0.5 - offset) / sigma)
    return np.where(weights > 1e-7, weights, 0).astype(np.float32)  # subnormal numbers are slow


class PointDose:
    """The linear map from open beamlets to the dose at fixed points, and its transpose."""

    def __init__(self, model: BeamModel, points_mm: Array) -> None:
        self._model = model
        self._spots = np.concatenate(list(model.spots(points_mm)))
        self.beamlets = int(model.aperture.sum())

    def fluence(self, beamlets: Array) -> Array:
        fluence = np.zeros(self._model.aperture.shape, np.float32)
        fluence[self._model.aperture] = beamlets
        return fluence

    def forward(self, beamlets: Array) -> Array:
        dose = np.zeros(self._spots.shape[1], np.float32)
        kernels.gather(self._spots, self._model.blur(self.fluence(beamlets)), dose)
        return dose

    def transposed(self, values: Array) -> Array:
        maps = np.zeros(self._model.aperture.shape, np.float32)
        kernels.scatter(self._spots, values.astype(np.float32), maps)
        return self._model.blur(maps)[self._model.aperture]
