"""Brings a database up to this release's tables."""

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection

from bot.history.database import Database

VERSION_TABLE = "warpwatch_version"


class SchemaError(Exception):
    """The database is not one that this release can use."""


async def migrate(database: Database) -> None:
    """All or nothing, and one process at a time."""
    async with database.write(lock="migrate") as session:
        connection = await session.connection()
        await connection.run_sync(_upgrade)


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "bot.history:migrations")
    return config


def latest_revision() -> str | None:
    return ScriptDirectory.from_config(alembic_config()).get_current_head()


def _upgrade(connection: Connection) -> None:
    try:
        command.upgrade(alembic_config(connection), "head")
    except CommandError as error:
        raise SchemaError(f"a newer release has migrated this database ({error})") from None
