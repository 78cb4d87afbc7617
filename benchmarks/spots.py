"""Hot and cold spots that are put into a plan's dose, and whether the check flags them for that cause and place."""

from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from priorplan.core import workflow
from priorplan.core.anatomy.matched_case import MatchedCase
from priorplan.core.dosimetry.dose import Dose
from priorplan.core.geometry.grid import Array
from priorplan.core.models.model import Model
from priorplan.core.qa.check import check_dose
from priorplan.core.qa.finding import Finding
from priorplan.plugin.inputs.cases import Exported


@dataclass(frozen=True)
class Spot:
    cc: float
    gy: float
    is_in_target: bool

    @property
    def cause(self) -> str:
        return "cold_spot" if self.gy < 50 else "hot_spot"

    def __str__(self) -> str:
        return f"{self.cc:g} cc at {self.gy:g} Gy in {'a target' if self.is_in_target else 'free tissue'}"


SPOTS = (Spot(3, 86, False), Spot(3, 90, True), Spot(2, 40, True))


def with_spot(patient: MatchedCase, dose: Dose, spot: Spot, random: np.random.Generator) -> tuple[Dose, Array]:
    """The spot is the voxels of its zone that lie nearest to a random one of them, whose position is returned too."""
    voxelizer, grid = patient.voxelizer, patient.grid
    zone = patient.in_body & dose.grid.covered(grid)
    if spot.is_in_target:
        zone &= voxelizer.centres_in(patient.all_targets)
    else:
        for part in patient.parts:
            zone &= voxelizer.share(part.region) == 0
    voxels = np.flatnonzero(zone)
    points_mm = grid.points_mm(voxels)
    centre_mm, gy = random.choice(points_mm), dose.on(grid).gy * dose.grid.covered(grid)
    nearest = np.argsort(np.linalg.norm(points_mm - centre_mm, axis=1))[: round(spot.cc / grid.voxel_cc)]
    gy.flat[voxels[nearest]] = spot.gy
    return Dose(grid, gy).on(dose.grid), centre_mm


def spot_trials(member: Exported, model: Model) -> dict[Spot, Finding | None]:
    """For each spot, the gravest finding of its cause within 2 cm of it."""
    system, random = member.open(), np.random.default_rng(crc32(member.name.encode()))
    forecast, planned = workflow.forecast(system.read_case(), model, member.choices), system.read_dose()
    found = {}
    for spot in SPOTS:
        dose, centre_mm = with_spot(forecast.patient, planned.dose, spot, random)
        check = check_dose(forecast.patient, forecast.prediction, replace(planned, dose=dose), model.method)
        own = [each for each in check.findings if each.cause == spot.cause and each.location]
        found[spot] = next((each for each in own if np.linalg.norm(each.location.point_mm - centre_mm) < 20), None)
    return found
