"""Finds the cases of a cohort that a library has yet to see, without opening a file of the others."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from ..adapters.dicom.files import files_under, identify
from ..adapters.dicom.sources import Source
from ..core.errors import InputError
from ..core.library.store import Library
from .members import Exported, exported
from .settling import Settled


class CohortFolders:
    """Each folder's digest changes with its place, and with the name, size or time of any file in its tree."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths, self._digests, self._below = paths, dict[Path, str](), dict[Path, list[Path]]()
        self._roots = dict.fromkeys(Path(os.path.abspath(path)) for path in paths)
        for folder, folders, files in (found for root in self._roots for found in os.walk(root, topdown=False)):
            here = Path(folder)
            self._below[here] = [path for name in _visible(folders) if (path := here / name) in self._digests]
            stamps = [_stamp(os.path.join(folder, name)) for name in _visible(files)]
            content = folder, stamps, [self._digests[path] for path in self._below[here]]
            self._digests[here] = sha256(ascii(content).encode()).hexdigest()

    def unseen(self, library: Library, settled: Settled) -> tuple[list[Exported], int]:
        """The cases to look at, and the number of the others."""
        known = library.sources()
        seen = {folder for folder, digest in self._digests.items() if library.disguise(digest) in known}
        if seen and all(root in self._digests for root in self._roots):
            # An option may name a structure that only a new case has. A real fault shows again below.
            with suppress(InputError):
                settled.require_among({name for entry in library.entries() for name in entry.review.structures})
                sources = self._sources_beside(seen)
                return [Exported(source, settled) for source in sources], len(seen - {s.folder for s in sources})
        return exported(self._paths, settled), 0

    def _sources_beside(self, seen: set[Path]) -> list[Source]:
        """A case whose folder is named like one of those goes by its path."""
        above, taken = {parent for folder in seen for parent in folder.parents}, {folder.name for folder in seen}
        trees = [tree for root in self._roots for tree in self._split(root, above) if tree not in seen]
        trees = [tree for tree in trees if tree in self._roots or any(map(_may_be_of_a_case, files_under(tree)))]
        sources = [member.source for member in exported(trees, Settled())] if trees else []
        return [replace(each, name=str(each.folder)) if each.name in taken else each for each in sources]

    def _split(self, folder: Path, above_seen: set[Path]) -> Iterator[Path]:
        """Trees that together hold the folder's cases. One with a case's files of its own has to stay whole."""
        if folder in above_seen and not any(map(_may_be_of_a_case, filter(Path.is_file, folder.glob("[!.]*")))):
            for below in self._below[folder]:
                yield from self._split(below, above_seen)
        else:
            yield folder

    def signatures(self, library: Library, members: Sequence[Exported]) -> dict[Source, str]:
        """For each case that has its folder's tree to itself."""
        cases_in = Counter(each for m in members for each in (m.source.folder, *m.source.folder.parents))
        return {
            source: library.disguise(self._digests[source.folder])
            for source in (member.source for member in members)
            if cases_in[source.folder] == 1 and source.folder in self._digests and not source.is_named_outright
        }


def _may_be_of_a_case(path: Path) -> bool:
    try:
        return identify(path) is not None
    except InputError:
        return True


def _visible(names: Sequence[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))


def _stamp(path: str) -> tuple[object, ...]:
    try:
        found = os.stat(path)
    except OSError:  # a link that leads nowhere
        return (path,)
    return path, found.st_size, found.st_mtime_ns
