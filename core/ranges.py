"""What a model has seen, and where a new case lies outside that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from .geometry import Geometry
from .methods.base import PriorPlan
from .record import Record
from .traits import Regime, Traits

Span = tuple[float, float]


def span_text(span: Span) -> str:
    return " to ".join(dict.fromkeys(f"{end:.4g}" for end in span))


@dataclass(frozen=True)
class Quantity:
    """A value may pass the span that was seen by a `factor` and a `margin` before it counts as outside."""

    name: str
    unit: str
    factor: float = 1.0
    margin: float = 0.0

    def doubt(self, value: float, span: Span) -> Iterator[str]:
        low, high = span
        if not low / self.factor - self.margin <= value <= high * self.factor + self.margin:
            yield f"{self.name} {value:.4g} {self.unit} (trained on {span_text(span)})"


PRESCRIPTION = Quantity("prescription", "Gy", factor=1.05)
LOWEST_LEVEL = Quantity("lowest dose level", "% of the highest", margin=5)
FRACTION = Quantity("dose per fraction", "Gy", factor=1.1)
TARGET_VOLUME = Quantity("target volume", "cc", factor=1.15)
VOLUME = Quantity("organ volume", "cc", factor=1.15)
OVERLAP = Quantity("overlap with the targets", "%", margin=5)


def span_of(values: Iterable[float]) -> Span:
    values = [float(value) for value in values]
    return min(values), max(values)


def overlap_percent(organ: Geometry) -> float:
    return 100 * float(organ.ovh(0))


class OrganRange(Record):
    volume_cc: Span
    overlap_percent: Span

    @classmethod
    def of(cls, organs: Sequence[Geometry]) -> Self:
        return cls(
            volume_cc=span_of(o.volume_cc for o in organs), overlap_percent=span_of(map(overlap_percent, organs))
        )

    def doubts(self, organ: Geometry) -> list[str]:
        return [
            *VOLUME.doubt(organ.volume_cc, self.volume_cc),
            *OVERLAP.doubt(overlap_percent(organ), self.overlap_percent),
        ]


class ModelRange(Record):
    prescription_gy: Span
    lowest_level_percent: Span
    fraction_gy: Span
    target_cc: Span
    fractions: tuple[int, ...]
    regimes: tuple[Regime, ...]
    techniques: tuple[str, ...]
    one_sided: tuple[bool, ...]
    has_implants: bool
    organs: dict[str, OrganRange]

    @classmethod
    def of(cls, plans: Sequence[PriorPlan]) -> Self:
        traits, organs = [plan.traits for plan in plans], defaultdict(list)
        for plan in plans:
            for name in plan.whole_organs:
                organs[plan.subject.parts[name].key].append(plan.subject.parts[name])
        return cls(
            prescription_gy=span_of(each.prescription_gy for each in traits),
            lowest_level_percent=span_of(each.lowest_level_percent for each in traits),
            fraction_gy=span_of(each.fraction_gy for each in traits),
            target_cc=span_of(each.target_cc for each in traits),
            fractions=tuple(sorted({each.fractions for each in traits})),
            regimes=tuple(sorted({each.regime for each in traits})),
            techniques=tuple(sorted({each.technique for each in traits})),
            one_sided=tuple(sorted({each.is_one_sided for each in traits})),
            has_implants=any(each.has_implant for each in traits),
            organs={key: OrganRange.of(seen) for key, seen in sorted(organs.items())},
        )

    def doubts(self, traits: Traits) -> list[str]:
        """Those that concern every organ."""
        doubts = [
            *PRESCRIPTION.doubt(traits.prescription_gy, self.prescription_gy),
            *LOWEST_LEVEL.doubt(traits.lowest_level_percent, self.lowest_level_percent),
            *FRACTION.doubt(traits.fraction_gy, self.fraction_gy),
            *TARGET_VOLUME.doubt(traits.target_cc, self.target_cc),
        ]
        if traits.technique not in self.techniques:
            doubts.append(f"technique {traits.technique} (trained on {', '.join(self.techniques)})")
        if traits.is_one_sided not in self.one_sided:
            doubts.append(f"{'one' if traits.is_one_sided else 'two'}-sided treatment (trained on none)")
        if traits.has_implant and not self.has_implants:
            doubts.append("an implant (trained on none)")
        return doubts
