"""The `library` commands that change the entries of plans."""

from collections.abc import Mapping, Sequence

from ...core.base.errors import InputError
from ...core.library.store import Library


def tag(library: Library, plans: Sequence[str], tags: Mapping[str, str]) -> None:
    """Sets the plans' tags. An empty value takes a tag away."""
    if not tags:
        raise InputError("Give at least one --tag TAG=VALUE.")
    library.update(plans, lambda entry: entry.tagged(tags))


def set_exclusion(library: Library, plans: Sequence[str], reason: str | None) -> None:
    """Keeps the plans out of training for a reason. None takes an exclusion back."""
    if reason is not None and not reason.strip():
        raise InputError("An exclusion needs a reason.")
    library.update(plans, lambda entry: entry.changed(excluded=(reason or "").strip()))
