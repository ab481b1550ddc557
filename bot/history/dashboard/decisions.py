"""The latest decisions on comments, issues and reruns, and what has happened since."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Select, select
from sqlalchemy.orm import aliased

from bot.history import privacy
from bot.history.dashboard.reruns import RerunLine, rerun_lines
from bot.history.decisions import attempt_of, rerun_key
from bot.history.health.scope import Page, Paging, Scope
from bot.history.tables import DecisionRow, PullRow, RepoRow, RunRow
from bot.history.tables.record import FailedAttemptRow
from bot.models.decisions import Choice, Subject
from bot.models.record import RerunResult
from bot.models.repos import PullState
from bot.models.runs import Outcome
from bot.models.text import Link, Text
from bot.triage.reruns import once_overtaken

MAX_RUNS_OF_A_PULL = 200  # Only this many of a pull request's latest runs are looked at.


class Since(StrEnum):
    """What has happened since a decision."""

    RERUN_HELPED = "rerun-helped"
    RERUN_FAILED = "rerun-failed"
    RERUN_UNFINISHED = "rerun-unfinished"
    SUPERSEDED = "superseded"
    MERGED = "merged"
    CLOSED = "closed"


_RESULTS = {RerunResult.HELPED: Since.RERUN_HELPED, RerunResult.FAILED: Since.RERUN_FAILED}
_ENDINGS = {PullState.MERGED: Since.MERGED, PullState.CLOSED: Since.CLOSED}


@dataclass(frozen=True, kw_only=True)
class DecisionLine:
    at: datetime
    subject: Subject
    choice: Choice
    reason: Text
    about: Link
    fingerprint: str | None
    body: str | None
    """The Markdown that was posted, or would have been."""
    pull: int | None = None
    branch: str | None = None
    sha: str | None = None
    since: Since | None = None
    rerun_by: str | None = None
    """The person who had the attempt rerun, if we know."""


@dataclass(frozen=True)
class Decisions:
    decisions: Page[DecisionLine]


@dataclass(frozen=True)
class PullDecisions:
    decisions: list[DecisionLine]
    """The decisions on its comment and its reruns, latest first."""
    reruns: list[RerunLine]
    """Its failed attempts that anyone reran, latest first. These outlast the decisions."""


async def decisions(
    scope: Scope, subject: Subject | None, choice: Choice | None, paging: Paging
) -> Decisions:
    query = select(DecisionRow).where(DecisionRow.repo_id == scope.repo.id)
    if subject:
        query = query.where(DecisionRow.subject == subject)
    if choice:
        query = query.where(DecisionRow.choice == choice)
    query = query.order_by(DecisionRow.at.desc(), DecisionRow.subject, DecisionRow.key)
    return Decisions(
        paging.of(await _lines(scope, query.offset(paging.offset).limit(paging.limit)))
    )


async def issue_decision(scope: Scope, fingerprint: str) -> DecisionLine | None:
    return next(iter(await _by_key(scope, Subject.ISSUE, [fingerprint])), None)


async def of_pull(scope: Scope, number: int) -> PullDecisions:
    its_runs = select(RunRow.id, RunRow.attempt).filter_by(repo_id=scope.repo.id, pull=number)
    latest = its_runs.order_by(RunRow.id.desc()).limit(MAX_RUNS_OF_A_PULL)
    runs = dict((await scope.session.execute(latest)).all())
    failed = select(FailedAttemptRow).where(FailedAttemptRow.run_id.in_(runs))
    attempts = list(await scope.session.scalars(failed))
    keys = {
        rerun_key(*each) for each in (*runs.items(), *((a.run_id, a.attempt) for a in attempts))
    }
    lines = await _by_key(scope, Subject.COMMENT, [str(number)])
    lines += await _by_key(scope, Subject.RERUN, keys)
    reruns = await rerun_lines(
        scope, [each for each in attempts if each.result is not RerunResult.NOT_RERUN]
    )
    return PullDecisions(
        sorted(lines, key=lambda line: line.at, reverse=True),
        sorted(reruns, key=lambda line: line.at, reverse=True),
    )


async def _by_key(scope: Scope, subject: Subject, keys: Collection[str]) -> list[DecisionLine]:
    query = select(DecisionRow).filter_by(repo_id=scope.repo.id, subject=subject)
    return await _lines(scope, query.where(DecisionRow.key.in_(keys)))


async def _lines(scope: Scope, query: Select[DecisionRow]) -> list[DecisionLine]:
    """Load decisions. Those from when a private log could be quoted may still await a rewrite."""
    quoted = (await scope.session.get_one(RepoRow, scope.repo.id)).quoted or frozenset()
    in_doubt = privacy.may_have_quotes(scope.repo.id, quoted & scope.withheld)
    found = await scope.session.execute(query.add_columns(in_doubt))
    rows = [privacy.without_quotes(row) if doubt else row for row, doubt in found]
    events = await _load_events(scope, rows)
    return [events.line(row) for row in rows]


@dataclass(frozen=True)
class _Events:
    """The runs and pull requests that some decisions are about, as they stand now."""

    runs: dict[int, RunRow]
    superseded: set[int]
    """Those of the runs whose tracked branch has since run their workflow on another commit."""
    attempts: dict[str, FailedAttemptRow]
    pulls: dict[int, PullRow]

    def line(self, row: DecisionRow) -> DecisionLine:
        line = DecisionLine(
            at=row.at,
            subject=row.subject,
            choice=row.choice,
            reason=row.reason,
            about=row.about,
            fingerprint=row.key if row.subject is Subject.ISSUE else None,
            body=row.body,
        )
        if row.subject is Subject.COMMENT:
            since = None if row.choice is Choice.MADE else self._ending(int(row.key))
            return replace(line, pull=int(row.key), since=since)
        return self._with_its_run(line, row.key) if row.subject is Subject.RERUN else line

    def _with_its_run(self, line: DecisionLine, key: str) -> DecisionLine:
        run_id, attempt = attempt_of(key)
        if (run := self.runs.get(run_id)) is None:
            return line
        line = replace(line, pull=run.pull, branch=run.branch, sha=run.sha)
        if run.attempt > attempt:
            failed = self.attempts.get(key)
            since = _RESULTS.get(failed.result) if failed and failed.result else None
            line = replace(
                line,
                since=since or Since.RERUN_UNFINISHED,
                rerun_by=failed.rerun_by if failed else None,
            )
        elif line.choice is not Choice.MADE:
            line = replace(line, since=self._why_it_no_longer_matters(run))
        if line.since is None or line.choice is Choice.MADE:
            return line
        return replace(line, choice=Choice.WITHHELD, reason=once_overtaken(line.reason))

    def _why_it_no_longer_matters(self, run: RunRow) -> Since | None:
        pull = self.pulls.get(run.pull or 0)
        if run.id in self.superseded or (pull and pull.head_sha != run.pull_head):
            return Since.SUPERSEDED
        return self._ending(run.pull or 0)

    def _ending(self, number: int) -> Since | None:
        return _ENDINGS.get(self.pulls[number].state) if number in self.pulls else None


async def _load_events(scope: Scope, rows: Sequence[DecisionRow]) -> _Events:
    session, events = scope.session, _Events({}, set(), {}, {})
    if ids := {attempt_of(row.key)[0] for row in rows if row.subject is Subject.RERUN}:
        later = aliased(RunRow)
        is_superseded = (
            select(later.id)
            .where(later.repo_id == RunRow.repo_id, later.branch == RunRow.branch)
            .where(later.workflow == RunRow.workflow, later.created_at > RunRow.created_at)
            .where(later.sha != RunRow.sha, later.outcome != Outcome.SKIPPED)
            .order_by(later.created_at)
            .limit(1)  # With EXISTS instead, PostgreSQL may read every run.
            .scalar_subquery()
            .is_not(None)
        )
        found = await session.execute(select(RunRow, is_superseded).where(RunRow.id.in_(ids)))
        for run, superseded in found:
            events.runs[run.id] = run
            if superseded:
                events.superseded.add(run.id)
        failed = select(FailedAttemptRow).where(FailedAttemptRow.run_id.in_(ids))
        for each in await session.scalars(failed):
            events.attempts[rerun_key(each.run_id, each.attempt)] = each
    numbers = {int(row.key) for row in rows if row.subject is Subject.COMMENT}
    if numbers := numbers | {run.pull for run in events.runs.values() if run.pull}:
        pulls = select(PullRow).where(PullRow.repo_id == scope.repo.id, PullRow.number.in_(numbers))
        events.pulls.update({pull.number: pull for pull in await session.scalars(pulls)})
    return events
