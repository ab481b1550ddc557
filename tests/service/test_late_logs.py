"""A log that is late or slow holds up no verdict, and corrects the comment when it comes."""

from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from bot import http
from bot.ci import job_reader
from bot.demo.github import cancelled, failed, lost, passed, timed_out
from bot.service.retries import LATE_LOG_WAITS, SHORT_RETRIES
from tests.support.maintenance import maintain
from tests.support.stories import (
    CLEAN,
    DISK_FULL,
    ON_SQLITE,
    READ,
    WRITE,
    configure,
    on_pull,
    several_on_main,
    verdicts,
)

pytestmark = ON_SQLITE


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(job_reader, "HURRIED", replace(job_reader.HURRIED, lag_seconds=0.5))
    monkeypatch.setattr(http, "SLOWEST", replace(http.SLOWEST, lag_seconds=0.5))


async def at_first(bot, repo, results):
    """A pull request's run, and only the work that is due within seconds of it."""
    longest, bot.queue.max_wait = bot.queue.max_wait, 10
    pull, run = await on_pull(bot, repo, results)
    bot.queue.max_wait = longest
    return pull, run


def asks(github):
    return sum(call.path.endswith("/logs") for call in github.calls)


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.parametrize(("ending", "first"), [(failed, "unknown"), (timed_out, "new")])
async def test_a_late_log_corrects_the_comment(bot, repo, crashes, ending, first):
    configure(repo, "rerun: {auto: false}")
    bot.queue.repeat = crashes
    pull, _ = await at_first(bot, repo, {"test": ending(WRITE, log_delay=14 if crashes else 10)})
    assert (verdicts(pull), "fill_kernel" in pull.report) == ([first], False)
    await bot.settle()
    assert ("fill_kernel" in pull.report, len(pull.bot_comments)) == (True, 1)
    assert "unknown" not in verdicts(pull)


@pytest.mark.parametrize(
    ("result", "expected"), [(lost(), 1), (failed(None), 1 + SHORT_RETRIES + len(LATE_LOG_WAITS))]
)
async def test_the_asking_ends(bot, github, repo, result, expected):
    configure(repo, "rerun: {auto: false}")
    await on_pull(bot, repo, {"test": result})
    await maintain(bot, hours=1)
    assert (asks(github), await bot.queue.pending()) == (expected, 0)


async def test_downloads_that_trickle_are_logged_judged_and_tried_again(bot, repo, impatient):
    configure(repo, "rerun: {auto: false}")
    slow = {name: failed(WRITE, log_trickles=2) for name in ("a", "b")}
    with capture_logs() as logged:
        pull, _ = await at_first(bot, repo, slow | {"c": failed(READ)})
    assert sorted(verdicts(pull)) == ["new", "unknown"]
    assert any("too slow" in entry.get("reason", "") for entry in logged)
    await bot.settle()
    assert verdicts(pull) == ["new", "new"]


async def test_a_slow_but_steady_log_is_read_whole_and_earns_its_rerun(
    bot, github, repo, impatient
):
    github.storage.trickle_rate = 20_000
    log = "Copying a file.\n" * 500 + DISK_FULL
    pull, run = await at_first(bot, repo, {"test": failed(log, log_trickles=9)})
    assert (verdicts(pull), len(run.reruns), asks(github)) == (["infrastructure"], 1, 2)


async def test_a_passing_log_that_could_not_be_fetched_is_asked_for_again(bot, github, repo):
    configure(repo, "rerun: {auto: false}")
    await several_on_main(bot, repo, 2, {"test": failed(WRITE)})
    github.storage.faults.add(status=503, times=None)
    await several_on_main(bot, repo, 3, {"test": passed(CLEAN)})
    [issue] = repo.issues
    assert issue.state == "open"
    github.storage.faults.clear()
    await maintain(bot)
    assert issue.state == "closed"


@pytest.mark.parametrize(("ending", "at_last"), [(timed_out, ["new", "new"]), (cancelled, [])])
async def test_a_cancelled_job_without_annotations_is_judged_by_its_log(
    bot, github, repo, ending, at_last
):
    github.faults.add("GET", "/annotations$", times=None)
    jobs = {"test": ending(WRITE), "docs": cancelled(), "build": failed(DISK_FULL)}
    pull, run = await at_first(bot, repo, jobs)
    assert (sorted(verdicts(pull)), run.reruns) == (["infrastructure", "new"], [])
    github.faults.clear()
    await bot.settle()
    assert sorted(verdicts(pull)) == ["infrastructure", *at_last]


async def test_a_matrix_whose_logs_stall_is_soon_waited_for_less(bot, repo, monkeypatch):
    configure(repo, "rerun: {auto: false}")
    monkeypatch.setattr(job_reader, "HURRIED", replace(job_reader.HURRIED, lag_seconds=0.5))
    lags, paced = [], job_reader.paced

    def watch(chunks, pace):
        lags.append(pace.lag_seconds)
        return paced(chunks, pace)

    monkeypatch.setattr(job_reader, "paced", watch)
    jobs = {f"test ({n})": failed(WRITE, log_trickles=1) for n in range(job_reader.MAX_STALLS + 2)}
    pull, _ = await on_pull(bot, repo, jobs)
    assert (verdicts(pull), lags.count(0.5)) == (["new"], job_reader.MAX_STALLS)


async def test_maintenance_during_the_first_asks_does_not_end_them(bot, repo):
    configure(repo, "rerun: {auto: false}")
    longest, bot.queue.max_wait = bot.queue.max_wait, 0.5
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE, log_delay=14)})
    await maintain(bot)
    bot.queue.max_wait = longest
    await bot.settle()
    assert verdicts(pull) == ["new"]
