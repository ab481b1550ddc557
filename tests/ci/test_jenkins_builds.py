"""What Jenkins's links and answers mean, as tables."""

from unittest.mock import AsyncMock

import aiohttp
import pytest

from bot.ci.jenkins import Jenkins
from bot.ci.protocol import CutShortError
from bot.models.errors import RefusedError
from bot.models.runs import Outcome, Trigger
from tests.support.canned import OTHER_SHA, REPO, SHA, canned, read, reply, status

JOB = "job/k/job/PR-7"
TIMEOUT = "org.jenkinsci.plugins.workflow.steps.TimeoutStepExecution$ExceededTimeout"
PERSON = "jenkins.model.CauseOfInterruption$UserInterruption"
NEWER = "org.jenkinsci.plugins.pipeline.milestone.CancelledCause"
REMOVED = "org.jenkinsci.plugins.workflow.support.steps.ExecutorStepExecution$RemovedNodeCause"


@pytest.fixture
async def site():
    async with canned() as site, aiohttp.ClientSession() as session:
        site.ci = Jenkins(session, url=site.url, repos=["acme/kernels"], before_write=AsyncMock())
        yield site


def claim(site, path, outcome=Outcome.FAILED):
    return site.ci.claim(REPO, status(f"{site.url}/{path}", outcome))


async def fetch(site, *stages, job=JOB, actions=(), **fields):
    build = {"number": 1, "result": "FAILURE", "timestamp": 1790000000000, **fields}
    path = f"{job}/{build['number']}"
    site.answers[f"/{path}/api/json"] = {**build, "actions": [{}, None, *actions]}
    if stages:
        site.answers[f"/{path}/stages/tree"] = {"status": "ok", "data": {"stages": stages}}
    return await site.ci.fetch(REPO, claim(site, path))


def stage(node, name, state, *children, kind="STAGE"):
    return {"id": node, "name": name, "state": state, "type": kind, "children": children}


def branch(node, name, state, *children):
    return stage(node, name, state, *children, kind="PARALLEL")


def interrupted(cause):
    return {"_class": "jenkins.model.InterruptedBuildAction", "causes": [{"_class": cause}]}


def checkout(repository, sha, name="refs/remotes/origin/main"):
    revision = {"SHA1": sha, "branch": [{"name": name}]}
    return {"remoteUrls": [f"https://github.com/{repository}.git"], "lastBuiltRevision": revision}


def outcomes(run):
    return {job.name: job.outcome.value for job in run.jobs}


@pytest.mark.parametrize(
    "link",
    [
        "job/f/job/k/job/release%252F1.0/3/display/redirect?page=tests",
        "job/f/job/k/job/release%252F1.0/3/stages/",
        "view/All/job/f/job/k/view/default/job/release%252F1.0/3",
        "blue/organizations/jenkins/f%2Fk/detail/release%2F1.0/3/pipeline",
    ],
)
async def test_every_link_to_a_build_gives_one_locator(site, link):
    assert claim(site, link) == claim(site, "job/f/job/k/job/release%252F1.0/3/", Outcome.PENDING)
    assert claim(site, link).locator == f"job/f/job/k/job/release%252F1.0/3@{SHA}"


@pytest.mark.parametrize(
    "link", ["", "script", "job/k/lastBuild/", "job/k/0/", "job/a%2Fb/1/", "view/All/1/", JOB]
)
async def test_a_failure_that_links_to_no_build_is_not_claimed(site, link):
    assert claim(site, link) is None


async def test_a_queued_build_needs_no_request(site):
    ref = claim(site, f"{JOB}/display/redirect", Outcome.PENDING)
    assert await site.ci.fetch(REPO, ref) is None
    assert site.requests == []


SUBJECTS = {
    "job/k/job/PR-7": ("k", "PR-7", Trigger.PULL, 7),
    "job/k/job/PR-7-merge": ("k", "PR-7-merge", Trigger.PULL, 7),
    "job/k/job/PR-7-head": ("k (head)", "PR-7-head", Trigger.PULL, 7),
    "job/f/job/k/job/release%252F1.0": ("f/k", "release/1.0", Trigger.BRANCH, None),
    "job/k/job/pull-request%252F7": ("k", "pull-request/7", Trigger.PULL, 7),
    "job/nightly": ("nightly", "", Trigger.OTHER, None),
}


