"""Connections and transactions, alike on SQLite and PostgreSQL."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from bot.history.tables import Base

BUSY_SECONDS = 30  # how long SQLite waits for another writer, as DBOS does
CONNECT_SECONDS = 5


def sync_url(database_url: str) -> sa.URL:
    """With the driver spelled out. Heroku says `postgres://`, which SQLAlchemy rejects."""
    url = sa.make_url(database_url)
    return url if url.drivername == "sqlite" else url.set(drivername="postgresql+psycopg")


class Database:
    def __init__(self, database_url: str) -> None:
        self.url = sync_url(database_url)
        self.is_sqlite = self.url.drivername == "sqlite"
        # SQLite has one writer, and waiting here is fairer and quicker than its own polling.
        self._turn: AbstractAsyncContextManager[Any] = nullcontext()
        if self.is_sqlite:
            self._turn = asyncio.Lock()
            self.engine = create_async_engine(
                self.url.set(drivername="sqlite+aiosqlite"),
                connect_args={"timeout": BUSY_SECONDS, "isolation_level": None},
                hide_parameters=True,
            )
            sa.event.listen(self.engine.sync_engine, "connect", _use_write_ahead_log)
        else:
            self.engine = create_async_engine(
                self.url,
                connect_args={"connect_timeout": CONNECT_SECONDS},
                pool_pre_ping=True,
                hide_parameters=True,
            )

    def read(self) -> AsyncSession:
        return AsyncSession(self.engine)

    @asynccontextmanager
    async def write(self, *, lock: str | None = None) -> AsyncIterator[AsyncSession]:
        """A transaction, committed at the end. Never call another service inside one.

        Those that name the same `lock` take turns, across machines too.
        """
        session = AsyncSession(self.engine, expire_on_commit=False)
        async with self._turn, session, session.begin():
            if self.is_sqlite:  # a plain BEGIN fails at once when it comes to write second
                await session.execute(sa.text("BEGIN IMMEDIATE"))
            elif lock:
                key = sa.cast(zlib.crc32(lock.encode()), sa.BigInteger)
                await session.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))
            yield session

    async def aclose(self) -> None:
        await self.engine.dispose()


def insert(session: AsyncSession, table: type[Base]) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can say what to do on a conflict."""
    is_sqlite = session.get_bind().dialect.name == "sqlite"
    return sqlite.insert(table) if is_sqlite else postgresql.insert(table)


async def upsert(
    session: AsyncSession,
    table: type[Base],
    *,
    only_if: sa.ColumnElement[bool] | None = None,
    **values: object,
) -> None:
    """Insert a row, or update those columns of the one with its key, `only_if` that one fits."""
    keys = [column.name for column in sa.inspect(table).primary_key]
    statement = insert(session, table).values(values)
    changes = {name: statement.excluded[name] for name in values if name not in keys}
    await session.execute(
        statement.on_conflict_do_update(index_elements=keys, set_=changes, where=only_if)
    )


def _use_write_ahead_log(connection: Any, _record: object) -> None:
    cursor = connection.cursor()
    cursor.execute("PRAGMA journal_mode=WAL")
    cursor.close()
