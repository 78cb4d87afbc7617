"""The words by which a protocol's structures are found. A model stores them, so that it always matches the same way."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

from ..base.yaml_reader import Section


class Language(Section):
    """`vocabulary.yaml` explains the fields and how they are written."""

    left: str = ""
    right: str = ""
    left_letter: str = ""
    right_letter: str = ""
    both: str = ""
    fillers: str = ""
    organs: dict[str, str] = Field(default_factory=dict)


class Vocabulary(Section):
    paired: str
    pairs: dict[str, str]
    kin: dict[str, str]
    prv: str
    versions: str
    minus: str
    helpers: str
    side_like: str
    hints: dict[str, str]
    languages: dict[str, Language]


@cache
def shipped_vocabulary() -> dict[str, Any]:
    """The vocabulary of this release, as plain data."""
    return yaml.load(Path(__file__).with_suffix(".yaml").read_bytes(), yaml.CBaseLoader)
