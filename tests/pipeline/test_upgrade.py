"""Work that was pending when a release stopped is finished by this one."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from tests.pipeline.upgrade_fixture import FOLDER, build_world, samples
from tests.support.process import serve, until
from tests.support.stories import verdicts

RELEASES = sorted(FOLDER.glob("*.sql.gz"))
UNFINISHED = (
    "SELECT workflow_uuid, status, workflow_input.inputs FROM workflow_status"
    " JOIN workflow_input USING (workflow_uuid) WHERE status <> 'SUCCESS'"
)


def restore(dump, path):
    """Gives the state and kind of each unfinished workflow."""
    with closing(sqlite3.connect(path)) as database:
        database.executescript(gzip.decompress(dump.read_bytes()).decode())
    return unfinished(path)


def unfinished(path):
    with closing(sqlite3.connect(path)) as database:
        rows = database.execute(UNFINISHED).fetchall()
    return {key: (state, json.loads(row)["positionalArgs"][0]["kind"]) for key, state, row in rows}


@pytest.mark.parametrize("dump", RELEASES, ids=lambda path: path.name)
async def test_pending_work_finishes(dump, github, tmp_path):
    path = tmp_path / "warpwatch.db"
    before = restore(dump, path)
    assert {state for state, _ in before.values()} == {"ENQUEUED", "DELAYED", "PENDING"}
    pulls, _ = await build_world(github)
    await samples(github)
    async with serve(github, tmp_path, DATABASE_URL=f"sqlite:///{path}") as server:
        await until(lambda: before.keys().isdisjoint(unfinished(path)))
        await server.settle(github)
        assert await server.metric("warpwatch_failed_work") == 0, server.entries("failed for good")
        _, metrics = await server.get("/metrics")
    for _, kind in before.values():
        assert f'warpwatch_work_total{{kind="{kind}",outcome="done"}}' in metrics, server.log
    assert {state: verdicts(pull) for state, pull in pulls.items()} == {
        state: ["new"] for state in pulls
    }
