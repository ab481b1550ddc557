"""What the App asks for, and registering it from a manifest.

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
    "actions": "write",  # logs and artifacts; reruns and `sanitize`
    "checks": "read",  # annotations, which tell of time-outs and lost runners
    "contents": "read",  # the config file, CODEOWNERS, comparing commits
    "issues": "write",
    "metadata": "read",
    "pull_requests": "write",  # comments and reactions on them
    "statuses": "read",  # Jenkins and Buildkite
}
# `installation` and `installation_repositories` always come, and cannot be asked for.
EVENTS = (
    "issue_comment",
    "issues",
    "pull_request",
    "repository",
    "status",
    "workflow_job",
    "workflow_run",
)
WEBHOOK_PATH = "/webhooks/github"
SIGN_IN_PATH = "/auth/callback"
MAX_NAME_CHARS = 34
_LEVELS = {"read": 1, "write": 2, "admin": 3}


class NewApp(Shape):
    """GitHub shows these secrets only once."""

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
        "default_permissions": PERMISSIONS,
        "default_events": EVENTS,
    }


def missing_permissions(granted: Mapping[str, str]) -> list[str]:
    return [
        f"{name}: {level}"
        for name, level in PERMISSIONS.items()
        if _LEVELS.get(granted.get(name, ""), 0) < _LEVELS[level]
    ]


def form_url(api_url: str, *, org: str | None, state: str) -> URL:
    """Where a browser posts the manifest."""
    owner = web_url(api_url) / "organizations" / org if org else web_url(api_url)
    return (owner / "settings/apps/new").with_query(state=state)


async def convert(session: aiohttp.ClientSession, api_url: str, code: str) -> NewApp:
    """Exchange the code that GitHub gave the browser. It works once, within an hour."""
    url = URL(api_url) / "app-manifests" / code / "conversions"
    request = Request(method="POST", route="/app-manifests/{code}/conversions", url=url)
    # The code is as good as the key, so no error may quote the call.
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
