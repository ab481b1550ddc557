"""`warpwatch retry`."""

from collections import Counter
from contextlib import aclosing

import typer

from bot.cli import startup
from bot.history.database import Database
from bot.history.schema import require_current
from bot.models.text import counted
from bot.queue.dead_letters import retry_dead_letters
from bot.render.controls import one_line
from bot.settings import StorageSettings

REASONS_SHOWN = 10


def command() -> None:
    """Queue again the work that failed for good.

    It needs only DATABASE_URL. A running server then does the work.
    """
    retried = startup.run(_retry(startup.load_settings(StorageSettings)))
    if not retried:
        typer.echo("No work has failed.")
        return
    typer.echo(f"Queued {counted(retried.total(), 'piece')} of work again:")
    for (kind, reason), count in retried.most_common(REASONS_SHOWN):
        typer.echo(f"  {count} {kind}: {one_line(reason)}")
    if len(retried) > REASONS_SHOWN:
        typer.echo("  and others, for other reasons")


async def _retry(settings: StorageSettings) -> Counter[tuple[str, str]]:
    async with aclosing(Database.of(settings)) as database:
        _require_file(database)
        await require_current(database)
        return await retry_dead_letters(database)


def _require_file(database: Database) -> None:
    """Fail if the SQLite file is missing, since opening it would create an empty database."""
    if database.file and not database.file.path.exists():
        startup.fail(f"DATABASE_URL: there is no database at {database.url.database}")
