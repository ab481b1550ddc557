"""An empty database for each test: SQLite, and PostgreSQL too where a server is named."""

import os
import shutil
import uuid
from contextlib import aclosing, contextmanager

import psycopg
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine

from bot.history.database import Database
from bot.history.schema import migrate

POSTGRES = os.environ.get("WARPWATCH_TEST_POSTGRES")
"""The URL of a role that may create databases."""
KINDS = ["sqlite", "postgresql"] if POSTGRES else ["sqlite"]

_PROCESS = uuid.uuid4()
_engines = {}


def kept_engine(url, **options):
    """An engine keeps the SQL that it compiles, which is a third of a short test's time."""
    if url not in _engines:
        _engines[url] = create_async_engine(url, **options)
    return _engines[url]


@contextmanager
def fresh_database(kind, folder):
    """One folder gives one address in a process, which lets `kept_engine` serve it."""
    if kind == "sqlite":
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        yield f"sqlite:///{folder}/warpwatch.db"
        return
    name = f"warpwatch_{uuid.uuid5(_PROCESS, str(folder)).hex}"
    with psycopg.connect(POSTGRES, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
    try:
        yield sa.make_url(POSTGRES).set(database=name).render_as_string(hide_password=False)
    finally:
        with psycopg.connect(POSTGRES, autocommit=True) as server:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


async def migrate_file(path):
    async with aclosing(Database(f"sqlite:///{path}")) as database:
        await migrate(database)
