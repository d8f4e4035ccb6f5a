"""Locks that make a fork safe at any moment.

A child process has only the thread that forked. If another thread was halfway through an update,
the child would inherit half a batch and a lock that nobody releases. So a fork first takes every
lock made here, and both processes release them afterwards.
"""

from __future__ import annotations

import functools

# The hooks that run before a fork go in reverse order of registration. Importing logging first
# puts ours ahead of its, whose lock the compiler may need in order to finish.
import logging  # noqa: F401
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Lock: TypeAlias = "threading.RLock"

_PATIENCE = 60
"""Seconds that a fork waits for one lock: longer than any update, so only a deadlock uses them."""

_awaited: set[weakref.ref[Lock]] = set()
_not_awaited: set[weakref.ref[Lock]] = set()
_connections: dict[weakref.WeakMethod[Callable[[], None]], Lock] = {}
_taken: list[Lock] = []
_forking = threading.RLock()

COMPILER = threading.RLock()
"""Held while a kernel compiles. A fork takes it last, as its holder may be serving an update."""


def new_lock(*, delays_forks: bool = True) -> Lock:
    """A re-entrant lock that is free in a forked child.

    Never take two that delay forks at once. One that is held around the user's callbacks, which
    may take any time and any lock, should not delay them.
    """
    lock = threading.RLock()
    registry = _awaited if delays_forks else _not_awaited
    registry.add(weakref.ref(lock, registry.discard))
    return lock


def guard_connection(close: Callable[[], None]) -> Lock:
    """A lock for a database connection, and a method that closes it before each fork.

    SQLite's locks go wrong in a child that inherits an open file, even one that it never uses.
    This lock may be taken inside one that delays forks, but not around one.
    """
    lock = threading.RLock()
    _connections[weakref.WeakMethod(close, _connections.pop)] = lock
    return lock


def cached_property(method: Callable[[Any], T]) -> functools.cached_property[T]:
    """A cached property. Python 3.11 gives each a lock, which a fork must not leave held."""
    cached = functools.cached_property(method)
    cached.lock = new_lock(delays_forks=False)  # type: ignore[attr-defined]
    return cached


def _alive(registry: set[weakref.ref[Lock]]) -> list[Lock]:
    locks = (reference() for reference in registry.copy())
    return [lock for lock in locks if lock is not None]


def _take_all() -> None:
    _forking.acquire()
    for lock in _alive(_awaited):
        _take(lock)
    for reference, lock in _connections.copy().items():
        if _take(lock) and (close := reference()) is not None:
            close()
    _take(COMPILER)


def _take(lock: Lock) -> bool:
    if is_taken := lock.acquire(timeout=_PATIENCE):
        _taken.append(lock)
    return is_taken


def _release_all() -> None:
    while _taken:
        _taken.pop().release()
    _forking.release()


def _release_in_child() -> None:
    _release_all()
    lock: Any
    for lock in [*_alive(_awaited), *_alive(_not_awaited), *_connections.values(), COMPILER]:
        if lock.acquire(blocking=False):
            lock.release()
        else:  # Its holder did not come along. This is how logging frees its own locks.
            lock._at_fork_reinit()  # noqa: SLF001


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_take_all, after_in_parent=_release_all, after_in_child=_release_in_child
    )
