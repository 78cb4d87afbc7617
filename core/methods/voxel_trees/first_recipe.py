"""Recipe 1 of voxel-trees, for stored models only: quadratic quick plans, and trees alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Self

import numpy as np

from ...anatomy.matched_case import MatchedCase
from ...dose_engine.beam_model import BeamSettings
from ...dose_engine.fluence import open_field, optimize_fluence
from ...dosimetry.dose import Dose
from ...geometry.grid import Array
from ..base import Arrays, Estimates, Subject
from .anatomy_maps import Scene
from .dvh_correction import CurveStage, raw_curves
from .features import Features, dose_of, table_of
from .plan_points import STEREOTACTIC_CEILING, PlanPoints, PointCounts
from .samples import sample_parts
from .trees import Trees

_BEAM = BeamSettings(arc_step_deg=15.0)
_POINTS = PointCounts(target=14_000, near=8000, far=6000, organ=1500)
_STEPS = 30
_ORGAN_WEIGHTS = (0.0005, 0.006)
_TISSUE_WEIGHT = 0.0003


@dataclass(frozen=True, eq=False)
class _Band:
    """A quadratic penalty at each point below `lower` and above `upper`, and a linear one on all dose."""

    lower: Array
    upper: Array
    under: Array
    over: Array
    linear: Array

    def __call__(self, dose: Array) -> tuple[float, Array]:
        cold, hot = (self.lower - dose).clip(0), (dose - self.upper).clip(0)
        value = self.under @ cold**2 + self.over @ hot**2 + self.linear @ dose
        return float(value), 2 * (self.over * hot - self.under * cold) + self.linear


def _quick_fluences(scene: Scene) -> list[Array]:
    """The open conformal field, a plan that spares organs lightly, and one that spares them heavily."""
    points = PlanPoints(scene, _POINTS)
    stands_for, in_target, lower, operator = points.stands_for, points.in_target, points.prescribed, points.operator
    target_weight, organ_weight = np.zeros((2, len(lower)))
    for own in points.levels:
        target_weight[own] = stands_for[own] / np.sqrt(stands_for[own].sum() * stands_for[in_target].sum())
    ceiling = np.maximum(lower, scene.falling_off(40, points.voxels) * 0.95)
    ceiling *= np.where(in_target & scene.patient.protocol.stereotactic, STEREOTACTIC_CEILING, 1)
    tissue_weight = ~in_target * stands_for / stands_for[in_target].sum()
    for organ, volume in points.organs:
        organ_weight += volume / max(volume.sum(), 1) * (~in_target | organ.is_critical)

    beamlets = [open_field(operator, lower)]
    for weight in _ORGAN_WEIGHTS:
        over = 0.5 * target_weight + 0.3 * tissue_weight
        cost = _Band(lower, ceiling, target_weight, over, weight * organ_weight + _TISSUE_WEIGHT * tissue_weight)
        beamlets.append(optimize_fluence(operator, cost, beamlets[-1], target_weight + 0.3 * over, _STEPS))
    return [operator.fluence(values) for values in beamlets]


@lru_cache(maxsize=1)
def _features(patient: MatchedCase) -> Features:
    scene = Scene(patient, _BEAM)
    return Features(scene, _quick_fluences(scene), usual=slice(1, 3), tie_mm=0)


@dataclass(frozen=True, eq=False)
class FirstVoxelTrees:
    name: ClassVar[str] = "voxel-trees"
    recipe: ClassVar[int] = 1
    knows_beams: ClassVar[bool] = True
    options: ClassVar[Mapping[str, tuple[str, ...]]] = {}

    voxel_trees: Trees
    curve_stage: CurveStage

    @staticmethod
    def describe(patient: MatchedCase, dose: Dose | None) -> Arrays:
        features = _features(patient)
        samples, voxels = sample_parts(features, np.empty(0, int))
        return {"rows": table_of(features.columns(voxels).values()), **samples}

    def estimate(self, subject: Subject) -> Estimates:
        return self.curve_stage.estimates(raw_curves(subject, self._voxel_dose(subject.own["rows"])))

    def dose(self, patient: MatchedCase, estimates: Estimates, parts_only: bool = False) -> Dose:
        return _features(patient).scene.dose(lambda at: self.tissue_dose(patient, at), estimates, parts_only)

    def tissue_dose(self, patient: MatchedCase, voxels: Array) -> Array:
        return self._voxel_dose(table_of(_features(patient).columns(voxels).values()))

    def _voxel_dose(self, rows: Array) -> Array:
        return dose_of(rows, self.voxel_trees.predict(rows))

    def arrays(self) -> Arrays:
        return self.voxel_trees.arrays("voxel") | self.curve_stage.arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(Trees.from_arrays(arrays, "voxel"), CurveStage.from_arrays(arrays))
