"""Saves this release's databases, with history and pending work, for later releases to open.

    WARPWATCH_TEST_POSTGRES=URL python -m tests.upgrades.write_fixture

Run it once for each release. The files of earlier releases are never written again.
"""

import asyncio
import dataclasses
import gzip
import json
import logging
import sqlite3
import subprocess
import tempfile
import types
import typing
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from enum import Enum
from importlib.metadata import version
from pathlib import Path
from unittest.mock import AsyncMock, patch

import aiohttp
import sqlalchemy as sa
import structlog

from bot.demo.github import FakeGitHub
from bot.demo.slack import FakeSlack
from bot.history.tables.commands import ExperimentRow
from bot.models.decisions import WriteState
from bot.models.errors import ThrottledError
from bot.models.messages import Requester
from bot.queue import durable, workflow
from bot.queue.dbos_setup import new_id
from bot.queue.dead_letters import dead_letter
from bot.queue.envelopes import encode
from bot.service.backfill import BeginBackfill
from bot.service.issues.sync import SyncIssues
from bot.service.maintenance import Maintenance
from bot.service.work import KINDS
from bot.web.events import work_for
from tests.support.databases import fresh_database
from tests.support.process import until
from tests.support.service import open_bot
from tests.upgrades.world import FOLDER, build_world, saved_posts

NO_SUCH_ROW = 999


def samples(world):
    """One piece of work of each kind, on the spare repository, and the rows that they expect."""
    works = [work_for(event.name, event.payload) for event in world.spare_events]
    real = {type(work): work for work in works if work}
    known = {type(value): value for work in real.values() for value in vars(work).values()}
    known |= {int: NO_SUCH_ROW, str: "1", bool: False, float: 1.0, datetime: datetime.now(UTC)}
    numbers = {"repo": world.spare.id, "installation": world.spare.installation, "pull": 1}

    def sample(shape, name=""):
        origin, choices = typing.get_origin(shape), typing.get_args(shape)
        if origin in (types.UnionType, typing.Union):
            return sample(choices[0], name)
        if origin is typing.Literal:
            return choices[0]
        if origin is not None:
            return origin()
        if shape is int and name in numbers:
            return numbers[name]
        if shape in known:
            return known[shape]
        if issubclass(shape, Enum):
            return next(iter(shape))
        hints, unset = typing.get_type_hints(shape), dataclasses.MISSING
        needed = [
            f.name for f in dataclasses.fields(shape) if f.default is f.default_factory is unset
        ]
        return shape(**{name: sample(hints[name], name) for name in needed})

    texts = dict.fromkeys(("id", "test", "sha", "url"), known[str])
    sanitize = ExperimentRow(
        repo_id=world.spare.id,
        at=known[datetime],
        requester=sample(Requester),
        progress=sample(WriteState),
        **texts,
    )
    return [real.get(kind) or sample(kind) for kind in KINDS.values()], [sanitize]


def handled_by(handle):
    stack = ExitStack()
    for kind in KINDS.values():
        stack.enter_context(patch.object(kind, "handle", handle))
    return stack


async def make_history(bot, world):
    for event in [*world.history, world.spare_events[0]]:
        await bot.github.webhooks.deliver(event)
        await bot.settle()
    for work in (BeginBackfill(repo=world.repo.id), Maintenance()):
        bot.queue.put(work)
        await bot.settle()
    async with aiohttp.request("GET", f"{bot.url}/readyz"):
        pass
    failed = encode(SyncIssues(repo=world.repo.id), delivery="failed")
    await dead_letter(bot.ctx.db, failed, "GitHub was down")


async def leave_work_pending(ctx, world):
    """Give the database as SQL, while work of every kind waits in every state."""
    ending = {state: work_for(event.name, event.payload) for state, event in world.endings.items()}
    pieces, rows = samples(world)
    async with ctx.db.write() as session:
        session.add_all(rows)
    schema = "" if ctx.db.is_sqlite else "dbos."
    held = []

    async def hang(*arguments):
        held.append(arguments[0])
        await asyncio.Event().wait()

    async def put_off(*_):
        raise ThrottledError("Put off", seconds=3600)

    async def all_are_put_off():
        query = f"SELECT count(*) FROM {schema}workflow_status WHERE status = 'SUCCESS'"
        async with ctx.db.read() as session:
            return await session.scalar(sa.text(query)) == len(pieces) + 1

    async with durable.running(ctx) as queue:

        async def submit(*works):
            for work in works:
                await queue.submit(work, delivery=new_id())

        with handled_by(put_off):
            await submit(ending["delayed"], *pieces)
            await until(all_are_put_off)
        with patch.object(workflow, "_enqueue", hang):
            await submit(ending["checkpointed"])
            await until(lambda: held)
        with handled_by(hang):
            await submit(ending["in flight"])
            await until(lambda: ending["in flight"] in held)
            await submit(*pieces)
            await asyncio.sleep(2)  # The workers take what they can, and then no more.
            async with ctx.db.write() as session:
                await session.execute(sa.text(f"UPDATE {schema}queues SET worker_concurrency = 1"))
            await submit(ending["queued"])
            sql = dump(ctx.db)
    due = f"UPDATE {schema}workflow_status SET delay_until_epoch_ms = 1 WHERE status = 'DELAYED';"
    return f"{sql}\n{due}\n"


def dump(db):
    if db.is_sqlite:
        with closing(sqlite3.connect(db.url.database)) as database:
            return "\n".join(database.iterdump())
    url = db.url.set(drivername="postgresql").render_as_string(hide_password=False)
    sql = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], text=True)
    for_psql_only = ("\\restrict", "\\unrestrict")
    return "\n".join(line for line in sql.split("\n") if not line.startswith(for_psql_only))


async def save(kind, folder):
    with fresh_database(kind, folder) as url:
        async with FakeGitHub() as github, FakeSlack() as slack:
            world = await build_world(github)
            async with open_bot(github, DATABASE_URL=url, **slack.environment) as bot:
                await make_history(bot, world)
                posts = saved_posts(world.repo)
                saved = {"posts": posts, "sql": await leave_work_pending(bot.ctx, world)}
    path = FOLDER / f"{version('warpwatch')}-{kind}.json.gz"
    path.write_bytes(gzip.compress(json.dumps(saved).encode(), mtime=0))
    print(f"Wrote {path.name}, with {len(KINDS)} kinds of work.")


def main():
    logging.disable(logging.WARNING)
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(durable.MaintenanceClock, "tick", AsyncMock()),
        patch.object(durable, "FINISH_SECONDS", 0),
    ):
        for kind in ("sqlite", "postgresql"):
            asyncio.run(save(kind, Path(folder) / kind))


if __name__ == "__main__":
    main()
