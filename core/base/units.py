"""Quantities as people type them. A unit is never assumed."""

import re
from collections.abc import Mapping

NUMBER = r"\d{1,9}(?:[.,]\d{1,9})?|\.\d{1,9}"

GY = {"Gy": 1.0, "cGy": 0.01}
MM = {"mm": 1.0, "cm": 10.0}
CC = {"cc": 1.0, "cm3": 1.0, "ml": 1.0}
DEGREES = {"deg": 1.0, "°": 1.0}
PERCENT = {"%": 1.0}


def parse_number(text: str) -> float:
    """Reads a number with a decimal point or comma. Refuses a comma that could also separate thousands."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        whole, decimal = text.replace(",", ""), text.replace(",", ".")
        raise ValueError(f"'{text}' could mean {whole} or {decimal}; write one of those")
    return float(text.replace(",", "."))


def parse_quantity(value: object, units: Mapping[str, float]) -> float:
    """Reads text such as '7000 cGy', and returns its value in the first of `units`."""
    found = re.fullmatch(rf"({NUMBER})\s*(\S*)", str(value).strip())
    expected = " or ".join(units)
    if not found:
        raise ValueError(f"'{value}' is not a number followed by {expected}")
    if not found[2]:
        raise ValueError(f"'{value}' has no unit; add {expected}")
    factor = {unit.lower(): factor for unit, factor in units.items()}.get(found[2].lower())
    if factor is None:
        raise ValueError(f"'{value}' has the wrong unit; use {expected}")
    return round(parse_number(found[1]) * factor, 9)


def format_number(value: float) -> str:
    """Writes a number in full and without an exponent, so that it reads back."""
    return f"{value:.9f}".rstrip("0").rstrip(".")
