"""The log that a clinic can send in.

It holds versions, steps, counts, times, types of exceptions and lines of code. It must hold no name, ID, UID or path,
and so no exception's message.
"""

import logging
import os
import sys
from contextlib import suppress
from importlib.metadata import version
from logging.handlers import RotatingFileHandler
from pathlib import Path
from traceback import walk_tb

LOG = logging.getLogger("priorplan")
LOG.addHandler(logging.NullHandler())
# The adapters warn the user of folders by name. That goes to standard error, and must not reach the log.
LOG.getChild("adapters").propagate = False

_MOST_BYTES = 500_000
_LIBRARIES = ("numpy", "scipy", "numba", "lightgbm", "pydicom", "pydantic", "matplotlib", "PySide6")


class _LogFile(RotatingFileHandler):
    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        with suppress(OSError):
            self.close()  # several processes write it, and Windows cannot rotate a file that one of them has open

    def handleError(self, record: logging.LogRecord) -> None:
        """Drops the line, since a full disk must not disturb the work."""


def start_log(task: str = "button") -> None:
    """Logs to a file in the user's state folder from now on, if it can be written. `task` says what is starting."""
    LOG.handlers = [handler for handler in LOG.handlers if not isinstance(handler, _LogFile)]
    with suppress(OSError, RuntimeError):  # the user may have no home at all
        state = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".local/state"
        (folder := Path(state, "priorplan")).mkdir(parents=True, exist_ok=True)
        handler = _LogFile(folder / "priorplan.log", maxBytes=_MOST_BYTES, backupCount=1, encoding="utf-8")
        handler.setFormatter(logging.Formatter("%(asctime)s [%(process)d] %(levelname)s %(message)s"))
        LOG.addHandler(handler)
        LOG.setLevel(logging.INFO)
    LOG.info("%s: priorplan %s, Python %s on %s", task, version("priorplan"), sys.version.split()[0], sys.platform)


def log_file() -> str | None:
    """Returns the file that this process logs to, if any."""
    return next((handler.baseFilename for handler in LOG.handlers if isinstance(handler, _LogFile)), None)


def log_error(error: BaseException, level: int = logging.ERROR) -> None:
    """Logs the type of an exception and of its cause, each with its stack by module and line, and library versions."""
    lines = [", ".join(f"{n} {getattr(sys.modules[n], '__version__', '?')}" for n in _LIBRARIES if n in sys.modules)]
    for each in filter(None, (error.__cause__, error)):
        for frame, line in walk_tb(each.__traceback__):
            lines.append(f"  {frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}")
        lines.append(type(each).__name__)
    LOG.log(level, "%s with %s", type(error).__name__, "\n".join(lines))
