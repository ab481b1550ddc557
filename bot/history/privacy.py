"""Which stored jobs have private logs, and which of our posts and decisions may quote them."""

from collections.abc import Collection, Set

from sqlalchemy import ColumnElement, Select, Text, cast, exists, false, or_, select, type_coerce
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables import (
    DecisionRow,
    FailedTestRow,
    FingerprintRow,
    IssueRow,
    JobRow,
    PullRow,
    RunRow,
    SightingRow,
)
from bot.history.tables.commands import OutboxRow
from bot.models.decisions import Subject
from bot.models.facts import Sighting
from bot.models.findings import Finding
from bot.models.machines import Machines
from bot.models.messages import ToThread
from bot.models.repos import IssueState, PullState
from bot.models.text import Link
from bot.triage.families import family


async def in_use(session: AsyncSession, repo_id: int, systems: Set[str]) -> frozenset[str]:
    """Return those of the CI systems that have run something for the repository."""
    if not systems:
        return frozenset()
    names = sorted(systems)
    used = (exists().where(RunRow.repo_id == repo_id, RunRow.system == name) for name in names)
    answers = (await session.execute(select(*used))).one()
    return frozenset(name for name, is_used in zip(names, answers, strict=True) if is_used)


async def may_name(
    session: AsyncSession, repo_id: int, installation: int, machines: Machines, withheld: Set[str]
) -> bool:
    """Say whether a runner or a pool has run a job of the repository that may be quoted."""
    if not withheld:
        return True
    column = JobRow.pool if machines.scope == "pool" else JobRow.runner
    its_jobs = select(JobRow.id).filter_by(installation=installation, repo_id=repo_id)
    quotable = its_jobs.where(column == machines.name, _is_quotable(withheld))
    return await session.scalar(quotable.limit(1)) is not None


async def may_quote(
    session: AsyncSession, repo_id: int, seen: Sighting, withheld: Set[str], *others: str
) -> bool:
    """Say whether a sighting's log may be quoted, and those of its family's jobs at `others`."""
    urls = {seen.url, *others}
    if not withheld or all(map(is_on_actions, urls)):
        return True
    alike = select(JobRow.url).filter_by(repo_id=repo_id, family=family(seen.job))
    found = await session.scalars(alike.where(JobRow.url.in_(urls), _is_quotable(withheld)))
    return set(found) == urls


def is_on_actions(url: str) -> bool:
    """Tell a job of GitHub Actions by its link, which outlasts the pruning of its run."""
    return url.split("/")[5:7] == ["actions", "runs"]


def may_have_quotes(repo_id: int, systems: Collection[str]) -> ColumnElement[bool]:
    """Match the decisions whose finished text may quote a private log of these CI systems."""
    if not systems:
        return false()
    pulls = _pulls(repo_id, systems).with_only_columns(cast(RunRow.pull, Text))
    filed = select(FingerprintRow.fingerprint).where(
        FingerprintRow.issue_id.in_(_issues(repo_id, systems))
    )
    is_such_a_bug = DecisionRow.key.in_(_bugs(repo_id, systems)) | DecisionRow.key.in_(filed)
    return or_(
        (DecisionRow.subject == Subject.COMMENT) & DecisionRow.key.in_(pulls),
        (DecisionRow.subject == Subject.ISSUE) & is_such_a_bug,
    )


def without_quotes(row: DecisionRow) -> DecisionRow:
    """Copy a decision on a comment or an issue, less the parts that are worded from a finding."""
    is_comment = row.subject is Subject.COMMENT
    return DecisionRow(
        repo_id=row.repo_id,
        subject=row.subject,
        key=row.key,
        at=row.at,
        choice=row.choice,
        reason=("its text may quote a private log",) if is_comment else row.reason,
        about=row.about if is_comment else Link(f"Failure {row.key}", row.about.url),
        body=None,
    )


async def remove_quotes(session: AsyncSession, repo_id: int, systems: Collection[str]) -> None:
    ours = select(DecisionRow).filter_by(repo_id=repo_id)
    for row in list(await session.scalars(ours.where(may_have_quotes(repo_id, systems)))):
        await session.merge(without_quotes(row))


