"""Endpoints about runs, jobs, logs, artifacts and reruns."""

import json
import re
from datetime import datetime
from typing import Literal

import yaml

from bot.demo.github.artifacts import FakeArtifact
from bot.demo.github.logs import stored_log
from bot.demo.github.repos import FakeRepo
from bot.demo.github.routing import ApiRequest, ApiResponse, Routes, found
from bot.demo.github.runs import FakeJob, FakeRun
from bot.demo.github.storage import Blob
from bot.demo.github.webhooks import Json
from bot.demo.github.world import RefusalError

LISTING_CAP = 1000
MAX_INPUTS = 25

_RUN_NAME = re.compile(r"^run-name: *(.+)$", re.MULTILINE)
_CACHE_MODE = re.compile(rb"^ *cache-mode:", re.MULTILINE)
_INPUT = re.compile(r"\$\{\{ *inputs\.(\w+) *\}\}")

routes = Routes()


@routes.repo("GET", "/actions/runs", "actions")
def list_runs(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return _listing(request, repo.runs)


@routes.repo("GET", "/actions/workflows/{workflow}", "actions")
def get_workflow(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return ApiResponse(_workflow_runs(request, repo)[-1].workflow_json())


@routes.repo("GET", "/actions/workflows/{workflow}/runs", "actions")
def list_workflow_runs(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return _listing(request, _workflow_runs(request, repo))


@routes.repo("GET", "/actions/runs/{run}", "actions")
def get_run(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return ApiResponse(_run(request, repo).json())


@routes.repo("GET", "/actions/runs/{run}/attempts/{attempt}/jobs", "actions")
def list_jobs(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    attempts = dict(enumerate(_run(request, repo).attempts, 1))
    return request.page(found(attempts.get(request.number("attempt"))), FakeJob.json, key="jobs")


@routes.repo("GET", "/actions/jobs/{job}", "actions")
def get_job(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return ApiResponse(_job(request, repo).json())


@routes.repo("GET", "/check-runs/{job}/annotations", "checks")
def list_annotations(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return request.page(_job(request, repo).annotations_json(), dict)


@routes.repo("GET", "/actions/jobs/{job}/logs", "actions")
def get_log(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    """Redirect to the job's log. If there is none, the 404 comes from storage, as on GitHub."""
    job = _job(request, repo)
    if job.run.logs_expired:
        raise RefusalError(410, "Server Error")
    job.log_requests += 1
    result = job.result
    if result is None or result.log is None or job.log_requests <= result.log_delay:
        return _redirect(request, None)
    trickles = job.log_requests <= result.log_delay + result.log_trickles
    return _redirect(
        request, lambda: stored_log(result, job.started_at, job.run.tested), trickles=trickles
    )


@routes.repo("GET", "/actions/runs/{run}/artifacts", "actions")
def list_artifacts(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return _artifacts(request, [_run(request, repo)])


@routes.repo("GET", "/actions/artifacts", "actions")
def list_all_artifacts(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return _artifacts(request, repo.runs, newest_first=True)


@routes.repo("DELETE", "/actions/artifacts/{id}", "actions")
def delete_artifact(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    uploaders = {each.id: (run, each) for run in repo.runs for each in run.artifacts}
    run, artifact = found(uploaders.get(request.number("id")))
    run.artifacts.remove(artifact)
    return ApiResponse(status=204)


@routes.repo("GET", "/actions/artifacts/{id}/zip", "actions")
def get_artifact(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    artifacts = {each.id: each for run in repo.runs for each in run.artifacts}
    artifact = found(artifacts.get(request.number("id")))
    if artifact.expired:
        raise RefusalError(410, "Artifact has expired")
    return _redirect(request, lambda: [artifact.content])


@routes.repo("POST", "/actions/runs/{run}/rerun", "actions")
def rerun_all(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return _rerun(request, _run(request, repo), "all")


@routes.repo("POST", "/actions/runs/{run}/rerun-failed-jobs", "actions")
def rerun_failed(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return _rerun(request, _run(request, repo), "failed")


@routes.repo("POST", "/actions/jobs/{job}/rerun", "actions")
def rerun_job(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    job = _job(request, repo)
    return _rerun(request, job.run, job)


@routes.repo("POST", "/actions/workflows/{workflow}/dispatches", "actions")
def dispatch(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    """Start a run of a workflow, whose file must be in the default branch."""
    file, ref, inputs = (
        request.path["workflow"],
        request.body.get("ref"),
        request.body.get("inputs", {}),
    )
    workflow = found(repo.git.commits[repo.head()].files.get(f".github/workflows/{file}"))
    if repo.world.is_enterprise_server and "return_run_details" in request.body:
        raise RefusalError(422, 'Invalid request.\n\n"return_run_details" is not a permitted key.')
    if repo.world.is_enterprise_server and _CACHE_MODE.search(workflow):
        raise RefusalError(
            422, "Invalid Argument - failed to parse workflow: Unexpected value 'cache-mode'"
        )
    if ref not in repo.git.branches:
        raise RefusalError(422, f"No ref found for: {ref}")
    if len(inputs) > MAX_INPUTS:
        raise RefusalError(422, f"No more than {MAX_INPUTS} inputs are allowed")
    declared = _declared_inputs(workflow)
    if declared and (unknown := [name for name in inputs if name not in declared]):
        raise RefusalError(422, f"Unexpected inputs provided: {json.dumps(unknown)}")
    if unset := [name for name, needed in declared.items() if needed and not inputs.get(name)]:
        raise RefusalError(422, f"Required input '{unset[0]}' not provided")
    name = file.rpartition(".")[0]
    run = FakeRun(repo, ref, workflow=name, event="workflow_dispatch", file=file)
    run.inputs, run.actor = inputs, request.login
    if title := _RUN_NAME.search(workflow.decode()):
        run.run_name = _INPUT.sub(lambda used: str(inputs.get(used[1], "")), title[1])
    repo.send_soon("workflow_run", run.run_event("requested"))
    if not request.body.get("return_run_details"):
        return ApiResponse(status=204)
    return ApiResponse(
        {"workflow_run_id": run.id, "run_url": run.json()["url"], "html_url": run.url}
    )


def _declared_inputs(workflow: bytes) -> dict[str, bool]:
    """Return a workflow's inputs, and whether each is required. YAML reads `on` as true."""
    match yaml.safe_load(workflow):
        case {True: {"workflow_dispatch": {"inputs": dict(inputs)}}}:
            return {name: bool(each.get("required")) for name, each in inputs.items()}
    return {}


def _artifacts(
    request: ApiRequest, runs: list[FakeRun], *, newest_first: bool = False
) -> ApiResponse:
    def shown(pair: tuple[FakeArtifact, FakeRun]) -> Json:
        artifact, run = pair[0], pair[1].json()
        uploader = {key: run[key] for key in ("id", "head_branch", "head_sha")} | {
            "repository_id": run["repository"]["id"],
            "head_repository_id": (run["head_repository"] or {}).get("id"),
        }
        return artifact.json() | {"workflow_run": uploader}

    name = request.query.get("name")
    pairs = [(each, run) for run in runs for each in run.artifacts if name in (None, each.name)]
    pairs.sort(key=lambda pair: pair[0].id, reverse=newest_first)
    return request.page(pairs, shown, key="artifacts")


def _workflow_runs(request: ApiRequest, repo: FakeRepo) -> list[FakeRun]:
    name = request.path["workflow"]
    runs = [run for run in repo.runs if name in (run.file, str(repo.workflow_id(run.file)))]
    return found(runs or None)


def _run(request: ApiRequest, repo: FakeRepo) -> FakeRun:
    wanted = request.number("run")
    return found(next((run for run in reversed(repo.runs) if run.id == wanted), None))


def _job(request: ApiRequest, repo: FakeRepo) -> FakeJob:
    return found(repo.jobs.get(request.number("job")))


def _redirect(request: ApiRequest, blob: Blob | None, *, trickles: bool = False) -> ApiResponse:
    link = request.github.storage.sign(blob, trickles=trickles)
    return ApiResponse(status=302, headers={"Location": link})


def _rerun(
    request: ApiRequest, run: FakeRun, what: Literal["failed", "all"] | FakeJob
) -> ApiResponse:
    run.rerun(what, request.login)
    run.repo.send_soon("workflow_run", run.run_event("in_progress"))
    return ApiResponse({}, 201)


def _listing(request: ApiRequest, runs: list[FakeRun]) -> ApiResponse:
    query = request.query
    matching = [
        run
        for run in sorted(runs, key=lambda run: (run.created_at, run.id), reverse=True)
        if query.get("branch") in (None, run.branch)
        and query.get("event") in (None, run.event)
        and query.get("head_sha") in (None, run.sha)
        and query.get("status")
        in (None, run.conclusion, "completed" if run.conclusion else "in_progress")
        and _within(run.created_at, query.get("created"))
    ]
    left_out: Json = {"pull_requests": []} if query.get("exclude_pull_requests") == "true" else {}
    return request.page(
        matching[:LISTING_CAP],
        lambda run: run.json() | left_out,
        key="workflow_runs",
        total=len(matching),
    )


def _within(moment: datetime, span: str | None) -> bool:
    """Say whether the moment is in a span, which is written `>=START` or `START..END`."""
    if span is None:
        return True
    start, _, end = span.removeprefix(">=").partition("..")
    after_start = datetime.fromisoformat(start) <= moment
    return after_start and (not end or moment <= datetime.fromisoformat(end))
