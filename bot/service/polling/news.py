"""Compares what GitHub lists with what earlier passes saw, and turns differences into events."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bot.ci.actions.names import WorkflowNames
from bot.ci.actions.payloads import RunShape
from bot.github.comments import ListedComment
from bot.history import polling, repos
from bot.history.tables.polling import PollRow
from bot.models.commands import Command
from bot.models.config import Mode
from bot.models.errors import RefusedError
from bot.models.polling import Cursors, Recalled, Seen, SeenKind
from bot.models.repos import Pull
from bot.models.runs import Outcome, Status, Trigger
from bot.service.commands.dispatch import redacted
from bot.service.commands.from_comments import CommentSeen
from bot.service.context import Context, Project
from bot.service.ingest.events import PullSeen, RunSeen, StatusSeen
from bot.service.outbox import digest
from bot.service.work import Event, Work, declare
from bot.triage.commands import parse_comment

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
            if shape.changed_at >= self.since - KEEP_SEEN
        }
        changed = await self.changed(SeenKind.RUN, states)
        for key in sorted(changed, key=lambda key: (shapes[key].created_at, shapes[key].id)):
            shape, run = shapes[key], shapes[key].value(repo)
            is_going = run.outcome is Outcome.PENDING
            is_ours = run.workflow_file and run.workflow_file == self.project.ctx.own_workflow
            is_past = not (changed[key] or is_going) and shape.changed_at < self.since
            if is_ours or is_past or run.trigger is Trigger.OTHER:
                continue
            if is_going:  # A run that has ended is fetched again, with its workflow's name.
                run = await self._names.run_of(self.project.github, shape)
            self.add(RunSeen(repo=repo, run=run, at=shape.updated_at))
            self.commits.add(run.sha)

    async def add_pulls(self, listed: Sequence[Pull]) -> None:
        """Every comment updates a pull request, so only what we use of it is compared."""
        repo, pulls = self.project.repo, {str(pull.number): pull for pull in listed}
        states = {key: (_state_of(pull), pull.updated_at) for key, pull in pulls.items()}
        for key, was_known in (await self.changed(SeenKind.PULL, states)).items():
            async with self.project.db.read() as session:
                stored = await repos.get_pull(session, repo.id, pulls[key].number)
            if was_known or stored is None or _state_of(stored) != states[key][0]:
                self.add(PullSeen(repo=repo, pull=pulls[key]))
                self.commits.add(pulls[key].head_sha)

    async def add_comments(self, listed: Sequence[ListedComment]) -> None:
        """A comment is read once, so that an edit neither adds a command nor repeats one."""
        comments = {str(each.id): each for each in listed if each.created_at >= self.since}
        states = {key: ("", comment.created_at) for key, comment in comments.items()}
        new = [comments[key] for key in await self.changed(SeenKind.COMMENT, states)]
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
        """GitHub keeps no comment's first words, and its author need not be who edited it."""
        if comment.updated_at == comment.created_at:
            return True
        with suppress(RefusedError):  # The comment has been deleted.
            return await self.project.github.comments.has_our_reaction(comment.id)
        return False

    async def _is_a_pull(self, number: int) -> bool:
        async with self.project.db.read() as session:
            known = await repos.get_pull(session, self.project.repo.id, number)
        return known is not None or (await self.project.github.issues.get(number)).is_pull

    async def add_statuses(self, listed: Sequence[Status]) -> None:
        statuses = {f"{each.sha} {digest(each.context)}": each for each in listed}
        states = {
            key: (digest(status), status.at)
            for key, status in statuses.items()
            if status.at >= self.since - KEEP_SEEN
        }
        for key, was_known in (await self.changed(SeenKind.STATUS, states)).items():
            status = statuses[key]
            if was_known or status.at >= self.since or status.outcome is Outcome.PENDING:
                self.add(StatusSeen(repo=self.project.repo, status=status))


async def commands_in(project: Project, comment: ListedComment) -> tuple[Command, ...]:
    """Return the commands that a person gives in a comment, ready to be stored."""
    commands = await asyncio.to_thread(parse_comment, comment.body or "")
    if commands and await project.github.comments.is_by_a_person(comment):
        return tuple(map(redacted, commands))
    return ()


def _state_of(pull: Pull) -> str:
    return digest(replace(pull, updated_at=None, base_sha=None))
