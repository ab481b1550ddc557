"""A SQLite connection that waits its turn to write, among those of this process.

SQLite's own wait is to sleep and look again, so a busy writer can starve a webhook for seconds.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

_READS = ("SELECT", "WITH", "PRAGMA")
_TURNS: dict[str, threading.Lock] = {}


class LockingConnection(sqlite3.Connection):
    """For the `factory` of `sqlite3.connect`, whose `timeout` also bounds the wait for a turn."""

    def __init__(self, database: str, *, timeout: float, **options: Any) -> None:
        self._turn = _TURNS.setdefault(database, threading.Lock())
        self._timeout = timeout
        self._has_turn = False
        super().__init__(database, timeout=timeout, **options)

    def cursor(self, factory: Any = None) -> Any:
        return super().cursor(_Cursor)

    def commit(self) -> None:
        with self.turn_for(None):
            super().commit()

    def rollback(self) -> None:
        with self.turn_for(None):
            super().rollback()

    def close(self) -> None:
        super().close()
        self._end_turn()

    def __del__(self) -> None:
        self._end_turn()

    @contextmanager
    def turn_for(self, statement: str | None) -> Iterator[None]:
        """A turn lasts from the first write to the end of its transaction."""
        if statement and not self.in_transaction and not statement.lstrip().startswith(_READS):
            self._begin_turn()
        try:
            yield
        finally:
            if self._has_turn and not self.in_transaction:
                self._end_turn()

    def _begin_turn(self) -> None:
        if not self._turn.acquire(timeout=self._timeout):
            busy = sqlite3.OperationalError("database is locked")
            busy.sqlite_errorcode = sqlite3.SQLITE_BUSY
            raise busy
        self._has_turn = True

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._turn.release()


class _Cursor(sqlite3.Cursor):
    connection: LockingConnection

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        with self.connection.turn_for(sql):
            return super().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Self:
        with self.connection.turn_for(sql):
            return super().executemany(sql, parameters)
