"""What marks a structure as one of our helpers. The RayStation shell uses this too, so it must run on Python 3.8."""

import re

LONGEST_NAME = 16
LETTERS = "bdfhjkqswxz"  # they spell no dose, side or word
PATTERN = f"pp_.*_[{LETTERS}]{{3}}"


def is_helper(name: str) -> bool:
    return bool(re.fullmatch(PATTERN, name))
