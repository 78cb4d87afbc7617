"""The terminal. Messages go to standard error, results to standard output, and names are never read as markup."""

import json
import math
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING

from ...core.base.errors import Notice

if TYPE_CHECKING:  # Rich is imported when something is shown, so that --help does not wait for it
    from rich.console import Console
    from rich.progress import TaskID
    from rich.text import Text

    from ...core.methods.base import Progress as Report

_LOG_EVERY_S, _WORTH_TELLING_S = 60, 20


@cache
def _console(stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, soft_wrap=True)


def _text(text: str, style: str = "") -> "Text":
    """A name from a file must not be able to steer the terminal."""
    from rich.text import Text

    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text), style)


def say(text: str, style: str = "", stderr: bool = False) -> None:
    _console(stderr).print(_text(text, style))


def complain(text: str) -> None:
    say(f"Error: {text}", "red", stderr=True)


def warn(case: str, text: str) -> None:
    say(f"{case}: {text}", "yellow", stderr=True)


def tell_notices(case: str, notices: Iterable[Notice]) -> None:
    for notice in notices:
        label, style = ("Warning", "yellow") if notice.serious else ("Note", "dim")
        say(f"{case}{': ' if case else ''}{label}: {notice.text}", style, stderr=True)


def tell_warnings(case: str, notices: Iterable[Notice]) -> None:
    """Prints only the serious notices. It is for a batch, whose notes stay in its reports."""
    tell_notices(case, [notice for notice in notices if notice.serious])


def tell_progress(text: str) -> None:
    say(text, "dim", stderr=True)


def time_left(spent_s: float, done: int, total: int) -> str:
    """Returns a sentence on how long the rest will take, or nothing if that is short."""
    seconds = spent_s / done * (total - done)
    left = f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"
    return f"About {left} left." if seconds > _WORTH_TELLING_S else ""


def show_json(content: dict[str, object]) -> None:
    print(json.dumps({"format": 1, **content}, indent=1, allow_nan=False))


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers: Container[int] = range(1, 1000)) -> None:
    """Prints a table at its full width, since a number that is cut short would mislead."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(_text(title), justify="right" if index in numbers else "left", no_wrap=True)
    for row in rows:
        table.add_row(*map(_text, row))
    Console(width=10_000).print(table)


@contextmanager
def progress_bars() -> Iterator["Report"]:
    """Yields a reporter that draws a bar for each stage, or without a terminal a line each quarter and each minute."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(True, True)
    options = {"disable": not _console(True).is_terminal, "redirect_stdout": False, "speed_estimate_period": math.inf}
    stages: dict[str, _Stage] = {}
    with Progress(*columns, console=_console(True), **options) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in stages or done < stages[stage].done:
                stages[stage] = _Stage(stage, bars.add_task(stage, total=total))
            bars.update(stages[stage].task, completed=done)
            if (line := stages[stage].advance(done, total)) and bars.disable:
                say(line, stderr=True)

        yield report


class _Stage:
    def __init__(self, name: str, task: "TaskID") -> None:
        self.name, self.task, self.done = name, task, 0
        self._started = self._logged = monotonic()

    def advance(self, done: int, total: int) -> str:
        """Returns the line that stands for the bar, if one is due."""
        before, self.done, now = self.done, done, monotonic()
        if done == before or (4 * done // total == 4 * before // total and now - self._logged < _LOG_EVERY_S):
            return ""
        self._logged, left = now, time_left(now - self._started, done, total)
        return f"{self.name}: {done}/{total}. {left}" if left else f"{self.name}: {done}/{total}"