@pytest.mark.parametrize(("job", "expected"), SUBJECTS.items())
async def test_what_a_job_builds(site, job, expected):
    run = await fetch(site, job=job)
    assert (run.workflow, run.branch, run.trigger, run.pull) == expected
    assert run.builds_head == job.endswith(("PR-7-head", "pull-request%252F7"))


async def test_a_plain_job_takes_its_branch_from_its_checkout(site):
    run = await fetch(site, job="job/f/job/nightly", actions=[checkout("acme/kernels", SHA)])
    assert (run.workflow, run.branch, run.trigger) == ("f/nightly", "main", Trigger.BRANCH)


STRANGERS = {
    "another head": (JOB, [{"revision": {"pullHash": OTHER_SHA}}], "commit"),
    "another tip": ("job/k/job/main", [{"revision": {"hash": OTHER_SHA}}], "commit"),
    "another checkout": ("job/k", [checkout("acme/kernels", OTHER_SHA)], "commit"),
    "another repository": (JOB, [checkout("acme/secret", SHA)], "repository"),
}


@pytest.mark.parametrize(("job", "actions", "words"), STRANGERS.values(), ids=STRANGERS)
async def test_a_build_of_something_else_is_neither_read_nor_rerun(site, job, actions, words):
    site.answers[f"/{job}/api/json"] = {"actions": [{"objectUrl": f"{REPO.url}-fork/pull/7"}]}
    run = await fetch(site, job=job)
    with pytest.raises(RefusedError, match=f"another {words}"):
        await fetch(site, job=job, actions=actions)
    with pytest.raises(RefusedError, match=f"another {words}"):
        await site.ci.rerun(REPO, run, None)
    assert site.writes == []


async def test_a_merge_commit_and_a_shared_library_are_no_mismatch(site):
    site.answers[f"/{JOB}/api/json"] = {"actions": [{"objectUrl": f"{REPO.url}/pull/7"}]}
    for cloned in ("acme/kernels", "acme/library"):
        assert (await fetch(site, actions=[checkout(cloned, OTHER_SHA)])).sha == SHA


ENDINGS = {
    "unstable": ("UNSTABLE", None, "unstable", "failed", "failed", ()),
    "by a person": ("ABORTED", PERSON, "failure", "cancelled", "cancelled", ()),
    "by a newer build": ("NOT_BUILT", NEWER, "failure", "cancelled", "cancelled", ()),
    "abort caught by the script": ("FAILURE", NEWER, "failure", "cancelled", "cancelled", ()),
    "no reason given": ("ABORTED", None, "aborted", "cancelled", "cancelled", ()),
    "time-out": ("ABORTED", TIMEOUT, "aborted", "failed", "failed", ("Timeout has been exceeded",)),
    "agent removed": ("ABORTED", REMOVED, "aborted", "failed", "failed", ("Agent was removed",)),
}


@pytest.mark.parametrize("case", ENDINGS.values(), ids=ENDINGS)
async def test_endings(site, case):
    result, cause, state, of_run, of_job, lines = case
    actions = [interrupted(cause)] if cause else []
    run = await fetch(site, branch("5", "cuda", state), result=result, actions=actions)
    assert (run.outcome, outcomes(run)) == (of_run, {"cuda": of_job})
    notes = await site.ci.notes(REPO, run.ref, run.jobs[0])
    assert (notes.lines, notes.failed) == (lines, of_job == "failed")


async def test_a_result_does_not_end_a_build_that_still_runs(site):
    run = await fetch(site, branch("5", "a", "failure"), branch("6", "b", "running"), building=True)
    assert (run.outcome, outcomes(run)) == ("pending", {"a": "failed", "b": "pending"})


@pytest.mark.parametrize(
    ("last_line", "failed"), [("Failed in branch a", False), ("Timeout has been exceeded", True)]
)
async def test_a_branch_stopped_beside_a_failure_failed_only_if_it_timed_out(
    site, last_line, failed
):
    run = await fetch(site, branch("5", "a", "failure"), branch("6", "b", "aborted"))
    site.answers[f"/{JOB}/1/stages/log"] = "." * 99_999 + last_line
    assert outcomes(run) == {"a": "failed", "b": "cancelled"}
    assert (await site.ci.notes(REPO, run.ref, run.jobs[1])).failed is failed


async def test_a_caught_failure_is_soft(site):
    run = await fetch(site, stage("5", "docs", "failure"), result="SUCCESS")
    assert [(job.outcome, job.soft_failed) for job in run.jobs] == [("failed", True)]


