"""The voxels that stand for each structure, with their features."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...dvh import Dvh
from ...grid import Array
from ...patient import LOWER_TARGET, TOP_TARGET, Part
from ...voxels import representatives
from .features import Features
from .scene import Scene

MOST_VOXELS = 2500


@dataclass(frozen=True, eq=False)
class PartSample:
    """`rows` index the case's feature rows. `outside_cc` lies outside the body, and so gets no dose."""

    rows: Array
    cc: Array
    outside_cc: float
    summary: Array

    def arrays(self, name: str) -> dict[str, Array]:
        return {f"{field}/{name}": np.asarray(value) for field, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], name: str) -> "PartSample":
        rows, cc, outside_cc, summary = (arrays[f"{field}/{name}"] for field in cls.__dataclass_fields__)
        return cls(rows, cc, float(outside_cc), summary)

    def curve(self, dose: Array) -> Array:
        inside = Dvh.of(dose[self.rows].clip(0), self.cc, self.outside_cc)
        return inside.with_uncovered_at_zero().curve_gy()


def sample_parts(features: Features, extra: Array) -> tuple[dict[str, Array], Array]:
    """The arrays of each part's sample, and the ascending voxels that their rows refer to, which include `extra`."""
    scene, arrays = features.scene, {}
    picked = [_pick(scene, features.quick_dose, part) for part in scene.patient.parts]
    voxels = np.unique(np.concatenate([extra, *(indices for indices, _, _ in picked)]))
    for part, (indices, cc, outside) in zip(scene.patient.parts, picked, strict=True):
        sample = PartSample(np.searchsorted(voxels, indices), cc, outside, _summary(scene, part, outside))
        arrays |= sample.arrays(part.name)
    return arrays, voxels


def _pick(scene: Scene, quick_dose: Array, part: Part) -> tuple[Array, Array, float]:
    voxels = scene.voxelizer.voxels(part.region)
    inside = scene.in_body[voxels.indices]
    indices, cc = voxels.indices[inside], voxels.cc[inside].astype(float)
    outside = scene.patient.outside_body_share(part)
    outside_cc = cc.sum() * outside / (1 - outside) if len(cc) and outside < 1 else scene.patient.voxels(part).volume_cc
    return *representatives(indices, cc, quick_dose[indices], MOST_VOXELS), outside_cc


def _summary(scene: Scene, part: Part, outside_cc: float) -> Array:
    voxels = scene.voxelizer.voxels(part.region)
    volume_cc = scene.patient.voxels(part).volume_cc
    shares, kind = voxels.cc / volume_cc, part.key.partition("/")[0]
    return np.array(
        [
            volume_cc,
            outside_cc / volume_cc,
            shares @ scene.prescribed[voxels.indices],
            shares @ scene.level_shares[-1][voxels.indices],
            shares @ scene.level_distances_mm[-1][voxels.indices],
            scene.level_shares[-1].sum() * scene.grid.voxel_cc,
            scene.level_shares[0].sum() * scene.grid.voxel_cc,
            scene.grid.voxel_cc,
            *(part.key == key for key in (TOP_TARGET, LOWER_TARGET)),
            *(kind == organ for organ in scene.patient.protocol.organs),
            *(f"/{word}" in part.key for word in ("near", "outside")),
        ]
    )
