"""The sample of voxels on which quick plans are optimized."""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt

from ...dose_engine.beam_model import PointDose
from ...dose_engine.fluence import thin_out
from .anatomy_maps import Scene


@dataclass(frozen=True)
class PointCounts:
    target: PositiveInt
    near: PositiveInt
    far: PositiveInt
    organ: PositiveInt


class PlanPoints:
    """Each point `stands_for` a number of voxels. `levels` mark each level's own points, and each of the spared
    `organs` comes with how many of its voxels each point stands for.
    """

    def __init__(self, scene: Scene, counts: PointCounts) -> None:
        in_target = (scene.level_shares[-1] >= min(0.5, scene.level_shares[-1].max())) & scene.in_body
        near = scene.in_body & ~in_target & (scene.level_distances_mm[-1] < 20)
        far = scene.in_body & ~in_target & ~near & (scene.level_distances_mm[-1] < 120)
        shares = [(organ, scene.share(organ.whole.region) * scene.in_body) for organ in scene.patient.spared_organs]
        chance = np.zeros(scene.grid.size, np.float32)
        wanted = [(in_target, counts.target), (near, counts.near), (far, counts.far)]
        for mask, points in wanted + [(share > 0, counts.organ) for _, share in shares]:
            chance[mask] = np.maximum(chance[mask], min(1, points / max(mask.sum(), 1)))
        self.voxels = thin_out(chance.reshape(scene.grid.shape))
        self.stands_for, self.in_target = 1 / chance[self.voxels].astype(float), in_target[self.voxels]
        self.organs = [(organ, share[self.voxels] * self.stands_for) for organ, share in shares]
        self.prescribed, self.levels = np.zeros(len(self.voxels)), []
        for dose, share in zip(scene.level_doses, scene.level_shares, strict=True):
            self.levels.append(self.in_target & (share[self.voxels] >= min(0.5, share.max())) & (self.prescribed == 0))
            self.prescribed[self.levels[-1]] = dose
        self.operator = PointDose(scene.beams, scene.grid.points_mm(self.voxels))
