"""What the names of beams and machines tell of a plan's delivery, in any planning system."""

import re
from collections.abc import Iterable

from ..core.plan.case import Machine, machine_at

MOST_IMAGING_MU = 10.5  # a megavoltage cone-beam scan has 5 or 10
_IMAGING_NAME = re.compile(r"set[ _-]?up|cbct|(?<![a-z])(kv|drr|epid|portal|imaging|port ?film)(?![a-z])", re.I)
_MACHINE_NAMES: dict[Machine, str] = {
    "helical unit": r"tomo|radixact|hi[ _-]?art",
    "MR-linac": r"unity|mridian|viewray|mr[ _-]?linac|mrl(?![a-z])",
    "robotic unit": r"cyber ?knife",
}


def is_named_for_imaging(name: str, monitor_units: float | None) -> bool:
    """Whether a beam is named like a set-up or imaging field, and has no more monitor units than one."""
    return (monitor_units or 0) <= MOST_IMAGING_MU and bool(_IMAGING_NAME.search(name))


def machine_named(names: Iterable[str], source_distances_mm: Iterable[float]) -> Machine:
    """Returns the kind of machine by its names, or else by the distance from its source to the isocentre."""
    said = "\n".join(names)
    for machine, pattern in _MACHINE_NAMES.items():
        if re.search(rf"(?<![a-z])({pattern})", said, re.I):
            return machine
    return machine_at(source_distances_mm)
