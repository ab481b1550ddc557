import io
import traceback
import zipfile
from datetime import timedelta

import pytest

from bot.ci.actions import Actions, parse_job, parse_run, run_ref
from bot.ci.actions.listings import LISTING_CAP, runs_of_commit
from bot.demo.github import (
    FakeRun,
    api_actions,
    cancelled,
    failed,
    lost,
    not_acquired,
    passed,
    skipped,
    timed_out,
)
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.runs import Outcome, Trigger
from bot.web.events import work_for
from tests.github.harness import connected


@pytest.fixture
async def hub():
    async with connected() as harness:
        harness.actions = Actions(harness.app)
        yield harness


async def fetch(hub, played):
    return await hub.actions.fetch(hub.repo.model, run_ref(played.id))


async def one_job(hub, result):
    run = await fetch(hub, await hub.repo.run("main", {"test": result}))
    return hub.repo.model, run.ref, run.jobs[0]


async def read(stream):
    return b"".join([chunk async for chunk in stream])


# Whether it runs on a pull request and from a fork, the event; then trigger, fork and pull.
ORIGINS = {
    "push": (None, "push", (Trigger.BRANCH, None, None)),
    "schedule": (None, "schedule", (Trigger.BRANCH, None, None)),
    "dispatch": (None, "workflow_dispatch", (Trigger.DISPATCH, None, None)),
    "after another run": (None, "workflow_run", (Trigger.OTHER, None, None)),
    "comment": (None, "issue_comment", (Trigger.OTHER, None, None)),
    "pull request": (False, "pull_request", (Trigger.PULL, None, 1)),
    "fork": (True, "pull_request", (Trigger.PULL, "author-1", None)),
    "target": (True, "pull_request_target", (Trigger.PULL, "author-1", None)),
    "copy": (True, "push", (Trigger.PULL, None, 1)),
    "merge queue": (True, "merge_group", (Trigger.MERGE_QUEUE, None, 1)),
}


@pytest.mark.parametrize(("fork", "event", "origin"), ORIGINS.values(), ids=ORIGINS)
async def test_where_a_run_comes_from(hub, fork, event, origin):
    target = "main" if fork is None else await hub.repo.open_pull(fork=fork)
    run = await fetch(hub, await hub.repo.run(target, {"test": passed()}, event=event))
    assert (run.trigger, run.fork, run.pull) == origin
    assert run.builds_head == (fork is not None and event == "push")


async def test_a_fork_cannot_pose_as_another_pull_request_or_as_the_base(hub):
    pull = await hub.repo.open_pull(fork=True, branch="pull-request/7")
    payload = (await hub.repo.run(pull, {})).json()
    origins = [
        parse_run(hub.repo.model, payload | change)
        for change in ({}, {"event": "push"}, {"head_repository": None})
    ]
    assert [(run.trigger, run.fork, run.pull) for run in origins] == [
        (Trigger.PULL, "author-1", None),
        (Trigger.OTHER, "author-1", None),
        (Trigger.PULL, "ghost", None),
    ]


async def test_pull_requests_into_other_repositories_are_passed_over(hub):
    payload = (await hub.repo.run(await hub.repo.open_pull(), {})).json()
    [ours] = payload["pull_requests"]
    theirs = ours | {"number": 99, "base": {"repo": {"id": 5}}}
    assert parse_run(hub.repo.model, payload | {"pull_requests": [theirs, None, ours]}).pull == 1


async def test_webhooks_agree_with_the_api(hub):
    played = await hub.repo.run("main", {"test": failed(labels=["linux", "h100"], runner="gpu-7")})
    *_, job_event, run_event = (event.payload for event in hub.github.webhooks.events)
    run = await fetch(hub, played)
    assert parse_job(job_event["workflow_job"]) == (run.ref, run.jobs[0])
    assert parse_run(hub.repo.model, run_event["workflow_run"]).outcome is Outcome.FAILED
    assert (run.workflow, run.workflow_file, run.sha) == ("CI", "ci.yml", hub.repo.head())
    assert (run.jobs[0].pool, run.jobs[0].runner) == ("h100,linux", "gpu-7")


