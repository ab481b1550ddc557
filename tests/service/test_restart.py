"""An ordinary restart, which GitHub's list of deliveries cannot tell from a restore."""

from bot.demo.github import failed, lost
from bot.demo.github.world import MAINTAINER
from bot.history import gaps, workers
from bot.service.restore.catch_up import ExamineGap
from tests.support.stories import ON_SQLITE, WRITE, on_pull, verdicts

pytestmark = ON_SQLITE


async def restart(bot):
    bot.github.faults.add("GET", "/hook/deliveries$", status=404, times=None)
    async with bot.ctx.db.write() as session:
        await workers.write_health_check(session)
        await gaps.note_start(session)
    return await ExamineGap().handle(bot.ctx)


async def test_no_comment_or_rerun_waits_for_a_catch_up_that_is_a_precaution(bot, repo):
    known, run = await on_pull(bot, repo, {"test": failed(WRITE)})
    await restart(bot)  # The work that would catch up is never done.
    await known.say(MAINTAINER, "/warpwatch rerun")
    fresh, unlucky = await on_pull(bot, repo, {"test": lost()})
    assert (verdicts(fresh), len(unlucky.reruns), len(run.reruns)) == (["infrastructure"], 1, 1)
