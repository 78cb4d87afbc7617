"""What kind of plan a case is, as far as a model's range goes."""

from hashlib import sha256
from typing import Literal

import numpy as np
from pydantic import Field

from ..base.json_model import Record
from ..geometry.structure import bounds_mm
from ..naming.names import is_implant
from ..plan.delivery import Delivery
from .landmarks import Landmarks, landmarks_of
from .matched_case import MatchedCase

Regime = Literal["conventional fractionation", "moderate hypofractionation", "ultra-hypofractionation"]

_OFF_MIDLINE_MM = 10.0
_LEAST_SIDE_SHARE = 0.1


class Traits(Record):
    """`anatomy` is a digest of the extent of the body, targets and organs; stored models know their cases by it."""

    prescription_gy: float
    lowest_level_percent: float
    fractions: int
    technique: str
    target_cc: float
    is_one_sided: bool
    has_implant: bool
    anatomy: str
    landmarks: Landmarks = Field(default_factory=dict)
    delivery: Delivery | None = None

    @property
    def fraction_gy(self) -> float:
        return self.prescription_gy / self.fractions

    @property
    def regime(self) -> Regime:
        if self.fraction_gy < 2.45:
            return "conventional fractionation"
        return "moderate hypofractionation" if self.fraction_gy < 5 else "ultra-hypofractionation"


def traits_of(patient: MatchedCase) -> Traits:
    """Returns the case's prescription, technique and target size, and what identifies its anatomy."""
    targets = patient.voxelizer.voxels(patient.all_targets)
    points = patient.grid.points_mm(targets.indices)
    # The midline of the body where the targets are: shoulders and arms elsewhere may be cut unevenly.
    levels = slice(*(targets.indices[[0, -1]] // np.prod(patient.grid.shape[1:]) + [0, 1]))
    midline = np.average(patient.grid.centres_mm(2), weights=patient.in_body[levels].sum((0, 1)) + 1e-9)
    sides = [float(targets.cc[sign * (points[:, 2] - midline) > _OFF_MIDLINE_MM].sum()) for sign in (1, -1)]
    drawn = [patient.body, *(part.region for part in patient.targets), *(each.whole.region for each in patient.organs)]
    return Traits(
        prescription_gy=patient.prescription_gy,
        lowest_level_percent=100 * patient.level_doses[-1],
        fractions=patient.fractions,
        technique=patient.case.technique,
        target_cc=targets.volume_cc,
        is_one_sided=min(sides) < _LEAST_SIDE_SHARE * max(sides),
        has_implant=any(is_implant(structure.name) for structure in patient.case.structures),
        anatomy=sha256(np.sort([bounds_mm(each).round(2) + 0.0 for each in drawn], None).tobytes()).hexdigest()[:16],
        landmarks=landmarks_of(patient),
        delivery=Delivery.of(patient.case),
    )
