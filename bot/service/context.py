"""What a handler works with: the database, the outside services, and one repository."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from cachetools import LRUCache, TTLCache

from bot.ci.jenkins.visibility import Visitor
from bot.ci.job_reader import JobReader
from bot.ci.protocol import CISystem
from bot.config import Config
from bot.github.app import GitHub, GitHubApp
from bot.github.repo import RepoClient
from bot.history import repos
from bot.history.config import state_of
from bot.history.database import Database
from bot.history.runs import latest_activity
from bot.history.tables import RepoRow
from bot.models.backfill import BackfillPace
from bot.models.comment import Place
from bot.models.config import ConfigState, Mode
from bot.models.privacy import SYSTEMS_WITH_PRIVATE_LOGS
from bot.models.repos import Repo
from bot.models.runs import Run, RunRef, Status
from bot.models.text import Text
from bot.reading.child import Readers
from bot.service.config.files import ConfigFiles, config_in_force
from bot.service.config.mode import store_config, turned_active_at, why_observing
from bot.service.repos import repo_lock, save_hinted

if TYPE_CHECKING:  # Slack's library is loaded only when Slack is turned on.
    from bot.slack.client import Slack

CACHED_PLACES = 4096
CACHED_HANGS = 4096
HUNG_SECONDS = 300  # A failed run is assessed several times within this.


class UninstalledError(Exception):
    """The App has been removed from the repository, so its work is dropped."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What all the work in a process shares."""

    db: Database
    github: GitHub
    systems: Mapping[str, CISystem]
    readers: Readers
    slack: "Slack | None" = None
    url: str | None = None
    """The dashboard's public address."""
    mode: Mode = Mode.ACTIVE
    """The operator's `WARPWATCH_MODE`."""
    is_live: bool = True
    """False for a command that only learns beside a server, whose mode may be another."""
    backfill_pace: BackfillPace = field(default_factory=BackfillPace)
    config_files: ConfigFiles = field(default_factory=ConfigFiles)
    places: LRUCache[Hashable, Place | None] = field(
        default_factory=lambda: LRUCache(CACHED_PLACES)
    )
    """Where the kernels whose reports name no file were found, or None where the search failed."""
    hung: TTLCache[Hashable, bool] = field(
        default_factory=lambda: TTLCache(CACHED_HANGS, HUNG_SECONDS)
    )
    """The requests for optional evidence that have lately timed out, and are not made again."""
    stalls: TTLCache[tuple[int, RunRef], int] = field(
        default_factory=lambda: TTLCache(CACHED_HANGS, HUNG_SECONDS)
    )
    """How many jobs of each repository's run have lately been too slow for the short time limit."""
    unpublished: frozenset[str] = SYSTEMS_WITH_PRIVATE_LOGS
    """The CI systems whose private logs may not be quoted in public repositories."""
    unstored: frozenset[str] = frozenset()
    """Those whose text may not even be stored for a public repository, as its history is public."""
    visitors: Mapping[str, Visitor] = field(default_factory=dict)
    """For each CI system, the client that tests whether a log can be read without credentials."""
    own_workflow: str | None = None
    """The file of the workflow that is running us, whose runs are not the repository's CI."""

    @property
    def app(self) -> GitHubApp:
        """GitHub as the App, for the work on installations and deliveries."""
        if not isinstance(self.github, GitHubApp):
            raise TypeError("this work needs the App, and we have only a token")
        return self.github

    def is_own_run(self, run: Run) -> bool:
        return bool(self.own_workflow) and run.workflow_file == self.own_workflow

    async def project(
        self, repo_id: int, *, refresh: bool = False, urgent: bool = True
    ) -> "Project":
        """Load a repository and its config. `refresh` rereads the config from GitHub.

        Unless that is `urgent`, a recent look at the owner's file will do.
        """
        async with self.db.read() as session:
            row = await session.get(RepoRow, repo_id)
        if row is None or row.removed_at is not None:
            raise UninstalledError
        repo, known = repos.as_repo(row), state_of(row)
        state = known
        if refresh or known.is_unread:
            state = await self.config_files.read(self.github, repo, known, urgent=urgent)
        reason = why_observing(self.mode, state)
        switched = self.is_live and bool(reason) != row.observing
        if state != known or switched:
            observing = bool(reason) if self.is_live else None
            active_at = await turned_active_at(self.github, repo, state, over=known)
            if not await store_config(
                self.db, repo.id, state, over=known, observing=observing, active_at=active_at
            ):
                return await self.project(repo_id, refresh=refresh)
        config = config_in_force(state, repo)
        return Project(ctx=self, repo=repo, config=config, config_state=state, observing=reason)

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


@dataclass(frozen=True, kw_only=True)
class Project:
    """A repository with its config, as loaded for one piece of work."""

    ctx: Context
    repo: Repo
    config: Config
    config_state: ConfigState = field(default_factory=ConfigState)
    observing: Text = ()
    """Why nothing may be written, if that is so."""
    hangs: Counter[str] = field(default_factory=Counter, compare=False)
    """How often each kind of optional evidence has timed out during this piece of work."""
    missed: set[str] = field(default_factory=set, compare=False)
    """The kinds of optional evidence that GitHub has failed to give this piece of work."""
    strangers: dict[str, bool | None] = field(default_factory=dict, compare=False)
    """Whether each author that this piece of work has asked about is a stranger."""

    @property
    def db(self) -> Database:
        return self.ctx.db

    @property
    def github(self) -> RepoClient:
        return self.ctx.github.repo(self.repo)

    @property
    def writes_enabled(self) -> bool:
        return not self.observing

    @property
    def lock(self) -> str:
        return repo_lock(self.repo.id)

    @property
    def dashboard(self) -> str | None:
        return self.ctx.url and f"{self.ctx.url}/repos/{self.repo.name}"

    def watches(self, run: Run) -> bool:
        """Say whether a run is of a workflow that the config watches, and that is not our own."""
        is_listed = self.config.watches(run.workflow, run.workflow_file)
        return is_listed and not self.ctx.is_own_run(run)

    def claim(self, status: Status) -> RunRef | None:
        """Return the build that a commit status tells of, if we can read its CI system."""
        claims = (system.claim(self.repo, status) for system in self.ctx.systems.values())
        return next(filter(None, claims), None)

    def job_reader(self, ref: RunRef) -> JobReader:
        system, stalls = self.ctx.systems[ref.system], self.ctx.stalls.get((self.repo.id, ref), 0)
        return JobReader(system, self.ctx.readers, self.repo, ref, self.config.signatures, stalls)

    async def now(self) -> datetime:
        """Return the time of the latest CI activity, so that a backfill and a live run agree."""
        async with self.db.read() as session:
            return await latest_activity(session, self.repo.id) or datetime.now(UTC)
