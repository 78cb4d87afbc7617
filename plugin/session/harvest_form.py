"""Reads what was typed into the harvest's window."""

from pathlib import Path

from ...core.base.errors import InputError

OWN_PROTOCOL = "the library's own"


def form_values(*typed: str) -> tuple[Path, Path, str | None]:
    """Returns the list of plans, the library and the protocol, which is None for the library's own."""
    # Windows puts quotation marks around a path that is copied from its file manager.
    plans, library, protocol = (text.strip().strip('"') for text in typed)
    if not (plans and library):
        raise InputError("Choose the list and the library.")
    return Path(plans), Path(library), None if protocol == OWN_PROTOCOL else protocol
