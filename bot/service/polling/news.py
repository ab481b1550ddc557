"""Compares what GitHub lists with what earlier passes saw, and turns differences into events."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bot.ci.actions.names import WorkflowNames
from bot.ci.actions.payloads import RunShape
from bot.github.comments import ListedComment
from bot.history import polling, pulls
from bot.history.tables.polling import PollRow
from bot.models.config import Mode
from bot.models.errors import RefusedError
from bot.models.polling import Cursors, Recalled, Seen, SeenKind
from bot.models.repos import Pull
from bot.models.runs import Outcome, Status, Trigger
from bot.service.commands.from_comments import CommentSeen
from bot.service.commands.listed_comments import commands_in
from bot.service.context import Context, Project
from bot.service.digests import digest
from bot.service.ingest.events import PullSeen, RunSeen, StatusSeen
from bot.service.work import Event, Work, declare

KEEP_SEEN = timedelta(days=2)  # This reaches further back than any list is read.


@declare("polled", key="polled:{repo}")
class Polled(Work):
    """Record what a poll saw. It is its own step, so that the poll's events are stored first."""

    repo: int
    seen: tuple[Seen, ...]
    cursors: Cursors | None = None
    recalled: Recalled | None = None

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.write() as session:
            await polling.save_seen(session, self.repo, self.seen)
            if self.cursors:
                row = await session.get(PollRow, self.repo)
                row = row or PollRow(repo_id=self.repo, recalled=self.recalled or Recalled())
                row.cursors, row.at = self.cursors, datetime.now(UTC)
                session.add(row)
                await polling.forget_seen(
                    session, self.repo, before=self.cursors.news_since - KEEP_SEEN
                )
        return []


class News:
    """The events that one poll has found."""

    def __init__(self, project: Project, *, since: datetime) -> None:
        self.project, self.since = project, since
        self.events: list[Work] = []
        self.seen: dict[tuple[SeenKind, str], Seen] = {}
        self.commits: set[str] = set()
        """The commits that have news."""
        self._names = WorkflowNames()

    def add(self, event: Event) -> None:
        self.events.append(replace(event, observed=self.project.ctx.mode is Mode.OBSERVE))

    async def earlier(self, kind: SeenKind, keys: Sequence[str]) -> dict[str, Seen]:
        """Return the states in which things were last seen, by this poll too."""
        async with self.project.db.read() as session:
            stored = await polling.seen(session, self.project.repo.id, kind, keys)
        return stored | {key: self.seen[kind, key] for key in keys if (kind, key) in self.seen}

    def note(self, kind: SeenKind, key: str, state: str, at: datetime | None = None) -> None:
        at = at or self.project.ctx.github.clock.now()
        self.seen[kind, key] = Seen(kind=kind, key=key, state=state, at=at)

    async def changed(
        self, kind: SeenKind, states: Mapping[str, tuple[str, datetime | None]]
    ) -> dict[str, bool]:
        """Note each state and its time. Return the changed keys, and whether each was known."""
        earlier = await self.earlier(kind, list(states))
        changed = {}
        for key, (state, at) in states.items():
            if key not in earlier or earlier[key].state != state:
                changed[key] = key in earlier
                self.note(kind, key, state, at)
        return changed

    async def add_runs(self, listed: Sequence[RunShape]) -> None:
        repo, shapes = self.project.repo, {str(shape.id): shape for shape in listed}
        states = {
            key: (f"{shape.run_attempt} {shape.outcome}", shape.changed_at)
            for key, shape in shapes.items()
        }
        changed = await self.changed(SeenKind.RUN, states)
        for key in sorted(changed, key=lambda key: (shapes[key].created_at, shapes[key].id)):
            shape, run = shapes[key], shapes[key].value(repo)
            is_ours = self.project.ctx.is_own_run(run)
            is_past = not changed[key] and _is_past(shape.changed_at, run.outcome, self.since)
            if is_ours or is_past or run.trigger is Trigger.OTHER:
                continue
            if run.outcome is Outcome.PENDING:  # One that has ended is fetched again anyway.
                run = await self._names.run_of(self.project.github, shape)
            self.add(RunSeen(repo=repo, run=run, at=shape.updated_at))
            self.commits.add(run.sha)

    async def add_pulls(self, listed: Sequence[Pull], *, since: datetime) -> None:
        """Add the pull requests that have changed. Each comment updates one, but is no change."""
        repo, by_key = self.project.repo, {str(pull.number): pull for pull in listed}
        states = {key: (_state_of(pull), pull.updated_at) for key, pull in by_key.items()}
        for key, was_known in (await self.changed(SeenKind.PULL, states)).items():
            pull = by_key[key]
            if was_known or ((pull.updated_at or since) >= since and not await self._has(pull)):
                self.add(PullSeen(repo=repo, pull=pull))
                self.commits.add(pull.head_sha)

    async def _has(self, pull: Pull) -> bool:
        async with self.project.db.read() as session:
            stored = await pulls.get_pull(session, self.project.repo.id, pull.number)
        return stored is not None and _state_of(stored) == _state_of(pull)

    async def add_comments(self, listed: Sequence[ListedComment]) -> None:
        """Add the new commands. A comment is read once, so an edit neither adds nor repeats one."""
        comments = {str(each.id): each for each in listed}
        states = {key: ("", comment.created_at) for key, comment in comments.items()}
        unseen = (comments[key] for key in await self.changed(SeenKind.COMMENT, states))
        new = (comment for comment in unseen if comment.created_at >= self.since)
        for comment in sorted(new, key=lambda each: (each.created_at, each.id)):
            commands = await commands_in(self.project, comment)
            if commands and await self._may_obey(comment):
                event = CommentSeen(
                    repo=self.project.repo,
                    comment=comment.id,
                    number=comment.number,
                    is_pull=await self._is_a_pull(comment.number),
                    by=comment.author,
                    at=comment.created_at,
                    commands=commands,
                )
                self.add(event)

    async def _may_obey(self, comment: ListedComment) -> bool:
        """Say whether a comment is unedited, or was obeyed before.

        GitHub does not keep a comment's first text, and its editor may not be its author.
        """
        if comment.updated_at == comment.created_at:
            return True
        with suppress(RefusedError):  # The comment has been deleted.
            return await self.project.github.comments.has_our_reaction(comment.id)
        return False

    async def _is_a_pull(self, number: int) -> bool:
        async with self.project.db.read() as session:
            known = await pulls.get_pull(session, self.project.repo.id, number)
        return known is not None or (await self.project.github.issues.get(number)).is_pull

    async def add_statuses(self, listed: Sequence[Status], *, since: datetime) -> None:
        statuses = {f"{each.sha} {digest(each.context)}": each for each in listed}
        states = {key: (digest(status), status.at) for key, status in statuses.items()}
        for key, was_known in (await self.changed(SeenKind.STATUS, states)).items():
            status = statuses[key]
            if was_known or not _is_past(status.at, status.outcome, since):
                self.add(StatusSeen(repo=self.project.repo, status=status))


def _state_of(pull: Pull) -> str:
    return digest(replace(pull, updated_at=None, base_sha=None))


def _is_past(at: datetime, outcome: Outcome, since: datetime) -> bool:
    """Say whether what we see for the first time is too old to act on. It may still be going."""
    return at < (since - KEEP_SEEN if outcome is Outcome.PENDING else since)
