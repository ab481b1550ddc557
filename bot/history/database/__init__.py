"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import asyncio
import sqlite3
import zlib
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from itertools import islice
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

from bot.history.database.connections import Pools
from bot.history.database.sqlite_file import SqliteFile, is_damage
from bot.history.database.sqlite_lock import LockingConnection
from bot.history.tables import Base
from bot.settings import StorageSettings

SQLITE_OPTIONS = {
    "factory": LockingConnection,
    "timeout": 30,  # Wait this many seconds for another writer, as DBOS does.
}
T = TypeVar("T")
VALUES_AT_ONCE = 5000  # SQLite takes at most 32,766 values in one statement.
SQLITE_CONNECTIONS = 12  # No server limits these, and each reads in a thread of its own.
POSTGRES_OPTIONS = {
    "connect_timeout": 5,
    # A server that vanishes without closing its connections is noticed in 15 s, not two hours.
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "keepalives_count": 2,
    "tcp_user_timeout": 15_000,
}
# Without the timeout, a machine that dies in a transaction would lock its repository for hours.
_LOCK = sa.text(
    "SELECT pg_advisory_xact_lock(CAST(:key AS bigint)),"
    " set_config('idle_in_transaction_session_timeout', '40s', true)"
)

_SQLITE_OUTAGES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}
# These are connection, read-only, idle timeout, deadlock, resource, lock, shutdown and I/O errors:
# https://www.postgresql.org/docs/current/errcodes-appendix.html
_POSTGRES_OUTAGES = ("08", "25006", "25P03", "40", "53", "55P03", "57", "58")


def sync_url(database_url: str) -> sa.URL:
    """Return the URL with its driver named. SQLAlchemy rejects Heroku's `postgres://`."""
    url = sa.make_url(database_url)
    return url if url.drivername == "sqlite" else url.set(drivername="postgresql+psycopg")


class Database:
    def __init__(
        self, database_url: str, pools: Pools | None = None, *, connections: int | None = None
    ) -> None:
        """Open nothing yet. On PostgreSQL, `connections` replaces this pool's share of `pools`."""
        self.url = sync_url(database_url)
        self.is_sqlite = self.url.drivername == "sqlite"
        self.pools = pools or Pools()
        self.file = SqliteFile(str(self.url.database)) if self.is_sqlite else None
        # SQLite allows one writer at a time. A task that waits for this lock holds no connection.
        self._write_lock: AbstractAsyncContextManager[Any] = nullcontext()
        if self.is_sqlite:
            self._write_lock = asyncio.Lock()
            self.engine = create_async_engine(
                self.url.set(drivername="sqlite+aiosqlite"),
                connect_args=SQLITE_OPTIONS | {"isolation_level": None},
                pool_size=SQLITE_CONNECTIONS,
                max_overflow=0,
                hide_parameters=True,
            )
            self.guard(self.engine.sync_engine)
        else:
            self.engine = create_async_engine(
                self.url,
                connect_args=POSTGRES_OPTIONS,
                pool_size=connections or self.pools.history,
                max_overflow=0,
                pool_pre_ping=True,
                hide_parameters=True,
            )

    @classmethod
    def of(cls, settings: StorageSettings) -> "Database":
        url = settings.database_url.get_secret_value()
        return cls(url, Pools(settings.warpwatch_database_connections))

    def twin(self, connections: int | None = None) -> "Database":
        """Open the same database again, with a separate pool of connections."""
        url = self.url.render_as_string(hide_password=False)
        return Database(url, self.pools, connections=connections)

    def guard(self, engine: sa.Engine) -> None:
        """Note the damage that an engine's statements meet in the SQLite file."""

        def note_damage(context: sa.engine.ExceptionContext) -> None:
            if self.file and is_damage(context.original_exception):
                self.file.note_damage(str(context.original_exception))

        sa.event.listen(engine, "handle_error", note_damage)

    def require_intact(self) -> None:
        """Raise `LostFileError` if what is written now would be lost with the SQLite file."""
        if self.file:
            self.file.require_intact()

    async def check_file(self, *, whole: bool = False) -> None:
        """Look for damage in the SQLite file, and raise `LostFileError` unless it is intact."""
        if self.file:
            await asyncio.to_thread(self.file.check, whole=whole)
        self.require_intact()

    def read(self) -> AsyncSession:
        return AsyncSession(self.engine)

    @asynccontextmanager
    async def write(self, *, lock: str | None = None) -> AsyncIterator[AsyncSession]:
        """Open a transaction that commits at the end. Never call another service inside one.

        Transactions that name the same `lock` run one at a time, even across machines.
        """
        session = AsyncSession(self.engine, expire_on_commit=False)
        async with self._write_lock, session, session.begin():
            if self.is_sqlite:  # After a plain BEGIN, a second writer fails instead of waiting.
                await session.execute(sa.text("BEGIN IMMEDIATE"))
            elif lock:
                await session.execute(_LOCK, {"key": zlib.crc32(lock.encode())})
            yield session

    async def aclose(self) -> None:
        await self.engine.dispose()
        if self.file:
            self.file.close()


def is_outage(error: BaseException) -> bool:
    """Say whether the database is down, full or busy, rather than refusing one statement."""
    cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
    match cause:
        case sqlite3.Error():
            return getattr(cause, "sqlite_errorcode", 0) & 0xFF in _SQLITE_OUTAGES
        case psycopg.Error(sqlstate=str(state)):
            return state.startswith(_POSTGRES_OUTAGES)
        case psycopg.OperationalError() | psycopg.InterfaceError() | sa.exc.TimeoutError():
            return True
    return False


def batches(values: Iterable[T]) -> Iterator[list[T]]:
    """Split values into lists that are short enough for one `IN`."""
    rest = iter(values)
    while batch := list(islice(rest, VALUES_AT_ONCE)):
        yield batch


def insert(session: AsyncSession | Session, table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    """Return this database's own INSERT, which supports `ON CONFLICT`."""
    is_sqlite = session.get_bind().dialect.name == "sqlite"
    return sqlite.insert(table) if is_sqlite else postgresql.insert(table)


async def upsert(
    session: AsyncSession,
    table: type[Base],
    *,
    only_if: sa.ColumnElement[bool] | None = None,
    **values: object,
) -> None:
    """Insert a row, or update the existing row with its key if that row matches `only_if`."""
    keys = [column.name for column in sa.inspect(table).primary_key]
    statement = insert(session, table).values(values)
    changes = {name: statement.excluded[name] for name in values if name not in keys}
    await session.execute(
        statement.on_conflict_do_update(index_elements=keys, set_=changes, where=only_if)
    )
