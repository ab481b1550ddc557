"""The stand-in's state, which the API's endpoints read and change."""

import secrets

from bot.demo.github.auth import PERSON, WORKFLOW, Auth
from bot.demo.github.faults import Call, Faults
from bot.demo.github.repos import FakeRepo
from bot.demo.github.storage import Storage
from bot.demo.github.world import World


class GitHubState:
    def __init__(self, *, web_url: str, rate_limit: int, clock_ahead: float) -> None:
        self.world = World(
            webhook_secret=secrets.token_hex(16), web_url=web_url, clock_ahead=clock_ahead
        )
        self.app = self.world.app
        self.clock = self.world.clock
        self.wall_clock = self.world.wall_clock
        self.webhooks = self.world.webhooks
        self.auth = Auth(self.app, rate_limit, self.wall_clock)
        self.date_error = 0.0
        """How many seconds the `Date` header is off by, as when a proxy writes it."""
        self.faults = Faults()
        self.storage = Storage()
        self.calls: list[Call] = []
        """Every request to the API, in order."""
        self.repos: list[FakeRepo] = []

    def visible_to(self, installation: int | None) -> list[FakeRepo]:
        """Return the repositories that an installation, a token or the App (None) can reach."""
        if installation in (PERSON, WORKFLOW):
            return self.repos
        installed = [repo for repo in self.repos if repo.installed]
        return [repo for repo in installed if installation in (None, repo.installation)]
