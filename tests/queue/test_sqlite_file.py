"""A SQLite file that is deleted, replaced or damaged under the queue."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from bot.doctor import database
from bot.history import sqlite_file
from bot.history.sqlite_file import LostFileError
from bot.service.ingest.results import ProcessResults
from bot.settings import StorageSettings
from bot.web import health
from bot.web.keys import CONTEXT
from tests.support.stories import ON_SQLITE

pytestmark = ON_SQLITE


def delete(path):
    path.unlink()


def delete_the_log(path):
    path.with_name("warpwatch.db-wal").unlink()


def replace(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("VACUUM INTO ?", [f"{path}.copy"])
    shutil.move(f"{path}.copy", path)


def damage(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'runs'")
    # Closing the file in this process would drop SQLite's locks on it.
    script = f"f = open({str(path)!r}, 'r+b'); f.seek({(page - 1) * 4096}); f.write(b'x' * 4096)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("mishap", [delete, delete_the_log, replace, damage])
async def test_readiness_webhooks_and_doctor_all_say_so(rig, database_url, monkeypatch, mishap):
    monkeypatch.setattr(sqlite_file, "SMALL_BYTES", 0)
    app, settings = {CONTEXT: rig}, StorageSettings(database_url=database_url)
    await rig.submit(ProcessResults(repo=1, run=1))
    assert await health._can_write(app)
    assert (await database.check(settings)).severity == "ok"
    mishap(rig.db.file.path)
    assert not await health._can_write(app)
    with pytest.raises(LostFileError):
        await rig.submit(ProcessResults(repo=1, run=2))
    assert (await database.check(settings)).severity == "failed"
    assert rig.db.file.path.exists() == (mishap is not delete)
