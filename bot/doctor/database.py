"""Checks that the database can be reached, is undamaged, and is at this release's revision."""

import os
import sqlite3
from contextlib import aclosing

from alembic.script import ScriptDirectory
from sqlalchemy.exc import DBAPIError

from bot.doctor.results import CheckResult, failed, ok, warning
from bot.history.database import Database
from bot.history.database.sqlite_file import LostFileError, SqliteFile
from bot.history.schema import alembic_config, current_revision, latest_revision
from bot.settings import StorageSettings

SUBJECT = "Database"
MIGRATE = "Run `warpwatch migrate`, or start `warpwatch serve`."
RESTORE = "Stop Warpwatch, restore a backup as the manual says, and start it again."


async def check(settings: StorageSettings) -> CheckResult:
    async with aclosing(Database.of(settings)) as database:
        if database.file and (problem := _check_file(database.file)):
            return problem
        try:
            await database.check_file(whole=True)
            revision = await current_revision(database)
        except LostFileError as error:
            return failed(SUBJECT, f"{error}.", RESTORE)
        except (DBAPIError, sqlite3.Error) as error:
            said = str(getattr(error, "orig", error)).partition("\n")[0]
            fix = "Check DATABASE_URL, and that its server is running and lets this machine in."
            return failed(SUBJECT, f"It cannot be used: {said}", fix)
    return _check_revision("SQLite" if database.is_sqlite else "PostgreSQL", revision)


def _check_file(file: SqliteFile) -> CheckResult | None:
    """Check SQLite's file without connecting, which would create it, perhaps as the wrong user."""
    path = file.path
    if "DYNO" in os.environ:
        fix = "Attach Heroku Postgres, which sets DATABASE_URL."
        return failed(SUBJECT, "SQLite on Heroku is wiped at every restart.", fix)
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        fix = "Make its folder, and give it to the user who runs Warpwatch."
        return failed(SUBJECT, f"{path} cannot be written.", fix)
    if file.was_served and not (path.exists() and path.stat().st_size):
        fix = f"{RESTORE} With no backup, it starts again with no history."
        return failed(SUBJECT, f"{path} has been deleted or emptied since it was served.", fix)
    if file.replaced_under_a_server():
        found = f"{path} was replaced, or its -wal file deleted, under the running server."
        return failed(SUBJECT, found, "Restart Warpwatch.")
    return None if path.exists() else warning(SUBJECT, f"{path} does not exist yet.", MIGRATE)


def _check_revision(kind: str, revision: str | None) -> CheckResult:
    if revision == latest_revision():
        return ok(SUBJECT, f"{kind}, at revision {revision}.")
    if revision is None:
        return warning(SUBJECT, f"{kind}, with no tables yet.", MIGRATE)
    scripts = ScriptDirectory.from_config(alembic_config())
    if revision in {script.revision for script in scripts.walk_revisions()}:
        return warning(SUBJECT, f"{kind}, at revision {revision} of {latest_revision()}.", MIGRATE)
    fix = "Upgrade Warpwatch, or restore a backup that this release made."
    return failed(SUBJECT, f"A newer release has migrated it to revision {revision}.", fix)
