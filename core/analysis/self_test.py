"""Our volumes and DVH points against a planning system's own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..case import Case
from ..dvh import dvh_fine
from ..grid import Dose, Grid

VOLUME_PERCENT = (2.0, 50.0, 95.0)
VOLUME_TOLERANCE, VOLUME_TOLERANCE_CC, DOSE_TOLERANCE = 0.05, 0.5, 0.03  # the last of the highest dose
HEADER = ("Structure", "Volume (cc)", *(f"D{percent:g}% (Gy)" for percent in VOLUME_PERCENT), "Result")

Measure = Callable[[str, Sequence[float]], tuple[float | None, Sequence[float] | None]]  # cc, and Gy at each percent


@dataclass(frozen=True)
class Compared:
    """Each pair is ours and theirs: the volume, then the doses. None where either is not known."""

    structure: str
    pairs: tuple[tuple[float, float] | None, ...]
    differs: bool

    @property
    def cells(self) -> list[str]:
        shown = [f"{pair[0]:.2f} / {pair[1]:.2f}" if pair else "–" for pair in self.pairs]
        agrees = "agrees" if all(self.pairs) else "volume agrees" if self.pairs[0] else "not compared"
        return [self.structure, *shown, "DIFFERS" if self.differs else agrees]


def self_test(case: Case, dose: Dose | None, measure: Measure) -> Iterator[Compared]:
    sampled = dose or Dose(Grid.of(0, 4, (2, 2, 2)), np.zeros((2, 2, 2), np.float32))
    most_gy = DOSE_TOLERANCE * float(sampled.gy.max())
    for structure in case.structures:
        dvh, (their_cc, their_gy) = dvh_fine(structure, sampled), measure(structure.name, VOLUME_PERCENT)
        volumes = None if their_cc is None else (dvh.volume_cc, their_cc)
        doses = []
        if dose and their_gy and dvh.is_known:
            doses = list(zip(dvh.dose_at(VOLUME_PERCENT).tolist(), their_gy, strict=True))
        most_cc = max(VOLUME_TOLERANCE * dvh.volume_cc, VOLUME_TOLERANCE_CC)
        differs = any(abs(own - theirs) > most_gy for own, theirs in doses)
        differs |= their_cc is not None and abs(dvh.volume_cc - their_cc) > most_cc
        yield Compared(structure.name, (volumes, *(doses or [None] * len(VOLUME_PERCENT))), differs)


def summary(compared: Sequence[Compared]) -> tuple[bool, str]:
    """Whether it passed, and in words. Without a dose, the dose's orientation and units remain untried."""
    if differing := sum(each.differs for each in compared):
        return False, f"{differing} of {len(compared)} structures differ from the planning system's figures."
    if not (complete := sum(all(each.pairs) for each in compared)):
        return False, "No DVH could be compared. Repeat this on a plan with a current dose."
    return True, f"Nothing differs; {complete} of {len(compared)} structures were compared in volume and dose."
