"""Checks a history that was downloaded, and makes one fit to upload."""

import asyncio
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Set
from contextlib import aclosing, closing
from datetime import timedelta
from pathlib import Path
from typing import IO

from sqlalchemy import select, text

from bot.history import privacy
from bot.history.database import Database
from bot.history.database.sqlite_file import is_damage
from bot.history.maintenance import retention
from bot.history.schema import VERSION_TABLE, require_current
from bot.history.tables import RepoRow

FILE = "warpwatch.db"
MAX_BYTES = 256 << 20  # Every pass moves it twice, and a free plan stores 500 MB of artifacts.
SHORTER_HISTORIES = tuple(timedelta(days=days) for days in (90, 45, 30, 14, 7))
"""How long runs are kept, in turn, while the history is too large."""
# The file's `user_version` has the bit of each CI system whose private logs it may hold whole.
_BITS = {"jenkins": 1, "buildkite": 2}
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError)


class UnusableError(Exception):
    """This copy is damaged, or is not a history."""


async def unpack(zipped: IO[bytes], database: Path) -> None:
    """Put a copy in its place, if it is whole. The pass itself refuses a newer release's."""
    unchecked = database.with_suffix(".unchecked")
    await asyncio.to_thread(_extract, zipped, unchecked)
    await asyncio.to_thread(_check, unchecked)
    await asyncio.to_thread(unchecked.replace, database)


async def pack(database: Path, packed: Path, *, withheld: Set[str], is_public: bool) -> str | None:
    """Copy the live rows into one file, and return a warning if some had to be left out.

    The copy takes in the write-ahead log, and has none of the free pages that hold deleted rows.
    """
    await asyncio.to_thread(packed.parent.mkdir, exist_ok=True)
    if await asyncio.to_thread(_is_empty, database):
        await asyncio.to_thread(_copy, None, packed)
        return None
    async with aclosing(Database(f"sqlite:///{database}")) as db:
        await require_current(db)
        if await _exposes_logs(db, withheld, is_public=is_public):
            await asyncio.to_thread(_copy, None, packed)
            return "The history holds private logs that it may no longer show, so it starts afresh."
        if await asyncio.to_thread(_copy, database, packed) <= MAX_BYTES:
            return None
        for keep in SHORTER_HISTORIES:
            await _shorten(db, keep)
            if await asyncio.to_thread(_copy, database, packed) <= MAX_BYTES:
                return f"To stay under {MAX_BYTES >> 20} MiB, the history keeps {keep.days} days."
    await asyncio.to_thread(_copy, None, packed)
    return f"The history does not fit in {MAX_BYTES >> 20} MiB, so it starts afresh."


async def _exposes_logs(db: Database, withheld: Set[str], *, is_public: bool) -> bool:
    """Record whose private logs may be stored whole, and say whether the public would get any."""
    async with db.write() as session:
        bits = await session.scalar(text("PRAGMA user_version"))
        for repo in list(await session.scalars(select(RepoRow))):
            # `closings` counts the times that the repository was seen to be private, so it also
            # marks one that has since turned public.
            whole = _BITS.keys() if repo.private or repo.closings else _BITS.keys() - withheld
            for name in await privacy.in_use(session, repo.id, whole):
                bits |= _BITS[name]
            is_public, repo.closings = is_public or not repo.private, 0
        await session.execute(text(f"PRAGMA user_version = {bits}"))
    return is_public and any(bits & _BITS[name] for name in withheld)


async def _shorten(db: Database, keep: timedelta) -> None:
    async with db.write() as session:
        for repo in list(await session.scalars(select(RepoRow.id))):
            while await retention.prune(session, repo, keep=keep):
                pass


def _extract(zipped: IO[bytes], target: Path) -> None:
    try:
        with zipfile.ZipFile(zipped) as archive:
            # A zip never gives more than the size that it declares.
            if archive.getinfo(FILE).file_size > MAX_BYTES:
                raise UnusableError("it is too large")
            with archive.open(FILE) as source, target.open("wb") as file:
                shutil.copyfileobj(source, file)
    except _BAD_ZIP:
        raise UnusableError(f"it is not a whole zip with {FILE} in it") from None


def _check(database: Path) -> None:
    try:
        with closing(sqlite3.connect(database)) as connection:
            is_whole = connection.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        is_whole = False
    if not is_whole:
        raise UnusableError("it is damaged")
    if tables and VERSION_TABLE not in tables:
        raise UnusableError("it is another program's database")


def _is_empty(database: Path) -> bool:
    with closing(sqlite3.connect(database)) as connection:
        return not connection.execute("SELECT 1 FROM sqlite_master").fetchone()


def _copy(database: Path | None, target: Path) -> int:
    """Copy a database, or with None write an empty one, and return the copy's size."""
    target.unlink(missing_ok=True)
    with closing(sqlite3.connect(database or ":memory:")) as connection:
        connection.execute("VACUUM INTO ?", (str(target),))
    return target.stat().st_size
