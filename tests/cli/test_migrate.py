"""`warpwatch migrate`."""

from bot.history.database import Database
from bot.history.schema import latest_revision
from bot.queue import dbos_setup
from tests.support.cli import warpwatch


def test_it_needs_only_the_database_and_makes_the_queues_tables_too(
    database_url, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATABASE_URL", database_url)
    for _ in range(2):
        done = warpwatch("migrate")
        assert (done.status, done.out) == (0, f"The database is at revision {latest_revision()}.\n")
    with dbos_setup.open_client(Database(database_url)) as client:
        assert client.dbos.list_workflows() == []
