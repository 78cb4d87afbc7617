"""Whether an organ's side, size and place bear out its name. The bounds are wide: they catch another structure.

DICOM's patient axes hold in every position on the couch: z runs to the head, y to the back, x to the patient's left.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ..geometry.grid import Array, Grid
from ..geometry.structure import Intersection, Structure, bounds_mm
from ..geometry.voxels import Voxelizer
from ..naming.lexicon import Recognised
from ..naming.names import is_implant

# Several times the usual volume of an adult's organ as it is contoured.
_LARGEST_CC = {
    "SpinalCord": 300,
    "Brainstem": 120,
    "OpticChiasm": 15,
    "OpticNrv": 10,
    "Lens": 3,
    "Eye": 40,
    "Cochlea": 10,
    "Parotid": 150,
    "Glnd_Submand": 50,
    "Lobe_Temporal": 400,
    "Larynx": 300,
    "Bone_Mandible": 300,
    "BrachialPlex": 200,
    "Esophagus": 300,
    "Trachea": 300,
    "Heart": 2500,
    "Kidney": 800,
    "Duodenum": 500,
    "Rectum": 600,
    "Bladder": 2000,
    "PenileBulb": 50,
    "Femur_Head": 500,
}
_ON_MIDLINE = ("SpinalCord", "Brainstem", "OpticChiasm", "Larynx", "Bone_Mandible", "Rectum", "Bladder", "PenileBulb")
_IN_FRONT_OF = (
    *product(("Larynx", "Esophagus", "Trachea", "Heart", "Bone_Mandible"), ("SpinalCord",)),
    *product(("Larynx", "Trachea", "Heart"), ("Esophagus",)),
    *(("Bladder", "Rectum"), ("Lens", "OpticNrv"), ("OpticChiasm", "Brainstem")),
)
_ABOVE = (("Brainstem", "SpinalCord"), ("Brainstem", "Larynx"), ("Bladder", "PenileBulb"), ("Rectum", "PenileBulb"))
_CLEARLY_MM = 10.0  # by which an organ must be on the wrong side of the midline, or of another organ
_OFF_MIDLINE_MM = 45.0
_ONE_LUNG_CC = 500.0
_PIXEL_MM = 4.0


@dataclass(frozen=True)
class Doubt:
    """`slots` are the organs whose names it concerns."""

    slots: tuple[str, ...]
    text: str


@dataclass(frozen=True, eq=False)
class _Drawn:
    slot: str
    kind: Recognised
    structure: Structure
    points_mm: Array
    cc: Array

    def __str__(self) -> str:
        return f"'{self.structure.name}'"

    @cached_property
    def centre_mm(self) -> Array:
        return np.average(self.points_mm, 0, self.cc)

    def centre_beside(self, other: "_Drawn") -> Array | None:
        """The centre of its part in the other's planes, since a long organ bends."""
        low, high = bounds_mm(other.structure)[:, 0]
        beside = (self.points_mm[:, 0] >= low) & (self.points_mm[:, 0] <= high)
        return np.average(self.points_mm[beside], 0, self.cc[beside]) if beside.any() else None


