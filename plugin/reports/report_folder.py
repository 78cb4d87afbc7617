"""The folder that `validate`, `compare` or `study` writes its page and its JSON file to."""

from pathlib import Path
from typing import Any

from ...core.base.atomic_write import locked, replace_files
from .file_kinds import JSON_RESULT, require_kind
from .pages import encode, page


class ReportFolder:
    """Make it before the work: it refuses a folder in which either file would replace one of another kind."""

    def __init__(self, path: Path, record: str, page: str, page_kind: str) -> None:
        self._path, self._kinds = path, {record: JSON_RESULT, page: page_kind}
        self._require_own()

    def _require_own(self) -> None:
        for name, kind in self._kinds.items():
            require_kind(self._path / name, kind)

    def write(self, content: dict[str, Any], template: str, **shown: Any) -> None:
        """Writes `content` as JSON, and the page from its template. Files that differ are kept under `earlier`."""
        files = dict(zip(self._kinds, (encode(content), page(template, **shown)), strict=True))
        with locked(self._path):
            self._require_own()
            replace_files(self._path, files)
