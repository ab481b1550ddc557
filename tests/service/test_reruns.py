"""Reruns as GitHub sees them: made once, and only where they can help."""

import pytest

from bot.demo.github import cancelled, failed, lost, passed
from tests.support.stories import (
    DISK_FULL,
    NO_GPU,
    ONCE_ON_POSTGRESQL,
    STICKY,
    WRITE,
    assertion,
    configure,
    flip_on_main,
    gtest,
    headline,
    on_main,
    on_pull,
    verdicts,
)


async def test_a_lost_runner_is_rerun_once_and_only_when_the_run_has_ended(bot, repo):
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["test", "slow"])
    await run.finish_job("test", lost())
    await bot.settle()
    assert (verdicts(pull), run.reruns) == (["infrastructure"], [])
    await run.finish()
    await bot.settle()
    assert [rerun.kind for rerun in run.reruns] == ["failed"]
    assert "being rerun" in headline(pull)
    await bot.replay(run, {"test": lost()})
    assert (verdicts(pull), len(run.reruns)) == (["new"], 1)


async def test_bystanders_neither_call_for_a_rerun_nor_block_one(bot, repo):
    configure(repo, "optional_jobs: [extra]\n")
    beside = {"extra": assertion(), "sibling": cancelled(), "pr-builder": failed("red\n")}
    _, run = await on_pull(bot, repo, {"test": failed(NO_GPU), **beside})
    _, alone = await on_pull(bot, repo, {"test": passed(), "extra": lost()})
    assert (len(run.reruns), len(alone.reruns)) == (1, 0)


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize("event", ["push", "close", "newer run", "rerun by a person"])
@pytest.mark.parametrize("heard", [True, False], ids=["heard of", "not heard of"])
async def test_nothing_outdated_is_rerun(bot, repo, github, event, heard):
    pull = await repo.open_pull()
    run = await repo.run(pull, {"test": lost()})
    github.webhooks.drop = lambda _: not heard
    await {
        "push": pull.push,
        "close": pull.close,
        "newer run": lambda: repo.start_run(pull, ["test"]),
        "rerun by a person": run.rerun_by_person,
    }[event]()
    await bot.settle()
    assert [call for call in github.writes if "rerun" in call.path] == []


async def test_a_run_that_a_person_cancelled_is_not_rerun(bot, repo):
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["a", "b"])
    await run.finish_job("a", lost())
    await run.finish_job("b", cancelled(by="maintainer"))
    await run.finish("cancelled")
    await bot.settle()
    assert (run.reruns, "the run was cancelled" in pull.report) == ([], True)


@pytest.mark.parametrize("applied", [True, False])
async def test_after_a_doubtful_answer_the_ci_is_asked(bot, repo, github, applied):
    github.faults.add("POST", "rerun", after=applied)
    _, run = await on_pull(bot, repo, {"test": lost()})
    calls = [call for call in github.writes if "rerun" in call.path]
    assert (len(run.reruns), len(calls)) == (1, 1 if applied else 2)


async def test_steps_that_run_twice_rerun_once(bot, repo, github):
    bot.queue.repeat = True
    await on_pull(bot, repo, {"test": lost()})
    assert len([call for call in github.writes if "rerun" in call.path]) == 1


async def test_a_refusal_is_shown(bot, repo, github):
    github.faults.add("POST", "rerun", status=403, message="Resource not accessible by integration")
    pull, run = await on_pull(bot, repo, {"test": lost()})
    assert (run.reruns, "Resource not accessible" in pull.report) == ([], True)


async def test_the_days_budget_is_refunded_by_a_green_rerun_and_renewed_by_time(bot, repo, github):
    configure(repo, "rerun: {per_day: 1}\n")

    async def unlucky_run():
        return (await on_pull(bot, repo, {"test": lost(), "build": passed()}))[1]

    await bot.replay(await unlucky_run())
    second, third = await unlucky_run(), await unlucky_run()
    github.clock.advance(hours=25)
    assert [len(run.reruns) for run in (second, third, await unlucky_run())] == [1, 0, 1]


async def test_a_probe_learns_a_flake_with_nobody_rerunning(bot, repo):
    probed = await on_main(bot, repo, {"test": assertion()})
    assert len(probed.reruns) == 1
    await bot.replay(probed)
    pull, run = await on_pull(bot, repo, {"test": assertion()})
    assert (verdicts(pull), len(run.reruns)) == (["flaky"], 1)


