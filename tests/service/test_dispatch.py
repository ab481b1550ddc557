"""What follows when a handler fails."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from bot.models.errors import RefusedError, ThrottledError, UnavailableError
from bot.service import dispatch
from bot.service.dispatch import Failed, Later, perform
from bot.service.ingest.results import ProcessResults
from bot.service.issues.sync import IssueChanged, SyncIssues
from bot.service.retries import BACKOFF
from bot.service.work import Work, declare

WORK = ProcessResults(repo=1, run=1)
CONTEXT = SimpleNamespace(unstored=frozenset())
MANY = 100


async def outcomes(monkeypatch, error):
    async def handle(_work, _ctx):
        if error is None:
            await asyncio.Event().wait()
        raise error

    monkeypatch.setattr(ProcessResults, "handle", handle)
    results = [await perform(CONTEXT, WORK)]
    while isinstance(results[-1], Later) and len(results) < MANY:
        results.append(await perform(CONTEXT, results[-1].work))
    return results


@pytest.mark.parametrize(
    ("error", "tries"),
    [
        pytest.param(RefusedError("no"), 2, id="refused"),
        pytest.param(KeyError("ours"), 3, id="a bug"),
        pytest.param(None, 3, id="never ends"),
        pytest.param(UnavailableError("502"), len(BACKOFF) + 1, id="unavailable"),
    ],
)
async def test_work_fails_for_good_after_its_tries(monkeypatch, error, tries):
    monkeypatch.setattr(dispatch, "MAX_WORK_SECONDS", 0.01)
    results = await outcomes(monkeypatch, error)
    assert (len(results), type(results[-1])) == (tries, Failed)


async def test_a_database_outage_uses_up_no_tries(monkeypatch):
    results = await outcomes(monkeypatch, PoolTimeoutError())
    assert results == [Later(WORK, dispatch.DATABASE_PAUSE)] * MANY


async def test_a_rate_limit_is_waited_out_and_a_backlog_spreads(monkeypatch):
    results = await outcomes(monkeypatch, ThrottledError("limit", seconds=5))
    assert results[-1].work == replace(WORK, waits=MANY)
    assert 5 <= results[0].seconds <= 6
    assert 20 < max(result.seconds for result in results) <= 6 + dispatch.MAX_SPREAD


def test_kinds_are_unique_and_one_key_has_one_partition(repo):
    with pytest.raises(ValueError, match="declared twice"):
        declare(ProcessResults.kind)(type("Again", (Work,), {}))
    model = repo.model
    assert IssueChanged(repo=model, number=1).partition == SyncIssues(repo=model.id).partition
