"""Finds the cases of a cohort that a library has yet to see, without opening a file of the others."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from ...adapters.dicom.files import identify
from ...adapters.dicom.folders import Folder, walk
from ...adapters.dicom.sources import Source, find_cases
from ...core.base.errors import InputError
from ...core.library.store import Library
from .cases import Exported, exported
from .choices import ChoiceSources


class CohortFolders:
    """Each folder's digest changes with its place, and with the name, size or time of any file in its tree."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths, self._digests, self._below = paths, dict[Path, str](), dict[Path, list[Path]]()
        self._folders = dict[Path, Folder]()
        self._roots = dict.fromkeys(Path(os.path.abspath(path)) for path in paths)
        for root in filter(os.path.isdir, self._roots):
            below = defaultdict[Path, list[Path]](list)
            for folder in reversed(list(walk(root))):
                here = folder.path
                self._below[here] = below[here]
                stamps = [_stamp(str(path)) for path in sorted(folder.files, key=str)]
                inner = [self._digests[path] for path in sorted(below[here], key=str)]
                content = str(here), folder.problem or stamps, inner
                self._digests[here] = sha256(ascii(content).encode()).hexdigest()
                self._folders[here] = folder
                below[here.parent].insert(0, here)

    def unseen(self, library: Library, choice_sources: ChoiceSources) -> tuple[list[Exported], int]:
        """Returns the cases that are new or changed, and the number of the others."""
        known = library.sources()
        seen = {folder for folder, digest in self._digests.items() if library.disguise(digest) in known}
        if seen and all(root in self._digests for root in self._roots):
            # An option may name a structure that only a new case has. A real fault shows again below.
            with suppress(InputError):
                choice_sources.require_among({name for entry in library.entries() for name in entry.review.structures})
                sources = self._sources_beside(seen)
                return [Exported(source, choice_sources) for source in sources], len(seen - {s.folder for s in sources})
        return exported(self._paths, choice_sources), 0

    def _sources_beside(self, seen: set[Path]) -> list[Source]:
        """A case whose folder is named like one of those goes by its path."""
        above, taken = {parent for folder in seen for parent in folder.parents}, {folder.name for folder in seen}
        trees = [tree for root in self._roots for tree in self._split(root, above) if tree not in seen]
        trees = [tree for tree in trees if tree in self._roots or self._may_hold_a_case(tree)]
        closed = {tree: problem for tree in trees if (problem := self._folders[tree].problem)}
        sources = find_cases([tree for tree in trees if tree not in closed])
        sources += [Source(tree.name, tree, (), problem=problem) for tree, problem in closed.items()]
        return [replace(each, name=str(each.folder)) if each.name in taken else each for each in sources]

    def _may_hold_a_case(self, tree: Path) -> bool:
        folder = self._folders[tree]
        below = map(self._may_hold_a_case, self._below[tree])
        return bool(folder.problem) or any(map(_may_be_of_a_case, folder.files)) or any(below)

    def _split(self, folder: Path, above_seen: set[Path]) -> Iterator[Path]:
        """Trees that together hold the folder's cases. One with a case's files of its own has to stay whole."""
        if folder in above_seen and not any(map(_may_be_of_a_case, self._folders[folder].files)):
            for below in self._below[folder]:
                yield from self._split(below, above_seen)
        else:
            yield folder

    def signatures(self, library: Library, cases: Sequence[Exported]) -> dict[Source, str]:
        """Returns a signature for each case that has its folder's tree to itself."""
        counts = Counter(each for case in cases for each in (case.source.folder, *case.source.folder.parents))
        return {
            source: library.disguise(self._digests[source.folder])
            for source in (case.source for case in cases)
            if counts[source.folder] == 1 and source.folder in self._digests and not source.is_named_outright
        }


def _may_be_of_a_case(path: Path) -> bool:
    try:
        return identify(path) is not None
    except InputError:
        return True


def _stamp(path: str) -> tuple[object, ...]:
    try:
        found = os.stat(path)
    except OSError:  # a link that leads nowhere
        return (path,)
    return path, found.st_size, found.st_mtime_ns
