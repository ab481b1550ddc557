"""What a handler works with: the database, the outside services, and one repository."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

import structlog
from cachetools import LRUCache

from bot.ci.jenkins.visibility import Visitor
from bot.ci.job_reader import JobReader
from bot.ci.protocol import CISystem
from bot.config import CONFIG_PATH, Config, ConfigError, Mode, parse_config
from bot.github.app import GitHubApp
from bot.github.repo import RepoClient
from bot.history import repos
from bot.history.database import Database
from bot.history.runs import latest_activity
from bot.history.tables import RepoRow
from bot.logs.secrets import redact
from bot.models.comment import Place
from bot.models.decisions import OBSERVING
from bot.models.errors import RefusedError
from bot.models.privacy import SYSTEMS_WITH_PRIVATE_LOGS
from bot.models.repos import Repo
from bot.models.runs import RunRef
from bot.models.text import plain
from bot.reading.child import Readers
from bot.service.repos import save_hinted

if TYPE_CHECKING:  # Slack's library is loaded only when Slack is turned on.
    from bot.slack.client import Slack

CACHED_PLACES = 4096

log = structlog.get_logger()


class UninstalledError(Exception):
    """The App has been removed from the repository, so its work is dropped."""


@dataclass(frozen=True, kw_only=True)
class Context:
    db: Database
    github: GitHubApp
    systems: Mapping[str, CISystem]
    readers: Readers
    slack: "Slack | None" = None
    url: str | None = None
    """The dashboard's public address."""
    places: LRUCache[Hashable, Place | None] = field(
        default_factory=lambda: LRUCache(CACHED_PLACES)
    )
    """Where the kernels whose reports name no file were found, or None where the search failed."""
    unpublished: frozenset[str] = SYSTEMS_WITH_PRIVATE_LOGS
    """The CI systems whose private logs may not be quoted in public repositories."""
    visitors: Mapping[str, Visitor] = field(default_factory=dict)
    """By CI system, what tries a log without our credentials."""

    async def project(self, repo_id: int, *, refresh: bool = False) -> "Project":
        """Load a repository and its config. `refresh` rereads the config from GitHub."""
        async with self.db.read() as session:
            row = await session.get(RepoRow, repo_id)
        if row is None or row.removed_at is not None:
            raise UninstalledError
        repo = repos.as_repo(row)
        source, error = row.config, row.config_error
        if refresh or (source is None and error is None):
            source, error = await self._fetch_config(repo, last_good=source)
            if (source, error) != (row.config, row.config_error):
                async with self.db.write() as session:
                    await repos.save_config(session, repo.id, config=source, error=error)
        return Project(ctx=self, repo=repo, config=stored_config(source), config_error=error)

    async def project_of(self, repo: Repo, *, ask: bool = False) -> "Project":
        """Load the repository of an event, which may be new to us, renamed or transferred.

        With `ask`, GitHub is asked even if the event agrees with what we know.
        """
        async with self.db.read() as session:
            row = await session.get(RepoRow, repo.id)
        if row and row.removed_at and row.installation == repo.installation:
            raise UninstalledError
        if ask or row is None or repos.as_repo(row) != repo:
            await save_hinted(self.db, self.github, repo, repos.as_repo(row) if row else None)
        return await self.project(repo.id)

    async def _fetch_config(
        self, repo: Repo, *, last_good: bytes | None
    ) -> tuple[bytes | None, str | None]:
        try:
            source = await self.github.repo(repo).code.file(CONFIG_PATH) or b""
            stored_config(source)
        except (ConfigError, RefusedError) as error:
            problem = redact(str(error))
            log.warning("config file not used", repo=repo.name, problem=problem)
            return last_good, problem
        return source, None


@lru_cache(maxsize=256)
def stored_config(source: bytes | None) -> Config:
    """Parse a stored config file. A repository with no valid file yet is only observed."""
    return Config(mode=Mode.OBSERVE) if source is None else parse_config(source)


async def refuse_if_observing(db: Database, repo: Repo) -> None:
    """Refuse a write under `mode: observe`. Every client calls this, in case a handler forgets."""
    async with db.read() as session:
        row = await session.get(RepoRow, repo.id)
    if stored_config(row.config if row else None).mode is not Mode.ACTIVE:
        raise RefusedError(plain(OBSERVING))


@dataclass(frozen=True, kw_only=True)
class Project:
    ctx: Context
    repo: Repo
    config: Config
    config_error: str | None = None

    @property
    def db(self) -> Database:
        return self.ctx.db

    @property
    def github(self) -> RepoClient:
        return self.ctx.github.repo(self.repo)

    @property
    def writes_enabled(self) -> bool:
        return self.config.mode is Mode.ACTIVE

    @property
    def lock(self) -> str:
        """The lock for transactions that read and then change the repository's data."""
        return f"repo:{self.repo.id}"

    @property
    def dashboard(self) -> str | None:
        return self.ctx.url and f"{self.ctx.url}/repos/{self.repo.name}"

    def job_reader(self, ref: RunRef) -> JobReader:
        system = self.ctx.systems[ref.system]
        return JobReader(system, self.ctx.readers, self.repo, ref, self.config.signatures)

    async def now(self) -> datetime:
        """Return the time of the latest CI activity, so that a backfill and a live run agree."""
        async with self.db.read() as session:
            return await latest_activity(session, self.repo.id) or datetime.now(UTC)
