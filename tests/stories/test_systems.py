"""One set of behaviours for GitHub Actions, Jenkins and Buildkite, and what joins them."""

import socket
import weakref
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from sqlalchemy import select

from bot import http
from bot.ci import job_reader
from bot.demo.github import cancelled, failed, lost, passed
from bot.history.tables import RunRow
from bot.models.errors import RefusedError
from tests.support.dashboard import visiting
from tests.support.stories import (
    CLEAN,
    COMPILE_ERROR,
    ON_SQLITE,
    ONCE_ON_POSTGRESQL,
    RACE,
    WRITE,
    assertion,
    configure,
    headline,
    tracked,
    verdicts,
)


@pytest.fixture
def environment(jenkins, buildkite):
    return jenkins.environment | buildkite.environment


@pytest.fixture(params=["actions", "jenkins", "buildkite"])
def ci(request, repo, jenkins, buildkite):
    return {"actions": repo, "jenkins": jenkins, "buildkite": buildkite}[request.param]


@pytest.fixture(params=["jenkins", "buildkite"])
def server(request, jenkins, buildkite):
    return {"jenkins": jenkins, "buildkite": buildkite}[request.param]


async def test_one_fault_in_many_jobs_is_one_entry_until_a_push_mends_it(bot, repo, ci):
    pull = await repo.open_pull(fork=True)
    jobs = [f"memcheck ({cuda}, {cpu})" for cuda in ("12.2", "13.0") for cpu in ("amd64", "arm64")]
    await bot.run(ci, pull, {job: failed(WRITE) if "arm" in job else passed(CLEAN) for job in jobs})
    assert (verdicts(pull), ci.reruns, repo.issues) == (["new"], [], [])
    for fact in ("2 of 4 jobs failed", "src/copying.cu:14", "only `arm64`", "FillTest/0"):
        assert fact in pull.report

    await pull.push()
    await bot.run(ci, pull, dict.fromkeys(jobs, passed(CLEAN)))
    assert "All 4 jobs passed" in headline(pull)


@ONCE_ON_POSTGRESQL
async def test_a_green_pull_request_gets_no_comment(bot, github, repo, ci):
    await bot.run(ci, await repo.open_pull(), {"test": passed(), "memcheck": passed(CLEAN)})
    assert github.writes == []


async def test_a_lost_runner_is_rerun_once(bot, github, repo, ci):
    github.webhooks.copies = 2
    pull = await repo.open_pull()
    run = await bot.run(ci, pull, {"build": passed(), "test": lost()})
    assert (verdicts(pull), len(ci.reruns)) == (["infrastructure"], 1)
    await bot.replay(run)
    assert "All 2 jobs passed" in headline(pull) and len(ci.reruns) == 1


@ON_SQLITE
async def test_a_lost_runner_that_is_seen_before_its_run_ends_is_rerun(bot, repo, ci):
    pull = await repo.open_pull()
    run = await ci.start_run(pull, ["test", "slow"])
    await run.finish_job("test", lost())
    await bot.settle()
    await run.finish()
    await bot.settle()
    assert (verdicts(pull), len(run.reruns)) == (["infrastructure"], 1)


@ONCE_ON_POSTGRESQL
async def test_a_defect_in_green_jobs_of_main_is_one_issue(bot, repo, ci):
    for _ in range(2):
        repo.push()
        await bot.run(ci, "main", {"racecheck": passed(RACE)})
    (issue,) = repo.issues
    assert "2 of 2 runs" in issue.body


@ONCE_ON_POSTGRESQL
async def test_a_flip_on_main_makes_a_flake_known(bot, repo, ci):
    probed = await bot.run(ci, "main", {"test": assertion()})
    assert len(probed.reruns) == 1
    await bot.replay(probed)
    pull = await repo.open_pull()
    run = await bot.run(ci, pull, {"test": assertion()})
    assert (verdicts(pull), len(run.reruns), len(repo.issues)) == (["flaky"], 1, 1)


