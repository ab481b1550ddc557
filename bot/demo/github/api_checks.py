"""Endpoints that write check runs and commit statuses."""

from bot.demo.github.auth import PERSON
from bot.demo.github.checks import FakeCheck
from bot.demo.github.repos import FakeRepo
from bot.demo.github.routing import ApiRequest, ApiResponse, Routes, found
from bot.demo.github.world import RefusalError

MAX_DESCRIPTION = 140

routes = Routes()


@routes.repo("GET", "/commits/{sha}/check-runs", "checks")
def list_checks(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    """List the latest check run of each name, as the default filter does."""
    latest = {each.name: each for each in repo.checks if each.sha == request.path["sha"]}
    named = [c for c in latest.values() if request.query.get("check_name") in (None, c.name)]
    return request.page(named, FakeCheck.json, key="check_runs")


@routes.repo("POST", "/check-runs", "checks")
def create_check(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    if request.installation == PERSON:
        raise RefusalError(403, "You must authenticate via a GitHub App.")
    body, world = request.body, repo.world
    sha = _commit(repo, body["head_sha"])
    check = FakeCheck(id=world.new_id(), app=world.app.id, name=body["name"], sha=sha)
    check.update(body)
    repo.checks.append(check)
    return ApiResponse(check.json(), 201)


@routes.repo("PATCH", "/check-runs/{id}", "checks")
def update_check(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    check = found(next((each for each in repo.checks if each.id == request.number("id")), None))
    check.update(request.body)
    return ApiResponse(check.json())


@routes.repo("POST", "/statuses/{sha}", "statuses")
def create_status(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    body, sha = request.body, _commit(repo, request.path["sha"])
    if len(body.get("description", "")) > MAX_DESCRIPTION:
        raise RefusalError(422, "Validation Failed: description is too long")
    event = repo.add_status(
        sha, body["context"], body["state"], body.get("target_url"), body.get("description")
    )
    repo.send_soon("status", event)
    return ApiResponse(repo.statuses[sha][0], 201)


def _commit(repo: FakeRepo, sha: str) -> str:
    if sha not in repo.git.commits:
        raise RefusalError(422, f"No commit found for SHA: {sha}")
    return sha
