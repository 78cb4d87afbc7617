"""OUT/<case>: the results of one patient, from runs that belong together."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from ...adapters.dicom.sources import RESULTS_MARKER, WRITTEN_DOSE
from ...core.base.atomic_write import (
    keep_earlier,
    locked,
    read_files,
    real_path,
    require_writable,
    write_files,
    writing,
)
from ...core.base.errors import InputError, Message, Remedy
from .exports import SHEET, TEMPLATE
from .file_kinds import CASE_REPORT, require_kind

_REPORT = "report.html"
_ELSEWHERE = Message("Choose ", Remedy("out"), ".")
_OURS = ("prediction.json", "objectives.json", "qa.json", WRITTEN_DOSE, SHEET, TEMPLATE, _REPORT)
_ELIGIBILITY = ("eligibility.json", "eligibility.html")
_MADE_FROM = {WRITTEN_DOSE: ("qa.json",), "objectives.json": (SHEET, TEMPLATE)}


def _digest(text: str) -> bytes:
    return sha256(text.encode(errors="replace")).hexdigest().encode()


class ResultFolder:
    """Make it before the work: it refuses a folder that holds anything of another patient's or program's."""

    def __init__(self, path: Path, identity: str, inputs: Sequence[Path]) -> None:
        self.path, self._owner = path, _digest(identity)
        places = (place for each in inputs for place in (real_path(each), real_path(each.parent)))
        if any(place.is_relative_to(real_path(path)) for place in places):
            raise InputError(f"The results would go into the case's own folder, {path}. ", _ELSEWHERE)
        require_writable(path / RESULTS_MARKER)
        self._own_mark()

    def _own_mark(self) -> bytes:
        """Returns the marker's content: digests of the patient and of the last run's context, or nothing."""
        mark = read_files(self.path, [RESULTS_MARKER]).get(RESULTS_MARKER, b"")
        if mark and not mark.startswith(self._owner):
            raise InputError(f"{self.path} holds the results of another patient or scan. ", _ELSEWHERE)
        if not mark and any(self.path.glob("*.dcm")):
            raise InputError(f"{self.path} holds DICOM files that priorplan did not write. ", _ELSEWHERE)
        if not mark and (there := [name for name in (*_OURS, *_ELIGIBILITY) if (self.path / name).exists()]):
            raise InputError(f"{self.path} holds a {there[0]} that is not known as this case's. ", _ELSEWHERE)
        require_kind(self.path / _REPORT, CASE_REPORT)
        return mark

    def write(self, files: Mapping[str, bytes], context: str | None, in_use: Path | None = None) -> None:
        """Writes a run's files. If that changes or outdates any, the folder's results are first kept under `earlier`.

        `context` stands for the run's model, prescription and choices: results of another context are outdated.
        Eligibility has none, and stands apart. `in_use` is a dose file that the run has read, and which has to stay.
        """
        with locked(self.path):
            before = self._own_mark()
            mark = (before or self._owner) if context is None else self._owner + _digest(context)
            old = read_files(self.path, files if context is None else dict.fromkeys([*_OURS, *files]))
            changed = [name for name, content in files.items() if old.get(name) != content]
            stale = old if mark != before else [each for name in changed for each in _MADE_FROM.get(name, ())]
            outdated = [self.path / name for name in stale if name in old and name not in files]
            outdated = [path for path in outdated if not (in_use and path.samefile(in_use))]
            if outdated or old.keys() & changed:
                keep_earlier(self.path, old)
            # A link would be written through, to a file that is not this folder's.
            for path in (*outdated, *filter(Path.is_symlink, map(self.path.joinpath, files))):
                with writing(path):
                    path.unlink()
            write_files(self.path, {RESULTS_MARKER: mark, **files})
