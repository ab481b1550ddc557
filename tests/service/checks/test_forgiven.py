"""The service understands what `warpwatch run` printed on a real GPU."""

from pathlib import Path

from bot.demo.github import failed, passed
from bot.logs.reader import read_log
from tests.support.quarantine import broken_main, quarantine, state
from tests.support.stories import (
    ON_SQLITE,
    gtest,
    on_main,
    on_pull,
    several_on_main,
    success,
    tracked,
)

pytestmark = ON_SQLITE

OUTPUT = Path(__file__).parents[2] / "fixtures" / "quarantine" / "output"
TEST = "CountTest.RandomSize"


def tolerated(log):
    """What `run` adds to a log whose one failure is quarantined as steady."""
    [cause] = read_log([log.encode()], failed=True).causes
    notices = (
        "the command exited with status 1.",
        f"forgave {cause.fingerprint}, which is quarantined as steady: {cause.title}",
        "every test has had a fair run.",
        "exiting with status 0.",
    )
    return passed(log + "".join(f"warpwatch run: {each}\n" for each in notices))


async def quarantined(bot, repo, name):
    await bot.replay(await on_main(bot, repo, {"test": failed(OUTPUT / f"{name}.log")}))
    await quarantine(bot, repo.issues[0])
    return repo.issues[0]


async def test_a_forgiven_flake_counts_for_its_rate_and_keeps_its_issue_open(bot, github, repo):
    issue = await quarantined(bot, repo, "flake")
    forgiven = {"test": passed(OUTPUT / "flake_forgiven.log")}
    pull, run = await on_pull(bot, repo, forgiven)
    assert (state(repo, pull.sha), pull.report, run.reruns) == ("success", None, [])
    assert tracked(issue)[0] in repo.check(pull.sha).summary
    for _ in range(2):
        github.clock.advance(days=6)
        await several_on_main(bot, repo, 4, {"test": success(TEST)})
        await on_main(bot, repo, forgiven)
    await issue.say("anyone", "/warpwatch explain")
    await bot.settle()
    assert (issue.state, len(repo.issues)) == ("open", 1)
    assert "**Rate:** 4 of 12 runs" in issue.body


async def test_a_sticky_error_passes_only_if_its_victims_did(bot, repo):
    await quarantined(bot, repo, "sticky")
    good, _ = await on_pull(bot, repo, {"test": passed(OUTPUT / "sticky_forgiven.log")})
    bad, _ = await on_pull(bot, repo, {"test": failed(OUTPUT / "sticky_victim_fails.log")})
    assert (state(repo, good.sha), state(repo, bad.sha)) == ("success", "failure")
    assert "SequenceTest.ManyBlocks" in repo.check(bad.sha).title


async def test_a_red_job_is_not_explained_by_what_was_forgiven(bot, repo):
    await quarantined(bot, repo, "flake")
    log = (OUTPUT / "flake_forgiven.log").read_text() + "The frobnicator disagrees.\n"
    pull, run = await on_pull(bot, repo, {"test": failed(log)})
    while run.conclusion is None:
        await bot.replay(run, {"test": failed(log)})
    assert state(repo, pull.sha) == "failure"


async def test_a_tolerated_failure_blocks_once_the_base_is_mended(bot, repo):
    log = gtest(fails=["Sort.Stable"])
    issue = await broken_main(bot, repo)
    await quarantine(bot, issue)
    await several_on_main(bot, repo, 3, {"test": tolerated(log)})
    before, _ = await on_pull(bot, repo, {"test": tolerated(log)})
    await on_main(bot, repo, {"test": success()})
    after, _ = await on_pull(bot, repo, {"test": tolerated(log)})
    assert (state(repo, before.sha), state(repo, after.sha)) == ("success", "failure")
    assert issue.state == "open"


async def test_a_tolerated_failure_blocks_in_a_job_that_the_base_passes(bot, repo):
    log = gtest(fails=["Sort.Stable"])
    issue = await broken_main(bot, repo, wheel=success())
    await quarantine(bot, issue)
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["wheel"])
    await issue.close()
    await bot.settle()
    await bot.replay(run, {"wheel": tolerated(log)})
    assert state(repo, pull.sha) == "failure"
