"""Whether an installation can do its work, for this user on this machine."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from ...core.audit.audit_log import all_events
from ...core.base.atomic_write import require_writable
from ...core.base.errors import InputError
from ...core.models.model_file import load_model
from .install import last_words, require_current_shells
from .site import Site, model_paths

Finding = tuple[bool, str]


def _tried(label: str, attempt: Callable[[], str]) -> Finding:
    try:
        return True, f"{label}: {attempt()}"
    except InputError as error:
        return False, f"{label}: {error}"


def _window() -> str:
    """Apart, since Qt ends a process in which it cannot start."""
    code = "from PySide6 import QtWidgets, __version__; QtWidgets.QApplication([]); print(__version__)"
    environment = os.environ | ({} if os.name == "nt" else {"QT_QPA_PLATFORM": "offscreen"})
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
    if done.returncode:
        raise InputError(f"Qt does not start: {last_words(done)}")
    return f"Qt {done.stdout.strip()} starts."


def _model(path: Path) -> str:
    model = load_model(path)
    return f"{model.protocol.name}, {model.decision or 'a draft'}; it reproduces its reference prediction."


def _records(site: Site) -> str:
    events = sum(1 for _ in all_events(site.records))
    require_writable(site.records / "record")
    return f"{site.records} can be written, and holds {events} readable records."


def _button(site: Site) -> str:
    require_current_shells(site)
    return "none is of another release."


def examine(site: Site | None) -> Iterator[Finding]:
    yield _tried("Window", _window)
    if site is None:
        return
    yield _tried("Buttons", lambda: _button(site))
    yield _tried("Records", lambda: _records(site))
    paths = model_paths(site.models)
    yield from (_tried(path.name, lambda path=path: _model(path)) for path in paths)
    if not paths:
        yield False, f"Models: {site.models} holds no file named *.model."
