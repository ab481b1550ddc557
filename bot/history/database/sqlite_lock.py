"""A SQLite connection that takes a lock, shared within this process, before it writes.

SQLite itself waits by sleeping and retrying, so a busy writer can starve a webhook for seconds.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from bot.history.database.sqlite_file import require_in_place

_READS = ("SELECT", "WITH", "PRAGMA")
_LOCKS: dict[str, threading.Lock] = {}


class LockingConnection(sqlite3.Connection):
    """A `factory` for `sqlite3.connect`, whose `timeout` also limits the wait for the lock."""

    def __init__(self, database: str, *, timeout: float, **options: Any) -> None:
        self._lock = _LOCKS.setdefault(database, threading.Lock())
        self._timeout = timeout
        self._has_lock = False
        require_in_place(database)  # Otherwise SQLite would make an empty file in its place.
        super().__init__(database, timeout=timeout, **options)

    def cursor(self, factory: Any = None) -> Any:
        return super().cursor(_Cursor)

    def commit(self) -> None:
        with self.locked_for(None):
            super().commit()

    def rollback(self) -> None:
        with self.locked_for(None):
            super().rollback()

    def close(self) -> None:
        super().close()
        self._release_lock()

    def __del__(self) -> None:
        self._release_lock()

    @contextmanager
    def locked_for(self, statement: str | None) -> Iterator[None]:
        """Hold the lock from a transaction's first write until the transaction ends."""
        if statement and not self.in_transaction and not statement.lstrip().startswith(_READS):
            self._acquire_lock()
        try:
            yield
        finally:
            if self._has_lock and not self.in_transaction:
                self._release_lock()

    def _acquire_lock(self) -> None:
        if not self._lock.acquire(timeout=self._timeout):
            busy = sqlite3.OperationalError("database is locked")
            busy.sqlite_errorcode = sqlite3.SQLITE_BUSY
            raise busy
        self._has_lock = True

    def _release_lock(self) -> None:
        if self._has_lock:
            self._has_lock = False
            self._lock.release()


class _Cursor(sqlite3.Cursor):
    connection: LockingConnection

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        with self.connection.locked_for(sql):
            return super().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Self:
        with self.connection.locked_for(sql):
            return super().executemany(sql, parameters)