async def test_later_news_of_a_flake_does_not_excuse_what_failed_its_probe(bot, repo):
    once, withheld = await on_pull(bot, repo, {"test": assertion()}, author="author-2")
    twice, probed = await on_pull(bot, repo, {"test": assertion()})
    await bot.replay(probed, {"test": assertion()})
    await flip_on_main(bot, repo, assertion())
    assert (verdicts(once), verdicts(twice), len(probed.reruns)) == (["flaky"], ["new"], 1)
    assert "failed twice and never passed" in twice.report
    assert len(withheld.reruns) == 1, "the failure that was never probed gets its rerun now"


async def test_a_fingerprint_is_probed_once(bot, repo):
    await bot.replay(await on_main(bot, repo, {"test": failed(WRITE)}), {"test": failed(WRITE)})
    await on_main(bot, repo, {"test": failed(WRITE)})
    assert len(repo.reruns) == 1


async def test_a_rerun_never_hides_a_bug(bot, repo):
    await flip_on_main(bot, repo, failed(STICKY))
    _, tracked = await on_pull(bot, repo, {"test": failed(STICKY)})
    await repo.issues[0].close("not_planned")
    pull, untracked = await on_pull(bot, repo, {"test": failed(STICKY)})
    assert (len(tracked.reruns), untracked.reruns) == (1, [])
    assert "would hide a bug" in pull.report


async def test_a_sick_pool_gets_one_alert_and_its_reruns_wait_for_a_pass(bot, repo):
    broken = failed(DISK_FULL, runner="gpu-1")
    outage = [await on_pull(bot, repo, {"test": broken}) for _ in range(4)]
    pull, run = outage[-1]
    [alert] = repo.issues
    assert alert.title == "CI pool gpu,self-hosted is failing its jobs"
    assert (run.reruns, "waits until a job passes" in pull.report) == ([], True)

    first_pull, first_run = outage[0]
    await bot.replay(first_run, {"test": broken})
    assert verdicts(first_pull) == ["infrastructure"], "twice, but on a sick pool"

    await on_main(bot, repo, {"test": passed(labels=["cpu"])})
    assert run.reruns == []
    await on_main(bot, repo, {"test": passed()})
    assert (len(run.reruns), alert.state, verdicts(first_pull)) == (1, "closed", ["infrastructure"])


async def test_an_outages_first_victim_is_cleared_once_the_pool_is_known_sick(bot, repo):
    outage = {f"test ({n})": failed(DISK_FULL) for n in range(4)}
    pull, run = await on_pull(bot, repo, outage)
    assert verdicts(pull) == ["new"]
    await on_pull(bot, repo, outage, author="author-2")
    assert (verdicts(pull), run.reruns) == (["infrastructure"], [])
    await on_main(bot, repo, {"test": passed()})
    assert len(run.reruns) == 1


async def test_a_sick_runner_is_reported_but_holds_no_rerun(bot, repo):
    for _ in range(3):
        await on_pull(bot, repo, {"test": failed(NO_GPU, runner="gpu-7"), "build": passed()})
    assert [issue.title for issue in repo.issues] == ["CI runner gpu-7 is failing its jobs"]
    assert len(repo.reruns) == 3


async def test_one_pull_request_cannot_make_a_pool_sick(bot, repo):
    pull, _ = await on_pull(bot, repo, {f"test ({n})": failed(DISK_FULL) for n in range(4)})
    await pull.push()
    await bot.run(repo, pull, {f"test ({n})": failed(DISK_FULL) for n in range(4)})
    assert (verdicts(pull), repo.issues, repo.reruns) == (["new"], [], [])


async def test_a_log_that_was_read_in_part_is_neither_rerun_nor_said_to_need_it(
    bot, repo, monkeypatch
):
    monkeypatch.setattr("bot.logs.reader.MAX_LOG_BYTES", len(DISK_FULL))
    pull, run = await on_pull(
        bot, repo, {"test": failed(DISK_FULL + gtest(fails=["A.B"]), raw=True)}
    )
    assert (verdicts(pull), run.reruns) == (["unknown"], [])
    assert "part of its output went unread" in headline(pull)
