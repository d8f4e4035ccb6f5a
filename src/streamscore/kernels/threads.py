"""The thread pool that shares out large batches."""

from __future__ import annotations

import _thread
import functools
import itertools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")

LIGHT_WORK = 400_000
"""The fewest items that repay a thread, when each takes under a nanosecond."""
_MOST_BY_DEFAULT = 8
_limit: int | None = None


def set_threads(count: int | None) -> None:
    """Cap the threads that one update may use. ``None`` restores the default."""
    global _limit
    if count is not None and (not isinstance(count, int) or count < 1):
        raise ValueError(f"the thread count must be a positive integer or None, not {count!r}")
    _limit = count
    _pool.cache_clear()


def get_threads() -> int:
    """The threads that one update may use.

    Unless ``set_threads`` says otherwise, this is ``STREAMSCORE_THREADS``, else
    ``OMP_NUM_THREADS`` (which Dask, Spark and torchrun set for their workers), else the cores
    that this process may use, up to 8.
    """
    if _limit is not None:
        return _limit
    for name in ("STREAMSCORE_THREADS", "OMP_NUM_THREADS"):
        if os.environ.get(name, "").isdecimal():
            return max(1, int(os.environ[name]))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_BY_DEFAULT)


def share_out(work: Callable[[slice], T], size: int, *, least: int) -> list[T]:
    """Work on ``range(size)`` in one slice per thread, each of ``least`` items or more."""
    parts = size // least
    if parts < 2 or (parts := min(parts, get_threads())) < 2:
        return [work(slice(0, size))]
    edges = [size * part // parts for part in range(parts + 1)]
    mine, *others = itertools.starmap(slice, itertools.pairwise(edges))
    try:
        futures = [_pool().submit(work, part) for part in others]
    except RuntimeError:  # Pools take no work once Python is exiting, but atexit handlers save.
        return [work(part) for part in (mine, *others)]
    try:
        return [work(mine), *(future.result() for future in futures)]
    finally:  # Even after Ctrl-C, no thread may go on working behind the caller's back.
        for future in futures:
            future.exception()


def uninterrupted(work: Callable[[], None]) -> None:
    """Work on another thread, where no signal is handled, and wait for it.

    It takes a bare thread and lock, as an interrupt could leave a future's own lock held.
    """
    busy, errors = _thread.allocate_lock(), []

    def run() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)
        finally:
            busy.release()

    busy.acquire()
    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:  # Python is exiting.
        run()
    busy.acquire()
    if errors:
        raise errors[0]


@functools.cache
def _pool() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(max(1, get_threads() - 1), thread_name_prefix="streamscore")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has none of our threads.
