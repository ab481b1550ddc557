"""Brings one tracking issue up to date, writing only what has changed."""

from collections.abc import Sequence
from datetime import datetime

from bot.github.issues import IssuesDisabledError
from bot.history import issues
from bot.history.branches import END_OF_TIME
from bot.history.clock import trusted
from bot.history.tables import FingerprintRow, IssueRow, RunRow
from bot.models.decisions import Choice, Decision
from bot.models.issues import IssueView, Told
from bot.models.repos import Issue, IssueState
from bot.models.runs import Outcome
from bot.models.text import Text
from bot.render import issues as wording
from bot.render import markers
from bot.service.context import Project
from bot.service.digests import text_digest
from bot.service.issues import create, moves
from bot.service.issues.reopening import why_reopen
from bot.service.issues.status import BugStatus, status_of_bug
from bot.service.issues.view import view_of
from bot.service.quarantine.label import end_if_over, label_has_changed, read_label, write_label
from bot.service.write_once import comment_once, open_issue_once
from bot.triage.issues import edits
from bot.triage.issues.closing import CloseDecision
from bot.triage.issues.opening import why_no_issue_is_wanted


class IssueUpdate:
    """One update of one issue.

    Each step returns False if it finds that the issue or its bugs have changed meanwhile. The
    update then stops, and `SyncIssues` begins another from what is stored.
    """

    def __init__(self, project: Project, row: IssueRow, now: datetime) -> None:
        self._project, self._row, self._now = project, row, now
        self.changed: set[str] = set()
        """The issue's fingerprints, if this update opened, closed, reopened or moved them."""

    async def run(self) -> bool:
        """Update the issue. Return False if it changed meanwhile and needs another update."""
        bugs = await self._load()
        if await end_if_over(self._project, self._row, self._now):
            self.changed = {bug.fingerprint for bug in bugs}
            return False
        if not bugs:  # All of its bugs have moved to other issues.
            await self._retire()
            return await self._write_label()
        statuses: list[BugStatus] = []
        if self._row.state is IssueState.DISMISSED and await moves.move_duplicates(
            self._project, self._row, bugs, self._now
        ):
            return False
        if self._row.state in (IssueState.OPEN, IssueState.COMPLETED):
            statuses = await self._statuses(bugs)
            if not await self._reconcile(statuses):
                return False
        if not await self._write_label():
            return False
        async with self._project.db.write() as session:
            await issues.clear_changes(session, bugs)
            for each in (each for each in statuses if each.rate != each.bugs[0].rate):
                key = [each.bugs[0].fingerprint]
                await issues.update_bugs(session, self._row.repo_id, key, rate=each.rate)
        return True

    async def _load(self) -> list[FingerprintRow]:
        async with self._project.db.read() as session:
            self._row = await session.get_one(IssueRow, self._row.id)
            return await issues.members(session, self._row)

    async def _write_label(self) -> bool:
        """Write the quarantine label. It comes after the block, which lists what it covers."""
        if self._row.quarantine is None:
            return True
        await self._load()
        if await end_if_over(self._project, self._row, self._now):
            await self._load()
        return await write_label(self._project, self._row)

    async def _retire(self) -> None:
        """Point the issue to the one that replaced it, and close it unless a person opened it."""
        row, github = self._row, self._project.github.issues
        async with self._project.db.read() as session:
            primary = await issues.bugs(session, row.repo_id, [row.primary_fingerprint])
            successor = (await issues.trackers(session, primary)).get(row.primary_fingerprint)
        number = None if row.is_theirs else row.number
        if number and (issue := await github.get(number)).state is IssueState.OPEN:
            block = wording.handed_over(successor.number if successor else None)
            if (body := wording.with_block(issue.body, block)) != issue.body:
                await github.edit(number, body=body)
            if row.opened_at and row.digest:  # If a person has reopened it since, it stays open.
                merged = not any(bug.linked for bug in primary)
                await github.close(number, as_duplicate=merged)
        await self._update(state=IssueState.GONE, digest=None)

    async def _statuses(self, bugs: Sequence[FingerprintRow]) -> list[BugStatus]:
        """Return the status of each bug. Its muted fingerprints count as another, and come last."""
        groups: dict[tuple[bool, str], list[FingerprintRow]] = {}
        for bug in bugs:
            groups.setdefault((bool(self._why_unwanted(bug)), bug.bug_key), []).append(bug)
        row = self._row
        return [
            await status_of_bug(
                self._project,
                groups[key],
                now=self._now,
                story=None if index else row.story,
                row=row,
            )
            for index, key in enumerate(sorted(groups, key=lambda key: key[0]))
        ]

    def _why_unwanted(self, bug: FingerprintRow) -> Text:
        return why_no_issue_is_wanted(bug.marked, bug.muted, now=self._now)

    async def _reconcile(self, statuses: Sequence[BugStatus]) -> bool:
        """Decide whether the issue should be open or closed, and write it accordingly."""
        row = self._row
        live = [each for each in statuses if not self._why_unwanted(each.bugs[0])]
        unfixed = [each for each in live if not each.close_decision.fixed]
        why: Text = ()
        if row.state is IssueState.COMPLETED:
            why = await why_reopen(self._project, row, unfixed, self._now)
            if not why:
                return True
        if row.is_theirs:
            return await self._follow_theirs(statuses, unfixed)
        if not row.quarantined_until and await moves.move_strays(
            self._project, row, live, self._now
        ):
            self.changed = _fingerprints(statuses)
            return False
        if not live:
            muted = CloseDecision(
                True, "muted", ("Closed. ", *self._why_unwanted(statuses[0].bugs[0]))
            )
            return await self._write(statuses, muted, muted.status, closed_by_override=True)
        times = [each.close_decision.check_at for each in unfixed]
        await self._set_due(max(filter(None, times), default=None) if all(times) else None)
        decision = (unfixed or live)[0].close_decision
        return await self._write(statuses, decision, (*why, *decision.status))

    async def _follow_theirs(
        self, statuses: Sequence[BugStatus], unfixed: Sequence[BugStatus]
    ) -> bool:
        """Comment once on a person's issue. If the bug outlives that issue, it gets one of ours."""
        project, row, number = self._project, self._row, self._row.number or 0
        await self._set_due(END_OF_TIME)  # Only a new sighting or a person changes anything.
        if await adopt_state(project, row, await project.github.issues.get(number)):
            return False
        if row.state is IssueState.COMPLETED:
            return not await moves.move(project, row, unfixed[0].bugs, None, self._now)
        if row.digest is None:
            body = wording.comment(await view_of(project, statuses, (), self._now, row), number)
            ours = await comment_once(project, number, markers.SEEN_IN_CI, body)
            if ours.body.strip() != body:  # It may quote a log that has to be withheld now.
                await project.github.comments.edit(ours.id, body)
            await self._update(digest=text_digest(body))
        return True

    async def _set_due(self, due_at: datetime | None) -> None:
        if due_at != self._row.due_at:
            await self._update(due_at=due_at)

    async def _write(
        self,
        statuses: Sequence[BugStatus],
        decision: CloseDecision,
        status: Text,
        *,
        closed_by_override: bool = False,
    ) -> bool:
        """Open the issue, or edit it if there is news, and then close or reopen it if need be."""
        row, github = self._row, self._project.github.issues
        state = IssueState.COMPLETED if decision.fixed else IssueState.OPEN
        is_an_edit = bool(row.digest) and state is row.state
        if is_an_edit and await self._is_mid_run(statuses):
            await self._update(due_at=None)
            return True
        view = await view_of(self._project, statuses, status, self._now, row)
        told = edits.what_it_tells(view, decision, title=wording.title(view))
        if view.whole_story != row.story:
            await self._update(story=view.whole_story)
        if is_an_edit and not edits.is_news(told, row.told, view):
            return True
        if row.number is None:
            return await self._open(statuses[0].bugs[0], view, told)
        issue = await github.get(row.number)
        if await adopt_state(self._project, row, issue):
            return False
        if label_has_changed(row, issue) and await read_label(self._project, row, issue):
            self.changed = _fingerprints(statuses)
            return False
        block = wording.block(view)
        body = wording.with_block(issue.body, block)
        is_our_title = row.opened_at is not None and wording.has_our_title(issue)
        if row.opened_at and row.digest is None and view.facts.finding.withheld:
            is_our_title |= wording.title_has_a_message(issue, statuses[0].facts.finding)
        title = told.title if is_our_title and told.title != issue.title else None
        if title or body != issue.body:
            await github.edit(row.number, title=title, body=body)
        await self._update(digest=text_digest(block), told=told)
        if state is not row.state:
            await (github.close if decision.fixed else github.reopen)(row.number)
            await self._update(
                state=state,
                closed_at=self._now,
                closed_by_us=True,
                closed_by_override=closed_by_override,
            )
            self.changed = _fingerprints(statuses)
            made = Decision(Choice.MADE, status)
            await create.record_decision(
                self._project, statuses[0].bugs[0], made, now=self._now, body=block
            )
        return True

    async def _is_mid_run(self, statuses: Sequence[BugStatus]) -> bool:
        """Say whether the run that last showed the bug is still going, so that more may come."""
        seen = statuses[0].facts.sightings[0]
        async with self._project.db.read() as session:
            run = await session.get(RunRow, seen.run) if seen.branch else None
        return run is not None and run.outcome is Outcome.PENDING and run.attempt == 1

    async def _open(self, primary: FingerprintRow, view: IssueView, told: Told) -> bool:
        """Open the issue on GitHub. Where issues are turned off, drop the intent instead."""
        project, block = self._project, wording.block(view)
        # An earlier release may have opened it already, under the fingerprint that it had then.
        marker = markers.issue((*primary.predecessors, primary.fingerprint)[0])
        try:
            issue = await open_issue_once(project, marker, told.title, block)
        except IssuesDisabledError:
            async with project.db.write() as session:
                row = await session.get_one(IssueRow, self._row.id)
                for bug in await issues.members(session, row):
                    bug.issue_id = None
                await session.delete(row)
            decision = Decision(Choice.WITHHELD, ("the repository has its issues turned off",))
            await create.record_decision(project, primary, decision, now=self._now, body=block)
            return True
        up_to_date = issue.body == block  # An earlier try may have written an older text.
        digest = text_digest(block) if up_to_date else None
        await self._update(number=issue.number, digest=digest, told=told)
        self.changed = set(view.fingerprints)
        return up_to_date and not await adopt_state(project, self._row, issue)

    async def _update(self, **values: object) -> None:
        async with self._project.db.write() as session:
            await issues.update_issue(session, self._row.id, **values)


def _fingerprints(statuses: Sequence[BugStatus]) -> set[str]:
    return {bug.fingerprint for each in statuses for bug in each.bugs}


async def adopt_state(project: Project, row: IssueRow, issue: Issue) -> bool:
    """Copy an issue's state from GitHub to its row, and say whether a person had changed it."""
    if issue.state is row.state:
        return False
    now = await project.now()
    reopened = issue.state is IssueState.OPEN
    changes = {"reopened_at": now} if reopened else {"closed_at": trusted(issue.closed_at or now)}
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