async def commented_pulls(
    session: AsyncSession, repo_id: int, systems: Collection[str]
) -> list[PullRow]:
    """Return the open pull requests that have our comment, and a run on one of the CI systems."""
    query = select(PullRow).filter_by(repo_id=repo_id, state=PullState.OPEN)
    query = query.where(
        PullRow.comment_id.is_not(None), PullRow.number.in_(_pulls(repo_id, systems))
    )
    return list(await session.scalars(query))


async def open_issues(
    session: AsyncSession, repo_id: int, systems: Collection[str]
) -> list[IssueRow]:
    """Return the open issues with a bug that a private log of these CI systems has shown."""
    query = select(IssueRow).filter_by(repo_id=repo_id, state=IssueState.OPEN)
    return list(await session.scalars(query.where(IssueRow.id.in_(_issues(repo_id, systems)))))


async def threads(session: AsyncSession, repo_id: int, systems: Collection[str]) -> list[int]:
    """Return the pull requests and issues where we may have quoted these systems, newest first."""
    pulls = select(PullRow.number).filter_by(repo_id=repo_id).where(PullRow.comment_id.is_not(None))
    filed = select(IssueRow.number).filter_by(repo_id=repo_id).where(_is_of(repo_id, systems))
    replied = await session.scalars(select(OutboxRow.to).filter_by(repo_id=repo_id))
    numbers = {
        *await session.scalars(pulls.where(PullRow.number.in_(_pulls(repo_id, systems)))),
        *await session.scalars(filed),
        *(to.number for to in replied if isinstance(to, ToThread)),
    }
    return sorted(filter(None, numbers), reverse=True)


async def is_of_private_logs(
    session: AsyncSession, issue: IssueRow, systems: Collection[str]
) -> bool:
    query = select(IssueRow.id).where(IssueRow.id == issue.id, _is_of(issue.repo_id, systems))
    return await session.scalar(query) is not None


async def stored_words(
    session: AsyncSession, repo_id: int, systems: Collection[str]
) -> tuple[list[Finding], list[str]]:
    """Return the findings of these systems' private logs, and their tests that have parameters."""
    bugs = select(FingerprintRow.finding).filter_by(repo_id=repo_id)
    findings = bugs.where(FingerprintRow.fingerprint.in_(_bugs(repo_id, systems)))
    tests = select(FailedTestRow.name).where(
        FailedTestRow.repo_id == repo_id,
        FailedTestRow.private_to.in_(systems),
        FailedTestRow.name != FailedTestRow.bare_name,
    )
    return list(await session.scalars(findings)), list(await session.scalars(tests.distinct()))


def _is_of(repo_id: int, systems: Collection[str]) -> ColumnElement[bool]:
    """Match the issues that have such a bug, and those that were named after one that has moved."""
    named = IssueRow.primary_fingerprint.in_(_bugs(repo_id, systems))
    return named | IssueRow.id.in_(_issues(repo_id, systems))


def _is_quotable(withheld: Set[str]) -> ColumnElement[bool]:
    return JobRow.private_to.is_(None) | JobRow.private_to.not_in(withheld)


def _pulls(repo_id: int, systems: Collection[str]) -> Select[int | None]:
    return select(RunRow.pull).where(RunRow.repo_id == repo_id, RunRow.system.in_(systems))


def _bugs(repo_id: int, systems: Collection[str]) -> Select[str]:
    seen = (
        select(SightingRow.fingerprint)
        .join(JobRow, JobRow.id == SightingRow.job_id)
        .where(SightingRow.repo_id == repo_id, JobRow.private_to.in_(systems))
    )
    # A fingerprint's evidence outlasts its sightings.
    evidence = type_coerce(FingerprintRow.finding, Text)
    kept = (evidence.contains(f'"private_to":"{name}"', autoescape=True) for name in systems)
    bugs = select(FingerprintRow.fingerprint).filter_by(repo_id=repo_id).correlate(None)
    return bugs.where(or_(FingerprintRow.fingerprint.in_(seen), *kept))


def _issues(repo_id: int, systems: Collection[str]) -> Select[int | None]:
    return _bugs(repo_id, systems).with_only_columns(FingerprintRow.issue_id)
