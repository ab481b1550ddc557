"""What an earlier release stored opens whole in this one, and its pending work is finished."""

import json
import sqlite3
from collections import Counter
from contextlib import aclosing, closing

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command

from bot.demo.github import failed, passed
from bot.history.database import Database, sync_url
from bot.history.schema import VERSION_TABLE, alembic_config, migrate
from bot.history.tables import Base
from bot.history.tables.backfills import BackfillRow
from bot.history.tables.base import Moment
from bot.queue.dead_letters import retry_dead_letters
from bot.queue.envelopes import decode, encode
from bot.service.backfill import BackfillSlice
from tests.support.crawl import crawl
from tests.support.databases import fresh_database
from tests.support.process import serve, until
from tests.support.service import open_bot
from tests.support.stories import RACE, WRITE, assertion, findings, tracked, verdicts
from tests.upgrades.world import (
    FOLDER,
    MARKED_TEST,
    build_world,
    fingerprint_of,
    restore_posts,
    saved_by,
)

RELEASES = sorted({path.name.partition("-")[0] for path in FOLDER.glob("*.json.gz")})
RENAMED = {
    "bugs": "fingerprints",
    "failures": "dead_letters",
    "posts": "outbox",
    "probes": "health_checks",
    "pursuits": "recovery_attempts",
    "requests": "command_requests",
    "rulings": "override_times",
    "sanitizes": "experiments",
    "sicknesses": "runner_outages",
    "tallies": "daily_counts",
    "wishes": "rerun_requests",
    "writes": "github_write_log",
    "alerts.told": "last_state",
    "requests.heard_at": "received_at",
    "requests.said": "reply_digest",
    "sanitizes.asker": "requester",
    "bugs.exhibit": "example",
    "bugs.unreviewed": "pending_changes",
    "issues.lead": "primary_fingerprint",
    "issues.waived": "closed_by_override",
    "wishes.asker": "requester",
    "wishes.granted": "accepted",
    "wishes.settled": "reported",
}
"""Today's name for each table, and each `table.column`, that a migration has renamed."""


@pytest.fixture(params=RELEASES)
def posts(request, database_url):
    """Fill the database with what a release saved, and give what it had written on GitHub."""
    kind, _, address = database_url.partition("://")
    saved = saved_by(request.param, kind)
    if kind == "sqlite":
        with closing(sqlite3.connect(address[1:])) as database:
            database.executescript(saved["sql"])
    else:
        with psycopg.connect(database_url) as database:
            database.execute(saved["sql"])
    return saved["posts"]


@pytest.fixture
def engine(database_url):
    return sa.create_engine(sync_url(database_url), poolclass=sa.NullPool)


def all_rows(engine):
    with engine.connect() as connection:
        return {
            table: connection.execute(sa.text(f'SELECT * FROM "{table}"')).mappings().all()
            for table in sa.inspect(connection).get_table_names()
            if table != VERSION_TABLE
        }


def unfinished(engine):
    """The state and the envelope of each unfinished workflow."""
    schema = "" if engine.name == "sqlite" else "dbos."
    query = (
        f"SELECT workflow_uuid, status, input.inputs FROM {schema}workflow_status"
        f" JOIN {schema}workflow_input AS input USING (workflow_uuid) WHERE status <> 'SUCCESS'"
    )
    with engine.connect() as connection:
        rows = connection.execute(sa.text(query)).all()
    return {key: (state, json.loads(row)["positionalArgs"][0]) for key, state, row in rows}


async def test_every_row_is_kept_and_can_be_read(posts, engine, database_url):
    before = all_rows(engine)
    async with aclosing(Database(database_url)) as db:
        await migrate(db)
        async with db.read() as session:
            for mapper in Base.registry.mappers:
                (await session.scalars(sa.select(mapper))).all()
    after = all_rows(engine)
    assert sum(map(bool, before.values())) > 25
    for table, rows in before.items():
        names = [RENAMED.get(f"{table}.{name}", name) for row in rows[:1] for name in row]
        kept = Counter(tuple(row[n] for n in names) for row in after[RENAMED.get(table, table)])
        assert kept == Counter(tuple(row.values()) for row in rows), table


