"""Objectives as a planning system lists them. They carry no tag, so they are known by their values."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ...core.base.json_model import Record
from ...core.plan.objective import Objective

# How each value is shown, and by how much a planning system may round it.
_VALUES = {
    "dose_gy": ("{:.2f} Gy", 0.0051),
    "low_gy": ("to {:.2f} Gy", 0.0051),
    "volume_percent": ("at {:.3g}%", 0.051),
    "volume_cc": ("at {:.3g} cc", 0.0051),
    "a": ("a = {:g}", 0.051),
    "start_percent": ("from {:g}%", 0.051),
    "end_percent": ("to {:g}%", 0.051),
    "distance_mm": ("distance {:g} mm", 0.051),
    "falloff": ("fall-off {:g}", 0.0051),
    "adapts": ("adapted to target levels: {:g}", 0.0),
    "weight": ("weight {:g}", 0.0051),
}


class Native(Record):
    """An objective in a plan. `kind` is the vendor's word, and `why_kept` says why Undo could not bring it back.

    `variant` is what else sets it apart, such as 'robust' or 'SBRT'. It is None where a journal did not record it.
    """

    structure: str
    kind: str
    values: dict[str, float]
    is_constraint: bool = False
    why_kept: str | None = None
    variant: str | None = ""

    def __str__(self) -> str:
        values = [shown.format(self.values[name]) for name, (shown, _) in _VALUES.items() if name in self.values]
        words = [self.structure, self.kind, self.is_constraint and "constraint", self.variant and f"({self.variant})"]
        title = " ".join(word for word in words if word)
        return f"{title}: {', '.join(values)}" if values else title

    @property
    def is_sole(self) -> bool:
        """Whether this is Eclipse's normal-tissue objective, of which a plan holds only one."""
        return self.kind.endswith("NTO")

    def with_weight(self, weight: float) -> Self:
        return self.model_copy(update={"values": self.values | {"weight": weight}})

    def is_like(self, other: "Native") -> bool:
        if self.structure != other.structure or self.kind != other.kind or self.is_constraint != other.is_constraint:
            return False
        if self.variant != other.variant and None not in (self.variant, other.variant):
            return False
        return self.values.keys() == other.values.keys() and all(
            _is_same(name, value, other.values[name]) for name, value in self.values.items()
        )


def _is_same(name: str, first: float, second: float) -> bool:
    rounding = _VALUES.get(name, ("", 0))[1]
    if name == "weight":  # in RayStation, 0.002 at a low dose level is neither 0 nor 0.004
        rounding = min(rounding, min(first, second) / 2)
    return abs(first - second) <= rounding


def found_in(listed: Sequence[Native], sought: Iterable[Native], among: Iterable[int] | None = None) -> list[int]:
    """Returns the index in `listed` of each of `sought` that is there: the last, as new objectives go at the end."""
    free, found = sorted(range(len(listed)) if among is None else among, reverse=True), []
    for each in sought:
        if (index := next((index for index in free if listed[index].is_like(each)), None)) is not None:
            free.remove(index)
            found.append(index)
    return found


def beyond(listed: Sequence[Native], others: Iterable[Native]) -> list[int]:
    """Returns the indices of the objectives in `listed` that `others` lack."""
    return sorted(set(range(len(listed))) - set(found_in(listed, others)))


def without(listed: Sequence[Native], others: Iterable[Native]) -> list[Native]:
    return [listed[index] for index in beyond(listed, others)]


@dataclass(frozen=True)
class Dialect:
    """How a system takes objectives. `translate` gets ours, and their structures' names in the plan.

    A system that `mutes` replaces a planner's objective by giving it no weight, and not by deleting it.
    """

    translate: Callable[[Sequence[Objective], Mapping[str, str]], list[Native]]
    mutes: bool
