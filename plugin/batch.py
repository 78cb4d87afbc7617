"""Runs one job on many cases, on all cores. A bad case does not stop the rest."""

import os
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import current_thread, main_thread
from typing import TYPE_CHECKING, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from ..core.errors import InputError

if TYPE_CHECKING:
    from ..core.methods.base import Progress

_MOST_WORKERS = 8


class Named(Protocol):
    @property
    def name(self) -> str: ...


Item = TypeVar("Item", bound=Named)
Result = TypeVar("Result")
Tell = Callable[[str, str], None]  # a case's name, and what the user should know of it


def tell_nobody(case: str, text: str) -> None:
    """For callers that show no messages."""


@dataclass(frozen=True)
class Refusal:
    case: str
    reason: str

    def told(self, tell: Tell) -> "Refusal":
        tell(self.case, f"passed over. {self.reason}")
        return self


def describe_crash(error: Exception) -> str:
    if os.environ.get("PRIORPLAN_DEBUG"):
        raise error
    return f"priorplan failed unexpectedly ({type(error).__name__}: {error}). Set PRIORPLAN_DEBUG=1 to see where."


def _trying(job: Callable[[], Result], case: str) -> Result | Refusal:
    try:
        # As in a worker of a batch, so that a case alone sums in the same order and gives the same digits.
        with threadpool_limits(1, "blas"):
            return job()
    except InputError as error:
        return Refusal(case, str(error))
    except Exception as error:
        return Refusal(case, describe_crash(error))


def guarded(job: Callable[[Item], Result], item: Item) -> Result | Refusal:
    return _trying(lambda: job(item), item.name)


def attempt(job: Callable[[], object]) -> str:
    """Why it failed, or nothing."""
    result = _trying(job, "")
    return result.reason if isinstance(result, Refusal) else ""


def run_batch(
    job: Callable[[Item], Result], items: Sequence[Item], scheduler: str | None = None
) -> Iterator[Result | Refusal]:
    """Results come in the order of the items, each as soon as it is ready. `scheduler` is a Dask cluster's address."""
    if scheduler:
        from .cluster import run_on_cluster

        return run_on_cluster(scheduler, job, items)
    if len(items) < 2:
        return (guarded(job, item) for item in items)
    return _run_on_cores(job, items)


def _run_on_cores(job: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result | Refusal]:
    from joblib import Parallel, cpu_count, delayed

    workers = min(cpu_count(), len(items), _MOST_WORKERS)
    parallel = Parallel(workers, return_as="generator", max_nbytes=None, initializer=_ignore_ctrl_c)
    # joblib would lecture about the tasks that an early stop cancels, and about a worker that it has renewed.
    warnings.filterwarnings("ignore", r"\d+ tasks |A worker stopped while", UserWarning, "joblib")
    with _starting_workers():
        return parallel(delayed(guarded)(job, item) for item in items)  # type: ignore[return-value]


@contextmanager
def _starting_workers() -> Iterator[None]:
    """Ctrl-C is the parent's business. A worker inherits that it is ignored, and so is quiet while it imports."""
    is_main = current_thread() is main_thread()
    handler = signal.getsignal(signal.SIGINT) if is_main else None
    if handler is not None:
        _ignore_ctrl_c()
    try:
        yield
    finally:
        if handler is not None:
            signal.signal(signal.SIGINT, handler)


def _ignore_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def run_stage(
    stage: str, job: Callable[[Item], Result], items: Sequence[Item], progress: "Progress", scheduler: str | None = None
) -> Iterator[tuple[Item, Result | Refusal]]:
    """A batch that shows its progress. Each item comes with its result."""
    if items:
        progress(stage, 0, len(items))
    for done, pair in enumerate(zip(items, run_batch(job, items, scheduler), strict=True), 1):
        yield pair
        progress(stage, done, len(items))


def release_workers() -> None:
    """They would otherwise wait for the next batch, with all the memory that they have taken."""
    from joblib.externals.loky import get_reusable_executor

    get_reusable_executor(reuse=True).shutdown()  # type: ignore[arg-type]
