"""Putting together what a tracking issue should say, from the stored facts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from bot.history import commands, dossiers
from bot.history.tables import BugRow, IssueRow
from bot.models.reports import Dossier, IssueView, Rate
from bot.models.text import Text
from bot.service.context import Project
from bot.service.sources import locate
from bot.triage import issues as rules
from bot.triage.families import configurations


@dataclass(frozen=True)
class Examined:
    bug: BugRow
    dossier: Dossier
    rate: Rate
    prognosis: rules.Prognosis


async def examine(
    project: Project,
    bug: BugRow,
    dossier: Dossier,
    *,
    now: datetime,
    reopened_at: datetime | None = None,
) -> Examined:
    """A person who reopened its issue saw the earlier clean runs, so only later ones count."""
    quiet_since = max(bug.last_at, reopened_at or bug.last_at)
    async with project.db.read() as session:
        places = await dossiers.places(session, bug.repo_id, dossier, now=now)
        rate = bug.rate
        if rate is None or bug.unreviewed:
            rate = await dossiers.rate(session, bug.repo_id, dossier)
        clean_runs = await dossiers.clean_runs(session, bug.repo_id, dossier, quiet_since)
        if rules.may_be_luck(dossier):
            passed = await dossiers.passed_meanwhile(session, bug.repo_id, dossier)
            dossier = replace(dossier, passed_meanwhile=passed)
    if reopened_at:
        places = tuple(
            replace(place, results=tuple(r for r in place.results if r.run_at > reopened_at))
            for place in places
        )
    dossier = replace(dossier, places=places)
    prognosis = rules.prognosis(
        dossier, rate=rate, clean_runs=clean_runs, quiet_since=quiet_since, now=now
    )
    return Examined(bug, dossier, rate, prognosis)


async def view_of(
    project: Project, members: Sequence[Examined], status: Text, now: datetime
) -> IssueView:
    """The first of `members` leads."""
    lead, repo = members[0], project.repo.id
    dossier = lead.dossier
    tracked = [each for each in dossier.sightings if each.branch]
    # Stale pull requests go on showing a steady bug, and say nothing new about it.
    steady = rules.is_steady(dossier)
    shown = tracked if steady else dossier.sightings
    since = (dossier.exhibit if steady else dossier.first).at
    async with project.db.read() as session:
        since = await dossiers.countable_since(session, repo, dossier, since, shown[0].at)
        rate = await dossiers.rate_between(
            session, repo, dossier, since, shown[0].at, tracked_only=steady
        )
        passing = await dossiers.passing_jobs(session, repo, dossier)
        clean_branches = await dossiers.clean_branches(session, repo, dossier, now=now)
        onset = await dossiers.onset(session, repo, dossier)
        issue = await session.get(IssueRow, lead.bug.issue_id) if lead.bug.issue_id else None
        tests = {each.bug.finding.test for each in members if each.bug.finding.test}
        sanitized = await commands.sanitizer_runs_of_issue(
            session, repo, issue.number if issue else None, tests
        )
    return IssueView(
        dossier=dossier,
        latest=shown[0],
        companions=tuple(each.dossier.finding for each in members[1:]),
        flaky=rules.is_flaky(dossier, lead.bug.marked),
        marked=lead.bug.marked,
        linked=lead.bug.linked,
        sanitizer_runs=sanitized,
        can_sanitize=project.config.sanitize.workflow is not None,
        rate=rate,
        rate_since=since,
        configurations=configurations({each.job for each in shown}, passing),
        clean_branches=clean_branches,
        onset=onset,
        source=await locate(project, dossier.finding, dossier.exhibit.sha),
        mention_owners=project.config.issues.mention_owners,
        status=status,
        repo_url=project.repo.url,
        dashboard=project.dashboard,
    )
