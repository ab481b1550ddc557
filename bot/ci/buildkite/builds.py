"""Buildkite's builds and jobs, as its API lists them and as Warpwatch sees them."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated
from urllib.parse import quote

from pydantic import AliasPath, AwareDatetime, BaseModel, Field

from bot.ci.addresses import repository_of
from bot.ci.branches import trigger_of
from bot.logs.secrets import redact
from bot.models.repos import Repo
from bot.models.runs import Job, Outcome, Run, RunRef, Trigger

# These are values of `Job.detail`, worded so that the log reader recognises them.
AGENT_LOST = "Buildkite agent lost (exit status -1)"
AGENT_STOPPED = "Buildkite agent stopped"
EXPIRED = "Buildkite job expired before an agent took it"
TIMED_OUT = "Buildkite job timed out"
_CUT_SHORT = (AGENT_LOST, AGENT_STOPPED, EXPIRED, TIMED_OUT)

_BUILD_ENDINGS = {
    "passed": Outcome.PASSED,
    "failed": Outcome.FAILED,
    "canceled": Outcome.CANCELLED,
    "skipped": Outcome.SKIPPED,
    "not_run": Outcome.SKIPPED,
}
_JOB_ENDINGS = {
    **_BUILD_ENDINGS,
    **dict.fromkeys(("timed_out", "expired"), Outcome.FAILED),
    **dict.fromkeys(
        ("broken", "blocked", "blocked_failed", "unblocked_failed", "waiting_failed"),
        Outcome.SKIPPED,
    ),
}
# Jobs in these states wait for another step, so they will not run once the build has stopped.
_WAITING = ("pending", "waiting", "unblocked")
# Exit status -1 also comes with these signal reasons, where the machine is not at fault.
_NOT_THE_MACHINE = ("cancel", "signature_rejected", "agent_incompatible")
_EMOJI = re.compile(r"(?<!\S)(:[\w+-]+:)+(?!\S)")
# A step with no label is named by its command, which can be a whole script.
_MAX_NAME_CHARS = 200

# A slug is put into paths and links, so it must be plain.
_Slug = Annotated[str, Field(pattern=r"^[\w-]{1,200}$")]

# Buildkite lists no more than this on one page.
PAGE_SIZE = 100
# Each build gets this many attempt numbers, so a rebuild's attempts follow all of its retries.
ATTEMPTS_PER_BUILD = 1000


class ListedJob(BaseModel):
    id: _Slug
    type: str = "script"
    name: str | None = None
    step_key: str | None = None
    command: str | None = None
    state: str | None = None
    exit_status: int | None = None
    signal: str | None = None
    signal_reason: str | None = None
    soft_failed: bool | None = None
    retried: bool | None = None
    retried_in_job_id: str | None = None
    parallel_group_index: int | None = None
    agent_name: str | None = Field(None, validation_alias=AliasPath("agent", "name"))
    hostname: str | None = Field(None, validation_alias=AliasPath("agent", "hostname"))
    agent_query_rules: list[str] | None = None
    created_at: AwareDatetime | None = None
    started_at: AwareDatetime | None = None
    finished_at: AwareDatetime | None = None

    @property
    def was_retried(self) -> bool:
        return bool(self.retried or self.retried_in_job_id)

    @property
    def label(self) -> str:
        words = _EMOJI.sub("", self.name or "").strip() or self.step_key or self.name
        return " ".join((words or self.command or self.type).split())[:_MAX_NAME_CHARS]

    @property
    def outcome(self) -> Outcome:
        if self.state == "canceled" and self.signal_reason == "agent_stop":
            return Outcome.FAILED
        if self.state == "failed" and self.signal_reason == "cancel":
            return Outcome.CANCELLED
        return _JOB_ENDINGS.get(self.state or "pending", Outcome.PENDING)

    @property
    def is_active(self) -> bool:
        return self.outcome is Outcome.PENDING and (self.state or "pending") not in _WAITING

    @property
    def queue(self) -> str:
        rules = (rule.partition("=") for rule in self.agent_query_rules or ())
        return next((value for key, _, value in rules if key == "queue"), "default")

    @property
    def ending(self) -> str | None:
        """How a failed job ended, which its log does not say if the agent is gone."""
        if self.outcome is not Outcome.FAILED:
            return None
        if self.state == "timed_out":
            return TIMED_OUT
        if self.state == "expired":
            return EXPIRED
        if self.signal_reason == "agent_stop":
            return AGENT_STOPPED
        # With a signal, the agent lived to report that the command was killed.
        if self.exit_status == -1 and not (self.signal or self.signal_reason in _NOT_THE_MACHINE):
            return AGENT_LOST
        return f"Buildkite job exited with status {self.exit_status}" if self.exit_status else None


class _PullRequest(BaseModel):
    id: int | None = None
    repository: str | None = None


class _Pipeline(BaseModel):
    slug: _Slug | None = None
    visibility: str | None = None
    repository: str | None = None


class Build(BaseModel):
    number: int
    state: str
    blocked: bool | None = None
    commit: str
    branch: str
    message: str | None = None
    pull_request: _PullRequest | None = None
    rebuilt_from: int | None = Field(None, validation_alias=AliasPath("rebuilt_from", "number"))
    pipeline: _Pipeline = _Pipeline()
    created_at: AwareDatetime
    started_at: AwareDatetime | None = None
    jobs: list[ListedJob] = []

    @property
    def repository(self) -> str | None:
        return repository_of(self.pipeline.repository) if self.pipeline.repository else None

    @property
    def is_public(self) -> bool:
        return self.pipeline.visibility == "public"

    @property
    def runnable_jobs(self) -> list[ListedJob]:
        """The commands and triggered pipelines, without the wait and block steps between them."""
        return [job for job in self.jobs if job.type in ("script", "trigger")]

    @property
    def attempt(self) -> int:
        return 1 + sum(job.was_retried for job in self.runnable_jobs)

    @property
    def outcome(self) -> Outcome:
        ended = _BUILD_ENDINGS.get(self.state)
        if ended is not Outcome.CANCELLED and any(job.is_active for job in self.runnable_jobs):
            return Outcome.PENDING
        if ended:
            return ended
        if not self.blocked and self.state != "blocked":
            return Outcome.PENDING
        # A blocked build may never change its state, so its jobs decide the outcome.
        counted = [job for job in self.runnable_jobs if not job.was_retried and not job.soft_failed]
        failed = any(job.outcome is Outcome.FAILED for job in counted)
        return Outcome.FAILED if failed else Outcome.PASSED

    def head(self, repo: Repo) -> tuple[str | None, str]:
        """Return the fork's owner, if any, and the branch, which may come as `owner:branch`."""
        owner, _, branch = self.branch.rpartition(":")
        source = self.pull_request and self.pull_request.repository
        if not owner and source and repository_of(source) != repo.name.lower():
            owner = repository_of(source).partition("/")[0]
        return owner or None, branch


