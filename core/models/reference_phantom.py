"""A small fixed phantom. A model stores its prediction for it, so that a change in the engine cannot go unseen.

Model files depend on this phantom as it is.
"""

import numpy as np

from ..anatomy.matching import slots_of
from ..anatomy.preparation import prepare
from ..base.errors import InputError
from ..geometry.grid import Array, Grid
from ..geometry.shapes import cylinder, ellipsoid
from ..geometry.structure import Structure
from ..methods.base import Predictor, subject_of
from ..plan.case import Beam, Case, Prescription
from ..protocol.choices import Choices
from ..protocol.schema import ClinicalProtocol

# Mean shifts, in shares of the prescription. Processors round differently and sort equal doses differently: that moves
# one curve by up to 0.0024 with a beam model and 0.0028 without. An aperture 2.5 mm wider moves one by 0.0037 or more.
_OVERALL, _ONE_WITH_BEAMS, _ONE_WITHOUT = 0.003, 0.0035, 0.007
_SLICE_MM = 4.0


def require_reproduced(method: Predictor, protocol: ClinicalProtocol, stored: Array) -> None:
    """Refuses a method that no longer gives the `stored` curves. Each curve and spread is judged apart."""
    curves = reference_curves(method, protocol)
    if curves.shape != stored.shape:
        raise ValueError("its reference prediction is malformed")
    shifts = np.abs(curves - stored).mean(-1)
    if not (shifts.mean() <= _OVERALL and shifts.max() <= (_ONE_WITHOUT if method.is_geometric else _ONE_WITH_BEAMS)):
        raise InputError(
            f"this installation does not reproduce its reference prediction (a structure is off by {shifts.max():.1%} "
            "of the prescription). Use the installation that it was commissioned with, or train and commission it anew."
        )


def reference_curves(method: Predictor, protocol: ClinicalProtocol) -> Array:
    """Predicts the phantom. Returns (part, 2, point): each curve and spread, in shares of the prescription."""
    schedule = next(iter(protocol.schedules.values()))
    top_gy = max(schedule.dose_levels)
    high = Structure("high", ellipsoid((0, -4, 8), (15, 15, 17), _SLICE_MM))
    low = Structure("low", ellipsoid((-6, -2, 0), (25, 19, 29), _SLICE_MM))
    slots = [
        (slot, -1 if side == "R" else 1)
        for organ, rules in protocol.organs.items()
        for slot, side in slots_of(organ, rules).items()
    ]
    organs = []
    for index, (_, sign) in enumerate(slots):
        angle = np.pi * (index + 0.5) / len(slots)
        centre = (9 * (index % 3 - 1), 32 * np.cos(angle), sign * 40 * np.sin(angle))
        organs.append(Structure(f"structure {index}", ellipsoid(centre, (15, 11, 11), _SLICE_MM)))
    case = Case(
        (Structure("body", cylinder(0, (46, 58, 70), _SLICE_MM), "body"), high, low, *organs),
        (Beam((0, 0, 0), 195, 45), Beam((0, 0, 0), 300), Beam((0, 0, 0), 50, couch_deg=10), Beam((0, 0, 0), 130)),
        (Prescription(top_gy, high), Prescription(0.8 * top_gy, low)),
        schedule.fractions[0],
        Grid.of((-45, -60, -72), (5, 6, 6), (19, 21, 25)),
    )
    choices = Choices.model_construct(
        match={slot: (organ.name,) for (slot, _), organ in zip(slots, organs, strict=True)},
        prescription={"high": top_gy, "low": 0.8 * top_gy},
    )
    estimates = method.estimate(subject_of(prepare(case, protocol, choices), method))
    return np.array([(estimates[part.name].curve, estimates[part.name].spread) for part in (high, low, *organs)])
