"""What priorplan tells its user about their input."""

from dataclasses import dataclass


class InputError(Exception):
    """Something the user can mend. The message names the file or structure, the cause and the cure."""


@dataclass(frozen=True)
class Notice:
    """Something the user should know although the work went on. A serious one calls for a decision."""

    text: str
    serious: bool = False
