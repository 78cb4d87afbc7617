"""The parts of a protocol that say when a check flags a plan."""

from typing import Annotated

from pydantic import Field, field_validator

from ..base.yaml_reader import Gy, Percent, Section, typed_within
from ..naming.names import recognise
from .goals import Goal, sparing


class Flags(Section):
    false_alarms: Annotated[Percent, Field(gt=0, le=50)] = 5.0
    smallest: Annotated[Gy, typed_within(0, 20, "Gy")] = 1.0
    coverage: Annotated[Percent, Field(le=20)] = 1.5  # of the prescription, below the predicted band
    tissue: Annotated[Percent, Field(ge=1)] = 20.0  # of the remaining tissue's predicted mean


Hot = Annotated[Percent, Field(ge=100, le=400)]
Cold = Annotated[Percent, typed_within(20, 100, "%")]


class Safety(Section):
    """In percent of the highest prescription, or of a level's own where a level is meant. docs/checking.md has each.

    `tolerances` take the place of the usual ones, for organs that the protocol does not list.
    """

    hot_spot: Hot = 120.0
    hot_spot_review: Hot = 115.0
    outside_targets: Hot = 110.0
    far_from_targets: Annotated[Percent, Field(ge=20, le=400)] = 95.0
    lower_levels: Hot = 125.0
    target_median: Hot = 107.0
    target_d95: Hot = 115.0
    cold_spot: Cold = 80.0
    deep_cold_spot: Cold = 65.0
    coverage_floor: Cold = 93.0
    tolerances: dict[str, tuple[Goal, ...]] = Field(default_factory=dict)

    @field_validator("tolerances")
    @classmethod
    def _name_known_organs(cls, tolerances: dict[str, tuple[Goal, ...]]) -> dict[str, tuple[Goal, ...]]:
        by_organ = {}
        for name, goals in tolerances.items():
            known = recognise(name)
            if known is None or known.side or known.is_prv:
                raise ValueError(f"'{name}' is no organ that priorplan knows; give its TG-263 name without a side")
            by_organ[known.organ] = by_organ.get(known.organ, ()) + sparing(goals)
        return by_organ
