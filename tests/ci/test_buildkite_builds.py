"""What Buildkite's links and answers mean, as tables."""

from unittest.mock import AsyncMock

import aiohttp
import pytest

from bot.ci.buildkite import Buildkite
from bot.models.errors import RefusedError
from bot.models.runs import Outcome, Trigger
from tests.support.canned import OTHER_SHA, REPO, SHA, canned, status

LINK = "https://buildkite.com/acme/ci/builds/9"
BUILD = {
    "number": 9,
    "state": "failed",
    "commit": SHA,
    "branch": "main",
    "created_at": "2026-10-02T16:00:00.000Z",
    "pull_request": {},
    "pipeline": {"slug": "ci", "repository": "git@github.com:acme/kernels.git"},
}


@pytest.fixture
async def site():
    async with canned() as site, aiohttp.ClientSession() as session:
        site.ci = Buildkite(
            session,
            api_url=site.url,
            token="t",
            org="Acme",
            repos=["ACME/kernels"],
            before_write=AsyncMock(),
        )
        yield site


async def fetch(site, *jobs, **fields):
    listed = [{"id": f"j{i}", "type": "script", "name": "t", **job} for i, job in enumerate(jobs)]
    waiter = {"id": "w", "type": "waiter"}
    build = {**BUILD, "jobs": [waiter, *listed], **fields}
    site.answers["/v2/organizations/acme/pipelines/ci/builds/9"] = build
    return await site.ci.fetch(REPO, site.ci.claim(REPO, status(LINK)))


@pytest.mark.parametrize("rest", ["", "/", "#0191-ab", "/steps?jid=0191", "/steps/canvas?jid=0191"])
async def test_every_link_to_a_build_gives_one_locator(site, rest):
    ref = site.ci.claim(REPO, status(LINK + rest, Outcome.PENDING))
    assert ref.locator == f"ci/9/{SHA}"


@pytest.mark.parametrize(
    "link",
    [
        None,
        "https://buildkite.com/acme-2/ci/builds/9",
        "https://buildkite.com/acme/ci/builds/9x",
        "https://buildkite.com/acme/ci",
        "https://buildkite.com/acme/ci%2Fx/builds/9",
        "https://buildkite.com/acme/ci/builds/9/../../../../other/ci/builds/9",
        "http://buildkite.com/acme/ci/builds/9",
        "https://buildkite.com.other.test/acme/ci/builds/9",
    ],
)
async def test_other_links_are_not_claimed(site, link):
    assert site.ci.claim(REPO, status(link)) is None


def failed(code, **fields):
    return {"state": "failed", "exit_status": code, **fields}


JOBS = {
    "passed": ({"state": "passed", "exit_status": 0}, "passed", None, False),
    "failed": (failed(2), "failed", "Buildkite job exited with status 2", False),
    "lost": (failed(-1), "failed", "Buildkite agent lost (exit status -1)", True),
    "killed": (
        failed(-1, signal="SIGSEGV"),
        "failed",
        "Buildkite job exited with status -1",
        False,
    ),
    "stopped": (failed(-1, signal_reason="agent_stop"), "failed", "Buildkite agent stopped", True),
    "timed out": (
        failed(-1, state="timed_out", signal_reason="cancel"),
        "failed",
        "Buildkite job timed out",
        True,
    ),
    "expired": (
        {"state": "expired"},
        "failed",
        "Buildkite job expired before an agent took it",
        True,
    ),
    "cancelled": (failed(-1, state="canceled"), "cancelled", None, False),
    "broken": ({"state": "broken"}, "skipped", None, False),
    "blocked": ({"state": "blocked"}, "skipped", None, False),
    "after a failure": ({"state": "waiting_failed"}, "skipped", None, False),
    "never reached": ({"state": "waiting"}, "skipped", None, False),
}


@pytest.mark.parametrize(("listed", "outcome", "line", "cut_short"), JOBS.values(), ids=JOBS)
async def test_jobs_and_their_notes(site, listed, outcome, line, cut_short):
    run = await fetch(site, listed)
    (job,) = run.jobs
    notes = await site.ci.notes(REPO, run.ref, job)
    assert (job.outcome, notes.lines, notes.cut_short) == (
        outcome,
        (line,) if line else (),
        cut_short,
    )
    assert len(site.requests) == 1


