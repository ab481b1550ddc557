"""A command's context and its result, which are the same for comments and for Slack."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from bot.history import issues
from bot.history.lineage.inheritance import known_as
from bot.history.tables import FingerprintRow
from bot.models.commands import Medium
from bot.models.findings import Kind
from bot.models.messages import Part, Requester, RerunButton
from bot.models.repos import Pull
from bot.models.runs import RunRef
from bot.models.text import Code, Piece, Text
from bot.service.context import Project
from bot.service.work import Work


class DeclinedError(Exception):
    """The command cannot be carried out. The requester is told the reason."""

    def __init__(self, *reason: Piece) -> None:
        super().__init__()
        self.reason: Text = reason


@dataclass(frozen=True, kw_only=True)
class CommandContext:
    """Who asked, and about what: a pull request, an issue, or one run."""

    key: str
    """An id that stays the same when this command is retried."""
    project: Project
    medium: Medium
    requester: Requester
    at: datetime
    pull: Pull | None = None
    """The pull request, freshly fetched from GitHub."""
    issue: int | None = None
    run: RunRef | None = None
    button: RerunButton | None = None
    head: str | None = None
    """The pull request's head when the command came, where that is known."""
    in_doubt: bool = False
    """The database may be a backup from before the command was obeyed."""
    was_answered: bool = False
    """It is such a backup, since GitHub shows our reaction to the command."""

    async def tracked_bugs(self) -> list[FingerprintRow]:
        """Return the bugs tracked by the issue that the command is about."""
        if self.issue is None:
            return []
        async with self.project.db.read() as session:
            row = await issues.issue_by_number(session, self.project.repo.id, self.issue)
            return await issues.members(session, row) if row else []

    async def bugs_named(self, fingerprint: str) -> list[FingerprintRow]:
        """Return the bug with a fingerprint, or those that have inherited from it."""
        async with self.project.db.read() as session:
            bug = await session.get(FingerprintRow, (self.project.repo.id, fingerprint))
            bugs = await known_as(session, bug) if bug else []
        if bug is None:
            raise DeclinedError(
                "The fingerprint ",
                Code(fingerprint),
                " is unknown in this repository. Copy it from a report or a tracking issue.",
            )
        if bug.kind is Kind.UNKNOWN:
            raise DeclinedError(
                Code(fingerprint), " stands for failures of unknown cause, so it is not one bug."
            )
        return bugs


@dataclass(frozen=True, kw_only=True)
class CommandResult:
    says: Sequence[Part] = ()
    receipt: Sequence[Part] = ()
    """A confirmation that only Slack shows. On GitHub, a reaction confirms the command."""
    work: Sequence[Work] = ()
    obeyed: bool = True