class Anatomy:
    """`matched` holds, for each slot, the organ that it stands for and the structure that was taken for it."""

    def __init__(
        self, matched: Mapping[str, tuple[Recognised, Structure]], body: Structure, voxelizer: Voxelizer
    ) -> None:
        self._body, self._voxelizer = body, voxelizer
        self._organs = [
            _Drawn(slot, kind, structure, voxelizer.grid.points_mm(voxels.indices), voxels.cc)
            for slot, (kind, structure) in matched.items()
            if (voxels := voxelizer.voxels(structure)).volume_cc > 0
        ]

    def doubts(self, structures: Sequence[Structure]) -> Iterator[Doubt]:
        """`structures` are all of the case's, among which implants are looked for."""
        swapped = list(self._swapped())
        yield from swapped
        implants = [structure for structure in structures if is_implant(structure.name)]
        for organ in self._organs:
            is_swapped = any(organ.slot in doubt.slots for doubt in swapped)
            sides = () if is_swapped else self._side(organ)
            for text in (*sides, *self._size(organ), *self._place(organ), *self._implants(organ, implants)):
                yield Doubt((organ.slot,), f"{organ} is taken for {organ.slot}, but {text}.")
        yield from self._order()

    def _of(self, organ: str) -> list[_Drawn]:
        return [each for each in self._organs if each.kind.organ == organ and not each.kind.is_prv]

    def _swapped(self) -> Iterator[Doubt]:
        for left, right in product(self._organs, repeat=2):
            is_pair = left.kind.side == "L" and right.kind == Recognised(left.kind.organ, "R", left.kind.is_prv)
            if is_pair and left.centre_mm[2] < right.centre_mm[2]:
                text = f"{left} lies to the patient's right of {right}. Their names may be swapped."
                yield Doubt((left.slot, right.slot), text)

    def _side(self, organ: _Drawn) -> Iterator[str]:
        side = organ.kind.side or {"Liver": "R", "Spleen": "L"}.get(organ.kind.organ)
        left_mm = (self._left_of_midline_mm(organ) or 0) if side else 0
        if (left_mm if side == "R" else -left_mm) > _CLEARLY_MM:
            yield f"it lies {abs(left_mm):.0f} mm to the patient's {'left' if left_mm > 0 else 'right'} of the midline"

    def _size(self, organ: _Drawn) -> Iterator[str]:
        volume_cc = organ.cc.sum()
        if volume_cc > _LARGEST_CC.get(organ.kind.organ, np.inf) * (4 if organ.kind.is_prv else 1):
            yield f"its {volume_cc:.0f} cc are too much for that organ"

    def _place(self, organ: _Drawn) -> Iterator[str]:
        if organ.kind.organ in _ON_MIDLINE and (off_mm := self._far_off_midline_mm(organ)):
            yield f"it lies {off_mm:.0f} mm off the midline"
        elif organ.kind.organ == "Lungs" and organ.cc.sum() > _ONE_LUNG_CC:
            midline_mm = organ.centre_mm[2] - (self._left_of_midline_mm(organ) or 0)
            left_share = np.average(organ.points_mm[:, 2] > midline_mm, weights=organ.cc)
            if not 0.1 < left_share < 0.9:
                yield f"it lies on the patient's {'left' if left_share > 0.5 else 'right'} only, as one lung does"

    def _implants(self, organ: _Drawn, implants: Sequence[Structure]) -> Iterator[str]:
        for implant in implants if organ.kind.organ == "Femur_Head" else ():
            if self._voxelizer.volume_cc(Intersection(organ.structure, implant)) > 0.1 * organ.cc.sum():
                yield f"the implant '{implant.name}' lies in its place"

    def _order(self) -> Iterator[Doubt]:
        for first, second in _IN_FRONT_OF:
            for front, back in product(self._of(first), self._of(second)):
                ahead, behind = front.centre_beside(back), back.centre_beside(front)
                if ahead is not None and behind is not None and ahead[1] - behind[1] > _CLEARLY_MM:
                    yield Doubt((front.slot, back.slot), f"{front} lies behind {back}. Their names may be swapped.")
        for first, second in _ABOVE:
            for upper, lower in product(self._of(first), self._of(second)):
                if lower.centre_mm[0] - upper.centre_mm[0] > 2 * _CLEARLY_MM:
                    yield Doubt((upper.slot, lower.slot), f"{upper} lies below {lower}. Their names may be swapped.")

    def _left_of_midline_mm(self, organ: _Drawn) -> float | None:
        """The cord or brainstem beside it marks the midline better than a body with an arm or a cut-off flank."""
        for axis in (*self._of("SpinalCord"), *self._of("Brainstem")):
            centre = axis.centre_beside(organ)
            if centre is not None and not self._far_off_midline_mm(axis):
                return float(organ.centre_mm[2] - centre[2])
        return self._left_of_body_mm(organ)

    def _far_off_midline_mm(self, organ: _Drawn) -> float | None:
        """Both in its own plane, in which the body may be cut off, and within the whole body, which may lie askew."""
        if abs(organ.centre_mm[2] - bounds_mm(self._body)[:, 2].mean()) <= _OFF_MIDLINE_MM:
            return None
        off_mm = abs(self._left_of_body_mm(organ) or 0)
        return off_mm if off_mm > _OFF_MIDLINE_MM else None

    def _left_of_body_mm(self, organ: _Drawn) -> float | None:
        """From the line that halves the body in the plane of the organ's centre. The dose grid may not hold that."""
        box = bounds_mm(self._body).copy()
        box[:, 0] = organ.centre_mm[0] + np.array([-0.5, 0.5]) * _PIXEL_MM
        plane = Grid.filling(box, _PIXEL_MM)
        columns = Voxelizer(plane).share(self._body).sum((0, 1)).cumsum()
        if not columns[-1]:
            return None
        return float(organ.centre_mm[2] - plane.centres_mm(2)[np.searchsorted(columns, columns[-1] / 2)])
