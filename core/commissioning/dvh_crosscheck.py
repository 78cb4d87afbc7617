"""Our volumes and DVH points against a planning system's own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..dosimetry.dose import Dose
from ..dosimetry.dvh import dvh_fine, dvh_on_grid
from ..geometry.grid import Grid
from ..geometry.voxels import Voxelizer
from ..plan.case import Case

VOLUME_PERCENT = (2.0, 50.0, 95.0)
VOLUME_TOLERANCE, VOLUME_TOLERANCE_CC, DOSE_TOLERANCE = 0.05, 0.5, 0.03  # the last of the highest dose
LEGEND = "priorplan's figure (for a dose, in both samplings) / the planning system's own."
HEADER = ("Structure", "Volume (cc)", *(f"D{percent:g}% (Gy)" for percent in VOLUME_PERCENT), "Result")

Measure = Callable[[str, Sequence[float]], tuple[float | None, Sequence[float] | None]]  # cc, and Gy at each percent


@dataclass(frozen=True)
class Figure:
    """Ours is a dose in both samplings, since planning systems use either, or something between."""

    ours: tuple[float, ...]
    theirs: float
    tolerance: float

    @property
    def differs(self) -> bool:
        return not min(self.ours) - self.tolerance <= self.theirs <= max(self.ours) + self.tolerance

    def __str__(self) -> str:
        return f"{' to '.join(dict.fromkeys(f'{value:.1f}' for value in sorted(self.ours)))} / {self.theirs:.1f}"


@dataclass(frozen=True)
class Compared:
    """The volume, then the doses. None where either side does not know it."""

    structure: str
    figures: tuple[Figure | None, ...]

    @property
    def differs(self) -> bool:
        return any(figure.differs for figure in self.figures if figure)

    @property
    def cells(self) -> list[str]:
        agrees = "agrees" if all(self.figures) else "volume agrees" if self.figures[0] else "not compared"
        return [self.structure, *(str(figure or "–") for figure in self.figures), "DIFFERS" if self.differs else agrees]


def self_test(case: Case, dose: Dose | None, measure: Measure) -> Iterator[Compared]:
    """Yields our volume and DVH points of each structure, beside those that the system's `measure` gives."""
    sampled = dose or Dose(Grid.of(0, 4, (2, 2, 2)), np.zeros((2, 2, 2), np.float32))
    for structure in case.structures:
        fine, (their_cc, their_gy) = dvh_fine(structure, sampled), measure(structure.name, VOLUME_PERCENT)
        most_cc = max(VOLUME_TOLERANCE * fine.volume_cc, VOLUME_TOLERANCE_CC)
        volume = None if their_cc is None else Figure((fine.volume_cc,), their_cc, most_cc)
        doses: list[Figure | None] = [None] * len(VOLUME_PERCENT)
        if dose and their_gy and fine.is_known:
            dvhs = [fine, dvh_on_grid(Voxelizer(dose.grid).voxels(structure), dose.grid, dose)]
            most_gy = DOSE_TOLERANCE * float(dose.gy.max())
            doses = [
                Figure(tuple(float(dvh.dose_at(percent)) for dvh in dvhs if dvh.is_known), gy, most_gy)
                for percent, gy in zip(VOLUME_PERCENT, their_gy, strict=True)
            ]
        yield Compared(structure.name, (volume, *doses))


def summary(compared: Sequence[Compared]) -> tuple[bool, str]:
    """Returns whether the cross-check passed, and a sentence. It cannot pass without a dose to compare."""
    if differing := sum(each.differs for each in compared):
        return False, f"{differing} of {len(compared)} structures differ from the planning system's figures."
    if not (complete := sum(all(each.figures) for each in compared)):
        return False, "No DVH could be compared. Repeat this on a plan with a current dose."
    return True, f"Nothing differs; {complete} of {len(compared)} structures were compared in volume and dose."
