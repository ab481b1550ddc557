"""The permissions and events that the App needs, and its registration from a manifest.

https://docs.github.com/en/apps/sharing-github-apps/registering-a-github-app-from-a-manifest
"""

import re
from collections.abc import Mapping
from http import HTTPStatus

import aiohttp
from pydantic import Field
from yarl import URL

from bot.github.payloads import Shape
from bot.github.sign_in import web_url
from bot.github.transport import Request, Transport
from bot.models.errors import RefusedError, UnavailableError

PERMISSIONS = {
    "actions": "write",  # To read logs and artifacts, rerun jobs and start `sanitize`.
    "checks": "read",  # To read annotations, which report timeouts and lost runners.
    "contents": "read",  # To read the config file and CODEOWNERS, and to compare commits.
    "issues": "write",
    "metadata": "read",
    "pull_requests": "write",  # To comment on pull requests and react to comments.
    "statuses": "read",  # To learn of Jenkins and Buildkite builds.
}
# GitHub always sends `installation` and `installation_repositories`, so they are not listed.
EVENTS = (
    "issue_comment",
    "issues",
    "pull_request",
    "repository",
    "status",
    "workflow_job",
    "workflow_run",
)
# Only the check needs these, and an installation that lacks them does all the rest.
CHECK_PERMISSIONS = {
    "checks": "write",
    "merge_queues": "read",  # To hear when a merge queue wants the check, or no longer does.
    "statuses": "write",  # A ruleset can name only an App that has this as a check's source.
}
CHECK_EVENTS = ("check_run", "check_suite", "merge_group")
WEBHOOK_PATH = "/webhooks/github"
SIGN_IN_PATH = "/auth/callback"
MAX_NAME_CHARS = 34
_LEVELS = {"read": 1, "write": 2, "admin": 3}


class NewApp(Shape):
    """An App that has just been registered. GitHub shows its secrets only once."""

    id: int
    pem: str = Field(repr=False)
    html_url: str = ""
    webhook_secret: str | None = Field(default=None, repr=False)
    client_id: str | None = None
    client_secret: str | None = Field(default=None, repr=False)


def manifest(*, name: str, url: str, redirect_url: str, public: bool) -> dict[str, object]:
    return {
        "name": name,
        "description": "Says what broke in GPU CI, whose fault it is, and whether to rerun.",
        "url": url,
        "hook_attributes": {"url": url + WEBHOOK_PATH, "active": True},
        "callback_urls": [url + SIGN_IN_PATH],
        "redirect_url": redirect_url,
        "public": public,
        "default_permissions": PERMISSIONS | CHECK_PERMISSIONS,
        "default_events": (*EVENTS, *CHECK_EVENTS),
    }


def missing_permissions(granted: Mapping[str, str], wanted: Mapping[str, str]) -> list[str]:
    return [
        f"{name}: {level}"
        for name, level in wanted.items()
        if _LEVELS.get(granted.get(name, ""), 0) < _LEVELS[level]
    ]


def form_url(api_url: str, *, org: str | None, state: str) -> URL:
    """Return the address to which the browser posts the manifest."""
    owner = web_url(api_url) / "organizations" / org if org else web_url(api_url)
    return (owner / "settings/apps/new").with_query(state=state)


async def convert(session: aiohttp.ClientSession, api_url: str, code: str) -> NewApp:
    """Exchange the browser's code for the new App. A code works once, within an hour."""
    url = URL(api_url) / "app-manifests" / code / "conversions"
    request = Request(method="POST", route="/app-manifests/{code}/conversions", url=url)
    # Anyone with the code can get the App's key, so no error may quote the request's path.
    try:
        response = await Transport(session, api_url).send(request, None)
    except UnavailableError:
        raise UnavailableError(f"GitHub did not answer at {api_url}.") from None
    if response.status in (HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY):
        raise RefusedError("GitHub does not know that code: it has been used, or is an hour old.")
    try:
        return NewApp.model_validate_json(response.body)
    except ValueError:
        raise UnavailableError(f"GitHub answered {response.status}, and with no App.") from None


def is_code(text: str) -> bool:
    return re.fullmatch(r"[\w-]+", text, re.ASCII) is not None