RUNNING = {"state": "running"}
BUILDS = {
    "failing": ({"state": "failing"}, [failed(1), RUNNING], "pending"),
    "between steps": (RUNNING, [{"state": "waiting"}], "pending"),
    "just retried": ({}, [{"state": "scheduled"}], "pending"),
    "blocked, as passed": ({"state": "passed", "blocked": True}, [{"state": "blocked"}], "passed"),
    "blocked, as running": ({**RUNNING, "blocked": True}, [failed(1, soft_failed=True)], "passed"),
    "blocked, as failing": ({"state": "failing", "blocked": True}, [failed(1)], "failed"),
    "blocked, but at work": ({**RUNNING, "blocked": True}, [RUNNING], "pending"),
    "cancelled": ({"state": "canceled"}, [{"state": "canceling"}], "cancelled"),
    "skipped for a newer one": ({"state": "skipped"}, [], "skipped"),
}


@pytest.mark.parametrize(("fields", "jobs", "outcome"), BUILDS.values(), ids=BUILDS)
async def test_when_a_build_has_ended(site, fields, jobs, outcome):
    assert (await fetch(site, *jobs, **fields)).outcome == outcome


def pull(repository):
    return {"pull_request": {"id": "7", "repository": f"https://github.com/{repository}.git"}}


HEADS = {
    "our branch": ({}, (Trigger.BRANCH, None, "main", None)),
    "our pull request": (pull("Acme/kernels"), (Trigger.PULL, None, "main", 7)),
    "a fork": ({**pull("kim/k"), "branch": "kim:main"}, (Trigger.PULL, "kim", "main", 7)),
    "a fork without a prefix": (pull("kim/k"), (Trigger.PULL, "kim", "main", 7)),
    "a fork's branch alone": ({"branch": "kim:main"}, (Trigger.PULL, "kim", "main", None)),
    "a merge queue": (
        {"branch": "gh-readonly-queue/main/pr-7-ab12"},
        (Trigger.MERGE_QUEUE, None, "gh-readonly-queue/main/pr-7-ab12", 7),
    ),
}


@pytest.mark.parametrize(("fields", "expected"), HEADS.values(), ids=HEADS)
async def test_what_a_build_tests(site, fields, expected):
    run = await fetch(site, **fields)
    assert (run.trigger, run.fork, run.branch, run.pull) == expected
    assert run.builds_head == (run.trigger is Trigger.PULL)


async def test_names_are_distinct_and_outlast_a_retry(site):
    run = await fetch(
        site,
        {"name": ":nvidia: Kernels", "parallel_group_index": 1},
        {"name": ":nvidia: Kernels", "parallel_group_index": 0},
        {"name": ":nvidia: Kernels", "parallel_group_index": 1, "retried_in_job_id": "j0"},
        {"name": "std::sort"},
        {"name": "std::sort"},
        {"name": None, "command": "make\ntest"},
        pipeline={**BUILD["pipeline"], "visibility": "public"},
    )
    assert [(job.id, job.name, job.attempt) for job in run.jobs] == [
        ("j1", "Kernels (shard 1)", 1),
        ("j2", "Kernels (shard 2)", 1),
        ("j0", "Kernels (shard 2)", 2),
        ("j3", "std::sort", 1),
        ("j4", "std::sort (2)", 1),
        ("j5", "make test", 1),
    ]


async def test_the_pool_is_the_queue(site):
    run = await fetch(site, {"agent_query_rules": ["os=linux", "queue=gpu_1"]}, {})
    assert [job.pool for job in run.jobs] == ["gpu_1", "default"]


@pytest.mark.parametrize(
    "fields", [{"commit": OTHER_SHA}, {"pipeline": {"repository": "git@github.com:acme/secret"}}]
)
async def test_a_build_of_something_else_is_neither_read_nor_rerun(site, fields):
    run = await fetch(site, failed(1))
    with pytest.raises(RefusedError, match="build of another"):
        await fetch(site, failed(1), **fields)
    with pytest.raises(RefusedError, match="build of another"):
        await site.ci.rerun(REPO, run, run.jobs)
    assert site.writes == []
