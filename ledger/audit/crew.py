"""Spare cores, for the long passes of an audit.

Helpers are only ever a short cut. Whatever one cannot do, for any reason, the caller does itself,
so that every refusal and every error is worded in one place.
"""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

from ledger import collector

Job = TypeVar("Job")
Result = TypeVar("Result")

# With fewer entries than this, the work is done before a helper has started.
WORTHWHILE_ENTRIES = 20_000
TILES_PER_JOB = 4

_HELPERS = 2
_SAFE_PATH = "PYTHONSAFEPATH"
_AHEAD = 4 * _HELPERS


def helped(
    work: Callable[[Job], Result], jobs: Iterable[Job], entries: int
) -> Iterator[tuple[Job, Result | None]]:
    """Each job in order, with what a helper made of it or None."""
    if entries < WORTHWHILE_ENTRIES or (os.cpu_count() or 1) < 2:
        yield from ((job, None) for job in jobs)
        return
    with _pool() as pool:
        begun: deque[tuple[Job, Future[Result] | None]] = deque()
        for job in jobs:
            begun.append((job, _begin(pool, work, job)))
            if len(begun) > _AHEAD:
                yield _ended(*begun.popleft())
        while begun:
            yield _ended(*begun.popleft())


@contextmanager
def _pool() -> Iterator[ProcessPoolExecutor | None]:
    with ExitStack() as stack:
        # Or a helper would import from the current folder, which may be the export under audit.
        before = os.environ.get(_SAFE_PATH, "")
        os.environ[_SAFE_PATH] = "1"
        stack.callback(os.environ.update, {_SAFE_PATH: before})
        pool = None
        with suppress(Exception):  # Some systems have no shared semaphores.
            # Not forked: a child would inherit open databases and connections.
            pool = ProcessPoolExecutor(_HELPERS, multiprocessing.get_context("spawn"), _enlist)
            stack.callback(pool.shutdown, cancel_futures=True)
        yield pool


def _begin(
    pool: ProcessPoolExecutor | None, work: Callable[[Job], Result], job: Job
) -> Future[Result] | None:
    with suppress(Exception):
        return pool.submit(work, job) if pool else None
    return None


def _ended(job: Job, future: Future[Result] | None) -> tuple[Job, Result | None]:
    with suppress(Exception):
        return job, future.result() if future else None
    return job, None


def _enlist() -> None:
    """A helper yields to its parent, leaves Ctrl-C to it, and does not outlive it."""
    if hasattr(os, "nice"):
        os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collector.for_bulk_work()
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
