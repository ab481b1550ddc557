"""Builds what a tracking issue should say, from the stored facts."""

from collections.abc import Sequence, Set
from dataclasses import replace
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import (
    environments,
    experiments,
    issue_facts,
    issue_ranges,
    issue_rates,
    issues,
    privacy,
    quarantine,
)
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.facts import Sighting
from bot.models.findings import Finding
from bot.models.issues import IssueFacts, IssueView, Relations, Review, Story
from bot.models.quarantine import Quarantine
from bot.models.text import Text
from bot.service.context import Project
from bot.service.experiments.offers import can_bisect
from bot.service.issues.status import BugStatus
from bot.service.issues.story import story_of
from bot.service.permalinks import locate
from bot.service.privacy.posts import withheld_from_posts
from bot.triage.experiments.runs import can_sanitize
from bot.triage.families import configurations
from bot.triage.issues.affected_tests import shown_by
from bot.triage.issues.closing import is_steady, still_shows_it
from bot.triage.issues.environments import described
from bot.triage.issues.grouping import GroupedBy, at_its_test, grouped_by, test_file
from bot.triage.issues.opening import is_flaky
from bot.triage.privacy.views import for_the_public
from bot.triage.quarantine import can_be_quarantined, is_costly

MAX_EXHIBITS = 20  # Only this many of the latest sightings are searched for a public log.


async def view_of(
    project: Project,
    statuses: Sequence[BugStatus],
    status: Text,
    now: datetime,
    row: IssueRow | None = None,
) -> IssueView:
    """Build an issue's view. The first of `statuses` is the bug that it is named after."""
    main, repo = statuses[0], project.repo.id
    facts, lead = main.facts, main.bugs[0]
    steady, flaky = is_steady(facts), is_flaky(facts, lead.marked)
    comes_and_goes = flaky or (facts.keeps_returning and not lead.marked)
    story = await story_of(project, main, row.story if row else None, comes_and_goes=comes_and_goes)
    # Pull requests on an old base keep showing a steady bug, so only tracked branches count.
    shown = facts.tracked if steady else facts.sightings
    began = story.regression_range.first_bad if story.regression_range else facts.example
    everyone = [bug for each in statuses for bug in each.bugs]
    withheld = await withheld_from_posts(project)
    async with project.db.read() as session:
        since = (began if steady else facts.first).at
        since = await issue_rates.countable_since(session, repo, facts, since, now)
        rate = await issue_rates.rate_between(session, repo, facts, since, now, tracked_only=steady)
        passing = await issue_facts.passing_jobs(session, facts)
        clean_branches = await issue_facts.clean_branches(session, repo, facts, now=now)
        tests = {bug.finding.test for bug in everyone if bug.finding.test}
        names = [name for bug in everyone for name in (bug.fingerprint, *bug.predecessors)]
        tried = await experiments.of_issue(
            session, project.repo, row.number if row else None, tests=tests, fingerprints=names
        )
        exhibit, finding = await _exhibit(session, facts, story)
        if finding.private_to in withheld:
            exhibit, finding = await _public_exhibit(session, facts, withheld) or (exhibit, finding)
        finding = at_its_test(finding)
        is_public = await privacy.may_quote(session, repo, exhibit, withheld)
        environment = await environments.of_job(session, exhibit.execution) if is_public else None
        shown_story = replace(
            story,
            regression_range=await issue_ranges.for_readers(
                session, repo, story.regression_range, withheld
            ),
        )
        relations = await _numbered(session, (row and row.relations) or Relations())
        held = _quarantine(row, names)
        may_offer = flaky and can_be_quarantined(finding.kind) and (held is None or held.ended)
        cost = await quarantine.cost_of(session, repo, names, now=now) if may_offer else None
    jobs = facts.affected_jobs if steady else ()
    still = {(job.branch, job.job) for job in jobs if still_shows_it(job)}
    unclean = {job.branch for job in jobs if not (job.clean_runs or job.retired)}
    latest = [each for each in shown if comes_and_goes or each.run_at >= began.run_at] or shown
    failing = {job for _, job in still} or {each.job for each in latest}
    public_lead = for_the_public(lead.finding, withheld)
    view = IssueView(
        facts=facts,
        finding=finding,
        never_clean=bool(jobs) and all(map(still_shows_it, jobs)),
        ran_on=described(environment) if environment else (),
        latest=shown[0],
        test_file=test_file(public_lead) if _is_by(lead, GroupedBy.TEST_FILE) else None,
        is_of_a_job=_is_by(lead, GroupedBy.JOB),
        story=shown_story,
        steady=steady,
        fixed=main.close_decision.fixed,
        clean_everywhere=not unclean and any(job.clean_runs for job in jobs),
        mended_branches=tuple(
            sorted({j.branch for j in jobs if unclean and j.clean_runs} - unclean)
        ),
        others=tuple((each.facts.finding, each.close_decision.fixed) for each in statuses[1:]),
        fingerprints=tuple(
            dict.fromkeys(
                [bug.fingerprint for bug in everyone]
                + [name for bug in everyone for name in bug.predecessors]
            )
        ),
        flaky=flaky,
        comes_and_goes=comes_and_goes,
        marked=lead.marked,
        linked=lead.linked,
        quarantine=held,
        cost=cost if cost and is_costly(cost) else None,
        experiments=tried,
        can_sanitize=can_sanitize(project.config),
        can_reproduce=bool(project.config.experiments.workflow) and finding.kind.is_from_a_run,
        can_bisect=await can_bisect(project, finding, story.regression_range),
        rate=rate,
        rate_since=since,
        failing_jobs=tuple(sorted(still)),
        configurations=configurations(failing, passing),
        clean_branches=clean_branches,
        relations=relations,
        source=await locate(project, finding, exhibit.sha),
        mention_owners=project.config.issues.mention_owners,
        status=status,
        repo_url=project.repo.url,
        dashboard=project.dashboard,
        now=now,
    )
    review = Review(
        at=now,
        fingerprints=facts.fingerprints,
        rate=rate,
        rate_since=since,
        steady=steady,
        source=view.source,
        status=status,
    )
    return replace(for_the_public(view, withheld), whole_story=replace(story, review=review))


