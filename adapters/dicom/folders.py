"""Walks a folder tree so that nothing in it is passed over unseen."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...core.base.atomic_write import real_path

_OF_THE_SYSTEM = ("lost+found", "System Volume Information", "$RECYCLE.BIN")  # a drive's own, and closed to users


@dataclass(frozen=True)
class Folder:
    """A folder's own files, in order. `problem` says why they could not be listed."""

    path: Path
    files: tuple[Path, ...] = ()
    problem: str = ""


def walk(root: Path) -> Iterator[Folder]:
    """Yields every folder of a tree, each before those in it. Links are followed, and hidden names are left out."""
    return _walk(root, (), set())


def _walk(path: Path, above: tuple[Path, ...], followed: set[Path]) -> Iterator[Folder]:
    """`above` are the real folders on the way here, and `followed` the places of the links that were taken."""
    real = real_path(path)
    if any(each.is_relative_to(real) for each in above):
        yield Folder(path, problem="It is a link to a folder that holds it, and so a loop. Remove the link.")
        return
    if above and (place := above[-1] / path.name) != real:
        if place in followed:
            return
        followed.add(place)
    try:
        with os.scandir(path) as found:
            entries = sorted((entry for entry in found if _is_wanted(entry.name)), key=lambda entry: Path(entry.name))
    except OSError as error:
        kind = "link cannot be followed" if os.path.islink(path) else "folder cannot be read"
        yield Folder(path, problem=f"The {kind}: {error.strerror}.")
        return
    files, folders = [], []
    for entry in entries:
        (files if _is_file(entry) else folders).append(path / entry.name)
    yield Folder(path, tuple(files))
    for folder in folders:
        if os.path.isdir(folder) or not os.path.exists(folder):  # a pipe or a device is neither
            yield from _walk(folder, (*above, real), followed)


def _is_wanted(name: str) -> bool:
    return not name.startswith(".") and name not in _OF_THE_SYSTEM


def _is_file(entry: os.DirEntry[str]) -> bool:
    """A link that leads nowhere may have been a case's folder, unless it is named as a DICOM file."""
    if entry.is_symlink() and not os.path.exists(entry):
        return entry.name.lower().endswith(".dcm")
    return entry.is_file()
