"""Runs a batch on a Dask cluster, whose workers see the same files under the same paths."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.metadata import version
from itertools import islice
from threading import Lock
from typing import Any

from ..core.errors import InputError
from .batch import WORKER_DIED, Item, Refusal, Result, guarded

_WAIT_S = 10
_AHEAD_PER_WORKER = 4
_ONE_AT_A_TIME = Lock()  # a job sets limits and plot styles for its whole process


def _on_worker(job: Callable[[Item], Result], item: Item) -> Result | Refusal:
    with _ONE_AT_A_TIME:
        return guarded(job, item)


def run_on_cluster(
    scheduler: str, job: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[tuple[int, Result | Refusal]]:
    """Yields each item's number and result when it is ready. Few are under way, so stopping loses little."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise InputError(
            '--scheduler needs Dask. Install priorplan with its extra: pip install ".[cluster]"'
        ) from error
    try:
        client: Any = Client(scheduler, timeout=_WAIT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"The Dask scheduler {scheduler} cannot be reached: {error}") from error
    with client:
        versions = client.run(version, "priorplan", on_error="return")
        if not versions or any(each != version("priorplan") for each in versions.values()):
            raise InputError(f"The cluster needs workers, each with priorplan {version('priorplan')} installed.")
        shared = client.scatter(partial(_on_worker, job), broadcast=True, hash=False)
        numbers: dict[Any, int] = {}
        waiting, under_way = enumerate(items), as_completed(loop=client.loop)

        def submit(most: int) -> None:
            for number, item in islice(waiting, most):
                numbers[future := client.submit(_call, shared, item, pure=False)] = number
                under_way.add(future)

        submit(_AHEAD_PER_WORKER * len(versions))
        for future in under_way:
            number = numbers.pop(future)
            try:
                result = future.result()  # pyright: ignore[reportAttributeAccessIssue]
            except KilledWorker:
                result = Refusal(items[number].name, WORKER_DIED)
            submit(1)
            yield number, result


def _call(job: Callable[[Item], Result], item: Item) -> Result:
    return job(item)
