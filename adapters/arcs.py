"""The stretches over which a beam is on, from its control points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..core.plan.case import Beam, Position


@dataclass(frozen=True)
class ControlPoint:
    """What is None stays as at the point before. `sense` is 1 if the gantry turns clockwise from here, else -1 or 0."""

    gantry_deg: float | None
    couch_deg: float | None
    sense: int | None
    weight: float | None


def beams_of(
    points: Sequence[ControlPoint], isocentre_mm: tuple[float, ...], position: Position, source_distance_mm: float
) -> Iterator[Beam]:
    """Yields a fixed beam, or each stretch of an arc over which the beam is on."""
    if points[0].gantry_deg is None:
        raise ValueError("a beam has no gantry angle")
    stretches: list[tuple[float, float, float]] = []  # couch, and first and last gantry angle, unwrapped
    gantry, couch, sense, weight = points[0].gantry_deg, 0.0, 0, None
    weights = [point.weight for point in points if point.weight is not None]
    has_weights = len(points) == len(weights) > 2 and weights[-1] > weights[0]
    for index, point in enumerate(points):
        start = gantry
        if point.gantry_deg is not None:
            turn = (point.gantry_deg - gantry) * sense % 360
            is_full_circle = turn == 0 and len(points) == 2 and index == 1
            gantry = gantry + sense * (360 if is_full_circle else turn) if sense else point.gantry_deg
        if point.couch_deg is not None:
            couch = point.couch_deg
        if (index or len(points) == 1) and not (has_weights and point.weight == weight):
            start = start if sense else gantry
            if stretches and stretches[-1][0] == couch and stretches[-1][2] == start:
                start = stretches.pop()[1] if (gantry - start) * (start - stretches[-1][1]) >= 0 else start
            stretches.append((couch, start, gantry))
        sense, weight = sense if point.sense is None else point.sense, point.weight
    for couch, first, last in stretches:
        yield Beam(
            isocentre_mm, min(first, last) % 360, min(abs(last - first), 360), couch, position, source_distance_mm
        )
