"""The sample of voxels on which quick plans are optimized."""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt

from ...dose_engine.beam_model import PointDose
from ...dose_engine.fluence import thin_out
from .anatomy_maps import AnatomyMaps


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

    def __init__(self, maps: AnatomyMaps, counts: PointCounts) -> None:
        in_target = (maps.level_shares[-1] >= min(0.5, maps.level_shares[-1].max())) & maps.in_body
        near = maps.in_body & ~in_target & (maps.level_distances_mm[-1] < 20)
        far = maps.in_body & ~in_target & ~near & (maps.level_distances_mm[-1] < 120)
        shares = [(organ, maps.share(organ.whole.region) * maps.in_body) for organ in maps.patient.spared_organs]
        chance = np.zeros(maps.grid.size, np.float32)
        wanted = [(in_target, counts.target), (near, counts.near), (far, counts.far)]
        for mask, points in wanted + [(share > 0, counts.organ) for _, share in shares]:
            chance[mask] = np.maximum(chance[mask], min(1, points / max(mask.sum(), 1)))
        self.voxels = thin_out(chance.reshape(maps.grid.shape))
        self.stands_for, self.in_target = 1 / chance[self.voxels].astype(float), in_target[self.voxels]
        self.organs = [(organ, share[self.voxels] * self.stands_for) for organ, share in shares]
        self.prescribed, self.levels = np.zeros(len(self.voxels)), []
        for dose, share in zip(maps.level_doses, maps.level_shares, strict=True):
            self.levels.append(self.in_target & (share[self.voxels] >= min(0.5, share.max())) & (self.prescribed == 0))
            self.prescribed[self.levels[-1]] = dose
        self.operator = PointDose(maps.beams, maps.grid.points_mm(self.voxels))
