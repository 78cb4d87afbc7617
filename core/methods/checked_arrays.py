"""What a method has learned, as plain arrays that are checked whenever they are put together."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import numpy as np

from ..geometry.grid import Array
from .base import Arrays

Shapes = Mapping[str, tuple[int | str, ...]]


@dataclass(frozen=True, eq=False)
class Stored:
    """`shapes` has every field. A word stands for a length that is the same wherever the word is used.

    A length is above zero unless its word ends in "?".
    """

    shapes: ClassVar[Shapes]

    def __post_init__(self) -> None:
        lengths: dict[str, int] = {}
        for name, wanted in self.shapes.items():
            array = getattr(self, name)
            is_sound = array.dtype.kind in "biuf" and array.ndim == len(wanted) and np.isfinite(array).all()
            for length, size in zip(array.shape, wanted, strict=False):
                if isinstance(size, str):
                    is_sound &= length == lengths.setdefault(size, length) and (length > 0 or size.endswith("?"))
                else:
                    is_sound &= length == size
            if not is_sound:
                raise ValueError(f"its array '{name}' is malformed")

    def arrays(self, prefix: str) -> Arrays:
        return {f"{prefix}.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str) -> Self:
        return cls(*(required(arrays, f"{prefix}.{field.name}") for field in fields(cls)))


def required(arrays: Mapping[str, Array], name: str) -> Array:
    if name not in arrays:
        raise ValueError(f"it lacks the array '{name}'")
    return arrays[name]
