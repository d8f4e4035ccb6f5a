"""What a label join needs of a database, so that its SQL is written once for all of them."""

from __future__ import annotations

import abc
import copy
import json
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar, NamedTuple, Self

from ..kernels.locks import guard_connection
from ..kernels.types import Ints

Row = tuple[Any, ...]

_inherited: list[Any] = []
"""Connections that came through a fork which ran no hooks. Closing one would harm its owner."""


def as_json(numbers: Ints | list[int]) -> str:
    """Numbers as ``Dialect.numbers`` takes them."""
    return json.dumps(numbers if isinstance(numbers, list) else numbers.tolist())


class Dialect(NamedTuple):
    """The words in which the databases differ."""

    begin: str
    """Starts a transaction that will write."""
    for_update: str
    """Ends a SELECT whose rows other transactions must then wait for."""
    number: str
    """The type of a 64-bit primary key."""
    serial: str
    """The same, where the database hands out rising numbers."""
    blob: str
    as_text: str
    """The blob ``{}``, which is ASCII, as text."""
    keys_only: str
    """Ends the definition of a table that is nothing but its primary key."""
    numbers: str
    """A table ``list`` of each ``value`` in the JSON list $1, and its ``position`` from 0."""
    texts: str
    """A table of the ``key`` and the ``value`` of each text in the JSON object $1."""


class Database(abc.ABC):
    """One connection, which is opened when it is needed and closed before a fork.

    Args:
        name: What messages call the database. It holds no password.
        timeout: Seconds to keep trying, while the database is busy or out of reach.
    """

    dialect: ClassVar[Dialect]

    def __init__(self, name: str, timeout: float) -> None:
        self.name, self.timeout = name, timeout
        self._connection: Any = None
        self._process = os.getpid()
        self._in_transaction = False
        self._lock = guard_connection(self.disconnect)

    def run(self, statement: str, *parameters: Any) -> list[Row]:
        """Run a statement, whose parameters are $1, $2 and so on, and return its rows.

        Outside a transaction it is durable at once. It may then run twice, if its answer was lost.
        """
        deadline = time.monotonic() + self.timeout
        with self._lock:
            if self._in_transaction:
                return self._execute(statement, parameters)
            return self._execute_by(deadline, statement, parameters)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All statements inside are durable, or none is. None runs twice."""
        deadline = time.monotonic() + self.timeout
        with self._lock:
            try:
                self._execute_by(deadline, self.dialect.begin, ())
                self._in_transaction = True
                yield
                self._execute("COMMIT", ())
            except BaseException:
                self.disconnect()  # This rolls back, whatever state the connection is in.
                raise
            finally:
                self._in_transaction = False

    def _execute_by(self, deadline: float, statement: str, parameters: Row) -> list[Row]:
        """The deadline counts the wait behind other threads, or their timeouts would add up."""
        failure: OSError = TimeoutError(f"other threads were still waiting for {self.name}")
        while time.monotonic() < deadline:
            try:
                return self._execute(statement, parameters)
            except (TimeoutError, ConnectionError) as error:
                failure = error
            self._pause()
        raise failure

    def another(self) -> Self:
        """A second connection to the same database."""
        twin = copy.copy(self)
        Database.__init__(twin, self.name, self.timeout)
        return twin

    def disconnect(self) -> None:
        """Close the connection. The next statement opens another."""
        with self._lock:
            connection, self._connection = self._connection, None
            if connection is not None and self._process == os.getpid():
                connection.close()
            elif connection is not None:
                _inherited.append(connection)
            self._process = os.getpid()

    def _connected(self) -> Any:
        if self._process != os.getpid():
            self.disconnect()
        if self._connection is None:
            self._connection = self._connect()
        return self._connection

    @abc.abstractmethod
    def _connect(self) -> Any:
        """A new connection, on which each statement commits by itself."""

    @abc.abstractmethod
    def _execute(self, statement: str, parameters: Row) -> list[Row]:
        """Try once. TimeoutError and ConnectionError say that it may work later."""

    @abc.abstractmethod
    def _pause(self) -> None:
        """Wait before the next try."""

    @abc.abstractmethod
    def version(self) -> int | None:
        """The format of the label join that is here, or None if there is none yet."""

    @abc.abstractmethod
    def setting_up(self, version: int) -> AbstractContextManager[None]:
        """A transaction that leaves a store of this format. One process enters it at a time."""

    @abc.abstractmethod
    def can_write(self) -> bool:
        """Whether this process is allowed to change the store."""

    def make_way(self) -> None:  # noqa: B027
        """Between the transactions of a long job, let in any callers who have had to wait."""

    def tidy(self) -> None:  # noqa: B027
        """After a job, do the chores that a server would do by itself."""
