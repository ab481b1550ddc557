"""Chooses which bugs get an issue, and records the intent. `update.py` then opens the issue."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import decisions, issue_groups, issues
from bot.history.issue_facts import gather_issue_facts
from bot.history.lineage.inheritance import is_superseded
from bot.history.sightings import best_example
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.decisions import Choice, Decision, Subject
from bot.models.findings import Finding, Kind
from bot.models.issues import IssueFacts, Relations
from bot.models.repos import IssueState
from bot.models.text import Code, Link, Number, Text, counted, plain
from bot.render import issues as wording
from bot.render import naming
from bot.service.context import Project
from bot.service.issues.observed import is_old_news
from bot.service.issues.people import issues_by_people
from bot.service.issues.regroup import has_another_reason, regroup
from bot.service.issues.status import status_of_bug
from bot.service.issues.view import view_of
from bot.service.privacy.posts import withheld_from_posts
from bot.triage.flakes import FLAKY_WINDOW
from bot.triage.issues import opening as rules
from bot.triage.issues.closing import QUIET_PERIOD
from bot.triage.issues.grouping import GroupedBy, bug_key, grouped_by
from bot.triage.privacy.views import for_the_public

MAX_BUGS_PER_PASS = 50  # This is far more bugs than a day's budget of issues can file.
MAX_RELATED = 5


class Filing:
    """One pass over the fingerprints that have changed and have no issue."""

    def __init__(self, project: Project, now: datetime) -> None:
        self._project, self._now = project, now
        self.filed: set[str] = set()
        """The fingerprints that this pass has given an issue."""
        self._decided: set[str] = set()

    async def run(self) -> bool:
        """Consider the fingerprints, worst first, and say whether another pass is needed."""
        async with self._project.db.read() as session:
            changed = await issues.changed_bugs(session, self._project.repo.id)
        await regroup(self._project, changed)
        bugs = [bug for bug in changed if bug.issue_id is None]
        bugs.sort(key=lambda bug: (rules.severity(bug.finding), bug.first.at, bug.fingerprint))
        waiting: set[str] = set()
        considered = 0
        for bug in bugs:
            if bug.fingerprint in self._decided or bug.bug_key in waiting:
                continue
            if (considered := considered + 1) > MAX_BUGS_PER_PASS:
                return len(waiting) < MAX_BUGS_PER_PASS
            if not await self._consider(bug):
                waiting.add(bug.bug_key)
        return False

    async def _consider(self, bug: FingerprintRow) -> bool:
        """Decide whether a fingerprint gets an issue. Return False if it must wait its turn."""
        async with self._project.db.read() as session:
            own = await gather_issue_facts(session, bug)
            wanted = await self._is_wanted(session, bug, own)
            home = await home_of(session, bug, wanders=own.wanders) if wanted else None
            group = await self._group(session, bug, own) if wanted and not home else [bug]
            facts = await gather_issue_facts(session, *group) if len(group) > 1 else own
        if home and (own.tracked or rules.why_open(own, bug.marked)):
            await self._join(home, bug)
        elif wanted and not home and (reason := rules.why_open(facts, group[0].marked)):
            # What only a pull request has shown may be its own, unless that is all there is.
            members = [b for b in group if b.example.branch or not facts.tracked or facts.wanders]
            group = members or group
            if not await self._file(group, facts, reason):
                return False
        done = {b.fingerprint: b for b in (*group, bug) if b.fingerprint not in self._decided}
        self._decided.update(done)
        async with self._project.db.write() as session:
            await issues.clear_changes(session, [done[name] for name in done.keys() - self.filed])
        return True

    async def _is_wanted(self, session: AsyncSession, bug: FingerprintRow, own: IssueFacts) -> bool:
        if rules.why_no_issue_is_wanted(bug.marked, bug.muted, now=self._now):
            return False
        if bug.kind is Kind.UNKNOWN:
            latest = own.tracked[:1]
            return bool(latest) and not await has_another_reason(session, self._project, *latest)
        return rules.can_be_filed(bug.kind) and not await is_superseded(session, bug)

    async def _group(
        self, session: AsyncSession, bug: FingerprintRow, own: IssueFacts
    ) -> list[FingerprintRow]:
        """Return the unfiled fingerprints that count as one bug with this one, earliest first."""
        how = grouped_by(bug.bug_key)
        is_one_bug = how in (GroupedBy.ERROR, GroupedBy.JOB) or own.wanders
        if not (is_one_bug or own.tracked):
            return [bug]
        since = bug.last_at - (FLAKY_WINDOW if is_one_bug else QUIET_PERIOD)
        others = [
            each
            for each in await issue_groups.unfiled(session, bug.repo_id, bug.bug_key, since=since)
            if each.fingerprint != bug.fingerprint
            and not (each.successors or each.example.stranger)
            if is_one_bug or each.example.branch
            if not rules.why_no_issue_is_wanted(each.marked, each.muted, now=self._now)
        ]
        group = [bug, *others][: rules.MAX_FILED_CAUSES]
        return sorted(group, key=lambda each: (best_example(each.example), each.fingerprint))

    async def _join(self, home: IssueRow, bug: FingerprintRow) -> None:
        """Add a fingerprint to the issue that its bug already has, unless that is full."""
        async with self._project.db.write(lock=self._project.lock) as session:
            if is_full := await issues.count_members(session, home) >= rules.MAX_FILED_CAUSES:
                decision = Decision(Choice.WITHHELD, ("its bug's issue is full",))
            else:
                decision = Decision(Choice.MADE, ("it is the same bug as one that has an issue",))
            await self._assign(session, [] if is_full else [bug], home)
        await record_decision(self._project, bug, decision, now=self._now)

    async def _file(self, bugs: Sequence[FingerprintRow], facts: IssueFacts, reason: Text) -> bool:
        """Give a bug its issue, or record why it gets none. Return False if it must wait."""
        project, now, lead = self._project, self._now, bugs[0]
        status = await status_of_bug(project, bugs, now=now)
        if status.close_decision.fixed:  # When events come late, it may be fixed already.
            return True
        if project.writes_enabled and await is_old_news(project, status, now=now):
            return True
        body, wait = None, await why_wait(project, now, run=facts.sightings[0].run)
        if obstacle := _why_cannot_file(project):
            body = wording.block(
                await view_of(project, [status], status.close_decision.status, now)
            )
            decision = Decision(
                Choice.WITHHELD, (*obstacle, "; otherwise it would be opened, as ", *reason)
            )
        elif wait:
            decision = Decision(Choice.WAITING, wait)
        else:
            decision = await self._open_or_adopt(bugs, facts, reason)
        await record_decision(project, lead, decision, now=now, body=body)
        return decision.choice is not Choice.WAITING

    async def _open_or_adopt(
        self, bugs: Sequence[FingerprintRow], facts: IssueFacts, reason: Text
    ) -> Decision:
        """Record the intent to open an issue, unless a maintainer has filed the bug."""
        project, lead = self._project, bugs[0]
        is_exact = grouped_by(lead.bug_key) is GroupedBy.ERROR
        findings = [bug.finding for bug in bugs if not bug.vague]
        names = {finding.fingerprint for finding in findings}

        def shows_it(pasted: Finding) -> bool:
            return pasted.fingerprint in names or (is_exact and bug_key(pasted) == lead.bug_key)

        reports = await issues_by_people(project, findings, shows_it) if findings else []
        theirs = next((each.number for each in reports if each.has_write_access), None)
        async with project.db.write(lock=project.lock) as session:
            issue = await issues.issue_by_number(session, lead.repo_id, theirs) if theirs else None
            if issue is None:
                issue = new_issue(lead, self._now, run=facts.sightings[0].run)
                together = await issues.issues_from_run(session, lead.repo_id, facts.first.run)
                issue.relations = Relations(
                    arrived_with=tuple(sorted(each.id for each in together))[:MAX_RELATED],
                    reported_in=tuple(each.number for each in reports)[:MAX_RELATED],
                )
                if theirs:
                    issue.number, issue.is_theirs, issue.opened_at = theirs, True, None
                    issue.relations = replace(issue.relations, reported_in=())
                session.add(issue)
                await session.flush()
            issue.state = IssueState.OPEN
            await self._assign(session, bugs, issue)
        if theirs:
            return Decision(Choice.WITHHELD, ("a maintainer has filed it as ", Number(theirs)))
        return Decision(Choice.MADE, reason)

    async def _assign(
        self, session: AsyncSession, bugs: Sequence[FingerprintRow], issue: IssueRow
    ) -> None:
        names = [bug.fingerprint for bug in bugs]
        await issues.update_bugs(session, issue.repo_id, names, issue_id=issue.id)
        await issues.flag_changed(session, issue.repo_id, names)
        self.filed.update(names)


async def home_of(session: AsyncSession, bug: FingerprintRow, *, wanders: bool) -> IssueRow | None:
    """Return the issue that a fingerprint's bug has, if the fingerprint belongs in it.

    An error that says little may be a new bug, so only an issue of ours that is open takes it.
    """
    how = grouped_by(bug.bug_key)
    for issue in await issue_groups.issues_of(session, bug.repo_id, bug.bug_key):
        is_ours_and_open = issue.opened_at and issue.state is IssueState.OPEN
        is_declined = how is GroupedBy.JOB and issue.state is not IssueState.COMPLETED
        if how is GroupedBy.ERROR or wanders or is_ours_and_open or is_declined:
            return issue
    return None


def new_issue(primary: FingerprintRow, now: datetime, *, run: int | None = None) -> IssueRow:
    return IssueRow(
        repo_id=primary.repo_id,
        primary_fingerprint=primary.fingerprint,
        state=IssueState.OPEN,
        opened_at=now,
        source_run=run,
    )


async def why_wait(project: Project, now: datetime, *, run: int | None = None) -> Text:
    """Return why no issue may be opened yet, or nothing if one may."""
    async with project.db.read() as session:
        opened_today = await issues.opened_today(session, project.repo.id, now)
    per_day = project.config.issues.per_day
    if len(opened_today) >= per_day:
        return (f"the day's budget of {counted(per_day, 'issue')} is spent",)
    if run and opened_today.count(run) >= rules.MAX_FROM_ONE_RUN:
        return (f"{rules.MAX_FROM_ONE_RUN} issues have come from this run already",)
    return ()


async def record_decision(
    project: Project,
    bug: FingerprintRow,
    decision: Decision,
    *,
    now: datetime,
    body: str | None = None,
) -> None:
    finding = for_the_public(bug.finding, await withheld_from_posts(project))
    async with project.db.write() as session:
        await decisions.save_decision(
            session,
            bug.repo_id,
            Subject.ISSUE,
            bug.fingerprint,
            decision,
            at=now,
            about=Link(plain(naming.name(finding)), bug.example.url),
            body=body,
        )


def _why_cannot_file(project: Project) -> Text:
    if not project.writes_enabled:
        return project.observing
    return () if project.config.issues.enabled else (Code("issues.enabled"), " is off")