@ONCE_ON_POSTGRESQL
async def test_a_broken_base_is_not_blamed_on_the_change(bot, repo, ci):
    await bot.run(ci, "main", {"build": failed(COMPILE_ERROR)})
    pull = await repo.open_pull()
    await bot.run(ci, pull, {"build": failed(COMPILE_ERROR)})
    assert (verdicts(pull), ci.reruns) == (["broken-base"], [])


@ON_SQLITE
async def test_a_log_that_trickles_is_judged_without_and_read_later(bot, repo, server, monkeypatch):
    configure(repo, "rerun: {auto: false}")
    monkeypatch.setattr(job_reader, "HURRIED", replace(job_reader.HURRIED, lag_seconds=0.5))
    monkeypatch.setattr(http, "SLOWEST", replace(http.SLOWEST, lag_seconds=0.6))
    server.faults.add("GET", r"/(consoleText|log(\.txt)?/?)$", trickles=True, times=None)
    longest, bot.queue.max_wait = bot.queue.max_wait, 10
    pull = await repo.open_pull()
    await bot.run(server, pull, {"test": failed(WRITE)})
    assert verdicts(pull) == ["unknown"]
    server.faults.clear()
    bot.queue.max_wait = longest
    await bot.settle()
    assert verdicts(pull) == ["new"]


@ONCE_ON_POSTGRESQL
async def test_a_cancelled_run_is_left_alone(bot, github, repo, ci):
    await bot.run(ci, await repo.open_pull(), {"test": cancelled(by="maintainer")})
    assert (github.writes, ci.reruns) == ([], [])


@ONCE_ON_POSTGRESQL
async def test_observe_mode_does_nothing(bot, github, repo, ci):
    configure(repo, "mode: observe")
    await bot.run(ci, await repo.open_pull(), {"test": lost()})
    assert (github.writes, ci.reruns) == ([], [])


@ONCE_ON_POSTGRESQL
async def test_the_ignore_label_holds_though_its_event_is_lost(bot, github, repo, ci):
    pull = await repo.open_pull()
    await bot.settle()
    pull.labels.append("No-Warpwatch")
    await bot.run(ci, pull, {"test": lost()})
    assert (github.writes, ci.reruns) == ([], [])
    await pull.toggle_label("No-Warpwatch")
    await bot.settle()
    assert (verdicts(pull), len(ci.reruns)) == (["infrastructure"], 1)


@ONCE_ON_POSTGRESQL
async def test_a_rerun_by_command_happens_once_and_its_pass_is_a_warning(bot, github, repo, ci):
    github.webhooks.copies = 2
    pull = await repo.open_pull()
    run = await bot.run(ci, pull, {"build": passed(), "test": assertion()})
    assert ci.reruns == []
    await pull.say("maintainer", "/warpwatch rerun")
    await bot.settle()
    assert len(ci.reruns) == 1
    await bot.replay(run)
    assert verdicts(pull) == ["intermittent"] and "All 2 jobs passed" in pull.report


@ONCE_ON_POSTGRESQL
async def test_a_bare_alias_is_left_to_jenkins(bot, repo, jenkins, ci):
    pull = await repo.open_pull()
    await bot.run(ci, pull, {"test": assertion()})
    await pull.say("maintainer", "Retest this please")
    await bot.settle()
    assert len(ci.reruns) == (0 if ci is jenkins else 1)


async def test_several_systems_share_one_comment_and_one_issue(bot, repo, jenkins, buildkite):
    systems = {"memcheck": repo, "CUDA-12.2": jenkins, "Kernels": buildkite}
    pull = await repo.open_pull()
    for job, ci in systems.items():
        await bot.run(ci, pull, {job: failed(WRITE)})
    assert (len(pull.comments), verdicts(pull)) == (1, ["new"])
    assert "3 of 3 jobs failed" in pull.report

    await pull.merge()
    for job, ci in systems.items():
        await bot.run(ci, "main", {job: failed(WRITE)})
    (issue,) = repo.issues
    assert len(tracked(issue)) == 1
    assert all(f"`{job}`" in text for job in systems for text in (pull.report, issue.body))