def _quarantine(row: IssueRow | None, names: Sequence[str]) -> Quarantine | None:
    """Return the issue's quarantine, without the failures that have since been linked elsewhere."""
    if row is None or (held := row.quarantine) is None:
        return None
    return replace(held, failures=tuple(f for f in held.failures if f.fingerprint in names))


def _is_by(bug: FingerprintRow, how: GroupedBy) -> bool:
    return grouped_by(bug.bug_key) is how


async def _exhibit(
    session: AsyncSession, facts: IssueFacts, story: Story
) -> tuple[Sighting, Finding]:
    """Choose the evidence to show: the first, unless its command may no longer fail."""
    mended = {test.key for test in story.tests if test.mended}
    is_outdated = any(test.key in mended for test in shown_by(facts.finding, facts.example))
    came_back = story.regression_range and story.regression_range.came_back
    if facts.tracked and (is_outdated or came_back):
        latest = facts.tracked[0]
        for finding in (await issue_facts.shown_in(session, facts, [latest]))[latest]:
            return latest, finding
    return facts.example, facts.finding


async def _public_exhibit(
    session: AsyncSession, facts: IssueFacts, withheld: Set[str]
) -> tuple[Sighting, Finding] | None:
    shown = await issue_facts.shown_in(session, facts, facts.tracked[:MAX_EXHIBITS])
    found = ((seen, finding) for seen, findings in shown.items() for finding in findings)
    return next((each for each in found if each[1].private_to not in withheld), None)


async def _numbered(session: AsyncSession, rows: Relations) -> Relations:
    known = await issues.numbers(session, {*rows.moved_from, *rows.moved_to, *rows.arrived_with})

    def numbers(ids: Sequence[int]) -> tuple[int, ...]:
        return tuple(sorted({known[each] for each in ids if each in known}))

    return Relations(
        moved_from=numbers(rows.moved_from),
        moved_to=numbers(rows.moved_to),
        arrived_with=numbers(rows.arrived_with),
        reported_in=rows.reported_in,
    )
