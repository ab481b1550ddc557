"""The one comment on a pull request."""

import pytest

from bot.demo.github import cancelled, failed, lost, passed, timed_out
from bot.reading.errors import ReadError
from tests.support.stories import (
    CAPTURED,
    CLEAN,
    COMPILE_ERROR,
    ONCE_ON_POSTGRESQL,
    RACE,
    READ,
    STICKY,
    WRITE,
    assertion,
    configure,
    flip_on_main,
    headline,
    on_pull,
    verdicts,
)

LINT = "would reformat src/a.py\nOh no!\n1 file would be reformatted.\n"


async def test_one_fault_in_twelve_jobs_is_one_entry(bot, repo):
    matrix = [f"memcheck ({cpu}, 12.{n})" for cpu in ("amd64", "arm64") for n in range(12)]
    results = {job: failed(WRITE) if "arm64" in job else passed(CLEAN) for job in matrix}
    pull, run = await on_pull(bot, repo, results)
    assert (
        headline(pull) == "**Fix the out-of-bounds write in `fill_kernel`. A rerun will not help.**"
    )
    assert verdicts(pull) == ["new"]
    for fact in (
        "12 of 24 jobs failed",
        "only `arm64` (12 jobs)",
        f"{repo.url}/blob/{pull.sha}/src/copying.cu#L14",
        "`FillTest/0.PartialBlock`",
        "compute-sanitizer --tool memcheck",
        "**Owner:** `@acme/kernels`",
        "**Not rerun:**",
    ):
        assert fact in pull.report
    assert run.reruns == []


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize(
    ("fork", "event"),
    [(False, None), (True, None), (True, "push"), (True, "merge_group"), (False, "branch")],
    ids=["branch", "fork", "copy", "merge queue", "push to its branch"],
)
async def test_the_pull_request_is_found(bot, repo, github, fork, event):
    github.webhooks.drop = lambda event: event.name == "pull_request"
    other, pull = await repo.open_pull(fork=fork), await repo.open_pull(fork=fork)
    target, event = (pull.branch, "push") if event == "branch" else (pull, event)
    await bot.run(repo, target, {"test": failed(WRITE)}, event=event)
    assert (verdicts(pull), other.comments) == (["new"], [])


async def test_it_appears_at_the_first_failure_and_is_edited_in_place(bot, repo):
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["a", "b", "c"])
    await run.finish_job("a", failed(WRITE))
    await bot.settle()
    assert "2 are still going" in pull.report
    await run.play({"b": failed(READ)})
    await bot.settle()
    assert (verdicts(pull), "still going" in pull.report) == (["new", "new"], False)

    await run.rerun_by_person()
    await run.finish_job("a", passed(CLEAN))
    await bot.settle()
    assert verdicts(pull) == ["new", "intermittent"], "a job's causes stay until it ends again"
    assert len(pull.comments) == 1


async def test_it_is_for_the_current_head_and_shrinks_when_green(bot, repo):
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    old = pull.sha
    await pull.push()
    await bot.run(repo, pull, {"other": failed(READ)}, sha=old, workflow="Late")
    assert verdicts(pull) == []
    await bot.run(repo, pull, {"test": passed(), "other": passed()})
    assert pull.report == (
        f"**Nothing to fix.** All 2 jobs passed on `{pull.sha[:7]}`.\n\n<!-- warpwatch:report -->\n"
    )


async def test_the_head_is_read_again_before_writing(bot, repo, github):
    pull = await repo.open_pull()
    await repo.run(pull, {"test": failed(WRITE)})
    github.webhooks.drop = lambda event: True
    await pull.push()
    await bot.settle()
    assert pull.comments == []


QUIET = {
    "green": {"memcheck": passed(CLEAN), "test": passed(STICKY)},
    "a check": {"lint": failed(LINT)},
    "no work in the log": {"labels": failed("A label is required.\n")},
    "cancelled": {"test": cancelled(by="author-1")},
    "an optional job": {"nightly-test": assertion(), "gate": failed("a job failed\n")},
    "an ignored job": {"docs": failed(WRITE), "gate": failed("a job failed\n")},
}
LOUD = {
    "a defect in a green job": ({"racecheck": passed(RACE)}, ["new"]),
    "a defect in an optional job": ({"nightly-test": failed(WRITE)}, ["new"]),
    "a gate alone": ({"test": passed(), "gate": failed("a job is missing\n")}, ["unknown"]),
    "a gate beside another": ({"test": assertion(), "gate": failed("a job failed\n")}, ["new"]),
    "a job past its time limit": ({"test": timed_out("[ RUN      ] Sort.Large\n")}, ["new"]),
    "a check beside a failure": ({"lint": failed(LINT), "test": assertion()}, ["new", "new"]),
    "a missing log": ({"test": failed(None)}, ["unknown"]),
    "a binary log": ({"test": failed(bytes(range(256)) * 50, raw=True)}, ["unknown"]),
    "an empty log": ({"test": failed("", raw=True)}, ["unknown"]),
    "a log that is late": ({"test": failed(WRITE, log_delay=2)}, ["new"]),
}
JOB_LISTS = "optional_jobs: [nightly-*]\nignore_jobs: [docs]\n"


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize("results", QUIET.values(), ids=QUIET)
async def test_what_creates_no_comment(bot, repo, github, results):
    configure(repo, JOB_LISTS)
    await on_pull(bot, repo, results)
    assert github.writes == []


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize(("results", "expected"), LOUD.values(), ids=LOUD)
async def test_what_creates_one(bot, repo, results, expected):
    configure(repo, JOB_LISTS)
    pull, _ = await on_pull(bot, repo, results)
    assert verdicts(pull) == expected


