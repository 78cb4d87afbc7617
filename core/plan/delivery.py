"""How a plan is delivered, beyond its technique: on what machine, and from how much of the gantry's circle."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from ..base.json_model import Record
from .case import Beam, Case, Machine


class Delivery(Record):
    """`arc_deg` is the gantry angle that the arcs cover together, and `fixed_beams` the number of other directions.

    `widest_gap_deg` is the widest sector of gantry angles from which no beam comes.
    """

    machine: Machine
    is_conformal: bool
    source_distance_mm: float
    arc_deg: float
    fixed_beams: int
    widest_gap_deg: float

    @classmethod
    def of(cls, case: Case) -> Self:
        arcs = [beam for beam in case.beams if beam.span_deg]
        return cls(
            machine=case.machine,
            is_conformal=case.is_conformal,
            source_distance_mm=float(np.median([beam.source_distance_mm for beam in case.beams])),
            arc_deg=360 - sum(_gaps_deg(arcs)),
            fixed_beams=len({(round(b.gantry_deg) % 360, round(b.couch_deg)) for b in case.beams if not b.span_deg}),
            widest_gap_deg=max(_gaps_deg(case.beams)),
        )

    @property
    def modulation(self) -> str:
        return "conformal" if self.is_conformal else "modulated"


def _gaps_deg(beams: Iterable[Beam]) -> list[float]:
    """The sectors of gantry angle between the beams; 0 where two meet or overlap."""
    sectors = sorted((beam.gantry_deg % 360, beam.gantry_deg % 360 + beam.span_deg) for beam in beams)
    if not sectors:
        return [360.0]
    gaps, reached = [], max(end for _, end in sectors) - 360
    for start, end in sectors:
        gaps.append(max(start - reached, 0.0))
        reached = max(reached, end)
    return gaps
