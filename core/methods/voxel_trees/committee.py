"""The voxel stage: boosted trees and a few networks, whose answers are averaged."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Self

import numpy as np

from ...grid import Array
from .features import dose_of
from .lessons import Seen
from .network import BeamletPass, Network, Pass, Scale
from .trees import Trees

_TREES_SHARE = 0.25
_ROWS_AT_ONCE = 4000  # what a network works on then stays in the processor's cache


@dataclass(frozen=True, eq=False)
class Committee:
    trees: Trees
    networks: tuple[Network, ...]
    voxel_scale: Scale
    beamlet_scale: Scale

    def dose(self, seen: Seen) -> Array:
        scaled, answers = self.beamlet_scale(seen.beamlets), []
        beamlets = [BeamletPass(network, scaled) for network in self.networks]
        for start in range(0, len(seen.rows), _ROWS_AT_ONCE):
            block = seen.at(slice(start, start + _ROWS_AT_ONCE))
            rows, voxels, rays = block.rows.astype(np.float32), self.voxel_scale(block.rows), block.rays
            networks = np.mean([Pass(each, voxels, rays).output for each in beamlets], axis=0)
            learned = _TREES_SHARE * self.trees.predict(rows) + (1 - _TREES_SHARE) * networks
            answers.append(dose_of(rows, learned))
        return np.concatenate(answers)

    def arrays(self) -> dict[str, Array]:
        arrays = self.trees.arrays("voxel") | self.voxel_scale.arrays("voxels") | self.beamlet_scale.arrays("beamlets")
        for index, network in enumerate(self.networks):
            arrays |= network.arrays(f"network{index}")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        further = takewhile(lambda index: f"network{index}.hidden" in arrays, count(1))
        networks = tuple(Network.from_arrays(arrays, f"network{index}") for index in (0, *further))
        scales = (Scale.from_arrays(arrays, prefix) for prefix in ("voxels", "beamlets"))
        return cls(Trees.from_arrays(arrays, "voxel"), networks, *scales)