def job_path(build_path: str, job_id: str) -> str:
    return f"{build_path}/jobs/{quote(job_id, safe='')}"


def run_of(build: Build, repo: Repo, ref: RunRef, *, pipeline: str, first: int, url: str) -> Run:
    """Convert a build to a run. A rebuild becomes further attempts of the `first` build's run."""
    earlier = (build.number - first) * ATTEMPTS_PER_BUILD
    fork, branch = build.head(repo)
    pull = build.pull_request.id if build.pull_request else None
    trigger, pull = (Trigger.PULL, pull) if pull or fork else trigger_of(branch)
    chains = _retry_chains(build.runnable_jobs)
    retries = [job.created_at for chain in chains for job in chain[1:] if job.created_at]
    outcome = build.outcome
    named = list(zip(chains, _names([chain[0] for chain in chains]), strict=True))
    return Run(
        ref=ref,
        id=f"{pipeline}/{first}",
        attempt=earlier + build.attempt,
        is_rerun=build.attempt > 1 or build.rebuilt_from is not None,
        workflow=pipeline,
        title=(build.message or "").partition("\n")[0],
        url=url,
        trigger=trigger,
        sha=build.commit,
        branch=branch,
        fork=fork,
        pull=pull,
        builds_head=trigger is Trigger.PULL,
        blocked_jobs=tuple(name for chain, name in named if chain[-1].state == "blocked"),
        has_public_logs=build.is_public,
        outcome=outcome,
        created_at=build.created_at,
        started_at=max(retries, default=build.started_at or build.created_at),
        jobs=tuple(
            _job(listed, name=name, attempt=attempt, url=url, ended=outcome is not Outcome.PENDING)
            for chain, name in named
            for attempt, listed in enumerate(chain, start=earlier + 1)
        ),
    )


def _retry_chains(jobs: list[ListedJob]) -> list[list[ListedJob]]:
    """Group the jobs so that each list has one job and its retries, oldest first."""
    by_id = {job.id: job for job in jobs}
    retries = {job.retried_in_job_id for job in jobs}
    chains = [[job] for job in jobs if job.id not in retries]
    for chain in chains:
        while retry := by_id.pop(chain[-1].retried_in_job_id or "", None):
            chain.append(retry)
    return chains


def _names(jobs: list[ListedJob]) -> Iterator[str]:
    """Yield a distinct name for each job, since shards and even steps may share a label."""
    uses = Counter(job.label for job in jobs)
    taken: Counter[str] = Counter()
    for job in jobs:
        name = job.label
        if uses[name] > 1 and job.parallel_group_index is not None:
            name = f"{name} (shard {job.parallel_group_index + 1})"
        taken[name] += 1
        yield name if taken[name] == 1 else f"{name} ({taken[name]})"


def _job(listed: ListedJob, *, name: str, attempt: int, url: str, ended: bool) -> Job:
    outcome = listed.outcome
    if ended and outcome is Outcome.PENDING:
        outcome = Outcome.CANCELLED if listed.is_active else Outcome.SKIPPED
    return Job(
        id=listed.id,
        name=redact(name),
        attempt=attempt,
        outcome=outcome,
        url=f"{url}#{listed.id}",
        started_at=listed.started_at,
        ended_at=listed.finished_at,
        # Agents are often renamed at each start, while the machine stays the same.
        runner=listed.hostname or listed.agent_name,
        pool=listed.queue if listed.type == "script" else None,
        soft_failed=bool(listed.soft_failed),
        cut_short=listed.ending in _CUT_SHORT,
        detail=listed.ending,
    )
