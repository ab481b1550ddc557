"""`warpwatch scan`, with a person's token and no App."""

import asyncio
import json
import re
import signal
import socket
from dataclasses import replace
from datetime import datetime

import pytest
from structlog.testing import capture_logs

from bot.cli import startup
from bot.demo.github import failed, lost, passed, skipped, timed_out
from bot.demo.github.auth import PERSON
from bot.demo.jenkins import FakeJenkins
from bot.reading.child import Readers
from tests.support.dashboard import visiting
from tests.support.environment import export, in_background, isolate
from tests.support.process import until
from tests.support.scans import dashboard_of, lists, play_busy_history, scan_process, scanned
from tests.support.service import InlineReaders
from tests.support.stories import ON_SQLITE, RACE, WRITE, assertion, configure, gtest, success

FILL, FRAGMENTS = "FillTest/0.PartialBlock", "FragmentTest.ManyFragments"


@pytest.fixture(autouse=True)
def with_a_token(github, monkeypatch, tmp_path):
    github.clock.advance(days=-12)
    isolate(monkeypatch, tmp_path)
    token = github.auth.personal_token
    export(monkeypatch, {"GITHUB_API_URL": github.api_url, "GITHUB_TOKEN": token, "PORT": 0})
    monkeypatch.setattr(startup, "configure_logs", lambda level: None)
    monkeypatch.setattr(Readers, "read", InlineReaders.read)  # `scan_process` has the real ones.
    with capture_logs():  # Setting the logs up would outlast the test.
        yield
    assert {call.method for call in github.calls} <= {"GET"}


async def on_main(repo, results, **options):
    repo.push()
    return await repo.run("main", results, **options)


async def flip(repo, test="Sort.Stable", minutes=60):
    run = await on_main(repo, {"test": failed(gtest(fails=[test]), minutes=minutes)})
    await run.rerun_by_person()
    await run.play({"test": passed(gtest(passes=[test]), minutes=30)})
    return run


async def play_history(repo):
    await flip(repo, "Scan.Empty", minutes=6)
    await flip(repo)
    await flip(repo)
    await on_main(repo, {"racecheck": passed(RACE)}, workflow="Nightly")
    await on_main(repo, {"test": passed(), "memcheck": failed(WRITE)})


def downloads(repo):
    return [job.log_requests for job in repo.jobs.values() if job.log_requests]


def runs_fetched(github):
    return {
        int(c.path.split("/runs/")[1].split("/")[0]) for c in github.calls if "/runs/" in c.path
    }


async def test_it_reports_a_repositorys_health_in_each_format(repo):
    await play_history(repo)
    text = await in_background("scan", repo.name)
    assert text.status == 0 and "Listing runs" in text.err and "Ctrl-C" in text.err
    for words in (
        "acme/gpulib, last 14 days: 5 runs with 9 jobs, of which 4 failed.",
        "1. Out-of-bounds write in fill_kernel\n     Fails memcheck on main.",
        "Sort.Stable: sorted(keys)\n     2.0 job-hours in 2 jobs. Struck 2 of 4 runs (50%)",
        "In 1 green job",
        "Reruns took 1.5 job-hours (3 jobs ran again).",
    ):
        assert words in text.out

    report = await scanned(repo)
    assert (report["schema"], report["complete"]) == (1, True)
    assert report["rerun_job_hours"] == pytest.approx(1.5, abs=0.01)
    flaky = ["Sort.Stable", "Scan.Empty"]
    assert lists(report) == {"broken": [FILL], "flaky": flaky, "hidden": [FRAGMENTS]}
    markdown = await in_background("scan", repo.name, "--format", "markdown")
    assert "### Broken now" in markdown.out and "`Sort.Stable`" in markdown.out
    for each in report["broken"] + report["flaky"] + report["hidden"]:
        assert each["title"] and each["fingerprint"] in text.out + markdown.out
    assert set(downloads(repo)) == {1}


async def test_text_from_logs_stays_text(repo):
    hostile = "\x1b]0;x\x07 \u202e <img src=x> [a](//b) @acme ##[error]"
    await on_main(repo, {f"job {hostile}": assertion(message=hostile)}, workflow=hostile)
    text = (await in_background("scan", repo.name)).out
    assert "<img src=x>" in text and not any(c in text for c in ("\x1b", "\x07", "\u202e", "##["))
    markdown = (await in_background("scan", repo.name, "--format", "markdown")).out
    outside_code = "".join(markdown.split("`")[::2])
    assert not any(each in outside_code for each in ("\x1b", "<img", "[a](", "@acme"))


