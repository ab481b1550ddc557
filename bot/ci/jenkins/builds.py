"""A build as Jenkins's own API describes it: what it tested, and how it ended."""

import re
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from typing import Annotated

from pydantic import AliasPath, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from bot.ci.addresses import repository_of
from bot.ci.jenkins.links import PULL_JOB, Address
from bot.models.runs import Outcome

# Without `tree`, Jenkins leaves out the revision and the causes of an interruption.
_REVISION = "revision[hash,pullHash]"
BUILD_TREE = (
    "number,building,result,timestamp,duration,fullDisplayName,"
    f"actions[_class,causes[_class],{_REVISION},remoteUrls,lastBuiltRevision[SHA1,branch[name]]]"
)
_LISTED_BUILDS = 50
JOB_TREE = (
    "inQueue,lastBuild[number],actions[objectUrl],"
    f"builds[number,result,actions[{_REVISION}]]{{0,{_LISTED_BUILDS}}}"
)
QUEUE_TREE = "items[task[url]]"

_BRANCH_PAGE = re.compile(r"https?://[^/]+/[^/]+/[^/]+/(?:tree|pull)/")
_INTERRUPTED = "InterruptedBuildAction"
_RERUN_CAUSES = ("ReplayCause", "RestartDeclarativePipelineCause", "RebuildCause")

# The bounds ensure that every value converts to a date.
Millis = Annotated[int, Field(gt=-(10**13), lt=10**14)]


class Ending(Enum):
    RUNNING = auto()
    PASSED = auto()
    FAILED = auto()
    TIMED_OUT = auto()
    AGENT_LOST = auto()
    CANCELLED = auto()
    """A person or a newer build stopped it."""

    @property
    def outcome(self) -> Outcome:
        return {
            Ending.RUNNING: Outcome.PENDING,
            Ending.PASSED: Outcome.PASSED,
            Ending.CANCELLED: Outcome.CANCELLED,
        }.get(self, Outcome.FAILED)


# Each row has part of the class name of an interruption's cause. The first row that fits is used.
_INTERRUPTIONS = (
    ("UserInterruption", Ending.CANCELLED),
    ("CancelledCause", Ending.CANCELLED),
    ("RemovedNode", Ending.AGENT_LOST),
    ("Timeout", Ending.TIMED_OUT),
    ("FailFast", Ending.FAILED),
)


class JenkinsModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


class _Cause(JenkinsModel):
    kind: str = Field("", alias="_class")


class _Revision(JenkinsModel):
    hash: str | None = None
    pull_hash: str | None = None


class _Checkout(JenkinsModel):
    sha: str = Field("", alias="SHA1")
    branch: str | None = Field(None, validation_alias=AliasPath("branch", 0, "name"))


class _Action(JenkinsModel):
    kind: str = Field("", alias="_class")
    causes: list[_Cause] = []
    revision: _Revision | None = None
    remote_urls: list[str] = []
    last_built_revision: _Checkout | None = None
    object_url: str | None = None

    @property
    def repositories(self) -> set[str]:
        return set(map(repository_of, self.remote_urls))


class WithActions(JenkinsModel):
    listed_actions: list[_Action | None] = Field([], alias="actions")

    @property
    def actions(self) -> list[_Action]:
        return [action for action in self.listed_actions if action]

    @property
    def is_about_a_branch(self) -> bool:
        """Whether it links to a branch or a pull request, as a multibranch project's jobs do."""
        return any(_BRANCH_PAGE.match(action.object_url or "") for action in self.actions)

    def is_about(self, repository_url: str) -> bool:
        prefix = repository_url.lower() + "/"
        return any((action.object_url or "").lower().startswith(prefix) for action in self.actions)


class ListedBuild(WithActions):
    number: int
    result: str | None = None

    @property
    def heads(self) -> set[str]:
        """The commits that a multibranch build is for. For a pull request, that is its head."""
        revisions = [action.revision for action in self.actions if action.revision]
        return {sha for revision in revisions if (sha := revision.pull_hash or revision.hash)}


class Build(ListedBuild):
    building: bool = False
    timestamp: Millis
    duration: Millis = 0
    full_display_name: str = ""

    @property
    def repositories(self) -> set[str]:
        """Every repository that the build cloned, shared libraries included."""
        return {name for action in self.actions for name in action.repositories}

    @property
    def is_multibranch(self) -> bool:
        has_revision = any(action.kind.endswith("SCMRevisionAction") for action in self.actions)
        return has_revision or bool(self.heads)

    @property
    def is_rerun(self) -> bool:
        causes = [cause for action in self.actions for cause in action.causes]
        return any(cause.kind.endswith(_RERUN_CAUSES) for cause in causes)

    @property
    def ending(self) -> Ending:
        # A pipeline can set its result long before it ends.
        if self.building or self.result is None:
            return Ending.RUNNING
        if self.result == "SUCCESS":
            return Ending.PASSED
        interruptions = [action for action in self.actions if action.kind.endswith(_INTERRUPTED)]
        causes = " ".join(cause.kind for action in interruptions for cause in action.causes)
        plain = Ending.FAILED if self.result in ("FAILURE", "UNSTABLE") else Ending.CANCELLED
        return next((ending for part, ending in _INTERRUPTIONS if part in causes), plain)

    def checkouts(self, repository: str) -> dict[str, str]:
        """Map each commit checked out from the repository to its branch, which may be empty."""
        found = {}
        for action in self.actions:
            if (checkout := action.last_built_revision) and repository in action.repositories:
                name = checkout.branch or ""
                found[checkout.sha] = name.removeprefix("refs/remotes/").removeprefix("origin/")
        return found

    def commits(self, job: Address, repository: str) -> set[str]:
        """Return the commits that the build may be for, which are none if Jenkins does not say."""
        # A pull request's job may check out a merge, whose hash says nothing about the head.
        checkouts = () if PULL_JOB.fullmatch(job.names[-1]) else self.checkouts(repository)
        return self.heads or set(checkouts)


class Project(WithActions):
    """What Jenkins calls a job: the builds of one branch or pull request."""

    in_queue: bool = False
    last_build: ListedBuild | None = None
    builds: list[ListedBuild] = []

    def builds_after(self, number: int) -> list[ListedBuild]:
        builds = self.builds or ([self.last_build] if self.last_build else [])
        return [build for build in builds if build.number > number]

    def ends_before_reaching(self, number: int) -> bool:
        """Say whether the list is full of newer builds, so that this one may still exist."""
        is_full = len(self.builds) >= _LISTED_BUILDS
        return is_full and all(build.number > number for build in self.builds)

    def builds_before(self, number: int, sha: str) -> list[ListedBuild]:
        """Return the earlier builds, newest first, except those known to be of another commit."""
        ours = (build for build in self.builds if sha in build.heads or not build.heads)
        return [build for build in ours if build.number < number]


class _QueueItem(JenkinsModel):
    job_url: str | None = Field(None, validation_alias=AliasPath("task", "url"))


class Queue(JenkinsModel):
    items: list[_QueueItem] = []


def from_millis(millis: int) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=millis)
