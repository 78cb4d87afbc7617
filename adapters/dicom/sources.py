"""From the paths that a user gives to cases."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from ...core.base.errors import InputError
from .files import STRUCTURES, identify
from .folders import Folder, walk

RESULTS_MARKER = ".priorplan-results"  # the doses in a folder with this file are our output, and no case
WRITTEN_DOSE = "dose.dcm"


@dataclass(frozen=True)
class Source:
    """One case's files. Files that are named outright belong together, whatever they refer to.

    A folder that gives no files has a `problem`, for which a batch refuses it by name.
    """

    name: str
    folder: Path
    paths: tuple[Path, ...]
    is_named_outright: bool = False
    problem: str = ""


def find_cases(paths: Sequence[Path]) -> list[Source]:
    """Returns every case in the folders' trees, each under a name of its own. Loose files together are one case."""
    for path in paths:
        _require_there(path)
    paths = list(dict.fromkeys(Path(os.path.abspath(path)) for path in paths))
    loose = tuple(path for path in paths if os.path.exists(path) and not os.path.isdir(path))
    sources = [source for path in paths if path not in loose for source in _cases_under(path)]
    if loose:
        sources.append(Source(loose[0].parent.name, loose[0].parent, loose, is_named_outright=True))
    if len(sources) == 1 and sources[0].problem:
        raise InputError(f"{sources[0].folder}: {sources[0].problem}")
    return _with_distinct_names(list(dict.fromkeys(sources)))


def _require_there(path: Path) -> None:
    """A typing mistake stops the command at once. What is there, and cannot be read, is refused in its turn."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{path} does not exist.") from error
    except OSError:
        return


def _cases_under(root: Path) -> list[Source]:
    folders = list(walk(root))
    sources = _cases_among(root, [path for folder in folders for path in folder.files if not _is_our_dose(path)])
    sources += [Source(each.path.name, each.path, (), problem=each.problem) for each in folders if each.problem]
    if not sources:
        return [Source(root.name, root, (), problem="It holds no DICOM structure set, plan or dose.")]
    _tell_of_empty(folders, sources)
    return sources


def _is_our_dose(path: Path) -> bool:
    """Earlier results lie up to two folders below the marker."""
    return path.name == WRITTEN_DOSE and any(os.path.exists(folder / RESULTS_MARKER) for folder in path.parents[:3])


def _tell_of_empty(folders: Sequence[Folder], sources: Sequence[Source]) -> None:
    """A folder beside the cases may be a patient whose export failed, or is still packed."""
    cases = {source.folder for source in sources}
    above = {parent for case in cases for parent in case.parents}
    results = {each.path for each in folders if os.path.exists(each.path / RESULTS_MARKER)}
    known = cases | above | results | {parent for path in results for parent in path.parents}
    homes = above - cases - results
    empty = [each.path for each in folders if each.path.parent in homes and each.path not in known]
    if empty and len(sources) > 1:
        listed = ", ".join(repr(str(path.relative_to(folders[0].path))) for path in empty)
        logging.getLogger(__name__).warning("No DICOM structure set, plan or dose, and so no case, is in: %s.", listed)


def _cases_among(root: Path, files: Sequence[Path]) -> list[Source]:
    """A case is a folder of files. Where each kind of file has a folder of its own, it is their parent."""
    kinds: dict[Path, set[str]] = {}
    members: dict[Path, list[Path]] = {}
    for path in sorted(files):
        try:
            file = identify(path)
        except InputError:
            file = None
            members.setdefault(path.parent, []).append(path)  # its case reports it, and the batch goes on
        if file:
            members.setdefault(path.parent, []).append(path)
            kinds.setdefault(path.parent, set()).add(file.kind)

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
    """Folders of one name are told apart by their parents, or else by a number. Like Windows, it ignores case."""
    for depth in range(2, 2 + max((len(source.folder.parts) for source in sources), default=0)):
        counts = Counter(source.name.casefold() for source in sources)
        sources = [
            replace(source, name="_".join(source.folder.parts[1:][-depth:]))
            if counts[source.name.casefold()] > 1
            else source
            for source in sources
        ]
    named: dict[str, Source] = {}
    for source in sources:
        name = stem = as_unicode(source.name)
        for number in count(2):
            if name.casefold() not in named:
                break
            name = f"{stem} ({number})"
        named[name.casefold()] = replace(source, name=name)
    return list(named.values())


def as_unicode(text: str) -> str:
    """Returns the text with a mark for each byte of a file's name that is no UTF-8, which JSON could not hold."""
    return re.sub(r"[\ud800-\udfff]", "\ufffd", text)