async def test_an_unfinished_backfill_finishes(posts, engine, database_url, github):
    world = await build_world(github)
    since = github.clock.advance(days=1)
    runs = []
    for _ in range(2):
        github.clock.advance(hours=30)
        runs.append(await world.repo.run("main", {"test": assertion()}))
    span = {"since": since, "half": runs[0].created_at, "until": github.clock.advance(hours=1)}
    halfway = sa.text(
        "UPDATE backfills SET since = :since, listed_until = :half, until = :until,"
        " listed = 1, done = 0, finished = false"
    ).bindparams(*(sa.bindparam(name, at, type_=Moment) for name, at in span.items()))
    listed = "INSERT INTO backfill_runs (repo_id, system, locator, done) VALUES"
    with engine.begin() as connection:
        connection.execute(halfway)
        connection.execute(sa.text(f"{listed} ({world.repo.id}, 'actions', '{runs[0].id}', false)"))
    async with open_bot(github, DATABASE_URL=database_url) as bot:
        bot.queue.put(BackfillSlice(repo=world.repo.id))
        await bot.settle()
        async with bot.ctx.db.read() as session:
            assert (await session.get_one(BackfillRow, world.repo.id)).finished
    assert [run.jobs["test"].log_requests for run in runs] == [1, 1]


def schema_of(engine):
    inspector = sa.inspect(engine)
    return {
        table: (
            {(c["name"], str(c["type"]), c["nullable"]) for c in inspector.get_columns(table)},
            inspector.get_pk_constraint(table),
            inspector.get_unique_constraints(table),
            {(i["name"], i["unique"], *i["column_names"]) for i in inspector.get_indexes(table)},
        )
        for table in Base.metadata.tables
    }


async def test_a_migrated_database_has_the_schema_of_a_new_one(
    posts, engine, database_url, tmp_path
):
    with fresh_database(engine.name, tmp_path / "new") as new_url:
        for url in (database_url, new_url):
            async with aclosing(Database(url)) as db:
                await migrate(db)
        new = sa.create_engine(sync_url(new_url), poolclass=sa.NullPool)
        assert schema_of(engine) == schema_of(new)
    with engine.connect() as connection:
        command.check(alembic_config(connection))


def test_pending_work_keeps_its_key_and_its_queue(posts, engine):
    pending = unfinished(engine)
    assert pending
    for _, stored in pending.values():
        again = encode(decode(stored), delivery=stored["delivery"])
        for field in ("kind", "key", "partition", "queue"):
            assert again[field] == stored[field]


async def test_pending_work_finishes_and_history_holds(
    posts, engine, database_url, github, tmp_path
):
    before = unfinished(engine)
    assert {state for state, _ in before.values()} == {"ENQUEUED", "DELAYED", "PENDING"}
    world = await build_world(github)
    repo, commented = world.repo, world.commented
    restore_posts(github, repo, posts)
    issues, comments = list(repo.issues), list(commented.bot_comments)
    async with serve(github, tmp_path, DATABASE_URL=database_url) as server:
        async with aclosing(Database(database_url)) as db:
            await retry_dead_letters(db)
        await until(lambda: before.keys().isdisjoint(unfinished(engine)))
        await server.settle(github)
        pages, broken = await crawl(f"{server.url}/", other_sites=["github.com"])
        assert broken == []
        assert any("Invalid __global__ write" in page.text for page in pages.values())

        pull = await repo.open_pull()
        results = {"racecheck": failed(RACE), "memcheck": failed(WRITE)}
        await repo.run(pull, results | {"test": assertion(), "slow": assertion(MARKED_TEST)})
        repo.push()
        await repo.run("main", results)
        await commented.push()
        await repo.run(commented, {"test": passed()})
        await server.settle(github)
        assert await server.metric("warpwatch_failed_work") == 0, server.entries("failed for good")
        _, metrics = await server.get("/metrics")

    for _, envelope in before.values():
        assert f'warpwatch_work_total{{kind="{envelope["kind"]}",outcome="done"}}' in metrics
    assert {state: verdicts(each) for state, each in world.pulls.items()} == {
        state: ["new"] for state in world.pulls
    }
    race, write = fingerprint_of(RACE.read_bytes()), fingerprint_of(WRITE.read_bytes())
    assert sorted(verdicts(pull)) == ["broken-base", "flaky", "flaky", "muted"]
    assert dict(findings(pull.report))[race] == "muted"
    assert "it depends on timing" in pull.report
    [tracker] = [issue for issue in issues if write in tracked(issue)]
    assert f"#{tracker.number}" in pull.report
    filed = Counter(key for issue in repo.issues for key in tracked(issue))
    assert (filed[race], filed[write], max(filed.values())) == (1, 1, 1)
    assert commented.bot_comments == comments
    assert commented.report.startswith("**Nothing to fix")
