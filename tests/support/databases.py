"""An empty database for each test: SQLite, and PostgreSQL too where a server is named."""

import os
import shutil
import sqlite3
import uuid
from contextlib import aclosing, contextmanager
from functools import partial

import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.psycopg import PGDialectAsync_psycopg
from sqlalchemy.dialects.sqlite.aiosqlite import (
    AsyncAdapt_aiosqlite_connection,
    SQLiteDialect_aiosqlite,
)
from sqlalchemy.ext.asyncio import create_async_engine

from bot import history
from bot.history.database import Database
from bot.history.schema import migrate

POSTGRES = os.environ.get("WARPWATCH_TEST_POSTGRES")
"""The URL of a role that may create databases."""
KINDS = ["sqlite", "postgresql"] if POSTGRES else ["sqlite"]


def make_databases_quick():
    """Save what every test would pay again, in this process only."""
    # SQLAlchemy keeps compiled SQL for each engine, under its dialect. Compiling is a third of a
    # short test's time, so all engines get one cache, and the dialects of a kind count as equal.
    history.database.create_async_engine = partial(
        create_async_engine, execution_options={"compiled_cache": {}}
    )
    for dialect in (SQLiteDialect_aiosqlite, PGDialectAsync_psycopg):
        dialect.__eq__ = lambda one, other: type(one) is type(other)
        dialect.__hash__ = lambda one: hash(type(one))

    @sa.event.listens_for(sa.Pool, "connect")
    def never_wait_for_the_disk(connection, _record):
        if isinstance(connection, sqlite3.Connection | AsyncAdapt_aiosqlite_connection):
            connection.cursor().execute("PRAGMA synchronous=OFF")


@contextmanager
def fresh_database(kind, folder, *, copy_of=None):
    """Yield a new database's URL. It is empty, unless `copy_of` is the URL of one to copy."""
    source = copy_of and sa.make_url(copy_of).database
    if kind == "sqlite":
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if source:
            shutil.copy(source, folder / "warpwatch.db")
        yield f"sqlite:///{folder}/warpwatch.db"
        return
    name = f"warpwatch_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}" + (f" TEMPLATE {source}" if source else ""))
    try:
        yield sa.make_url(POSTGRES).set(database=name).render_as_string(hide_password=False)
    finally:
        with psycopg.connect(POSTGRES, autocommit=True) as server:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


async def migrate_url(url):
    async with aclosing(Database(url)) as database:
        await migrate(database)


async def migrate_file(path):
    await migrate_url(f"sqlite:///{path}")
