"""What the learners are shown of a patient, and what they are to answer for a prior plan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...grid import Array
from ..base import PriorPlan
from .features import LOCAL, QUICK_DOSE
from .rays import Rays
from .samples import PartSample


@dataclass(frozen=True, eq=False)
class Seen:
    """`rows` and `spots` are by voxel, and `beamlets` by beamlet. All three have half precision, to save memory."""

    rows: Array
    spots: Array
    beamlets: Array
    numbers: Array

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(*(arrays[name] for name in cls.__dataclass_fields__))

    @property
    def rays(self) -> Rays:
        return Rays(self.spots.astype(np.float32), self.numbers)

    def at(self, rows: Array | slice) -> "Seen":
        return Seen(self.rows[rows], self.spots[rows], self.beamlets, self.numbers)


@dataclass(frozen=True, eq=False)
class Lesson:
    """`labels` say how the plan differs from the quick one, as shares of the local prescription.

    The rows to be `taught` are in random order, without those of a structure that is not to be learned from this plan.
    """

    own: Mapping[str, Array]
    labels: Array
    taught: Array

    @property
    def seen(self) -> Seen:
        """Not held, since a large cohort's arrays lie on disk."""
        return Seen.from_arrays(self.own)

    @classmethod
    def of(cls, plan: PriorPlan) -> Self:
        own = plan.subject.own
        seen, taught = Seen.from_arrays(own), own["taught"].copy()
        for name in plan.subject.parts.keys() - plan.achieved.keys():
            taught = taught[~np.isin(taught, PartSample.from_arrays(own, name).rows)]
        return cls(own, own["dose"] / seen.rows[:, LOCAL] - seen.rows[:, QUICK_DOSE], taught)
