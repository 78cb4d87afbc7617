"""An optimization objective, in terms that every planning system can take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..dosimetry.dvh import Dvh
from ..geometry.structure import Region, Structure

ObjectiveType = Literal["min_dose", "min_dvh", "uniform_dose", "max_dose", "max_dvh", "max_mean", "max_eud", "falloff"]

LIMIT_HEADROOM = 0.97  # a penalty only pushes once it is passed, so it has to start short of a hard limit

_LABELS: dict[ObjectiveType, str] = {
    "min_dose": "Minimum",
    "min_dvh": "Min DVH",
    "uniform_dose": "Uniform",
    "max_dose": "Maximum",
    "max_dvh": "Max DVH",
    "max_mean": "Max mean",
    "max_eud": "Max EUD",
    "falloff": "Fall-off",
}


@dataclass(frozen=True)
class Falloff:
    """Around each target, from a share `high` of its dose at its surface to a share `low` at `distance_mm`."""

    targets: tuple[tuple[Region, float], ...]
    high: float
    low: float
    distance_mm: float


@dataclass(frozen=True)
class Objective:
    """`structure` is the name of `region` in the plan; a planning system makes the region if it is a recipe.

    `source` says where the dose came from. A constraint outranks every objective that is not one.
    A `push` below 1 marks a light pull that is not meant to be reached; `alpha` includes it.
    """

    structure: str
    region: Region
    type: ObjectiveType
    dose_gy: float
    weight: float
    source: str
    volume_percent: float | None = None
    a: float | None = None
    falloff: Falloff | None = None
    is_hard_limit: bool = False
    is_constraint: bool = False
    predicted_gy: float | None = None
    c_oar: float | None = None
    alpha: float | None = None
    push: float = 1.0
    limited_by: str | None = None
    limit: str = ""  # the rule of the hard limit that this objective is

    def __post_init__(self) -> None:
        needs = (self.type.endswith("_dvh"), self.type == "max_eud", self.type == "falloff")
        if needs != tuple(value is not None for value in (self.volume_percent, self.a, self.falloff)):
            raise ValueError(f"a {self.type} objective has the wrong parameters")
        if not (self.dose_gy >= 0 and self.weight > 0):
            raise ValueError("an objective needs a dose of zero or more and a positive weight")

    @property
    def label(self) -> str:
        exponent = "" if self.a is None else f", a = {self.a:g}"
        return (
            _LABELS[self.type] + exponent + ("" if self.volume_percent is None else f" at {self.volume_percent:.3g}%")
        )

    @property
    def level_gy(self) -> float:
        """The dose that an optimizer is given: `dose_gy`, or 97% of it for a hard limit."""
        return LIMIT_HEADROOM * self.dose_gy if self.is_hard_limit else self.dose_gy

    def reached_gy(self, dvh: Dvh) -> float:
        """Returns an organ's dose in Gy, in the metric that this objective holds down."""
        is_average = self.type in ("max_mean", "max_eud")
        return dvh.eud_gy(self.a or 1) if is_average else float(dvh.dose_at(self.volume_percent or 0))

    @property
    def asks_for_dose(self) -> bool:
        return self.type in ("min_dose", "min_dvh", "uniform_dose")

    @property
    def is_added_push(self) -> bool:
        """A pull beside the organ's predicted objectives. A pushed DVH point is one of those itself."""
        return self.push < 1 and self.volume_percent is None

    @property
    def is_prediction(self) -> bool:
        return self.predicted_gy is not None


def derived(objectives: Sequence[Objective]) -> dict[str, Region]:
    """Returns the helper structures that these objectives need, by name."""
    return {item.structure: item.region for item in objectives if not isinstance(item.region, Structure)}
