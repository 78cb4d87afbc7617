"""From the paths that a user gives to cases."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import abspath
from pathlib import Path

from ...core.errors import InputError
from .files import STRUCTURES, files_under, identify

RESULTS_MARKER = ".priorplan-results"  # a folder with this file holds our output, and is no case


@dataclass(frozen=True)
class Source:
    """One case's files. Files that are named outright belong together, whatever they refer to."""

    name: str
    folder: Path
    paths: tuple[Path, ...]
    is_named_outright: bool = False


def find_cases(paths: Sequence[Path]) -> list[Source]:
    """A folder gives every case in its tree; loose files together are one case. No two get the same name."""
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    paths = list(dict.fromkeys(Path(abspath(path)) for path in paths))
    sources = [source for path in paths if path.is_dir() for source in _cases_under(path)]
    if loose := tuple(path for path in paths if not path.is_dir()):
        sources.append(Source(loose[0].parent.name, loose[0].parent, loose, is_named_outright=True))
    return _with_distinct_names(list(dict.fromkeys(sources)))


def _cases_under(root: Path) -> list[Source]:
    """A case is a folder of files. Where each kind of file has a folder of its own, it is their parent."""
    kinds: dict[Path, set[str]] = {}
    members: dict[Path, list[Path]] = {}
    for path in files_under(root):
        if any((folder / RESULTS_MARKER).exists() for folder in list(path.parents)[:2]):
            continue
        try:
            file = identify(path)
        except InputError:
            file = None
            members.setdefault(path.parent, []).append(path)  # its case reports it, and the batch goes on
        if file:
            members.setdefault(path.parent, []).append(path)
            kinds.setdefault(path.parent, set()).add(file.kind)
    if not members:
        raise InputError(f"{root} holds no DICOM structure set, plan or dose.")

    kinds_below: dict[Path, list[set[str]]] = {}
    for folder, found in kinds.items():
        for parent in (folder, *folder.parents):
            kinds_below.setdefault(parent, []).append(found)

    cases: dict[Path, list[Path]] = {}
    for folder, paths in members.items():
        home = folder
        if len(kinds.get(folder, ())) == 1:
            for parent in (parent for parent in folder.parents if parent.is_relative_to(root)):
                if len(below := kinds_below[parent]) > 1:
                    is_split = all(len(found) == 1 for found in below) and below.count({STRUCTURES}) == 1
                    home = parent if is_split else folder
                    break
        cases.setdefault(home, []).extend(paths)
    return [Source(folder.name or "case", folder, tuple(paths)) for folder, paths in cases.items()]


def _with_distinct_names(sources: list[Source]) -> list[Source]:
    """Folders of one name are told apart by their parents. Windows ignores letter case, so this does too."""
    for depth in range(2, 2 + max((len(source.folder.parts) for source in sources), default=0)):
        counts = Counter(source.name.casefold() for source in sources)
        if len(counts) == len(sources):
            return sources
        sources = [
            replace(source, name="_".join(source.folder.parts[1:][-depth:]))
            if counts[source.name.casefold()] > 1
            else source
            for source in sources
        ]
    twice = Counter(source.name.casefold() for source in sources).most_common(1)[0][0]
    raise InputError(f"Two cases would share the result folder '{twice}'. Give each case once.")