@pytest.mark.parametrize(("jobs", "calls"), [(100, 2), (250, 4)])
async def test_the_cost_of_a_run(hub, jobs, calls):
    played = await hub.repo.run("main", {f"test {n}": passed() for n in range(jobs)})
    assert len((await fetch(hub, played)).jobs) == jobs
    assert len([call for call in hub.github.calls if "/actions/" in call.path]) == calls


async def test_carried_over_jobs_are_no_new_evidence(hub):
    played = await hub.repo.run("main", {"a": failed(), "b": failed(), "c": passed()})
    await played.rerun_by_person("a")
    await played.play({"a": passed()})
    await played.rerun_by_person()
    run = await fetch(hub, played)
    assert (run.attempt, run.is_rerun, run.outcome) == (3, True, Outcome.PENDING)
    assert [(job.name, job.attempt, job.outcome) for job in run.jobs] == [
        ("a", 1, "failed"),
        ("b", 1, "failed"),
        ("c", 1, "passed"),
        ("a", 2, "passed"),
        ("b", 3, "pending"),
    ]


@pytest.mark.parametrize("listing", ["empty", "skipped", "missing"])
async def test_an_attempt_that_ran_no_job_is_no_attempt(hub, listing):
    played = await hub.repo.hold_run(await hub.repo.open_pull(fork=True))
    held = await fetch(hub, played)
    assert (held.awaits_approval, held.outcome) == (True, Outcome.SKIPPED)
    if listing == "skipped":
        played.conclusion = None
        await played.finish_job("test", skipped())
    if listing == "missing":
        hub.github.faults.add("GET", "/attempts/1/jobs", status=404, times=None)
    await played.approve(["test"])
    await played.play({"test": failed()})
    run = await fetch(hub, played)
    assert (run.attempt, run.is_rerun, run.awaits_approval) == (2, False, False)
    await played.rerun_by_person()
    assert (await fetch(hub, played)).is_rerun


async def test_a_run_that_never_started_has_failed_without_jobs(hub):
    run = await fetch(hub, await hub.repo.fail_to_start("main"))
    assert (run.outcome, run.jobs, run.awaits_approval) == (Outcome.FAILED, (), False)


def lookups(hub):
    return len([call for call in hub.github.calls if "/actions/workflows/" in call.path])


@pytest.mark.parametrize(("run_name", "calls"), [(None, 0), ("Tests for kim", 1)])
async def test_a_run_name_does_not_hide_the_workflows_name(hub, run_name, calls):
    played = [await hub.repo.run("main", {}, run_name=run_name) for _ in range(2)]
    runs = [await fetch(hub, each) for each in played]
    runs.append(work_for("workflow_run", hub.github.webhooks.events[-1].payload).run)
    assert lookups(hub) == calls
    runs += await runs_of_commit(hub.client, hub.repo.head())
    assert lookups(hub) == 2 * calls
    assert [(run.workflow, run.title) for run in runs] == [("CI", played[0].title)] * 5


async def test_a_refused_workflow_leaves_the_runs_own_name_and_is_not_asked_again(hub):
    hub.github.faults.add("GET", "/actions/workflows/", status=404, times=None)
    played = await hub.repo.run("main", {}, run_name="Tests for kim")
    runs = [await fetch(hub, played) for _ in range(2)]
    assert [(run.workflow, run.workflow_file) for run in runs] == [("Tests for kim", "ci.yml")] * 2
    assert lookups(hub) == 1


async def test_a_log_is_streamed_from_storage(hub):
    job = await one_job(hub, failed(lambda: [b"\xff" * 1024 * 1024] * 4, raw=True))
    sizes = [len(chunk) async for chunk in hub.actions.log(*job)]
    assert sum(sizes) == 4 * 1024 * 1024
    assert max(sizes) <= 256 * 1024


