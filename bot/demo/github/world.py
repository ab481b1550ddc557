"""What all of the stand-in's repositories share."""

import itertools
import zlib
from dataclasses import dataclass, field

from bot.demo.github.clock import Clock, WallClock
from bot.demo.github.webhooks import Json, Webhooks

MAINTAINER = "maintainer"
"""This user is an admin of every repository, and acts wherever a script names nobody else."""


class RefusalError(Exception):
    """The API refuses the request with this status, message and headers."""

    def __init__(self, status: int, message: str = "Not Found", **headers: str) -> None:
        super().__init__(message)
        self.status = status
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}


@dataclass(kw_only=True)
class App:
    """The GitHub App as it is registered. Take a permission away to see calls refused."""

    id: int = 4242
    slug: str = "warpwatch"
    permissions: dict[str, str] = field(
        default_factory=lambda: {
            "actions": "write",
            "checks": "write",
            "contents": "read",
            "issues": "write",
            "merge_queues": "read",
            "metadata": "read",
            "pull_requests": "write",
            "statuses": "write",
        }
    )
    events: list[str] = field(
        default_factory=lambda: [
            "check_run",
            "check_suite",
            "issue_comment",
            "issues",
            "merge_group",
            "pull_request",
            "repository",
            "status",
            "workflow_job",
            "workflow_run",
        ]
    )

    @property
    def login(self) -> str:
        return f"{self.slug}[bot]"


class World:
    def __init__(self, *, webhook_secret: str, web_url: str, clock_ahead: float = 0) -> None:
        self.app = App()
        self.wall_clock = WallClock(clock_ahead)
        self.clock = Clock(self.wall_clock)
        self.webhooks = Webhooks(webhook_secret, self.wall_clock)
        self.web_url = web_url
        self.api_url = ""
        self.is_enterprise_server = False
        self._ids = itertools.count(5_000_000_001)  # Like real ids, these do not fit in 32 bits.

    def new_id(self) -> int:
        return next(self._ids)

    def user(self, login: str) -> Json:
        return {
            "login": login,
            "id": zlib.crc32(login.encode()),
            "type": "Bot" if login.endswith("[bot]") else "User",
            "html_url": f"{self.web_url}/{login}",
        }

    def app_json(self) -> Json:
        return {
            "id": self.app.id,
            "slug": self.app.slug,
            "name": self.app.slug.title(),
            "html_url": f"{self.web_url}/apps/{self.app.slug}",
            "permissions": self.app.permissions,
            "events": self.app.events,
        }

    def installation_json(self, installation: int, owner: str) -> Json:
        return {
            "id": installation,
            "app_id": self.app.id,
            "app_slug": self.app.slug,
            "account": self.user(owner),
            "repository_selection": "selected",
            "permissions": self.app.permissions,
            "events": self.app.events,
            "suspended_at": None,
        }
