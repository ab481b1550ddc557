"""The latest decisions on comments, issues and reruns."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Select, select

from bot.history import privacy
from bot.history.health.scope import Page, Paging, Scope
from bot.history.tables import DecisionRow, RepoRow
from bot.models.decisions import Choice, Subject
from bot.models.text import Link, Text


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


@dataclass(frozen=True)
class Decisions:
    decisions: Page[DecisionLine]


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
    query = select(DecisionRow).filter_by(
        repo_id=scope.repo.id, subject=Subject.ISSUE, key=fingerprint
    )
    return next(iter(await _lines(scope, query)), None)


async def _lines(scope: Scope, query: Select[DecisionRow]) -> list[DecisionLine]:
    """Load decisions. Those from when a private log could be quoted may still await a rewrite."""
    quoted = (await scope.session.get_one(RepoRow, scope.repo.id)).quoted or frozenset()
    in_doubt = privacy.may_have_quotes(scope.repo.id, quoted & scope.withheld)
    rows = await scope.session.execute(query.add_columns(in_doubt))
    return [_as_line(privacy.without_quotes(row) if doubt else row) for row, doubt in rows]


def _as_line(row: DecisionRow) -> DecisionLine:
    return DecisionLine(
        at=row.at,
        subject=row.subject,
        choice=row.choice,
        reason=row.reason,
        about=row.about,
        fingerprint=row.key if row.subject is Subject.ISSUE else None,
        body=row.body,
    )
