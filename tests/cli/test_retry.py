"""`warpwatch retry`. The pipeline's tests run it beside a server."""

import asyncio
from contextlib import aclosing

import pytest

from bot.history.database import Database
from bot.queue import dbos_setup
from bot.queue.dead_letters import dead_letter
from bot.queue.envelopes import decode, encode
from bot.service.comment.sync import SyncComment
from tests.support.cli import warpwatch


@pytest.fixture(autouse=True)
def only_the_database(database_url, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATABASE_URL", database_url)


def test_failed_work_is_queued_once_with_fresh_tries_and_left_to_a_server(database_url):
    async def fail():
        async with aclosing(Database(database_url)) as db:
            for pull in (1, 2):
                work = SyncComment(repo=1, pull=pull, tries=12)
                await dead_letter(db, encode(work, delivery="d"), "GitHub said \x1b[31mno")

    warpwatch("migrate")
    asyncio.run(fail())
    assert warpwatch("retry").out == (
        "Queued 2 pieces of work again:\n  2 update-report: GitHub said \ufffd[31mno\n"
    )
    again = warpwatch("retry")
    assert (again.status, again.out) == (0, "No work has failed.\n")
    with dbos_setup.open_client(Database(database_url)) as client:
        queued = client.dbos.list_workflows()
    assert {(each.status, decode(each.input["args"][0])) for each in queued} == {
        ("ENQUEUED", SyncComment(repo=1, pull=pull)) for pull in (1, 2)
    }


def test_it_creates_no_database(tmp_path):
    done = warpwatch("retry")
    assert (done.status, done.err[:14]) == (1, "DATABASE_URL: ")
    assert list(tmp_path.iterdir()) == []