TREES = {
    "a matrix": (
        [
            stage(
                "3",
                "Matrix",
                "failure",
                branch("4", "12.2", "failure", stage("5", "Test", "failure")),
                branch("6", "13.0", "success", stage("7", "13.0", "success")),
            ),
            stage("8", "Deploy", "skipped"),
        ],
        {"12.2 / Test": "failed", "13.0": "passed", "Deploy": "skipped"},
    ),
    "one name in two groups": (
        [
            stage("3", "Build", "success", branch("4", "cuda", "success")),
            stage("5", "Test", "failure", branch("6", "cuda", "failure")),
        ],
        {"Build / cuda": "passed", "Test / cuda": "failed"},
    ),
    "one name twice": (
        [stage("3", "Test", "success"), stage("4", "Test", "failure")],
        {"Test": "passed", "Test (2)": "failed"},
    ),
    "a branch that fails outside its stages": (
        [branch("4", "cuda", "failure", stage("5", "Test", "success"))],
        {"cuda / Test": "passed", "cuda": "failed"},
    ),
    "a group that fails outside its branches": (
        [stage("3", "Build", "failure", branch("4", "cuda", "success"))],
        {"cuda": "passed", "pipeline": "failed"},
    ),
    "no stage failed": ([stage("3", "Test", "success")], {"Test": "passed", "pipeline": "failed"}),
    "a placeholder": (
        [{**stage("2", "x", "failure"), "placeholder": True}],
        {"pipeline": "failed"},
    ),
}


@pytest.mark.parametrize(("stages", "expected"), TREES.values(), ids=TREES)
async def test_stages_become_jobs(site, stages, expected):
    assert outcomes(await fetch(site, *stages)) == expected


BUILDS_BEFORE = {
    "failed outside its stages": ("success", SHA, {"Test": "passed", "pipeline": "passed"}),
    "failed in a stage": ("failure", SHA, {"Test": "passed"}),
    "was of another commit": ("success", OTHER_SHA, {"Test": "passed"}),
}


@pytest.mark.parametrize(("state", "sha", "expected"), BUILDS_BEFORE.values(), ids=BUILDS_BEFORE)
async def test_a_green_build_lists_the_pipeline_only_to_supersede_its_failure(
    site, state, sha, expected
):
    await fetch(site, stage("3", "Test", state))
    before = {"number": 1, "result": "FAILURE", "actions": [{"revision": {"pullHash": sha}}]}
    site.answers[f"/{JOB}/api/json"] = {"builds": [before]}
    run = await fetch(site, stage("3", "Test", "success"), number=2, result="SUCCESS")
    assert outcomes(run) == expected


async def test_blue_ocean_stages_in_a_branch_are_nested(site):
    def node(number, name, result, parent, kind="STAGE"):
        ended = {"state": "FINISHED", "result": result, "startTime": "2026-10-02T16:00:00.074+0000"}
        return {"id": number, "displayName": name, "type": kind, "firstParent": parent, **ended}

    site.answers["/blue/rest/organizations/jenkins/pipelines/k/branches/PR-7/runs/1/nodes/"] = [
        node("3", "GPU", "FAILURE", None),
        node("4", "cuda", "FAILURE", "3", "PARALLEL"),
        node("5", "Build", "SUCCESS", "4"),
        node("6", "Test", "FAILURE", "5"),
        node("7", "Deploy", "NOT_BUILT", "3"),
    ]
    expected = {"cuda / Build": "passed", "cuda / Test": "failed", "Deploy": "skipped"}
    assert outcomes(await fetch(site)) == expected


async def test_stage_view_without_whole_step_logs_falls_back_to_the_console(site):
    failed = {"id": "5", "name": "Test", "status": "FAILED", "stageFlowNodes": [{"id": "6"}]}
    site.answers[f"/{JOB}/1/stages/tree"] = reply(200, "<html>", "text/html")
    site.answers[f"/{JOB}/1/wfapi/describe"] = {"id": "1", "stages": [failed]}
    site.answers[f"/{JOB}/1/execution/node/5/wfapi/describe"] = failed
    site.answers[f"/{JOB}/1/consoleText"] = "everything"
    run = await fetch(site)
    assert outcomes(run) == {"pipeline": "failed"}
    assert await read(site.ci.log(REPO, run.ref, run.jobs[0])) == b"everything"