@pytest.mark.parametrize("config", ["backfill_days: 0\nmode: observe", "rerun: ["])
async def test_it_needs_only_read_access_whatever_the_config(github, repo, config):
    configure(repo, config)
    github.faults.add("GET", "/permission$|/annotations$", status=403, times=None)
    (await on_main(repo, {"test": assertion("Expired.Log")})).logs_expired = True
    for number in range(3):
        pull = await repo.open_pull(author=f"author-{number}", fork=True)
        await repo.run(pull, {"a": assertion(), "b": assertion(), "c": lost()})
        github.clock.advance(days=4)
    github.clock.advance(days=-1)
    await flip(repo)

    report = await scanned(repo)
    assert (report["runs"], report["missing_logs"], report["complete"]) == (5, 4, True)
    assert lists(report)["flaky"] == ["Sort.Stable"]
    assert (report["config_error"] is not None) == ("[" in config)
    assert sum(call.path.endswith("/permission") for call in github.calls) == 1


async def test_no_runs_is_an_answer_and_no_access_is_not(github, repo, monkeypatch):
    assert lists(await scanned(repo)) == {"broken": [], "flaky": [], "hidden": []}
    assert "no finished runs" in (await in_background("scan", repo.name)).out

    async def reason(*args):
        done = await in_background("scan", *args)
        assert (done.status, done.out) == (2, "") and "ghp_" not in done.err
        return done.err

    assert "no such repository" in await reason("acme/other")
    assert "--days" in await reason(repo.name, "--days", "0")
    github.faults.add("GET", "/actions/runs$", status=403, message="Not yours", times=None)
    assert "Not yours" in await reason(repo.name)
    github.auth.quota(PERSON).remaining = 0
    assert "rate limit" in await reason(repo.name)
    monkeypatch.setenv("GITHUB_TOKEN", "ghp_" + "x" * 36)
    assert "refused the token in GITHUB_TOKEN" in await reason(repo.name)


async def test_later_scans_add_only_what_is_missing_and_keep_to_their_days(github, repo):
    old = await flip(repo, "Old.Flake")
    github.clock.advance(days=8, hours=20)
    just_too_old = await flip(repo, minutes=1)
    github.clock.advance(hours=3)
    await flip(repo)
    red = await on_main(repo, {"test": assertion("Join.Left")})
    narrow = await scanned(repo, "--days", "3")
    assert lists(narrow) == {"broken": ["Join.Left"], "flaky": ["Sort.Stable"], "hidden": []}

    github.calls.clear()
    assert lists(await scanned(repo))["flaky"] == ["Sort.Stable", "Old.Flake"]
    assert runs_fetched(github) == {old.id, just_too_old.id}
    again = await scanned(repo, "--days", "3")
    assert (again["runs"], again["flaky"]) == (2, narrow["flaky"])

    await red.rerun_by_person()
    await red.play()
    github.calls.clear()
    latest = lists(await scanned(repo))
    assert latest["broken"] == [] and "Join.Left" in latest["flaky"]
    assert runs_fetched(github) == {red.id} and set(downloads(repo)) == {1}


@ON_SQLITE
async def test_beside_live_work_it_sees_a_rerun_that_went_unheard(
    bot, github, repo, database_url, monkeypatch
):
    monkeypatch.setenv("DATABASE_URL", database_url)
    configure(repo, "mode: observe")
    await on_main(repo, {"test": passed()})
    red = await on_main(repo, {"test": assertion()})
    await bot.settle()
    github.webhooks.url = None
    await red.rerun_by_person()
    await red.play()
    github.calls.clear()
    assert lists(await scanned(repo)) == {"broken": [], "flaky": ["Sort.Stable"], "hidden": []}
    assert runs_fetched(github) == {red.id}


