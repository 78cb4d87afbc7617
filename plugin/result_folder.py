"""OUT/<case>: the results of one patient, from runs that belong together."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from ..adapters.dicom.sources import RESULTS_MARKER
from ..core.errors import InputError
from ..core.storage import require_writable, write_files
from .reports.exports import SHEET, TEMPLATE

_OURS = ("prediction.json", "objectives.json", "qa.json", "dose.dcm", SHEET, TEMPLATE)


def _digest(text: str) -> bytes:
    return sha256(text.encode(errors="replace")).hexdigest().encode()


class ResultFolder:
    def __init__(self, path: Path, identity: str, inputs: Sequence[Path]) -> None:
        self.path, self._owner, marker = path, _digest(identity), path / RESULTS_MARKER
        if any(each.resolve().is_relative_to(path.resolve()) for each in inputs):
            raise InputError(f"The results would go into the case's own folder, {path}. Choose another -o.")
        require_writable(marker)
        self._marked = marker.read_bytes() if marker.is_file() else b""
        if self._marked and not self._marked.startswith(self._owner):
            raise InputError(f"{path} holds the results of another patient or scan. Choose another -o.")
        if not self._marked and any(path.glob("*.dcm")):
            raise InputError(f"{path} holds DICOM files that priorplan did not write. Choose another -o.")

    def write(self, files: Mapping[str, bytes], context: str | None, in_use: Path | None = None) -> None:
        """Files of a run with another model, prescription or matches, its `context`, move to `earlier`."""
        marked = (self._marked or self._owner) if context is None else self._owner + _digest(context)
        write_files(self.path, {RESULTS_MARKER: marked, **files})
        outdated = _OURS if context and marked != self._marked else ("qa.json",) * ("dose.dcm" in files)
        for path in (self.path / name for name in outdated if name not in files):
            if path.exists() and not (in_use and path.samefile(in_use)):
                (self.path / "earlier").mkdir(exist_ok=True)
                path.replace(self.path / "earlier" / path.name)
