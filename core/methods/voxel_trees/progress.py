"""Progress of fits that run side by side on threads, and a way to stop them."""

from concurrent.futures import CancelledError
from threading import Lock

from ..base import Progress


class ProgressCounter:
    """Counts steps. A thread cannot be interrupted, so each fit ends itself at its first step after `stop`."""

    def __init__(self, progress: Progress, total: int) -> None:
        self._progress, self._total, self._done = progress, total, 0
        self._lock, self._is_stopped = Lock(), False
        self.step(0)

    def step(self, count: int = 1) -> None:
        if self._is_stopped:
            raise CancelledError
        with self._lock:
            self._done += count
            self._progress("Training", self._done, self._total)

    def stop(self) -> None:
        self._is_stopped = True
