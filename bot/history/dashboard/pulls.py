"""The causes that a pull request has shown, push by push, with their stored verdicts."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select

from bot.history import job_attempts, verdicts
from bot.history.health.scope import Scope
from bot.history.tables import JobRow, RunRow
from bot.history.verdicts import CommitKey
from bot.models.facts import JobAttempt, LogState
from bot.models.findings import Finding
from bot.models.runs import Outcome
from bot.models.text import Text
from bot.models.verdicts import Judgement, NextStep, Verdict

MAX_PUSHES = 10
MAX_CAUSES = 20  # This many of an earlier push's causes are listed.


@dataclass(frozen=True, kw_only=True)
class CauseJob:
    job: str
    attempt: int
    outcome: Outcome
    url: str


@dataclass(frozen=True, kw_only=True)
class PullCause:
    fingerprint: str | None
    """It is None for a run that failed by itself, or a build that could not be read."""
    finding: Finding
    verdict: Verdict | None = None
    """It is None until the commit has been assessed, which a past run never is."""
    rule: str | None = None
    evidence: Text = ()
    next_step: NextStep | None = None
    jobs: list[CauseJob]
    same_error: tuple[Finding, ...] = ()
    """The same error in other tests, each with a fingerprint of its own."""
    bystander: bool = False
    """Only jobs that need not pass show the cause."""
    issue: int | None = None


@dataclass(frozen=True, kw_only=True)
class Push:
    sha: str
    at: datetime
    causes: list[PullCause]
    more_causes: int


def pull_cause(
    finding: Finding, judgement: Judgement | None, jobs: Sequence[JobAttempt]
) -> PullCause:
    return PullCause(
        fingerprint=finding.fingerprint,
        finding=finding,
        verdict=judgement.verdict if judgement else None,
        rule=judgement.rule if judgement else None,
        evidence=judgement.evidence if judgement else (),
        next_step=judgement.next_step if judgement else None,
        jobs=[
            CauseJob(job=job.name, attempt=job.attempt, outcome=job.outcome, url=job.url)
            for job in jobs
        ],
    )


async def causes_of_push(
    scope: Scope, number: int, sha: str, *, besides: Set[str] = frozenset()
) -> list[PullCause]:
    """Return what any attempt of a push showed, with the verdict that was last stored for it."""
    session, repo = scope.session, scope.repo.id
    runs = select(RunRow.id).filter_by(repo_id=repo, pull=number, pull_head=sha)
    read = select(JobRow).where(JobRow.run_id.in_(runs), JobRow.log != LogState.NOT_NEEDED)
    showing = defaultdict(list)
    for job in await job_attempts.load(session, read):
        for key in job.causes.keys() - besides:
            showing[key].append(job)
    stored = await verdicts.of_commit(session, CommitKey(repo, sha, pull=number))
    found = [
        pull_cause(jobs[0].causes[key], stored[key].judgement if key in stored else None, jobs)
        for key, jobs in sorted(showing.items())
    ]
    order = [*Verdict, None]
    return sorted(found, key=lambda cause: order.index(cause.verdict))


async def earlier_pushes(scope: Scope, number: int, head: str) -> list[Push]:
    began = func.min(RunRow.created_at)
    pushes = await scope.session.execute(
        select(RunRow.pull_head, began)
        .where(RunRow.repo_id == scope.repo.id, RunRow.pull == number, RunRow.pull_head != head)
        .group_by(RunRow.pull_head)
        .order_by(began.desc())
        .limit(MAX_PUSHES)
    )
    found = []
    for sha, at in pushes.all():
        causes = await causes_of_push(scope, number, sha or "")
        more = len(causes[MAX_CAUSES:])
        found.append(Push(sha=sha or "", at=at, causes=causes[:MAX_CAUSES], more_causes=more))
    return found