async def test_a_log_may_be_late_missing_or_expired(hub):
    late = await one_job(hub, failed("found", log_delay=1))
    for job in (late, await one_job(hub, lost())):
        with pytest.raises(NotFoundError):
            await read(hub.actions.log(*job))
    assert b"found" in await read(hub.actions.log(*late))
    hub.repo.runs[0].logs_expired = True
    with pytest.raises(NotFoundError):
        await read(hub.actions.log(*late))


@pytest.mark.parametrize("status", [403, 500, None])
async def test_no_error_names_the_signed_url(hub, status):
    job = await one_job(hub, failed())
    hub.github.storage.faults.add(status=status, times=None)
    with pytest.raises(UnavailableError) as raised:
        await read(hub.actions.log(*job))
    assert "sig=" not in "".join(traceback.format_exception(raised.value))


async def test_a_download_that_breaks_off_is_not_a_short_log(hub):
    def broken():
        yield b"the first line\n"
        raise OSError

    job = await one_job(hub, failed(broken))
    with pytest.raises(UnavailableError):
        await read(hub.actions.log(*job))


NOTES = {
    "failed": (failed(), True, False, "exit code 1"),
    "timed out": (timed_out(), True, False, "maximum execution time"),
    "runner lost": (lost(), True, True, "lost communication"),
    "fail-fast": (cancelled(), False, False, "strategy configuration"),
    "cancelled by a person": (cancelled(by="maintainer"), False, False, "canceled by"),
}


@pytest.mark.parametrize(("result", "is_failure", "cut_short", "words"), NOTES.values(), ids=NOTES)
async def test_notes_cost_one_call(hub, result, is_failure, cut_short, words):
    job = await one_job(hub, result)
    hub.github.calls.clear()
    notes = await hub.actions.notes(*job)
    assert (notes.failed, notes.cut_short, len(hub.github.calls)) == (is_failure, cut_short, 1)
    assert words in notes.lines[0]
    assert not any("deprecated" in line for line in notes.lines)


NO_RUNNER = [
    "The job was not acquired by Runner of type self-hosted even after multiple attempts",
    "The job has exceeded the maximum execution time while awaiting a runner for 24h0m0s",
    "This request was automatically failed because there were no enabled runners online",
    "The job was not started because it repeatedly failed to be acquired (5 attempts).",
]


@pytest.mark.parametrize("conclusion", ["cancelled", "failure"])
@pytest.mark.parametrize("note", NO_RUNNER)
async def test_a_job_that_no_runner_took_has_failed(hub, note, conclusion):
    repo, ref, job = await one_job(hub, not_acquired(note, conclusion=conclusion))
    notes = await hub.actions.notes(repo, ref, job)
    assert (job.runner, notes.failed, notes.lines) == (None, True, (note,))


async def test_refused_annotations_leave_what_the_job_itself_says(hub):
    del hub.github.app.permissions["checks"]
    notes = await hub.actions.notes(*await one_job(hub, lost()))
    assert (notes.lines, notes.failed, notes.cut_short) == ((), True, True)


async def reports_by_job(hub, played):
    run = await fetch(hub, played)
    return {
        (job.name, job.attempt): [
            zipfile.ZipFile(io.BytesIO(await read(stream))).namelist()[0]
            async for stream in hub.actions.reports(hub.repo.model, run.ref, job)
        ]
        for job in run.jobs
    }


async def test_a_report_goes_only_to_the_job_that_surely_made_it(hub):
    def upload(*names):
        return failed(artifacts={name: {name: "<testsuite/>"} for name in names})

    results = {
        "test (12.2, arm64)": upload("junit-test-12.2-arm64", "anybody's"),
        "test (12.2)": upload("junit-test-12.2"),
        "docs": skipped(),
        "last": upload("alone", "expired"),
    }
    played = await hub.repo.run("main", results)
    played.artifacts[-1].expired = True
    await played.rerun_by_person("test (12.2)")
    await played.play({"test (12.2)": upload("second-try")})
    assert await reports_by_job(hub, played) == {
        ("test (12.2, arm64)", 1): ["junit-test-12.2-arm64"],
        ("test (12.2)", 1): ["junit-test-12.2"],
        ("docs", 1): [],
        ("last", 1): ["alone"],
        ("test (12.2)", 2): ["second-try"],
    }


