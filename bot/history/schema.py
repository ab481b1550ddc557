"""Brings a database up to this release's tables."""

import asyncio

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from bot.history.database import Database

VERSION_TABLE = "warpwatch_version"
OPENING_TRIES = 20
OPENING_PAUSE = 0.05  # seconds


class SchemaError(Exception):
    """The database is not one that this release can use."""


async def migrate(database: Database) -> None:
    """All or nothing, and one process at a time."""
    if database.is_sqlite:
        await _open(database)
    async with database.write(lock="migrate") as session:
        connection = await session.connection()
        await connection.run_sync(_upgrade)


async def require_current(database: Database) -> None:
    """For commands that must not migrate under a running server."""
    async with database.engine.connect() as connection:
        revision = await connection.run_sync(_revision)
    if revision != latest_revision():
        raise SchemaError(
            f"the database is at revision {revision or 'none'}, and this release needs"
            f" {latest_revision()}; `warpwatch migrate` brings an older one up"
        )


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "bot.history:migrations")
    return config


def latest_revision() -> str | None:
    return ScriptDirectory.from_config(alembic_config()).get_current_head()


async def _open(database: Database) -> None:
    """Of two processes that turn a new file to WAL, SQLite refuses one without waiting."""
    for _ in range(OPENING_TRIES):
        try:
            async with database.engine.connect():
                return
        except OperationalError as error:
            if "locked" not in str(error.orig):
                raise
        await asyncio.sleep(OPENING_PAUSE)


def _revision(connection: Connection) -> str | None:
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    return context.get_current_revision()


def _upgrade(connection: Connection) -> None:
    try:
        command.upgrade(alembic_config(connection), "head")
    except CommandError as error:
        raise SchemaError(f"a newer release has migrated this database ({error})") from None
