"""Endpoints about runs, jobs, logs, artifacts and reruns."""

import re
from datetime import datetime
from typing import Literal

from bot.demo.github.jobs import FakeArtifact, FakeJob
from bot.demo.github.logs import stored_log
from bot.demo.github.repos import FakeRepo
from bot.demo.github.routing import Ask, Reply, Routes, found
from bot.demo.github.runs import FakeRun
from bot.demo.github.storage import Blob
from bot.demo.github.world import RefusalError

LISTING_CAP = 1000
MAX_INPUTS = 25

_RUN_NAME = re.compile(r"^run-name: *(.+)$", re.MULTILINE)
_INPUT = re.compile(r"\$\{\{ *inputs\.(\w+) *\}\}")

routes = Routes()


@routes.repo("GET", "/actions/runs", "actions")
def list_runs(ask: Ask, repo: FakeRepo) -> Reply:
    return _listing(ask, repo.runs)


@routes.repo("GET", "/actions/workflows/{workflow}/runs", "actions")
def list_workflow_runs(ask: Ask, repo: FakeRepo) -> Reply:
    name = ask.path["workflow"]
    runs = [run for run in repo.runs if name in (run.file, str(repo.workflow_id(run.file)))]
    return _listing(ask, found(runs or None))


@routes.repo("GET", "/actions/runs/{run}", "actions")
def get_run(ask: Ask, repo: FakeRepo) -> Reply:
    return Reply(_run(ask, repo).json())


@routes.repo("GET", "/actions/runs/{run}/attempts/{attempt}/jobs", "actions")
def list_jobs(ask: Ask, repo: FakeRepo) -> Reply:
    attempts = dict(enumerate(_run(ask, repo).attempts, 1))
    return ask.page(found(attempts.get(ask.number("attempt"))), FakeJob.json, key="jobs")


@routes.repo("GET", "/actions/jobs/{job}", "actions")
def get_job(ask: Ask, repo: FakeRepo) -> Reply:
    return Reply(_job(ask, repo).json())


@routes.repo("GET", "/check-runs/{job}/annotations", "checks")
def list_annotations(ask: Ask, repo: FakeRepo) -> Reply:
    return ask.page(_job(ask, repo).annotations_json(), dict)


@routes.repo("GET", "/actions/jobs/{job}/logs", "actions")
def get_log(ask: Ask, repo: FakeRepo) -> Reply:
    """It is storage that says when there is no log."""
    job = _job(ask, repo)
    if job.run.logs_expired:
        raise RefusalError(410, "Server Error")
    job.log_requests += 1
    result = job.result
    if result is None or result.log is None or job.log_requests <= result.log_delay:
        return _redirect(ask, None)
    return _redirect(ask, lambda: stored_log(result, job.started_at))


@routes.repo("GET", "/actions/runs/{run}/artifacts", "actions")
def list_artifacts(ask: Ask, repo: FakeRepo) -> Reply:
    name = ask.query.get("name")
    artifacts = [each for each in _run(ask, repo).artifacts if name in (None, each.name)]
    return ask.page(artifacts, FakeArtifact.json, key="artifacts")


@routes.repo("GET", "/actions/artifacts/{id}/zip", "actions")
def get_artifact(ask: Ask, repo: FakeRepo) -> Reply:
    artifacts = {each.id: each for run in repo.runs for each in run.artifacts}
    artifact = found(artifacts.get(ask.number("id")))
    if artifact.expired:
        raise RefusalError(410, "Artifact has expired")
    return _redirect(ask, lambda: [artifact.content])


@routes.repo("POST", "/actions/runs/{run}/rerun", "actions")
def rerun_all(ask: Ask, repo: FakeRepo) -> Reply:
    return _rerun(_run(ask, repo), "all")


@routes.repo("POST", "/actions/runs/{run}/rerun-failed-jobs", "actions")
def rerun_failed(ask: Ask, repo: FakeRepo) -> Reply:
    return _rerun(_run(ask, repo), "failed")


@routes.repo("POST", "/actions/jobs/{job}/rerun", "actions")
def rerun_job(ask: Ask, repo: FakeRepo) -> Reply:
    job = _job(ask, repo)
    return _rerun(job.run, job)


@routes.repo("POST", "/actions/workflows/{workflow}/dispatches", "actions")
def dispatch(ask: Ask, repo: FakeRepo) -> Reply:
    """The workflow's file must be in the default branch."""
    file, ref, inputs = ask.path["workflow"], ask.body.get("ref"), ask.body.get("inputs", {})
    workflow = found(repo.git.commits[repo.head()].files.get(f".github/workflows/{file}"))
    if ref not in repo.git.branches:
        raise RefusalError(422, f"No ref found for: {ref}")
    if len(inputs) > MAX_INPUTS:
        raise RefusalError(422, f"No more than {MAX_INPUTS} inputs are allowed")
    name = file.rpartition(".")[0]
    run = FakeRun(repo, ref, workflow=name, event="workflow_dispatch", file=file)
    run.inputs, run.actor = inputs, repo.world.app.login
    if title := _RUN_NAME.search(workflow.decode()):
        run.title = _INPUT.sub(lambda used: str(inputs.get(used[1], "")), title[1])
    repo.send_soon("workflow_run", run.run_event("requested"))
    if not ask.body.get("return_run_details"):
        return Reply(status=204)
    return Reply({"workflow_run_id": run.id, "run_url": run.json()["url"], "html_url": run.url})


def _run(ask: Ask, repo: FakeRepo) -> FakeRun:
    wanted = ask.number("run")
    return found(next((run for run in reversed(repo.runs) if run.id == wanted), None))


def _job(ask: Ask, repo: FakeRepo) -> FakeJob:
    return found(repo.jobs.get(ask.number("job")))


def _redirect(ask: Ask, blob: Blob | None) -> Reply:
    return Reply(status=302, headers={"Location": ask.github.storage.sign(blob)})


def _rerun(run: FakeRun, what: Literal["failed", "all"] | FakeJob) -> Reply:
    run.rerun(what, run.repo.world.app.login)
    run.repo.send_soon("workflow_run", run.run_event("in_progress"))
    return Reply({}, 201)


def _listing(ask: Ask, runs: list[FakeRun]) -> Reply:
    query = ask.query
    matching = [
        run
        for run in sorted(runs, key=lambda run: (run.created_at, run.id), reverse=True)
        if query.get("branch") in (None, run.branch)
        and query.get("event") in (None, run.event)
        and query.get("head_sha") in (None, run.sha)
        and query.get("status") in (None, "completed" if run.conclusion else "in_progress")
        and _within(run.created_at, query.get("created"))
    ]
    return ask.page(matching[:LISTING_CAP], FakeRun.json, key="workflow_runs", total=len(matching))


def _within(moment: datetime, span: str | None) -> bool:
    """`>=START` or `START..END`."""
    if span is None:
        return True
    start, _, end = span.removeprefix(">=").partition("..")
    after_start = datetime.fromisoformat(start) <= moment
    return after_start and (not end or moment <= datetime.fromisoformat(end))
