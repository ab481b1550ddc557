"""Writes this release's SQLite database, with work pending, for later releases to open.

    python -m tests.pipeline.upgrade_fixture

Run it once for each release. The files of earlier releases are never written again.
"""

import asyncio
import dataclasses
import gzip
import logging
import sqlite3
import tempfile
import types
import typing
from contextlib import closing
from datetime import UTC, datetime
from enum import Enum
from importlib.metadata import version
from pathlib import Path
from unittest.mock import patch

import structlog

from bot.demo.github import FakeGitHub
from bot.demo.sandbox import own_settings
from bot.history.tables.commands import Progress, SanitizeRow
from bot.models.errors import ThrottledError
from bot.models.messages import Asker
from bot.pipeline import queue, workflow
from bot.pipeline.system import new_id
from bot.service.dispatch import USE_CASES
from bot.service.wiring import open_context
from bot.service.work import PullSeen
from bot.web.events import work_for
from tests.support.process import until
from tests.support.stories import assertion

FOLDER = Path(__file__).parent.parent / "fixtures" / "upgrades"
STATES = ("delayed", "checkpointed", "in flight", "queued")


async def build_world(github):
    """A pull request with a failed run for each state. The ids are the same every time."""
    repo, pulls, endings = github.add_repo("acme/gpulib"), {}, {}
    for state in STATES:
        pulls[state] = await repo.open_pull()
        await repo.run(pulls[state], {"test": assertion(f"Sort.Case{len(pulls)}")})
        endings[state] = github.webhooks.events[-1]
    return pulls, endings


async def samples(github):
    """One piece of each kind, on a repository of its own, and the rows that they expect."""
    first, repo = len(github.webhooks.events), github.add_repo("acme/samples")
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["test", "build"])
    await run.finish_job("test", assertion())
    await repo.status(pull.sha, "other-ci", "success")
    works = [work_for(event.name, event.payload) for event in github.webhooks.events[first:]]
    real = {type(work): work for work in works if work}
    known = {type(value): value for work in real.values() for value in vars(work).values()}
    known |= {int: 1, str: "1", bool: False, float: 1.0, datetime: datetime.now(UTC)}
    numbers = {"repo": repo.id, "installation": repo.installation, "pull": pull.number}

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
    sanitize = SanitizeRow(
        repo_id=repo.id, at=known[datetime], asker=sample(Asker), progress=sample(Progress), **texts
    )
    return [real.get(kind) or sample(kind) for kind in USE_CASES], [sanitize]


async def leave_work_pending(github, ctx, database):
    _, endings = await build_world(github)
    ending = {state: work_for(event.name, event.payload) for state, event in endings.items()}
    pieces, rows = await samples(github)
    async with ctx.db.write() as session:
        session.add_all(rows)
    held = []

    async def hang(*arguments):
        held.append(arguments[-1])
        await asyncio.Event().wait()

    async def put_off(*_):
        raise ThrottledError("Put off", seconds=3600)

    def count(status):
        query = "SELECT count(*) FROM workflow_status WHERE status = ?"
        return database.execute(query, [status]).fetchone()[0]

    async with queue.running(ctx) as durable:

        async def submit(*works):
            for work in works:
                await durable.submit(work, delivery=new_id())

        await submit(next(piece for piece in pieces if isinstance(piece, PullSeen)))
        await until(lambda: count("SUCCESS") == 1)
        with patch.dict(USE_CASES, dict.fromkeys(USE_CASES, put_off)):
            await submit(ending["delayed"], *pieces)
            await until(lambda: count("SUCCESS") == len(pieces) + 2)
        with patch.object(workflow, "_put", hang):
            await submit(ending["checkpointed"])
            await until(lambda: held)
        with patch.dict(USE_CASES, dict.fromkeys(USE_CASES, hang)):
            await submit(ending["in flight"])
            await until(lambda: ending["in flight"] in held)
            await submit(*pieces)
            await asyncio.sleep(2)  # for the workers to take what they can
            database.execute("UPDATE queues SET worker_concurrency = 1")  # and then no more
            database.commit()
            await submit(ending["queued"])
            return "\n".join(database.iterdump())


async def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(sqlite3.connect(f"{folder}/warpwatch.db")) as database,
        patch.object(queue, "USE_CASES", {}),  # no upkeep of its own
        patch.object(queue, "FINISH_SECONDS", 0),
    ):
        async with FakeGitHub() as github:
            url = f"sqlite:///{folder}/warpwatch.db"
            settings = own_settings(github.environment | {"DATABASE_URL": url})
            async with open_context(settings) as ctx:
                dump = await leave_work_pending(github, ctx, database)
    dump += "\nUPDATE workflow_status SET delay_until_epoch_ms = 1 WHERE status = 'DELAYED';\n"
    path = FOLDER / f"{version('warpwatch')}.sql.gz"
    path.write_bytes(gzip.compress(dump.encode(), mtime=0))
    print(f"Wrote {path.name}, with {len(USE_CASES)} kinds of work.")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    asyncio.run(main())
