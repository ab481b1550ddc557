"""Builds what a tracking issue should say, from the stored facts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from bot.history import experiments, issue_facts
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.issues import IssueFacts, IssueView, Rate
from bot.models.text import Text
from bot.service.context import Project
from bot.service.permalinks import locate
from bot.triage import issues as rules
from bot.triage.families import configurations


@dataclass(frozen=True)
class BugStatus:
    bug: FingerprintRow
    facts: IssueFacts
    rate: Rate
    close_decision: rules.CloseDecision


async def status_of_bug(
    project: Project,
    bug: FingerprintRow,
    facts: IssueFacts,
    *,
    now: datetime,
    reopened_at: datetime | None = None,
) -> BugStatus:
    """Work out a bug's failure rate, and whether it is fixed.

    A person who reopened its issue saw the earlier clean runs, so only later ones count.
    """
    quiet_since = max(bug.last_at, reopened_at or bug.last_at)
    async with project.db.read() as session:
        affected_jobs = await issue_facts.affected_jobs(session, bug.repo_id, facts, now=now)
        rate = bug.rate
        if rate is None or bug.pending_changes:
            rate = await issue_facts.rate(session, bug.repo_id, facts)
        clean_runs = await issue_facts.clean_runs(session, bug.repo_id, facts, quiet_since)
        if rules.may_be_intermittent(facts):
            passed = await issue_facts.passed_meanwhile(session, bug.repo_id, facts)
            facts = replace(facts, passed_meanwhile=passed)
    if reopened_at:
        affected_jobs = tuple(
            replace(affected, results=tuple(r for r in affected.results if r.run_at > reopened_at))
            for affected in affected_jobs
        )
    facts = replace(facts, affected_jobs=affected_jobs)
    close_decision = rules.close_decision(
        facts, rate=rate, clean_runs=clean_runs, quiet_since=quiet_since, now=now
    )
    return BugStatus(bug, facts, rate, close_decision)


def once_the_same(members: Sequence[BugStatus]) -> set[str]:
    """Return the members that an earlier release gave the same fingerprint as another member."""
    names = {m.bug.fingerprint: (m.bug.fingerprint, *m.bug.predecessors) for m in members}
    uses = Counter(name for each in names.values() for name in each)
    return {key for key, each in names.items() if any(uses[name] > 1 for name in each)}


async def view_of(
    project: Project, members: Sequence[BugStatus], status: Text, now: datetime
) -> IssueView:
    """Build an issue's view. The first of `members` is its primary bug."""
    primary, repo = members[0], project.repo.id
    facts = primary.facts
    tracked = [each for each in facts.sightings if each.branch]
    # Pull requests on an old base keep showing a steady bug, so only tracked branches count.
    steady = rules.is_steady(facts)
    shown = tracked if steady else facts.sightings
    since = (facts.example if steady else facts.first).at
    async with project.db.read() as session:
        since = await issue_facts.countable_since(session, repo, facts, since, shown[0].at)
        rate = await issue_facts.rate_between(
            session, repo, facts, since, shown[0].at, tracked_only=steady
        )
        passing = await issue_facts.passing_jobs(session, repo, facts)
        clean_branches = await issue_facts.clean_branches(session, repo, facts, now=now)
        regression_range = await issue_facts.regression_range(session, repo, facts)
        issue = await session.get(IssueRow, primary.bug.issue_id) if primary.bug.issue_id else None
        tests = {each.bug.finding.test for each in members if each.bug.finding.test}
        sanitizer_runs = await experiments.sanitizer_runs_of_issue(
            session, repo, issue.number if issue else None, tests
        )
    kin = once_the_same(members)
    return IssueView(
        facts=facts,
        latest=shown[0],
        companions=tuple(m.facts.finding for m in members[1:] if m.bug.fingerprint not in kin),
        kin=tuple(m.facts.finding for m in members[1:] if m.bug.fingerprint in kin),
        former_fingerprints=tuple(name for m in members for name in m.bug.predecessors),
        flaky=rules.is_flaky(facts, primary.bug.marked),
        marked=primary.bug.marked,
        linked=primary.bug.linked,
        sanitizer_runs=sanitizer_runs,
        can_sanitize=project.config.sanitize.workflow is not None,
        rate=rate,
        rate_since=since,
        configurations=configurations({each.job for each in shown}, passing),
        clean_branches=clean_branches,
        regression_range=regression_range,
        source=await locate(project, facts.finding, facts.example.sha),
        mention_owners=project.config.issues.mention_owners,
        status=status,
        repo_url=project.repo.url,
        dashboard=project.dashboard,
    )
