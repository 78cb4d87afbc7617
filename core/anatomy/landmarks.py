"""Knows one patient under another ID by the size and place of their structures, even if shifted or slightly edited."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..geometry.grid import Array
from ..geometry.structure import Region
from .matched_case import MatchedCase

Landmarks = dict[str, tuple[float, ...]]  # by structure: centre (z, y, x) from the targets', and half-axes, in mm

_SAME_MM = 2.5
_SAME_SHARE = 0.6  # of the structures that both have
_FEWEST_SAME = 3
_TARGETS = "targets/"  # and the number of dose levels; no organ's name has a slash


def landmarks_of(patient: MatchedCase) -> Landmarks:
    """Returns the centre of the body, the targets and each organ, and the half-axes of an equivalent ellipsoid."""
    working = patient.working
    grid = working.grid

    def measured(region: Region) -> Array | None:
        voxels = working.voxels(region)
        if not voxels.volume_cc > 0:
            return None
        centre, variance = np.zeros((2, 3))
        for axis, indices in enumerate(np.unravel_index(voxels.indices, grid.shape)):
            shares, mm = np.bincount(indices, voxels.cc, grid.shape[axis]) / voxels.volume_cc, grid.centres_mm(axis)
            centre[axis] = shares @ mm
            # Sheppard's correction, so that the size of a voxel does not count.
            variance[axis] = max(shares @ (mm - centre[axis]) ** 2 - grid.spacing_mm[axis] ** 2 / 12, 0)
        return np.r_[centre, np.sqrt(5 * variance)]

    regions = {f"{_TARGETS}{len(patient.levels)}": patient.all_targets, "body": patient.body}
    regions |= {organ.slot: organ.whole.region for organ in patient.organs}
    found = {name: own for name, region in regions.items() if (own := measured(region)) is not None}
    origin = np.r_[next(iter(found.values()))[:3], 0, 0, 0]
    return {name: tuple((own - origin).round(1).tolist()) for name, own in found.items()}


@dataclass(frozen=True, eq=False)
class Anatomies:
    """The landmarks of many cases. `mm` is (case, structure, 6), and NaN where a case lacks the structure."""

    structures: Array
    mm: Array

    def __post_init__(self) -> None:
        if self.mm.shape[1:] != (len(self.structures), 6):
            raise ValueError("its table of landmarks is malformed")

    @classmethod
    def of(cls, cases: Sequence[Landmarks]) -> Self:
        structures = sorted({name for landmarks in cases for name in landmarks})
        rows = [_row(landmarks, structures) for landmarks in cases]
        return cls(np.array(structures, str), np.array(rows, np.float32).reshape(len(cases), len(structures), 6))

    def same_as(self, landmarks: Landmarks) -> list[int]:
        """The cases with as many dose levels whose structures have the same size and, after one shift, the same place.

        One of the structures that both have may differ or, if the targets do not, two in five.
        """
        names = self.structures.tolist()
        targets = next((at for at, name in enumerate(names) if name.startswith(_TARGETS) and name in landmarks), None)
        if targets is None:
            return []
        differences = self.mm - _row(landmarks, names)
        is_shared = np.isfinite(differences[..., 0])
        shared, has_size = is_shared.sum(1), np.linalg.norm(differences[..., 3:], axis=2) <= _SAME_MM
        fewest = np.maximum(_SAME_SHARE * shared, np.minimum(shared, _FEWEST_SAME))
        same = []
        for case in np.flatnonzero(is_shared[:, targets] & (has_size.sum(1) >= fewest)):
            own = differences[case]
            own[:, :3] -= np.median(own[has_size[case], :3], axis=0)
            is_same = np.linalg.norm(own, axis=1) <= _SAME_MM
            if is_same.sum() >= fewest[case] and (is_same[targets] or is_same.sum() == shared[case] - 1):
                same.append(int(case))
        return same

    def arrays(self, prefix: str) -> dict[str, Array]:
        return {f"{prefix}.structures": self.structures, f"{prefix}.mm": self.mm}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> Self:
        return cls(arrays[f"{prefix}.structures"], arrays[f"{prefix}.mm"])


def _row(landmarks: Landmarks, structures: Sequence[str]) -> Array:
    return np.array([landmarks.get(name, (np.nan,) * 6) for name in structures], np.float32).reshape(-1, 6)