@ON_SQLITE
async def test_a_mute_that_the_history_has_is_shown(bot, github, repo, database_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", database_url)
    await on_main(repo, {"racecheck": passed(RACE)})
    [found] = (await scanned(repo))["hidden"]
    pull = await repo.open_pull()
    await pull.say("maintainer", f"/warpwatch mute {found['fingerprint']} it is benign")
    await bot.settle()
    github.calls.clear()  # The bot has replied.
    assert not found["muted"] and (await scanned(repo))["hidden"][0]["muted"]
    assert "Muted. In 1 green job" in (await in_background("scan", repo.name)).out


async def test_private_logs_are_shown_to_the_person_but_not_in_a_workflow(repo, monkeypatch):
    async with FakeJenkins(repo) as jenkins:
        export(monkeypatch, jenkins.environment)
        jenkins.open_to_visitors = "^$"
        await jenkins.run("main", {"test": assertion(message="Value of: classified")})
        assert "classified" in (await in_background("scan", repo.name)).out
        jenkins.calls.clear()
        monkeypatch.setenv("GITHUB_WORKFLOW_REF", f"{repo.name}/.github/workflows/a.yml@main")
        public = (await in_background("scan", repo.name)).out
    assert "Sort.Stable" in public and "classified" not in public
    assert not any(re.search(r"/\d+/", call.path) for call in jenkins.calls)


async def test_a_server_that_keeps_failing_ends_the_scan(github, repo, monkeypatch):
    monkeypatch.setattr("bot.queue.scan.PATIENCE_SECONDS", 0)
    broken = await on_main(repo, {"test": passed()})
    await flip(repo)
    github.faults.add("GET", f"/runs/{broken.id}/", times=None)
    report = await scanned(repo)
    assert (report["stopped"], lists(report)["flaky"]) == (
        "A server keeps failing.",
        ["Sort.Stable"],
    )


async def test_a_log_that_is_late_is_asked_for_by_the_next_scan(github, repo, monkeypatch):
    monkeypatch.setattr("bot.service.retries.SHORT_RETRIES", 0)
    github.clock.advance(days=12)
    await on_main(repo, {"test": failed(WRITE, log_delay=1)})
    assert [lists(await scanned(repo))["broken"] for _ in range(2)] == [[None], [FILL]]


async def test_the_log_that_shows_a_dispatched_runs_commit_also_shows_its_pass(repo):
    await on_main(repo, {"test": assertion()})
    again = replace(success(), checkout=repo.head())
    await repo.run("main", {"test": again}, event="workflow_dispatch")
    assert lists(await scanned(repo))["flaky"] == ["Sort.Stable"] and downloads(repo) == [1, 1]


@pytest.mark.parametrize("mended", [False, True])
async def test_runs_of_one_second_keep_their_order(github, repo, monkeypatch, mended):
    monkeypatch.setattr(github.clock, "tick", lambda: github.clock.now)
    for result in (assertion(), success()) if mended else (success(), assertion()):
        await repo.run("main", {"test": result})
    found = lists(await scanned(repo))
    assert (bool(found["broken"]), bool(found["flaky"])) == (not mended, mended)


async def test_a_change_to_the_config_has_runs_looked_at_again(repo):
    await on_main(repo, {"nightly": passed(RACE)})
    assert (await scanned(repo))["hidden"] == []
    configure(repo, "read_passing_jobs: [nightly]")
    assert lists(await scanned(repo))["hidden"] == [FRAGMENTS]


async def test_at_the_rate_limit_it_reports_the_newest_runs_and_later_resumes(github, repo):
    runs = []
    for number in range(12):
        runs.append(await on_main(repo, {job: assertion(f"Case.N{number}") for job in "ab"}))
        github.clock.advance(hours=22)
    quota = github.auth.quota(PERSON)
    quota.remaining = 35
    report = await scanned(repo)
    assert "rate limit" in report["stopped"] and quota.remaining < 6
    assert (report["complete"], lists(report)["broken"]) == (False, ["Case.N11"])
    covered = [
        r for r in runs if r.created_at >= datetime.fromisoformat(report["covered"]["since"])
    ]
    assert 2 < len(covered) < 12
    assert all(job.log_requests == 1 for run in covered for job in run.jobs.values())

    quota.remaining = 0
    spent = await in_background("scan", repo.name)
    assert spent.status == 0 and "cut short" in spent.out and "Case.N11" in spent.out

    quota.remaining = 5000
    assert (await scanned(repo, "--days", "2"))["complete"] and len(downloads(repo)) < 24
    assert (await scanned(repo))["runs"] == 12 and downloads(repo) == [1] * 24


async def test_after_ctrl_c_it_reports_what_it_has(github, repo):
    oldest = await on_main(repo, {"test": passed()})
    github.clock.advance(hours=1)
    await flip(repo)
    hang = github.faults.add("GET", f"/runs/{oldest.id}/", hang=600)
    async with scan_process(repo.name) as process:
        await until(lambda: hang.hits and len(downloads(repo)) == 2)
        process.send_signal(signal.SIGINT)
        out, err = (each.decode() for each in await process.communicate())
    assert process.returncode == 0 and "Traceback" not in err
    assert "interrupted" in out and "It covered the runs from" in out and "Sort.Stable" in out
    assert (await scanned(repo))["runs"] == 2 and downloads(repo) == [1, 1]


async def test_two_scans_at_once_agree(repo):
    await play_history(repo)
    args = (repo.name, "--format", "json")
    async with scan_process(*args) as one, scan_process(*args) as other:
        outputs = await asyncio.gather(one.communicate(), other.communicate())
    assert (one.returncode, other.returncode) == (0, 0), outputs
    first, second = (json.loads(out) for out, _ in outputs)
    assert first["flaky"] == second["flaky"] and [e["jobs"] for e in first["flaky"]] == [2, 1]


@pytest.mark.parametrize(("failing_runs", "failing_jobs"), [(10, 50), (1, 5)])
async def test_a_run_of_50_jobs_costs_under_10_calls(github, repo, failing_runs, failing_jobs):
    """That fits 500 runs in 5,000 calls. `benchmarks.scan` counts them at the full size."""
    await play_busy_history(repo, 10, failing_runs=failing_runs, failing_jobs=failing_jobs)
    github.faults.add("GET", "/permission$", status=403, times=None)
    assert (await scanned(repo))["failed_jobs"] == 50
    assert len(github.calls) < 10 * 10


async def test_what_cannot_matter_costs_no_call(github, repo, monkeypatch):
    configure(repo, "workflows: [CI, Warpwatch]")
    monkeypatch.setenv("GITHUB_WORKFLOW_REF", f"{repo.name}/.github/workflows/warpwatch.yml@main")
    await on_main(repo, {"job": failed()}, workflow="Docs")
    await on_main(repo, {"job": failed()}, workflow="Warpwatch")
    await on_main(repo, {"job": failed()}, event="issue_comment")
    (await on_main(repo, {"job": skipped()})).conclusion = "skipped"
    note = "The runner has received a shutdown signal."
    jobs = {"a": assertion(), "b": failed("?"), "c": failed("?"), "d": timed_out()}
    run = await on_main(repo, jobs | {"e": replace(failed("?"), annotations=(note,))})

    kinds = {each["kind"] for each in (await scanned(repo))["broken"]}
    assert kinds == {"test-failure", "unknown", "timeout", "infrastructure"}
    assert runs_fetched(github) == {run.id} and downloads(repo) == [1] * 5
    asked = [call.path.rpartition("/")[2] for call in github.calls]
    assert [asked.count(each) for each in ("annotations", "artifacts", str(run.id))] == [4, 1, 0]


async def test_the_dashboard_agrees_and_shows_a_private_repository_only_on_loopback(github):
    repo = github.add_repo("acme/gpulib", private=True)
    await play_history(repo)
    async with (
        scan_process(repo.name, "--serve", "--format", "json") as process,
        visiting(await dashboard_of(process)) as visitor,
    ):
        overview = await visitor.json()
        assert "Sort.Stable" in (await visitor.page()).words
        assert "gpulib" in (await visitor.get("/")).words
        for headers in ({"Host": "evil.example"}, {"X-Forwarded-For": "192.0.2.1"}, {"Host": "["}):
            assert (await visitor.get("/repos/acme/gpulib", headers=headers)).status == 404
            assert "gpulib" not in (await visitor.get("/", headers=headers)).text
        assert (await visitor.get("/webhooks/github", method="POST")).status == 404
        process.terminate()
        report = json.loads((await process.communicate())[0])
    assert process.returncode == 0
    shown = {
        "broken": [each["failure"] for each in overview["broken"]["items"]],
        "flaky": overview["flaky"]["items"],
        "hidden": overview["in_green_jobs"]["items"],
    }
    for key, items in shown.items():
        facts = [(each["fingerprint"], each["job_hours"]) for each in items]
        assert facts == [(each["fingerprint"], each["job_hours"]) for each in report[key]]


async def test_a_port_in_use_is_named_after_the_report(repo, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("PORT", str(taken.getsockname()[1]))
        done = await in_background("scan", repo.name, "--serve")
    assert (
        done.status == 2 and "no finished runs" in done.out and "another HOST or PORT" in done.err
    )
