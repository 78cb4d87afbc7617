"""How many structure names, as clinics typed them, are matched to the right organ of a protocol.

    python benchmarks/names.py names.tsv [--part practice|held-out|all] [--list]

The table has the columns name, protocol and organ ('-' for none). A hash of the name's letters splits it into two
halves, so that spellings which differ only in case, spaces or digits stay together.
"""

import argparse
import csv
from collections import Counter
from functools import cache
from hashlib import sha256
from pathlib import Path

from priorplan.core.anatomy.matching import GTV, match_structures
from priorplan.core.geometry.shapes import ellipsoid
from priorplan.core.geometry.structure import Structure
from priorplan.core.plan.case import Case
from priorplan.core.protocol.choices import Choices
from priorplan.plugin.inputs.protocols import load_protocol

OUTCOMES = MATCHED, OFFERED, MISSED, WRONG, LEFT = "matched", "offered", "missed", "wrong", "rightly left"
_SHAPE = ellipsoid(0, 10, 3)
_protocol = cache(load_protocol)


def rows_of(table: Path, part: str = "all") -> list[dict[str, str]]:
    with table.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [row for row in rows if part in ("all", _part(row["name"]))]


def _part(name: str) -> str:
    letters = "".join(filter(str.isalpha, name.casefold()))
    return "held-out" if sha256(letters.encode()).digest()[0] % 2 else "practice"


def outcome(row: dict[str, str]) -> str:
    """What becomes of the name as the only structure of a case."""
    matches = match_structures(Case((Structure(row["name"], _SHAPE),)), _protocol(row["protocol"]), Choices())
    if taken := [slot for slot, match in matches.items() if match.structures and slot != GTV]:
        return MATCHED if taken == [row["organ"]] else WRONG
    if row["organ"] == "-":
        return LEFT
    return OFFERED if matches[row["organ"]].candidates else MISSED


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--part", choices=("practice", "held-out", "all"), default="all")
    parser.add_argument("--list", action="store_true", help="name those that are offered, missed or wrong")
    options = parser.parse_args()
    results = [(row, outcome(row)) for row in rows_of(options.table, options.part)]
    for protocol in sorted({row["protocol"] for row, _ in results}):
        counts = Counter(result for row, result in results if row["protocol"] == protocol)
        organs = sum(row["protocol"] == protocol and row["organ"] != "-" for row, _ in results)
        listing = ", ".join(f"{counts[each]} {each}" for each in OUTCOMES)
        print(f"{protocol}: {counts[MATCHED] / organs:.1%} of {organs} organ names; {listing}")
    for row, result in results:
        if options.list and result not in (MATCHED, LEFT):
            print(result, row["protocol"], repr(row["name"]), row["organ"], sep="\t")


if __name__ == "__main__":
    main()
