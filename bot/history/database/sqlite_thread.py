"""An aiosqlite connection that visits its thread once for each statement.

SQLAlchemy opens a cursor, executes, fetches, closes and rolls back, and aiosqlite waits for its
thread at each of those steps. The waits cost more than most of our statements do.
"""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, Self

import aiosqlite


def connect(database: str, **options: Any) -> "_Connection":
    """Stand for `aiosqlite.connect`, as an engine's `async_creator_fn`."""
    return _Connection(partial(sqlite3.connect, database, **options))


class _Connection(aiosqlite.Connection):
    def __init__(self, connector: Callable[[], sqlite3.Connection]) -> None:
        super().__init__(connector, iter_chunk_size=1)  # No cursor of ours is read in chunks.
        self._thread.daemon = True  # As in SQLAlchemy, an open connection must not prevent an exit.

    def cursor(self) -> Any:
        return _Cursor(self)

    async def rollback(self) -> None:
        if self.in_transaction:
            await super().rollback()

    async def run(self, statement: Callable[[sqlite3.Cursor], None]) -> None:
        """Call a function in the connection's thread, with a cursor that is closed afterwards."""

        def with_a_cursor() -> None:
            with closing(self._conn.cursor()) as cursor:
                statement(cursor)

        await self._execute(with_a_cursor)  # type: ignore[no-untyped-call]


class _Cursor:
    """Holds a statement's whole result. SQLAlchemy would fetch all of it at once anyway."""

    def __init__(self, connection: _Connection) -> None:
        self._connection = connection
        self._rows: list[Any] = []
        self.description: object = None
        self.rowcount = -1
        self.lastrowid: int | None = None

    async def __aenter__(self) -> Self:
        return self

    async def execute(self, sql: str, parameters: Any = ()) -> None:
        await self._connection.run(lambda cursor: self._keep(cursor.execute(sql, parameters)))

    async def executemany(self, sql: str, parameters: Any) -> None:
        await self._connection.run(lambda cursor: self._keep(cursor.executemany(sql, parameters)))

    async def fetchall(self) -> list[Any]:
        return self._rows

    async def close(self) -> None:
        """Do nothing, since SQLite's own cursor was closed with its statement."""

    def _keep(self, cursor: sqlite3.Cursor) -> None:
        self._rows = cursor.fetchall()
        self.description = cursor.description
        self.rowcount, self.lastrowid = cursor.rowcount, cursor.lastrowid
