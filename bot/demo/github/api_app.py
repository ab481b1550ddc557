"""Endpoints about the App, its installations and its deliveries."""

from datetime import UTC, datetime

from bot.demo.github.auth import PERSON
from bot.demo.github.clock import stamp
from bot.demo.github.repos import FakeRepo
from bot.demo.github.routing import Ask, Reply, Routes, found
from bot.demo.github.webhooks import Attempt, Json
from bot.demo.github.world import MAINTAINER, RefusalError

routes = Routes()


@routes.add("GET", "/app", as_app=True)
def get_app(ask: Ask) -> Reply:
    return Reply(ask.github.world.app_json())


@routes.add("GET", "/user", as_app=False)
def get_user(ask: Ask) -> Reply:
    if ask.installation != PERSON:
        raise RefusalError(403, "Resource not accessible by integration")
    return Reply(ask.github.world.user(MAINTAINER))


@routes.add("GET", "/app/installations", as_app=True)
def list_installations(ask: Ask) -> Reply:
    owners = {repo.installation: repo.owner for repo in ask.github.visible_to(None)}
    return ask.page(list(owners.items()), lambda each: ask.github.world.installation_json(*each))


@routes.repo("GET", "/installation", None)
def get_installation(ask: Ask, repo: FakeRepo) -> Reply:
    return Reply(repo.world.installation_json(repo.installation, repo.owner))


@routes.add("POST", "/app/installations/{id}/access_tokens", as_app=True)
def create_token(ask: Ask) -> Reply:
    if not ask.github.visible_to(ask.number("id")):
        raise RefusalError(404)
    token, expiry = ask.github.auth.issue(ask.number("id"))
    return Reply({"token": token, "expires_at": stamp(datetime.fromtimestamp(expiry, UTC))}, 201)


@routes.add("GET", "/installation/repositories", as_app=False)
def list_repositories(ask: Ask) -> Reply:
    return ask.page(ask.github.visible_to(ask.installation), FakeRepo.json, key="repositories")


@routes.add("GET", "/app/hook/config", as_app=True)
def get_hook(ask: Ask) -> Reply:
    url = found(ask.github.webhooks.url)
    return Reply({"url": url, "content_type": "json", "secret": "********", "insecure_ssl": "0"})


@routes.add("GET", "/app/hook/deliveries", as_app=True)
def list_deliveries(ask: Ask) -> Reply:
    """Newest first, paged by a cursor."""
    status, cursor = ask.query.get("status"), ask.query.get("cursor")
    attempts = [
        attempt
        for attempt in reversed(ask.github.webhooks.attempts)
        if (status is None or attempt.succeeded == (status == "success"))
        and (cursor is None or attempt.id <= int(cursor))
    ]
    reply = Reply([_attempt_json(attempt) for attempt in attempts[: ask.page_size]])
    if len(attempts) > ask.page_size:
        following = ask.url.update_query(cursor=attempts[ask.page_size].id)
        reply.headers["Link"] = f'<{following}>; rel="next"'
    return reply


@routes.add("POST", "/app/hook/deliveries/{id}/attempts", as_app=True)
def redeliver(ask: Ask) -> Reply:
    webhooks, wanted = ask.github.webhooks, ask.number("id")
    attempt = found(next((each for each in webhooks.attempts if each.id == wanted), None))
    webhooks.redeliver_soon(attempt.event)
    return Reply({}, 202)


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
