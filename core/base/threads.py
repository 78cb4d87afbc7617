"""Runs array work side by side. NumPy, SciPy and our compiled loops release the interpreter's lock."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADS = 2  # each holds its own copies, and a batch already has a process on every core


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Returns the result of `work` for each item, in order, computed on two threads."""
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(work, items))
