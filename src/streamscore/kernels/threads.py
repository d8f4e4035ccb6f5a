"""The thread pool that shares out large batches.

It is built on bare threads and locks. Ctrl-C can leave one of ``concurrent.futures``' own locks
held, and the next update would then hang.
"""

from __future__ import annotations

import _thread
import contextvars
import functools
import itertools
import os
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

T = TypeVar("T")

LIGHT_WORK = 400_000
"""The fewest items that repay a thread, when each takes under a nanosecond."""
_MOST_BY_DEFAULT = 8
"""The kernels are bound by memory, so more threads would take cores and gain little."""
_limit: int | None = None
_is_sharing = contextvars.ContextVar("is_sharing", default=False)


def set_threads(count: int | None) -> None:
    """Cap the threads that one update may use. ``None`` restores the default."""
    global _limit
    if count is not None and (not isinstance(count, int) or count < 1):
        raise ValueError(f"the thread count must be a positive integer or None, not {count!r}")
    _limit = count
    _pool.shrink(get_threads() - 1)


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


class _Task(Generic[T]):
    """Work for another thread."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work, self._busy = work, _thread.allocate_lock()
        self._error: BaseException | None = None
        self._busy.acquire()

    def run(self) -> None:
        try:
            self._value = self._work()
        except BaseException as error:
            self._error = error
        self._busy.release()

    def wait(self) -> None:
        with self._busy:
            pass

    def result(self) -> T:
        self.wait()
        if self._error is not None:
            raise self._error
        return self._value


def share_out(work: Callable[[slice], T], size: int, *, least: int) -> list[T]:
    """Work on ``range(size)`` in one slice per thread, each of ``least`` items or more.

    Work that is itself a share is not shared out again, as the other threads are busy.
    """
    parts = size // least
    if parts > 1:
        parts = 1 if _is_sharing.get() else min(parts, get_threads())
    if parts < 2:
        return [work(slice(0, size))]
    edges = [size * part // parts for part in range(parts + 1)]
    mine, *others = itertools.starmap(slice, itertools.pairwise(edges))
    try:
        _pool.grow(len(others))
    except RuntimeError:  # No thread starts once Python is exiting, but atexit handlers save.
        return [work(part) for part in (mine, *others)]
    tasks: list[_Task[T]] = []
    try:
        for part in others:
            task = _Task(functools.partial(_as_a_share, work, part))
            tasks += [task]  # Unlike append, this gives Ctrl-C no opening before the put.
            _pool.queue.put(task)
        return [_as_a_share(work, mine), *(task.result() for task in tasks)]
    finally:  # Even after Ctrl-C, no thread may go on working behind the caller's back.
        for task in tasks:
            task.wait()


def _as_a_share(work: Callable[[slice], T], part: slice) -> T:
    context = contextvars.copy_context()
    context.run(_is_sharing.set, True)
    return context.run(work, part)


def uninterrupted(work: Callable[[], None]) -> None:
    """Work on another thread, where no signal is handled, and wait for it."""
    task = _Task(work)
    try:
        _thread.start_new_thread(task.run, ())
    except RuntimeError:  # Python is exiting.
        task.run()
    task.result()


class _Pool:
    """Workers that wait on one queue. They start when first needed."""

    def __init__(self) -> None:
        self.queue: SimpleQueue[_Task[Any] | None] = SimpleQueue()
        self._workers = 0
        self._resizing = _thread.allocate_lock()

    def grow(self, workers: int) -> None:
        """Have at least this many workers."""
        with self._resizing:
            while self._workers < workers:
                _thread.start_new_thread(self._serve, ())
                self._workers += 1

    def shrink(self, workers: int) -> None:
        """Have at most this many. One stays, for tasks that other threads are about to queue."""
        with self._resizing:
            while self._workers > max(workers, 1):
                self._workers -= 1
                self.queue.put(None)

    def _serve(self) -> None:
        while task := self.queue.get():
            task.run()
            del task  # Or an idle worker would keep its last batch alive.


_pool = _Pool()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.__init__)  # type: ignore[misc]  # It has no workers.
