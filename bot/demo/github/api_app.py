"""Endpoints about the App, its installations and its deliveries."""

from datetime import UTC, datetime

from bot.demo.github.auth import PERSON
from bot.demo.github.clock import stamp
from bot.demo.github.repos import FakeRepo
from bot.demo.github.routing import ApiRequest, ApiResponse, Routes, found
from bot.demo.github.webhooks import Attempt, Json
from bot.demo.github.world import MAINTAINER, RefusalError

# A delivery that got no answer has the status 0, which neither filter lists.
_STATUSES = {"success": range(200, 400), "failure": range(400, 600)}

routes = Routes()


@routes.add("GET", "/app", as_app=True)
def get_app(request: ApiRequest) -> ApiResponse:
    return ApiResponse(request.github.world.app_json())


@routes.add("GET", "/user", as_app=False)
def get_user(request: ApiRequest) -> ApiResponse:
    if request.installation != PERSON:
        raise RefusalError(403, "Resource not accessible by integration")
    return ApiResponse(request.github.world.user(MAINTAINER))


@routes.add("POST", "/graphql", as_app=False)
def get_viewer(request: ApiRequest) -> ApiResponse:
    return ApiResponse({"data": {"viewer": {"login": request.login}}})


@routes.add("GET", "/app/installations", as_app=True)
def list_installations(request: ApiRequest) -> ApiResponse:
    owners = {repo.installation: repo.owner for repo in request.github.visible_to(None)}
    return request.page(
        list(owners.items()), lambda each: request.github.world.installation_json(*each)
    )


@routes.repo("GET", "/installation", None)
def get_installation(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return ApiResponse(repo.world.installation_json(repo.installation, repo.owner))


@routes.add("POST", "/app/installations/{id}/access_tokens", as_app=True)
def create_token(request: ApiRequest) -> ApiResponse:
    if not request.github.visible_to(request.number("id")):
        raise RefusalError(404)
    token, expiry = request.github.auth.issue(request.number("id"))
    minted = {"token": token, "expires_at": stamp(datetime.fromtimestamp(expiry, UTC))}
    return ApiResponse(minted | {"permissions": request.github.app.permissions}, 201)


@routes.add("GET", "/installation/repositories", as_app=False)
def list_repositories(request: ApiRequest) -> ApiResponse:
    return request.page(
        request.github.visible_to(request.installation), FakeRepo.json, key="repositories"
    )


@routes.add("GET", "/app/hook/config", as_app=True)
def get_hook(request: ApiRequest) -> ApiResponse:
    url = found(request.github.webhooks.url)
    return ApiResponse(
        {"url": url, "content_type": "json", "secret": "********", "insecure_ssl": "0"}
    )


@routes.add("GET", "/app/hook/deliveries", as_app=True)
def list_deliveries(request: ApiRequest) -> ApiResponse:
    """List the deliveries, newest first, in pages that are linked by a cursor."""
    status, cursor = request.query.get("status"), request.query.get("cursor")
    attempts = [
        attempt
        for attempt in reversed(request.github.webhooks.attempts)
        if (status is None or attempt.status in _STATUSES[status])
        and (cursor is None or attempt.id <= int(cursor))
    ]
    response = ApiResponse([_attempt_json(attempt) for attempt in attempts[: request.page_size]])
    if len(attempts) > request.page_size:
        following = request.url.update_query(cursor=attempts[request.page_size].id)
        response.headers["Link"] = f'<{following}>; rel="next"'
    return response


@routes.add("POST", "/app/hook/deliveries/{id}/attempts", as_app=True)
def redeliver(request: ApiRequest) -> ApiResponse:
    webhooks, wanted = request.github.webhooks, request.number("id")
    attempt = found(next((each for each in webhooks.attempts if each.id == wanted), None))
    webhooks.redeliver_soon(attempt.event)
    return ApiResponse({}, 202)


def _attempt_json(attempt: Attempt) -> Json:
    payload = attempt.event.payload
    failure = f"Invalid HTTP Response: {attempt.status}" if attempt.status else "timed out"
    return {
        "id": attempt.id,
        "guid": attempt.event.guid,
        "delivered_at": stamp(attempt.at),
        "redelivery": attempt.redelivery,
        "duration": round(attempt.seconds, 2),
        "status": "OK" if attempt.succeeded else failure,
        "status_code": attempt.status,
        "event": attempt.event.name,
        "action": attempt.event.action,
        "installation_id": payload.get("installation", {}).get("id"),
        "repository_id": payload.get("repository", {}).get("id"),
    }
