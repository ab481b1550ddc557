"""Brings one tracking issue up to date, writing only what has changed."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

from bot.github.code import Ancestry
from bot.github.issues import IssuesDisabledError
from bot.history import issue_facts, issues, repos
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.decisions import Choice, Decision
from bot.models.errors import NotFoundError
from bot.models.facts import Sighting
from bot.models.repos import Issue, IssueState
from bot.models.text import Link, Text
from bot.render import issues as wording
from bot.render import markers
from bot.service.comment.sync import digest_of
from bot.service.context import Project
from bot.service.issues import create
from bot.service.issues.view import BugStatus, once_the_same, status_of_bug, view_of
from bot.service.write_once import write_once
from bot.triage import issues as rules

MAX_COMPARED = 3  # Only this many new sightings are checked for a reopening, at one call each.


class IssueUpdate:
    def __init__(self, project: Project, row: IssueRow, now: datetime) -> None:
        self._project, self._row, self._now = project, row, now
        self.changed: set[str] = set()
        """The issue's fingerprints, if this update opened, closed or reopened it."""

    async def run(self) -> bool:
        """Update the issue. Return False if it changed meanwhile and needs another update."""
        async with self._project.db.read() as session:
            bugs = await issues.members(session, self._row)
        if not bugs:  # All of its bugs have moved to other issues.
            await self._retire()
            return True
        members: list[BugStatus] = []
        if self._row.state in (IssueState.OPEN, IssueState.COMPLETED):
            members = [await self._status_of(bug) for bug in bugs]
            if await self._split(members) or not await self._reconcile(members):
                return False
        async with self._project.db.write() as session:
            await issues.clear_changes(session, bugs)
            for each in members:
                if each.rate != each.bug.rate:
                    key = [each.bug.fingerprint]
                    await issues.update_bugs(session, each.bug.repo_id, key, rate=each.rate)
        return True

    async def _retire(self) -> None:
        """Point the issue to the one that replaced it, and close it unless a person opened it."""
        row, github = self._row, self._project.github.issues
        async with self._project.db.read() as session:
            primary = await issues.bugs(session, row.repo_id, [row.primary_fingerprint])
            successor = (await issues.trackers(session, primary)).get(row.primary_fingerprint)
        if row.number and (issue := await github.get(row.number)).state is IssueState.OPEN:
            block = wording.handed_over(successor.number if successor else None)
            if (body := wording.with_block(issue.body, block)) != issue.body:
                await github.edit(row.number, body=body)
            if row.opened_at and row.digest:  # If a person has reopened it since, it stays open.
                merged = any(bug.predecessors and not bug.linked for bug in primary)
                await github.close(row.number, as_duplicate=merged)
        await self._update(state=IssueState.GONE, digest=None)

    async def _status_of(self, bug: FingerprintRow) -> BugStatus:
        async with self._project.db.read() as session:
            facts = await issue_facts.gather_issue_facts(session, bug)
        reopened_at = self._row.reopened_at
        return await status_of_bug(
            self._project, bug, facts, now=self._now, reopened_at=reopened_at
        )

    async def _split(self, members: Sequence[BugStatus]) -> bool:
        """Detach the bugs that proved unrelated, unless a person linked them. Say if any left."""
        primary, *others = members
        kin = once_the_same(members)
        leaving = [
            each.bug.fingerprint
            for each in others
            if not (each.bug.linked or each.bug.fingerprint in kin)
            and not rules.stays_with(primary.facts, each.facts)
        ]
        if leaving:
            async with self._project.db.write() as session:
                await issues.update_bugs(session, self._row.repo_id, leaving, issue_id=None)
                everyone = [each.bug.fingerprint for each in members]
                await issues.flag_changed(session, self._row.repo_id, everyone)
        return bool(leaving)

    async def _reconcile(self, members: Sequence[BugStatus]) -> bool:
        row = self._row
        overrides = [
            rules.why_no_issue_is_wanted(m.bug.marked, m.bug.muted, now=self._now) for m in members
        ]
        live = [each for each, override in zip(members, overrides, strict=True) if not override]
        unfixed = [each for each in live if not each.close_decision.fixed]
        if row.state is IssueState.COMPLETED:
            if unfixed and (why := await self._why_reopen(unfixed)):
                return await self._write(
                    members, (*why, *unfixed[0].close_decision.status), is_open=True
                )
            return True
        if not unfixed:
            status = live[0].close_decision.status if live else ("Closed. ", *overrides[0])
            return await self._write(members, status, is_open=False, closed_by_override=not live)
        due_at = max(
            (m.close_decision.not_before for m in unfixed if m.close_decision.not_before),
            default=None,
        )
        if due_at != row.due_at:
            await self._update(due_at=due_at)
        if row.number is None or any(each.bug.pending_changes for each in members):
            return await self._write(members, unfixed[0].close_decision.status, is_open=True)
        return True

    async def _why_reopen(self, unfixed: Sequence[BugStatus]) -> Text:
        if self._row.closed_by_override:
            return ("Reopened, as it is no longer muted or excused. ",)
        closed_at = self._row.closed_at or self._now
        for each in unfixed:
            later = rules.sightings_that_reopen(each.facts.sightings, closed_at=closed_at)
            for sighting in later[:MAX_COMPARED]:
                if await self._is_newer(sighting, closed_at):
                    return ("Reopened, as it ", Link("came back", sighting.url), ". ")
        return ()

    async def _is_newer(self, sighting: Sighting, closed_at: datetime) -> bool:
        """Say whether a sighting's commit contains the tip of its branch or base at `closed_at`."""
        repo = self._project.repo
        async with self._project.db.read() as session:
            pull = await repos.get_pull(session, repo.id, sighting.pull) if sighting.pull else None
            branch = pull.base if pull else sighting.branch or repo.default_branch
            tip = await issue_facts.tip_before(session, repo.id, branch, closed_at)
            tip = tip or await issue_facts.tip_before(
                session, repo.id, repo.default_branch, closed_at
            )
        if tip is None or sighting.sha is None:
            return True
        if tip == sighting.sha:  # A person who closed the issue may be about to merge the fix.
            return self._row.closed_by_us
        with suppress(NotFoundError):
            comparison = await self._project.github.code.compare(tip, sighting.sha)
            return comparison.status is Ancestry.AHEAD
        return True

    async def _write(
        self,
        members: Sequence[BugStatus],
        status: Text,
        *,
        is_open: bool,
        closed_by_override: bool = False,
    ) -> bool:
        row, github = self._row, self._project.github.issues
        view = await view_of(self._project, members, status, self._now)
        block = wording.block(view)
        state = IssueState.OPEN if is_open else IssueState.COMPLETED
        if (digest_of(block), state) == (row.digest, row.state):
            return True
        if row.number is None:
            return await self._open(members, wording.title(view), block)
        issue = await github.get(row.number)
        if await adopt_state(self._project, row, issue):
            return False
        if (body := wording.with_block(issue.body, block)) != issue.body:
            await github.edit(row.number, body=body)
        await self._update(digest=digest_of(block))
        if state is not row.state:
            await (github.reopen if is_open else github.close)(row.number)
            await self._update(
                state=state,
                closed_at=self._now,
                closed_by_us=True,
                closed_by_override=closed_by_override,
                due_at=None,
            )
            self.changed = {each.bug.fingerprint for each in members}
            decision = Decision(Choice.MADE, status)
            await create.record_decision(
                self._project, members[0].bug, decision, now=self._now, body=block
            )
        return True

    async def _open(self, members: Sequence[BugStatus], title: str, block: str) -> bool:
        project, primary = self._project, members[0].bug
        fingerprints = {each.bug.fingerprint for each in members}
        # An earlier release may have opened it already, under the fingerprint that it had then.
        marker = markers.issue((*primary.predecessors, primary.fingerprint)[0])
        try:
            issue = await open_once(project, marker, title, block)
        except IssuesDisabledError:
            async with project.db.write() as session:
                await issues.update_bugs(session, primary.repo_id, fingerprints, issue_id=None)
                await session.delete(await session.get_one(IssueRow, self._row.id))
            decision = Decision(Choice.WITHHELD, ("the repository has its issues turned off",))
            await create.record_decision(project, primary, decision, now=self._now, body=block)
            return True
        up_to_date = issue.body == block  # An earlier try may have written an older text.
        await self._update(number=issue.number, digest=digest_of(block) if up_to_date else None)
        self.changed = fingerprints
        return up_to_date and not await adopt_state(project, self._row, issue)

    async def _update(self, **values: object) -> None:
        async with self._project.db.write() as session:
            await issues.update_issue(session, self._row.id, **values)


