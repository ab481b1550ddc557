"""Brings a database up to this release's tables."""

import asyncio
import time

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import URL, Connection, NullPool, create_engine
from sqlalchemy.exc import OperationalError

from bot.history.database import Database
from bot.history.tables import Base

VERSION_TABLE = "warpwatch_version"
OPENING_TRIES = 20
OPENING_PAUSE = 0.05  # This is in seconds.


class SchemaError(Exception):
    """The database is not one that this release can use."""


async def migrate(database: Database) -> None:
    """Upgrade the database in one transaction, one process at a time."""
    if database.is_sqlite:
        await asyncio.to_thread(_enable_write_ahead_log, database.url)
    async with database.write(lock="migrate") as session:
        connection = await session.connection()
        await connection.run_sync(_upgrade)
    if database.file:
        await asyncio.to_thread(database.file.hold)


async def require_current(database: Database) -> None:
    """Raise `SchemaError` unless the database is current, for commands that must not migrate."""
    revision = await current_revision(database)
    if revision != latest_revision():
        raise SchemaError(
            f"the database is at revision {revision or 'none'}, and this release needs"
            f" {latest_revision()}; `warpwatch migrate` brings an older one up"
        )


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "bot.history:migrations")
    return config


async def current_revision(database: Database) -> str | None:
    async with database.engine.connect() as connection:
        return await connection.run_sync(_revision)


def latest_revision() -> str | None:
    return ScriptDirectory.from_config(alembic_config()).get_current_head()


def _enable_write_ahead_log(url: URL) -> None:
    """Switch the file to WAL mode for good. If two processes do so at once, one must retry."""
    engine = create_engine(url, poolclass=NullPool)
    for tries_left in reversed(range(OPENING_TRIES)):
        try:
            with engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        except OperationalError as error:
            if "locked" not in str(error.orig) or not tries_left:
                raise
            time.sleep(OPENING_PAUSE)
        else:
            return


def _revision(connection: Connection) -> str | None:
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    return context.get_current_revision()


def _upgrade(connection: Connection) -> None:
    config = alembic_config(connection)
    if _revision(connection) is None:
        Base.metadata.create_all(connection, checkfirst=False)
        command.stamp(config, "head")
        return
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise SchemaError(f"a newer release has migrated this database ({error})") from None
