"""One line of a protocol, such as 'D0.1cc <= 45 Gy'."""

import re
from dataclasses import dataclass, replace

from ..base.units import NUMBER, format_number, parse_number
from ..dosimetry.dvh import Dvh
from ..dosimetry.metrics import Metric, parse_metric, to_gy

_PATTERN = re.compile(rf"([^<>≤≥]+?)\s*(<=|>=|<|>|≤|≥|=)\s*({NUMBER}|table)\s*([a-z%]*)", re.IGNORECASE)
_SIGNS = {"<": "<=", "≤": "<=", ">": ">=", "≥": ">="}
_LEAST_GY = 0.9  # under it, a dose in cGy is more likely one in Gy
_PERCENT_OF_PRESCRIPTION = (2.0, 300.0)
_MOST_CC, _MOST_RATIO = 100_000.0, 50.0


@dataclass(frozen=True)
class Rule:
    """`value` is in the metric's unit. It is NaN in a rule that takes its value from a table."""

    metric: Metric
    sign: str
    value: float

    def __str__(self) -> str:
        return f"{self.metric.name} {self.sign} {format_number(self.value)} {self.metric.unit}".strip()

    def is_met_by(self, achieved: float) -> bool:
        slack = 1e-5 * self.value  # single-precision dose must not fail the rule that it was normalized to
        return achieved <= self.value + slack if self.sign == "<=" else achieved >= self.value - slack

    @property
    def spares(self) -> bool:
        """Whether less dose helps to meet it."""
        return self.metric.kind in {"<=": ("D", "DC", "V", "Mean", "Max", "EUD"), ">=": ("CV",)}.get(self.sign, ())

    def dose_gy(self, prescription_gy: float) -> float:
        """The dose that the rule names, on whichever side of the sign it stands."""
        if self.metric.is_dose:
            return to_gy(self.value, self.metric.unit, prescription_gy)
        return to_gy(self.metric.argument, self.metric.argument_unit, prescription_gy)

    @property
    def _volume(self) -> tuple[float, str]:
        """With its unit."""
        metric = self.metric
        return (metric.argument, metric.argument_unit) if metric.is_dose else (self.value, metric.unit)

    def hot_cc(self, volume_cc: float) -> float | None:
        """The volume that a sparing rule allows above its dose; None for a rule on the mean or the EUD."""
        metric = self.metric
        if metric.kind in ("Mean", "EUD"):
            return None
        amount, unit = self._volume
        cc = amount / 100 * volume_cc if unit == "%" else amount
        return min(max(volume_cc - cc if metric.kind in ("DC", "CV") else cc, 0), volume_cc)

    def missed_by_gy(self, dvh: Dvh, prescription_gy: float) -> float:
        """How far the DVH passes the rule's point, along the dose axis. It is 0 for a rule that is no such point."""
        if self.metric.needs_surroundings or self.metric.kind == "HI":
            return 0.0
        hot_cc = dvh.volume_cc if self.metric.kind == "Min" else self.hot_cc(dvh.volume_cc)
        return abs(self._reached_gy(dvh, hot_cc) - self.dose_gy(prescription_gy))

    def _reached_gy(self, dvh: Dvh, hot_cc: float | None) -> float:
        eud_a = self.metric.argument or 1
        return dvh.eud_gy(eud_a) if hot_cc is None else float(dvh.dose_at(100 * hot_cc / dvh.volume_cc))

    def with_dose(self, dose_gy: float) -> "Rule":
        """The same rule for another dose, on whichever side of the sign that stands."""
        if self.metric.is_dose:
            return Rule(replace(self.metric, unit="Gy"), self.sign, dose_gy)
        return replace(self, metric=replace(self.metric, argument=dose_gy, argument_unit="Gy"))

    def headroom(self, dvh: Dvh, prescription_gy: float) -> float:
        """The factor by which the dose could be scaled and still meet this sparing rule."""
        hot_cc, metric = self.hot_cc(dvh.volume_cc), self.metric
        amount, unit = self._volume
        if metric.kind in ("DC", "CV") and unit == "cc" and amount > dvh.volume_cc:
            return 0.0  # the organ is smaller than the volume to spare
        reached_gy = self._reached_gy(dvh, hot_cc) if hot_cc is None or hot_cc < dvh.volume_cc else 0.0
        return self.dose_gy(prescription_gy) / reached_gy if reached_gy > 0 else float("inf")


def implausible(rule: Rule, most_gy: float) -> str | None:
    """Says why no clinic can mean this rule, if a unit or a decimal point has slipped."""
    metric, start = rule.metric, f"'{rule}' is implausible"
    if not metric.is_dose and metric.kind not in ("V", "CV"):
        return f"{start}: {metric.name} is a ratio, such as 1.2" if rule.value > _MOST_RATIO else None
    dose, unit = (rule.value, metric.unit) if metric.is_dose else (metric.argument, metric.argument_unit)
    amount, volume_unit = rule._volume
    if volume_unit == "cc" and amount > _MOST_CC:
        return f"{start}: no body is that large"
    if volume_unit == "%" and amount == 100 and metric.kind == "V" and rule.sign == "<=":
        return f"{start}: no dose can break it"
    if unit == "%":
        low, high = _PERCENT_OF_PRESCRIPTION
        return None if low <= dose <= high else f"{start}: write a share of the prescription like 95 %"
    if to_gy(dose, unit, None) > most_gy:
        return f"{start}: no plan gives {to_gy(dose, unit, None):g} Gy" + ("; were cGy meant?" if unit == "Gy" else "")
    if unit == "cGy" and 0 < to_gy(dose, unit, None) < _LEAST_GY:
        return f"{start}: were Gy meant? If not, write it as {dose / 100:g} Gy"
    return None


def parse_rule(text: object) -> Rule:
    """Returns the rule that a text such as 'V20Gy <= 35 %' states, or raises ValueError."""
    found = _PATTERN.fullmatch(str(text).strip())
    if not found:
        raise ValueError(f"'{text}' is not a rule; write it like 'D0.1cc <= 45 Gy' or 'V20Gy <= 35 %'")
    metric = parse_metric(found[1], found[4])
    if found[4] and found[4].lower() != metric.unit.lower():
        raise ValueError(f"'{text}' has two different units")
    value = float("nan") if found[3].lower() == "table" else parse_number(found[3])
    if metric.unit == "%" and not metric.is_dose and value > 100:
        raise ValueError(f"'{text}' allows more than 100 % of the volume")
    return Rule(metric, _SIGNS.get(found[2], found[2]), value)
