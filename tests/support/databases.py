"""An empty database for each test: SQLite, and PostgreSQL too where a server is named."""

import os
import uuid
from contextlib import aclosing, contextmanager

import psycopg
import sqlalchemy as sa

from bot.history.database import Database
from bot.history.schema import migrate

POSTGRES = os.environ.get("WARPWATCH_TEST_POSTGRES")
"""The URL of a role that may create databases."""
KINDS = ["sqlite", "postgresql"] if POSTGRES else ["sqlite"]


@contextmanager
def fresh_database(kind, folder):
    if kind == "sqlite":
        yield f"sqlite:///{folder}/warpwatch.db"
        return
    name = f"warpwatch_{uuid.uuid4().hex}"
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
