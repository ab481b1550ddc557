"""A start, which may follow an ordinary stop or a restore."""

from datetime import UTC, datetime, timedelta

import pytest

from bot.demo.github import failed, lost, passed
from bot.demo.github.world import MAINTAINER
from bot.history import workers
from bot.history.restore import gaps
from bot.history.tables.workers import DeliveryRow
from bot.service.restore.catch_up import ExamineGap
from tests.support.chat import fingerprint
from tests.support.service import open_bot
from tests.support.stories import ON_SQLITE, WRITE, on_main, on_pull, verdicts

pytestmark = ON_SQLITE


async def restart(bot):
    bot.github.faults.add("GET", "/hook/deliveries$", status=404, times=None)
    async with bot.ctx.db.write() as session:
        await workers.write_health_check(session)
        await gaps.note_start(session)


@pytest.mark.parametrize("list_hangs", [False, True])
async def test_no_comment_or_rerun_waits_for_a_precaution(bot, repo, monkeypatch, list_hangs):
    known, run = await on_pull(bot, repo, {"test": failed(WRITE)})
    await restart(bot)
    if list_hangs:
        monkeypatch.setattr(gaps, "MAX_LOOK", timedelta())
    else:
        await ExamineGap().handle(bot.ctx)  # The work that would catch up is never done.
    await known.say(MAINTAINER, "/warpwatch rerun")
    fresh, unlucky = await on_pull(bot, repo, {"test": lost()})
    assert (verdicts(fresh), len(unlucky.reruns), len(run.reruns)) == (["infrastructure"], 1, 1)


async def test_a_run_that_ended_meanwhile_gets_its_comment_without_a_webhook(bot, github, repo):
    await on_main(bot, repo, {"test": passed()})
    github.clock.advance(minutes=5)
    github.webhooks.hold()
    pull = await repo.open_pull()
    await repo.run(pull, {"test": failed(WRITE)})
    await github.webhooks.release(lambda _: [])
    github.calls.clear()
    await restart(bot)
    bot.queue.put(ExamineGap())
    await bot.settle()
    assert verdicts(pull) == ["new"]
    assert len({call.path for call in github.calls if call.path.endswith("/jobs")}) == 1


async def test_a_restore_in_observe_mode_brings_back_a_mute(bot, github, repo, tmp_path):
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    await pull.say(MAINTAINER, f"/warpwatch mute {fingerprint(pull)} known")
    await bot.settle()
    older, writes = f"sqlite:///{tmp_path}/older.db", len(github.writes)
    async with open_bot(github, DATABASE_URL=older, WARPWATCH_MODE="observe") as restored:
        await restart(restored)
        for event in list(github.webhooks.events):
            await github.webhooks.deliver(event)
            if event.name == "pull_request":
                restored.queue.put(ExamineGap())
            await restored.settle()
    assert len(github.writes) == writes
    async with open_bot(github, DATABASE_URL=older) as restored:
        await pull.push()
        await restored.run(repo, pull, {"test": failed(WRITE)})
    assert verdicts(pull) == ["muted"]


@pytest.mark.parametrize(("stored", "catches_up"), [("upkeep-1", False), ("a-guid", True)])
async def test_an_empty_list_is_believed_only_if_nothing_was_delivered(
    bot, github, repo, stored, catches_up
):
    async with bot.ctx.db.write() as session:
        session.add(DeliveryRow(id=stored, at=datetime.now(UTC)))
        await workers.write_health_check(session)
        await gaps.note_start(session)
    github.webhooks.attempts.clear()
    bot.queue.put(ExamineGap())
    await bot.settle()
    assert any(call.path.endswith("/pulls") for call in github.calls) == catches_up
