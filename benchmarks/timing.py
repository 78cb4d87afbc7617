"""Runs a command and measures it."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

PRIORPLAN = Path(sys.executable).with_name("priorplan")


@dataclass(frozen=True)
class Run:
    """`megabytes` is the peak of the largest process. `cpu_seconds` and `summed_megabytes` are over all processes."""

    seconds: float
    megabytes: float
    out: str
    cpu_seconds: float
    summed_megabytes: float | None


def timed(*command: object, allowed: tuple[int, ...] = (0,), sum_memory: bool = False) -> Run:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err, ThreadPoolExecutor(1) as watcher:
        start, has_ended = time.perf_counter(), Event()
        process = subprocess.Popen([str(part) for part in command], stdout=out, stderr=err)
        summed = watcher.submit(_summed_peak, process.pid, has_ended) if sum_memory else None
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            has_ended.set()
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode not in allowed:
            sys.exit(f"{command} ended with status {process.returncode}:\n{err.read()}")
        megabytes, cpu_seconds = usage.ru_maxrss / 1000, usage.ru_utime + usage.ru_stime
        return Run(seconds, megabytes, out.read(), cpu_seconds, summed and max(summed.result(), megabytes))


def _summed_peak(pid: int, has_ended: Event) -> float:
    """In megabytes, from five looks a second. A library that several processes share counts for each."""
    import psutil

    peak = 0
    while not has_ended.wait(0.2):
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            peak = max(peak, sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True))))
    return peak / 1e6


def median_of(count: int, *command: object, allowed: tuple[int, ...] = (0,)) -> Run:
    return sorted((timed(*command, allowed=allowed) for _ in range(count)), key=lambda run: run.seconds)[count // 2]


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
