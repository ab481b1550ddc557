"""Learning from past runs, on installation."""

from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from bot.demo.github import FakeGitHub, failed, lost, passed, timed_out
from bot.history import backfill_summary
from bot.history.tables import RunRow
from bot.render.backfill import render
from bot.service import backfill
from bot.service.backfill import BackfillSlice, BeginBackfill, RefreshComments
from bot.service.dispatch import Later, perform
from tests.support.buildkite import FakeBuildkite
from tests.support.databases import fresh_database
from tests.support.service import open_bot
from tests.support.stories import (
    COMPILE_ERROR,
    ONCE_ON_POSTGRESQL,
    RACE,
    WRITE,
    assertion,
    configure,
    findings,
    gtest,
    on_main,
    on_pull,
    verdicts,
)


@pytest.fixture(autouse=True)
def three_days_ago(github, repo):
    github.clock.advance(days=-3)
    configure(repo, "backfill_days: 4")


class Unheard:
    """What happens inside it sends no webhook, as before the App was installed."""

    def __init__(self, github):
        self.webhooks = github.webhooks

    def __enter__(self):
        self.url, self.webhooks.url = self.webhooks.url, None

    def __exit__(self, *_):
        self.webhooks.url = self.url


async def flip(repo, result, target="main", job="test"):
    if target == "main":
        repo.push()
    run = await repo.run(target, {job: result})
    await run.rerun_by_person()
    await run.play({job: passed(minutes=30)})
    return run


async def install(bot):
    await bot.github.install()
    await bot.settle()


async def learnt(bot, repo):
    async with bot.ctx.db.read() as session:
        return await backfill_summary.of_backfill(session, repo.id)


def log_requests(repo):
    return [job.log_requests for job in repo.jobs.values() if job.is_red]


async def test_it_sums_up_the_past_and_writes_nothing(bot, github, repo):
    with Unheard(github):
        for _ in range(2):
            await flip(repo, failed(gtest(fails=["Sort.Stable"]), minutes=60))
        merged = await repo.open_pull()
        await flip(repo, failed(gtest(fails=["Scan.Empty"]), minutes=6), merged)
        await merged.merge()
        await repo.run("main", {"racecheck": passed(RACE)}, workflow="Nightly")
        await repo.run(await repo.open_pull(), {"memcheck": failed(WRITE), "test": lost()})
        await repo.run("main", {"memcheck": failed(WRITE)})
    await install(bot)

    assert github.writes == []
    text = render(repo.name, await learnt(bot, repo))
    assert "6 runs with 10 jobs, of which 6 failed" in text
    assert (
        "1. Failed assertion in Sort.Stable: sorted(keys)\n"
        "     failed 2 jobs, which took 2.0 job-hours" in text
    )
    assert "2. Failed assertion in Scan.Empty" in text
    flakes, hidden = text.split("Findings hidden in green jobs")
    assert "FragmentTest.ManyFragments" in hidden and "in 1 green job" in hidden
    assert "fill_kernel" not in text and "FragmentTest" not in flakes
    assert "Lost to reruns: 1.5 job-hours (3 jobs ran again)." in text


async def test_a_flip_on_one_open_pull_request_is_not_summed_up_as_a_flake(bot, github, repo):
    with Unheard(github):
        await flip(repo, assertion("Sort.Stable"))
        await flip(repo, assertion("Scan.Empty"), await repo.open_pull())
    await install(bot)

    text = render(repo.name, await learnt(bot, repo))
    assert "Sort.Stable" in text and "Scan.Empty" not in text


async def play_history(repo):
    await flip(repo, assertion("Sort.Stable"))
    merged = await repo.open_pull(author="author-2", fork=True)
    await flip(repo, assertion("Scan.Empty"), merged)
    await merged.merge()
    for author in ("author-3", "author-4"):
        await repo.run(await repo.open_pull(author=author), {"wheel": assertion("Join.Left")})
    for _ in range(2):
        repo.push()
        await repo.run("main", {"build": failed(COMPILE_ERROR), "slow": timed_out()})


async def test_a_backfill_and_a_live_run_give_the_same_verdicts(database_url, tmp_path):
    jobs = {
        "test": assertion("Sort.Stable"),
        "test-2": assertion("Scan.Empty"),
        "wheel": assertion("Join.Left"),
        "build": failed(COMPILE_ERROR),
        "slow": timed_out(),
        "memcheck": failed(WRITE),
    }

    async def verdicts_after(url, *, live):
        async with FakeGitHub() as github, open_bot(github, DATABASE_URL=url) as bot:
            github.clock.advance(days=-1)
            repo = github.add_repo()
            configure(repo, "rerun: {auto: false}")
            if not live:
                with Unheard(github):
                    await play_history(repo)
                await github.install()
            else:
                await play_history(repo)
            await bot.settle()
            pull, _ = await on_pull(bot, repo, jobs)
            return dict(findings(pull.report))

    backfilled = await verdicts_after(database_url, live=False)
    with fresh_database("sqlite", tmp_path / "live") as url:
        assert backfilled == await verdicts_after(url, live=True)
    assert set(backfilled.values()) == {"flaky", "widespread", "broken-base", "new"}


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize(("days", "runs"), [(0, 0), (2, 1), (14, 2)])
async def test_backfill_days_says_how_far_back(bot, github, repo, days, runs):
    configure(repo, f"backfill_days: {days}")
    with Unheard(github):
        for _ in range(2):
            await repo.run("main", {"test": assertion()})
            github.clock.advance(days=2)
    await install(bot)
    assert sum(log_requests(repo)) == runs


