"""A SQLite file that is deleted, replaced or damaged under the queue."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from aiohttp import request, web

from bot.demo.sandbox import own_settings
from bot.doctor import database
from bot.history.database import sqlite_file
from bot.web import github as webhooks
from bot.web import health
from bot.web.app import listening
from bot.web.keys import CONTEXT, QUEUE, SETTINGS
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
async def test_readiness_webhooks_and_doctor_all_say_so(
    rig, github, repo, database_url, monkeypatch, mishap
):
    monkeypatch.setattr(sqlite_file, "SMALL_BYTES", 0)
    settings = own_settings(github.environment | {"DATABASE_URL": database_url})
    app = web.Application()
    app[SETTINGS], app[CONTEXT], app[QUEUE] = settings, rig, rig.queue
    app[health.READINESS] = health.Readiness()
    app.add_routes([*webhooks.routes, *health.routes])

    async def answers():
        async with request("GET", f"{url}/readyz") as ready:
            await repo.open_pull()
        doctor = await database.check(settings)
        return ready.status, github.webhooks.attempts[-1].status, doctor.severity

    async with listening(app, "127.0.0.1", 0) as url:
        github.webhooks.url = f"{url}/webhooks/github"
        assert await answers() == (200, 202, "ok")
        mishap(rig.db.file.path)
        assert await answers() == (503, 503, "failed")
    assert rig.db.file.path.exists() == (mishap is not delete)
