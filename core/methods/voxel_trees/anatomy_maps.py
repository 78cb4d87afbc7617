"""A patient's anatomy and beams as maps on a grid. Doses here are shares of the highest prescription."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter

from ...anatomy.matched_case import MatchedCase
from ...base.threads import in_threads
from ...dose_engine.beam_model import BeamModel
from ...dosimetry.dose import Dose
from ...geometry.grid import Array
from ...geometry.structure import Region
from ..base import Estimates
from ..remap import remap

_VOXELS_AT_ONCE = 100_000


class AnatomyMaps:
    """The maps are flat arrays over the patient's working grid, and `voxels` are indices into them."""

    def __init__(self, patient: MatchedCase, beams: BeamModel) -> None:
        self.patient, self.beams = patient, beams
        self.voxelizer = patient.working
        self.grid = self.voxelizer.grid
        self.in_body = self.voxelizer.centres_in(patient.body).ravel()
        self.level_doses = patient.level_doses.tolist()

    def share(self, region: Region) -> Array:
        return self.voxelizer.share(region).ravel()

    @cached_property
    def level_shares(self) -> list[Array]:
        return [self.share(region) for region in self.patient.nested_levels]

    @cached_property
    def level_distances_mm(self) -> list[Array]:
        return [self.voxelizer.distance_mm(region) for region in self.patient.nested_levels]

    @cached_property
    def prescribed(self) -> Array:
        """The dose that each voxel is prescribed, averaged over the voxel."""
        steps = -np.diff(np.array([*self.level_doses, 0], np.float32))
        return np.sum([step * share for step, share in zip(steps, self.level_shares, strict=True)], axis=0)

    def falling_off(self, length_mm: float, voxels: Array) -> Array:
        """Returns the highest of level dose * exp(-distance / `length_mm`) over the levels, in each voxel."""
        levels = zip(self.level_doses, self.level_distances_mm, strict=True)
        return np.max([dose * np.exp(-distance[voxels].clip(0) / length_mm) for dose, distance in levels], axis=0)

    def local_prescription(self, voxels: Array) -> Array:
        """Returns a level's own dose inside it, and elsewhere a blend of the levels by their nearness."""
        pulls = 1 / (np.array([distance[voxels] for distance in self.level_distances_mm]).clip(0) + 0.1)
        # Each level lies within the next, so what a level adds to the pull of the higher ones is its own.
        return self.level_doses @ np.diff(pulls, axis=0, prepend=0) / pulls[-1]

    def dose(self, dose_at: Callable[[Array], Array], estimates: Estimates, parts_only: bool) -> Dose:
        """Returns the dose that `dose_at` gives the body's voxels, in Gy and made to agree with the curves."""
        dose = np.zeros(self.grid.size, np.float32)
        inside = np.flatnonzero(self.in_body & self._near_parts() if parts_only else self.in_body)
        dose[inside] = np.concatenate(in_threads(dose_at, np.array_split(inside, len(inside) // _VOXELS_AT_ONCE + 1)))
        return remap(self.patient.dose_from_working(dose), self.patient, estimates)

    def _near_parts(self) -> Array:
        """With a voxel to spare, from which a finer grid interpolates."""
        touched = np.zeros(self.grid.shape, bool)
        for part in self.patient.parts:
            touched.flat[self.voxelizer.voxels(part.region).indices] = True
        return maximum_filter(touched, 3).ravel()