async def adopt_state(project: Project, row: IssueRow, issue: Issue) -> bool:
    """Copy an issue's state from GitHub to its row, and say whether a person had changed it."""
    if issue.state is row.state:
        return False
    now = await project.now()
    reopened = issue.state is IssueState.OPEN
    changes = {"reopened_at": now} if reopened else {"closed_at": issue.closed_at or now}
    async with project.db.write() as session:
        await issues.update_issue(
            session,
            row.id,
            state=issue.state,
            closed_by_us=False,
            closed_by_override=False,
            **changes,
        )
        fingerprints = [bug.fingerprint for bug in await issues.members(session, row)]
        await issues.flag_changed(session, row.repo_id, fingerprints)
    return True


async def open_once(project: Project, marker: str, title: str, body: str) -> Issue:
    """Open an issue, or return the one with `marker` that an earlier try opened."""

    async def find() -> Issue | None:
        with suppress(NotFoundError):  # Issues are turned off, which opening one will report.
            existing = await project.github.issues.ours(marker)
            async with project.db.read() as session:
                for issue in existing:  # A bug's former issue may still carry its marker.
                    if await issues.issue_by_number(session, project.repo.id, issue.number) is None:
                        return issue
        return None

    create = partial(project.github.issues.create, title, body, project.config.issues.labels)
    return await write_once(find=find, write=create)
