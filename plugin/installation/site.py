"""An installation's settings. Its own folder may be read-only; the records folder must be writable."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import yaml

from ...core.base.errors import InputError, Notice
from ...core.base.yaml_reader import Document, Section
from ...core.models.model_file import read_card
from ...core.models.selection import ModelCard
from ...core.protocol.schema import FORMAT, Format, Text

FILE = "site.yaml"


class _Settings(Section):
    format: Format
    models: Text
    records: Text
    esapi: str = ""


@dataclass(frozen=True)
class Site:
    folder: Path
    models: Path
    records: Path
    esapi: Path | None = None

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Reads the folder's site.yaml, whose relative paths start from the folder."""
        if not (folder / FILE).is_file():
            raise InputError(f"{folder} has no {FILE}. Name the folder that priorplan install wrote.")
        own = Document(folder / FILE).validate(_Settings)
        return cls(folder, folder / own.models, folder / own.records, folder / own.esapi if own.esapi else None)

    def encode(self) -> bytes:
        paths = {name: str(path) for name in ("models", "records", "esapi") if (path := getattr(self, name))}
        return yaml.safe_dump({"format": FORMAT, **paths}, sort_keys=False, allow_unicode=True, width=1000).encode()


def model_paths(models: Path) -> list[Path]:
    """Returns the one model file that is named, or all those in a folder."""
    return [models] if models.is_file() else sorted(models.glob("*.model"))


def model_cards(models: Path) -> tuple[list[ModelCard], list[Notice]]:
    """Returns the models' cards, and a warning for each damaged file, which may be the model that was meant."""
    if not models.exists():
        raise InputError(f"{models} does not exist or cannot be reached.")
    cards, notices = [], []
    for path in model_paths(models):
        try:
            cards.append(read_card(path))
        except InputError as error:
            notices.append(Notice(str(error), True))
    return cards, notices