async def test_three_causes_in_full_and_this_changes_first(bot, repo):
    await flip_on_main(bot, repo, failed(STICKY))
    results = {f"unit-{name}": assertion(f"Sort.{name}") for name in "ABC"}
    pull, _ = await on_pull(
        bot, repo, {"a": lost(), "test": failed(STICKY), **results, "z": failed(WRITE)}
    )
    assert verdicts(pull) == ["new"] * 4 + ["flaky", "infrastructure"]
    assert pull.report.count("### New") == 3
    assert "fill_kernel" in headline(pull)
    assert f"**Known intermittent bug, #{repo.issues[0].number}.**" in pull.report
    assert "### Probably not this change" in pull.report


async def test_a_report_names_what_the_log_does_not(bot, repo):
    report = (CAPTURED / "reports" / "memcheck_gather_read.xml").read_text()
    result = failed("make test\n", artifacts={"sanitizer": {"memcheck.xml": report}})
    pull, _ = await on_pull(bot, repo, {"test": result})
    assert "out-of-bounds read in `load_element`" in headline(pull)


async def test_a_failed_reader_is_unknown_and_no_excuse(bot, repo, monkeypatch):
    async def overrun(*_, **__):
        raise ReadError("The log took too long to read.")

    monkeypatch.setattr(bot.ctx.readers, "read", overrun)
    pull, run = await on_pull(bot, repo, {"test": lost("partial")})
    assert (verdicts(pull), run.reruns) == (["unknown"], [])
    assert "took too long" in pull.report


async def test_a_log_that_could_not_be_fetched_is_read_at_the_next_event(bot, repo, github):
    github.faults.add("GET", "/logs", times=None)
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["test", "other"])
    await run.finish_job("test", failed(COMPILE_ERROR))
    await bot.settle()
    assert verdicts(pull) == ["unknown"]
    github.faults.clear()
    await run.finish()
    await bot.settle()
    assert verdicts(pull) == ["new"]


async def test_a_create_whose_answer_is_lost_is_not_repeated(bot, repo, github):
    pull = await repo.open_pull()
    await pull.say("author-2", "<!-- warpwatch:report --> mine")
    github.faults.add("POST", "/comments", after=True)
    await bot.run(repo, pull, {"test": failed(WRITE)})
    assert [comment.author for comment in pull.comments] == ["author-2", github.app.login]


async def test_a_deleted_comment_comes_back_only_with_something_to_say(bot, repo):
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    await pull.comments[0].delete()
    await pull.push()
    await bot.run(repo, pull, {"test": passed()})
    assert pull.comments == []
    await pull.push()
    await bot.run(repo, pull, {"test": failed(READ)})
    assert verdicts(pull) == ["new"]


async def test_old_events_write_nothing(bot, repo, github):
    await on_pull(bot, repo, {"test": failed(WRITE)})
    writes = len(github.writes)
    bot.queue.deliveries.clear()
    for event in reversed(list(github.webhooks.events)):
        await github.webhooks.deliver(event)
    await bot.settle()
    assert len(github.writes) == writes


async def test_an_assertion_names_its_test_and_then_its_message(bot, repo):
    log = "FAILED t.py::test_x - AssertionError: The recall is too low.\n"
    pull, _ = await on_pull(bot, repo, {"test": failed(log)})
    assert "Fix the failed assertion in `t.py::test_x`: The recall is too low." in pull.report


async def test_each_unknown_cause_shows_its_own_title_and_lines(bot, repo):
    logs = {job: failed(f"frobnicate: error: the {job} table is stale\n") for job in ("a", "b")}
    pull, _ = await on_pull(bot, repo, {**logs, "test": assertion()})
    assert verdicts(pull) == ["new", "unknown", "unknown"]
    assert pull.report.count("### Cause unknown: frobnicate") == 2
    assert "\nfrobnicate: error: the b table is stale\n" in pull.report