async def test_a_status_of_an_unconfigured_system_is_only_listed(bot, repo):
    pull = await repo.open_pull()
    await bot.run(repo, pull, {"memcheck": failed(WRITE)})
    await repo.status(pull.sha, "ci/other", "failure", "https://ci.example.org/builds/7")
    await bot.settle()
    assert "- `ci/other` ([details](https://ci.example.org/builds/7))" in pull.report
    assert verdicts(pull) == ["new"]


async def go_down(server):
    """Stop the server but hold its port, which a test in another process could otherwise take."""
    await server.__aexit__()
    held = socket.socket()
    held.bind(("127.0.0.1", urlsplit(server.origin).port))
    weakref.finalize(server, held.close)


async def refuse(server):
    server.token = "another"


async def show_a_login_page(server):
    server.behind_login = True


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize(
    ("trouble", "reason"),
    [(go_down, "is down"), (refuse, "refused us"), (show_a_login_page, "login page")],
)
async def test_a_server_that_cannot_be_read_gives_unknown_and_why(
    bot, github, repo, server, trouble, reason
):
    await trouble(server)
    pull = await repo.open_pull()
    await server.run(pull, {"test": lost()})
    other = await github.add_repo("acme/other").open_pull()
    await bot.run(other.repo, other, {"memcheck": failed(WRITE)})
    assert set(verdicts(pull)) == {"unknown"} and reason in pull.report, pull.report
    assert "1 of 1 job failed" in pull.report
    assert (server.reruns, verdicts(other)) == ([], ["new"])


async def test_many_statuses_of_a_buildkite_build_cost_one_fetch(bot, repo, buildkite):
    pull = await repo.open_pull()
    jobs = {f"Shard {number}": passed() for number in range(20)} | {"Kernels": failed(WRITE)}
    await bot.run(buildkite, pull, jobs)
    assert len(repo.statuses[pull.sha]) > 20
    assert [call.path.rpartition("/")[2] for call in buildkite.calls] == ["1", "log.txt"]


async def test_a_buildkite_rebuild_speaks_for_the_commit(bot, repo, buildkite):
    pull = await repo.open_pull()
    run = await bot.run(buildkite, pull, {"build": passed(), "test": assertion()})
    await run.rerun_by_person("all")
    await bot.replay(run)
    assert verdicts(pull) == ["intermittent"] and "All 2 jobs passed" in pull.report


@ONCE_ON_POSTGRESQL
async def test_under_observe_a_ci_system_refuses_a_rerun_by_itself(bot, repo, ci):
    configure(repo, "mode: observe")
    run = await bot.run(ci, await repo.open_pull(), {"test": lost()})
    async with bot.ctx.db.read() as session:
        [stored] = await session.scalars(select(RunRow.run))
    with pytest.raises(RefusedError, match="mode: observe"):
        await bot.ctx.systems[stored.ref.system].rerun(repo.model, stored, None)
    assert run.reruns == []


@pytest.mark.parametrize(("mended", "expected"), [(True, []), (False, ["intermittent"])])
async def test_a_jenkins_build_on_a_mended_base_is_no_flip(bot, repo, jenkins, mended, expected):
    await bot.run(jenkins, "main", {"test": assertion()})
    pull = await repo.open_pull()
    await bot.run(jenkins, pull, {"test": assertion()})
    if mended:
        repo.push()
        await bot.run(jenkins, "main", {"test": passed()})
    await bot.run(jenkins, pull, {"test": passed()})
    assert verdicts(pull) == expected


@ON_SQLITE
async def test_a_soft_failed_step_adds_nothing_to_the_hours_saved(bot, repo, buildkite):
    buildkite.soft_fail = {"trial"}
    jobs = {"test": failed(WRITE, minutes=60), "trial": failed(COMPILE_ERROR, minutes=600)}
    await bot.run(buildkite, await repo.open_pull(), jobs)

    async with visiting(bot.url) as visitor:
        assert round((await visitor.json("/record"))["record"]["saved_job_hours"]) == 1
