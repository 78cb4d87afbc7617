"""The terminal. Messages go to standard error, results to standard output, and names are never read as markup."""

import math
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from ...core.base.errors import Notice

if TYPE_CHECKING:
    from ...core.methods.base import Progress as Report

_MESSAGES = Console(stderr=True, soft_wrap=True)
_RESULTS = Console(soft_wrap=True)
_LOG_EVERY_S, _WORTH_TELLING_S = 60, 20


def _text(text: str, style: str = "") -> Text:
    """A name from a file must not be able to steer the terminal."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text), style)


def say(text: str, style: str = "") -> None:
    _RESULTS.print(_text(text, style))


def complain(text: str) -> None:
    _MESSAGES.print(_text(f"Error: {text}", "red"))


def warn(case: str, text: str) -> None:
    _MESSAGES.print(_text(f"{case}: {text}", "yellow"))


def tell_notices(case: str, notices: Iterable[Notice]) -> None:
    for notice in notices:
        label, style = ("Warning", "yellow") if notice.serious else ("Note", "dim")
        _MESSAGES.print(_text(f"{case}{': ' if case else ''}{label}: {notice.text}", style))


def tell_warnings(case: str, notices: Iterable[Notice]) -> None:
    """For a batch, whose notes stay in its reports."""
    tell_notices(case, [notice for notice in notices if notice.serious])


def _time_left(seconds: float) -> str:
    return f"About {f'{seconds:.0f} s' if seconds < 90 else f'{seconds / 60:.0f} min'} left."


def tell_progress(text: str) -> None:
    _MESSAGES.print(_text(text, "dim"))


def tell_time_left(seconds: float) -> None:
    tell_progress(_time_left(seconds))


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers: Container[int] = range(1, 1000)) -> None:
    """It is as wide as it needs to be: a number that is cut short would mislead."""
    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(_text(title), justify="right" if index in numbers else "left", no_wrap=True)
    for row in rows:
        table.add_row(*map(_text, row))
    Console(width=10_000).print(table)


@contextmanager
def progress_bars() -> Iterator["Report"]:
    """A bar for each stage on a terminal; in a log, a line at each quarter, and at least each minute."""
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(True, True)
    options = {"disable": not _MESSAGES.is_terminal, "redirect_stdout": False, "speed_estimate_period": math.inf}
    stages: dict[str, _Stage] = {}
    with Progress(*columns, console=_MESSAGES, **options) as bars:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in stages or done < stages[stage].done:
                stages[stage] = _Stage(stage, bars.add_task(stage, total=total))
            bars.update(stages[stage].task, completed=done)
            if (line := stages[stage].advance(done, total)) and bars.disable:
                _MESSAGES.print(_text(line))

        yield report


class _Stage:
    def __init__(self, name: str, task: TaskID) -> None:
        self.name, self.task, self.done = name, task, 0
        self._started = self._logged = monotonic()

    def advance(self, done: int, total: int) -> str:
        """The line for a log, if one is due."""
        before, self.done, now = self.done, done, monotonic()
        if done == before or (4 * done // total == 4 * before // total and now - self._logged < _LOG_EVERY_S):
            return ""
        self._logged, left_s = now, (now - self._started) / done * (total - done)
        return f"{self.name}: {done}/{total}" + f". {_time_left(left_s)}" * (left_s > _WORTH_TELLING_S)
