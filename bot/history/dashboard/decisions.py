"""The latest decisions on comments, issues and reruns."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from bot.history.health.scope import Page, Paging, Scope
from bot.history.tables import DecisionRow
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
    rows = await scope.session.scalars(query.offset(paging.offset).limit(paging.limit))
    return Decisions(paging.of([as_line(row) for row in rows]))


def as_line(row: DecisionRow) -> DecisionLine:
    return DecisionLine(
        at=row.at,
        subject=row.subject,
        choice=row.choice,
        reason=row.reason,
        about=row.about,
        fingerprint=row.key if row.subject is Subject.ISSUE else None,
        body=row.body,
    )
