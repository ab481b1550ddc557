"""Lets one pass of `sync` at a time work on a repository. A process that dies frees the lock."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path

import filelock
from sqlalchemy import Integer, cast, func, select

from bot.history.database import Database

RETRY_SECONDS = 0.25
_PASSES = 1  # PostgreSQL's locks with two keys never collide with those of `Database.write`.


def one_pass_at_a_time(
    db: Database, repo_id: int, *, on_wait: Callable[[], None]
) -> AbstractAsyncContextManager[None]:
    lock = _beside_the_file if db.is_sqlite else _on_the_server
    return lock(db, repo_id, on_wait)


@asynccontextmanager
async def _beside_the_file(
    db: Database, repo_id: int, on_wait: Callable[[], None]
) -> AsyncIterator[None]:
    path = await asyncio.to_thread(Path(str(db.url.database)).resolve)
    lock = filelock.FileLock(f"{path}-pass-{repo_id}.lock", blocking=False)
    while not lock.is_locked:
        try:
            lock.acquire()
        except filelock.Timeout:
            on_wait()
            await asyncio.sleep(RETRY_SECONDS)
    try:
        yield
    finally:
        lock.release()


@asynccontextmanager
async def _on_the_server(
    db: Database, repo_id: int, on_wait: Callable[[], None]
) -> AsyncIterator[None]:
    key = cast(zlib.crc32(str(repo_id).encode()) >> 1, Integer)
    take = select(func.pg_try_advisory_lock(cast(_PASSES, Integer), key))
    async with db.engine.connect() as connection:
        await connection.execution_options(isolation_level="AUTOCOMMIT")
        try:
            while not await connection.scalar(take):
                on_wait()
                await asyncio.sleep(RETRY_SECONDS)
            yield
        finally:
            await connection.invalidate()  # Closing the connection frees the lock.
