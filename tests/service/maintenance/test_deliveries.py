"""Webhooks that did not get through are asked for again, but not for ever."""

from dataclasses import replace

import pytest

from bot.demo.github import failed
from bot.service.maintenance import deliveries, delivery_scan
from tests.support.maintenance import maintain
from tests.support.stories import ONCE_ON_POSTGRESQL, WRITE, on_pull, verdicts


def asked(github):
    return sum(call.path.endswith("/attempts") for call in github.calls)


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize(("crashes", "status"), [(False, 0), (True, 0), (False, 301), (False, 502)])
async def test_an_outage_loses_no_report(bot, github, repo, crashes, status):
    bot.queue.repeat, github.webhooks.dropped_status = crashes, status
    github.webhooks.drop = lambda event: True
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    github.webhooks.drop = lambda event: False
    assert pull.report is None
    await maintain(bot)
    assert verdicts(pull) == ["new"]
    lost = [(e.name, e.action) for e in github.webhooks.events if not e.acknowledged]
    assert lost == [("workflow_job", "in_progress")]


async def test_a_recovered_event_is_not_asked_for_again(bot, github, repo):
    github.webhooks.drop = lambda event: True
    await repo.open_pull()
    for hours in (0, 1, 30):
        await maintain(bot, hours=hours)
    assert asked(github) == 1


async def test_an_event_that_we_reject_gets_one_more_try(bot, github, repo):
    await repo.send("pull_request", {"action": "opened", "pull_request": "nonsense"})
    for hours in (0, 1, 30, 60):
        await maintain(bot, hours=hours)
    assert [attempt.status for attempt in github.webhooks.attempts] == [400, 400]


async def test_one_that_keeps_failing_is_spaced_out_and_given_up(bot, github, repo):
    github.webhooks.secret = "not ours"
    await repo.open_pull()
    for _ in range(4):
        await maintain(bot)
    assert asked(github) == 2
    for _ in range(10):
        await maintain(bot, days=2)
    assert asked(github) == len(deliveries.WAITS)


async def test_a_backlog_is_taken_a_part_at_a_time(bot, github, repo, monkeypatch):
    monkeypatch.setattr(deliveries, "REDELIVERIES", replace(deliveries.REDELIVERIES, limit=2))
    github.webhooks.drop = lambda event: True
    for _ in range(3):
        await repo.open_pull()
    for total in (2, 3, 3):
        await maintain(bot)
        assert asked(github) == total


async def test_a_refused_redelivery_holds_up_no_other(bot, github, repo):
    github.webhooks.drop = lambda event: True
    await repo.open_pull()
    await repo.open_pull()
    github.faults.add("POST", "/attempts", status=422)
    await maintain(bot)
    assert sum(event.acknowledged for event in github.webhooks.events) == 1


async def test_a_busy_app_is_read_a_part_at_a_time_and_only_once(bot, github, repo, monkeypatch):
    monkeypatch.setattr(delivery_scan, "MAX_CALLS", 6)
    webhooks = github.webhooks
    webhooks.drop = lambda event: True
    await repo.open_pull()
    webhooks.dropped_status = 200  # This lists a success without the cost of sending it.
    for _ in range(1000):
        await webhooks.send("ping", {})
    costs, redelivered = [], []
    for _ in range(5):
        github.calls.clear()
        await maintain(bot)
        costs.append(sum(call.path == "/app/hook/deliveries" for call in github.calls))
        redelivered.append(asked(github))
    assert (max(costs), costs[-1] <= 4, sum(redelivered)) == (6, True, 1), (costs, redelivered)