async def test_a_report_without_node_ids_is_matched_by_name(site):
    def suite(name):
        case = {"className": name, "name": "a<b", "status": "FAILED", "stdout": "\x1b[31mx\0\ud83d"}
        return {"enclosingBlockNames": [name, "GPU"], "cases": [case]}

    run = await fetch(site, branch("5", "cuda", "failure"))
    site.answers[f"/{JOB}/1/testReport/api/json"] = {"suites": [suite("cuda"), suite("hip")]}
    (xml,) = [await read(report) async for report in site.ci.reports(REPO, run.ref, run.jobs[0])]
    assert b'<testcase classname="cuda" name="a&lt;b">' in xml
    assert b"<system-out>x</system-out>" in xml
    assert b"hip" not in xml


async def test_without_a_token_nothing_is_sent_and_a_refusal_says_so(site):
    site.answers[f"/{JOB}/1/api/json"] = reply(403)
    with pytest.raises(RefusedError, match="no token is set"):
        await site.ci.fetch(REPO, claim(site, f"{JOB}/1/"))
    assert "Authorization" not in site.requests[0].headers


def stage_view(site, **stages):
    """List failed stages, each with the states of its steps."""
    listed = [{"id": name, "name": name, "status": "FAILED"} for name in stages]
    site.answers[f"/{JOB}/1/wfapi/describe"] = {"id": "1", "stages": listed}
    for name, states in stages.items():
        steps = [{"id": f"{name}-{n}", "status": state} for n, state in enumerate(states)]
        node = f"/{JOB}/1/execution/node/{name}"
        site.answers[f"{node}/wfapi/describe"] = {"id": name, "stageFlowNodes": steps}
        for n in range(len(states)):
            site.answers[f"{node}-{n}/log/logText/progressiveText"] = f"{name} says {n}\r\n"


@pytest.mark.parametrize("steps", [[], ["SUCCESS"]])
async def test_a_branch_that_lists_no_failed_step_is_read_from_the_console(site, steps):
    stage_view(site, group=[], cuda=["FAILED"], hip=steps, later=[])
    site.answers[f"/{JOB}/1/consoleText"] = (
        "cuda says 0\nno such image\nFailed in branch cuda\nFailed in branch hip\n"
        'Stage "later" skipped due to earlier failure(s)\nFailed in branch later\n'
    )
    run = await fetch(site)
    assert list(outcomes(run).values()) == ["skipped", "failed", "failed", "skipped"]
    log = await read(site.ci.log(REPO, run.ref, run.jobs[2]))
    assert log.startswith(b"no such image\n") and b"cuda" not in log


async def test_a_long_stage_waits_for_the_end_of_its_build(site):
    stage_view(site, cuda=["FAILED"] * 100, hip=["FAILED"])
    assert outcomes(await fetch(site, building=True)) == {"cuda": "pending", "hip": "failed"}


async def test_the_labelled_console_gives_a_stage_its_nested_steps_as_plain_text(site):
    def new(node, **ids):
        attributes = "".join(f' {name}Id="{value}"' for name, value in ids.items())
        return f'<span class="pipeline-new-node" nodeId="{node}"{attributes}>[Pipeline] x\n</span>'

    html = (
        f"{new('cuda', start='cuda', enclosing=2)}{new(4, start=4, enclosing='cuda')}"
        f"{new('inner', start='inner', enclosing=4)}{new(5, enclosing='inner')}"
        f"{new(6, enclosing=4)}<span class='pipeline-node-5'>theirs\n</span>"
        '<span class="pipeline-node-6"><span class="timestamp"><b>16:13</b> </span>'
        'f&lt;int&gt;: <span style="color: red">&lt;/span&gt;</span> é\n</span>no one\'s\n'
    )
    stage_view(site, cuda=["SUCCESS"], inner=["FAILED"])
    run = await fetch(site)
    page = f"/{JOB}/1/logText/progressiveHtml"
    site.answers[page] = reply(200, html + new(7, start="cuda"), "text/html")
    assert await read(site.ci.log(REPO, run.ref, run.jobs[0])) == "f<int>: </span> é\n".encode()
    site.answers[page] = reply(200, html, "text/html")
    with pytest.raises(CutShortError):
        await read(site.ci.log(REPO, run.ref, run.jobs[0]))


async def test_a_stage_with_no_steps_failed_if_its_error_is_its_own(site):
    stage_view(site, group=[], lint=["FAILED"], test=[])
    errors = ("exit code 1", "exit code 1", "no such image")
    for node, error in zip(site.answers[f"/{JOB}/1/wfapi/describe"]["stages"], errors, strict=True):
        node["error"] = {"message": error}
    assert outcomes(await fetch(site)) == {"group": "skipped", "lint": "failed", "test": "failed"}
