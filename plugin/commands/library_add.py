"""Puts DICOM exports into a library, and finds them again."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...core.base.errors import InputError, Remedy
from ...core.library.catalogue import is_library
from ...core.library.entry import IDENTIFIER, Selection
from ...core.library.serialization import content_digest
from ...core.library.store import Library, Staged
from ...core.methods.base import Progress, no_progress
from ..inputs.cases import Exported, exported
from ..inputs.choices import ChoiceSources
from ..inputs.cohort_folders import CohortFolders
from ..inputs.protocols import is_same_but_for_release, load_protocol
from ..runtime.batch import Item, Refusal, Tell, run_batch, run_stage, tell_nobody


@dataclass
class Added:
    new: int = 0
    duplicates: int = 0
    unchanged: int = 0
    passed_over: list[Refusal] = field(default_factory=list)

    def __str__(self) -> str:
        return f"New: {self.new}; duplicates: {self.duplicates}; added before: {self.unchanged}."

    def count(self, library: Library, case: str, result: Staged | Refusal, signature: str, tell: Tell) -> None:
        """Commits a staged plan."""
        if isinstance(result, Refusal):
            self.passed_over.append(result.told(tell))
            return
        name, is_new = library.commit(result, signature)
        self.new, self.duplicates = self.new + is_new, self.duplicates + (not is_new)
        if not is_new:
            tell(case, f"a duplicate of {name} in contours and dose. If it is a correction, remove that one first.")
        elif result.entry and result.entry.review.problem:
            tell(case, f"added as {name}, still to be settled. {result.entry.review.problem}")
        if is_new and result.entry and IDENTIFIER in result.entry.marks:
            tell(case, f"a structure's name in {name} seems to name the patient, and is stored as it is.")


def holdings(library: Library) -> str:
    """Returns a sentence that counts the library's plans by status."""
    counts = Counter(entry.status for entry in library.entries())
    cure = " Settle them in one table: priorplan library export, then priorplan library import."
    held = ", ".join(f"{counts[status]} {status}" for status in ("ready", "unsettled", "excluded"))
    return f"The library has {held}.{cure if counts['unsettled'] else ''}"


def open_or_start(root: Path, protocol: str | Path | None) -> Library:
    """Opens the library at `root`, or starts one with the protocol. It refuses another protocol than its own."""
    if protocol is None and is_library(root):
        return Library(root)
    if protocol is None:
        raise InputError(f"{root} is not a library yet. To start it, name its protocol with ", Remedy("protocol"), ".")
    rules = load_protocol(protocol)
    library = Library.create(root, rules)
    if not is_same_but_for_release(library.protocol, rules):
        raise InputError(
            f"The library was started with another protocol ('{library.protocol.name}'). Leave out ",
            Remedy("protocol"),
            " here; train takes any protocol.",
        )
    return library


def _signature(library: Library, case: Exported) -> str:
    """Changes when a file does, and gives away neither its place nor its name."""
    return library.disguise(
        str([(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in case.paths])
    )


def fill(
    library: Library,
    signed: Sequence[tuple[Item, str]],
    stage: Callable[[Item], Staged],
    title: str,
    progress: Progress,
    tell: Tell,
    scheduler: str | None = None,
) -> Added:
    """Stages each item whose signature is new. A plan is in the library as soon as it is done."""
    known = library.sources()
    pending = [(item, signature) for item, signature in signed if signature not in known]
    added, signatures = Added(unchanged=len(signed) - len(pending)), (signature for _, signature in pending)
    for item, result in run_stage(title, stage, [item for item, _ in pending], progress, scheduler):
        added.count(library, item.name, result, next(signatures), tell)
    return added


def add(
    root: Path,
    protocol: str | Path | None,
    cohort: Sequence[Path],
    choice_sources: ChoiceSources,
    tags: Mapping[str, str],
    progress: Progress = no_progress,
    tell: Tell = tell_nobody,
    scheduler: str | None = None,
) -> tuple[Library, Added]:
    """Adds the cohort's plans to the library at `root`. A second run only looks at what is left or has changed."""
    folders = CohortFolders(cohort)
    cases, skipped = (
        folders.unseen(Library(root), choice_sources) if is_library(root) else (exported(cohort, choice_sources), 0)
    )
    library = open_or_start(root, protocol)
    signed = [(case, _signature(library, case)) for case in cases]

    def stage(case: Exported) -> Staged:
        system = case.open()
        return library.stage(system.read_case(), system.read_dose(), case.choices, tags)

    added = fill(library, signed, stage, "Adding plans", progress, tell, scheduler)
    added.unchanged += skipped
    if by_folder := folders.signatures(library, cases):
        library.alias({by_folder[case.source]: own for case, own in signed if case.source in by_folder})
    if (added.unchanged or added.duplicates) and (tags or choice_sources.are_given):
        tell("Note", "the options apply to new plans only. Change the others with library tag, or in the table.")
    return library, added


def find(library: Library, cohort: Sequence[Path], plans: Sequence[str]) -> tuple[list[tuple[str, Path]], list[str]]:
    """Returns the `plans`, or all, with the cohort's folders that they came from, and the `plans` that are not there.

    The library holds no paths, so a plan is known by its files as they were added, or else by its content.
    """
    entries = Selection.parse([f"plan={name}" for name in plans]).of(library.entries())
    cases = exported(cohort, ChoiceSources())
    known, wanted = library.sources(), {entry.name for entry in entries}
    names = {case.name: known.get(_signature(library, case)) for case in cases}
    if wanted - set(names.values()):
        moved, by_digest = [c for c in cases if names[c.name] is None], {e.digest: e.name for e in entries}

        def digest(case: Exported) -> str:
            system = case.open()
            return content_digest(system.read_case(), system.read_dose().dose)

        for case, result in zip(moved, run_batch(digest, moved), strict=True):
            names[case.name] = None if isinstance(result, Refusal) else by_digest.get(result)
    found = sorted((name, case.source.folder) for case in cases if (name := names[case.name]) and name in wanted)
    return found, [name for name in plans if name.casefold() not in {each.casefold() for each, _ in found}]
