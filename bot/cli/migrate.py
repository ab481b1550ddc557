"""`warpwatch migrate`."""

from contextlib import aclosing

import typer

from bot.cli import startup
from bot.history.database import Database
from bot.history.schema import latest_revision, migrate
from bot.queue.dbos_setup import migrate_queue
from bot.settings import StorageSettings


def command() -> None:
    """Bring the database up to this release. It needs only DATABASE_URL."""
    startup.run(_migrate(startup.load_settings(StorageSettings)))
    typer.echo(f"The database is at revision {latest_revision()}.")


async def _migrate(settings: StorageSettings) -> None:
    async with aclosing(Database.of(settings)) as database:
        await migrate(database)
        await migrate_queue(database)