async def test_a_missing_or_expired_log_is_not_waited_for(bot, github, repo):
    with Unheard(github):
        await repo.run("main", {"test": failed(None)})
        (await repo.run("main", {"test": assertion()})).logs_expired = True
    await install(bot)
    assert log_requests(repo) == [1, 0]
    assert "expired or unreadable: 2 logs" in render(repo.name, await learnt(bot, repo))


async def test_the_log_of_a_job_that_has_just_ended_is_waited_for(bot, github, repo):
    github.clock.now = datetime.now(UTC)
    with Unheard(github):
        await flip(repo, failed(gtest(fails=["Sort.Stable"]), log_delay=2))
    await install(bot)
    assert (await learnt(bot, repo)).flakes.total == 1


async def test_it_stops_at_half_of_the_rate_limit_and_resumes(bot, github, repo):
    with Unheard(github):
        for _ in range(8):
            await repo.run("main", {"a": assertion(), "b": assertion()})
    quota = github.auth.quota(repo.installation)
    quota.limit = quota.remaining = 60
    await install(bot)
    assert 28 <= quota.remaining <= 30
    assert 0 < sum(log_requests(repo)) < 16

    pull, _ = await on_pull(bot, repo, {"memcheck": failed(WRITE)})
    assert verdicts(pull) == ["new"]

    quota.limit = quota.remaining = 5000
    await bot.ctx.github.find_repo(repo.name)  # any answer tells of the new hour's limit
    bot.queue.ready, bot.queue.delayed = [work for _, work in bot.queue.delayed], []
    await bot.settle()
    assert log_requests(repo) == [1] * 17


async def test_a_slice_is_short_and_queues_no_reads(bot, github, repo, monkeypatch):
    monkeypatch.setattr(backfill, "STEPS_PER_SLICE", 3)
    with Unheard(github):
        for _ in range(4):
            await repo.run("main", {"test": assertion()})
    await on_main(bot, repo, {"test": passed()})
    work, reads = BeginBackfill(repo=repo.id, days=4), [0]
    while not isinstance(work, RefreshComments):
        (work,) = (await perform(bot.ctx, work)).following
        reads.append(sum(log_requests(repo)))
    assert sorted(set(reads)) == [0, 2, 4]


async def test_work_done_twice_counts_once(bot, github, repo):
    bot.queue.repeat = True
    with Unheard(github):
        await flip(repo, assertion())
    await install(bot)
    result = await learnt(bot, repo)
    assert (result.runs, result.flakes.worst[0].jobs, result.repeated_jobs) == (1, 1, 1)


async def test_a_run_that_cannot_be_fetched_does_not_stop_the_rest(bot, github, repo):
    with Unheard(github):
        broken, shaky = [await repo.run("main", {"test": assertion()}) for _ in range(2)]
    github.faults.add("GET", f"/runs/{broken.id}/", times=None)
    github.faults.add("GET", f"/runs/{shaky.id}/", times=3)
    await install(bot)
    assert log_requests(repo) == [0, 1]
    assert "1 run could not be fetched" in render(repo.name, await learnt(bot, repo))


async def test_live_runs_stay_live_and_their_comments_take_the_new_history(bot, github, repo):
    with Unheard(github):
        await flip(repo, assertion())
        silent = await repo.open_pull(author="author-2")
        await repo.run(silent, {"test": assertion()})
    pull, run = await on_pull(bot, repo, {"test": assertion()})
    assert verdicts(pull) == ["new"]
    await install(bot)

    assert verdicts(pull) == ["flaky"]
    assert (silent.comments, repo.issues, repo.reruns[1:]) == ([], [], [])
    async with bot.ctx.db.read() as session:
        live = await session.scalars(select(RunRow.key).where(~RunRow.backfilled))
        assert list(live) == [str(run.id)]


async def test_the_past_alone_gets_no_issue_or_comment_later_either(bot, github, repo):
    with Unheard(github):
        await repo.run("main", {"racecheck": passed(RACE)}, workflow="Nightly")
        old = await repo.open_pull()
        await repo.run(old, {"memcheck": failed(WRITE)})
    await install(bot)
    await on_main(bot, repo, {"test": passed()})
    assert github.writes == []

    await on_main(bot, repo, {"racecheck": passed(RACE)}, workflow="Nightly")
    assert len(repo.issues) == 1


async def test_buildkite_keeps_half_of_its_own_limit(github, repo, database_url):
    async with (
        FakeBuildkite(repo, clock=lambda: 0) as buildkite,
        open_bot(github, DATABASE_URL=database_url, **buildkite.environment) as bot,
    ):
        await on_main(bot, repo, {"test": passed()})
        with Unheard(github):
            for _ in range(12):
                await buildkite.run("main", {"test": assertion()})
        await perform(bot.ctx, BeginBackfill(repo=repo.id, days=4))
        results = [await perform(bot.ctx, BackfillSlice(repo=repo.id)) for _ in range(3)]
    assert isinstance(results[-1], Later) and results[-1].seconds > 30
    assert len(buildkite.calls) == buildkite.rate_limit // 2