async def test_a_large_artifact_is_left_alone(hub):
    played = await hub.repo.run("main", {"build": failed(artifacts={"wheel": {}})})
    played.artifacts[0].content = bytes(11 * 1024 * 1024)
    assert await reports_by_job(hub, played) == {("build", 1): []}


RERUNS = {
    "the whole run": (None, "all", ("a", "b", "c", "d")),
    "all the failed": ("ab", "failed", ("a", "b", "c")),
    "the failed and the cancelled": ("abc", "failed", ("a", "b", "c")),
    "one failed job": ("a", "job", ("a",)),
    "one green job": ("d", "job", ("d",)),
}
MIXED = {"a": failed(), "b": failed(), "c": cancelled(), "d": passed()}


async def rerun(hub, played, names):
    run = await fetch(hub, played)
    latest = {job.name: job for job in run.jobs}
    await hub.actions.rerun(hub.repo.model, run, names and [latest[name] for name in names])
    return run


@pytest.mark.parametrize(("names", "kind", "jobs"), RERUNS.values(), ids=RERUNS)
async def test_a_rerun_is_one_paced_call(hub, names, kind, jobs):
    played = await hub.repo.run("main", MIXED)
    assert not await hub.actions.was_rerun(hub.repo.model, await fetch(hub, played))
    run = await rerun(hub, played, names)
    assert [(each.kind, each.jobs) for each in played.reruns] == [(kind, jobs)]
    assert len(hub.github.writes) == len(hub.paced) == 1
    assert await hub.actions.was_rerun(hub.repo.model, run)
    with pytest.raises(RefusedError, match="already running"):
        await hub.actions.rerun(hub.repo.model, run, None)


async def test_a_subset_is_refused_without_a_call(hub):
    with pytest.raises(RefusedError, match="one job or all the failed"):
        await rerun(hub, await hub.repo.run("main", MIXED), "ad")
    assert hub.github.writes == []


async def test_a_carried_over_job_is_rerun_under_its_new_id(hub):
    played = await hub.repo.run("main", MIXED)
    await rerun(hub, played, "a")
    await played.play({"a": failed()})
    await rerun(hub, played, "b")
    assert played.reruns[-1].jobs == ("b",)


async def test_only_a_later_run_of_the_same_branch_and_workflow_is_newer(hub):
    repo = hub.repo
    await repo.run("main", {})
    run = await fetch(hub, await repo.run("main", {}))
    await repo.run("main", {}, workflow="Docs")
    await repo.run("release/1", {})
    await repo.run(await repo.open_pull(fork=True, branch="main"), {})
    assert not await hub.actions.has_newer(repo.model, run)
    repo.push()
    await repo.start_run("main", ["test"])
    assert await hub.actions.has_newer(repo.model, run)
    repo.runs.clear()
    assert not await hub.actions.has_newer(repo.model, run)


async def test_the_two_runs_of_one_push_do_not_supersede_each_other(hub):
    pull = await hub.repo.open_pull()
    run = await fetch(hub, await hub.repo.run(pull, {}))
    await hub.repo.run(pull.branch, {})
    assert not await hub.actions.has_newer(hub.repo.model, run)
    await hub.repo.run(pull, {})
    assert await hub.actions.has_newer(hub.repo.model, run)


async def test_past_runs_get_round_the_cap(hub):
    clock = hub.github.clock
    await hub.repo.run("main", {})
    since = clock.advance(hours=1)
    runs = [FakeRun(hub.repo, "main", workflow="CI") for _ in range(LISTING_CAP + 50)]
    for run in runs[1:]:
        run.conclusion = "success"
    until = clock.now + timedelta(microseconds=5)
    await hub.repo.run("main", {})
    assert len(runs) > api_actions.LISTING_CAP
    past = await hub.actions.past_runs(hub.repo.model, since=since, until=until)
    assert [each.ref for each in past] == [run_ref(run.id) for run in runs[1:]]
