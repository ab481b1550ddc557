"""What a failure's tracking issue knows. For one with no issue, the same rules work it out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from enum import StrEnum

from bot.history import affected_jobs, clock, experiments, issue_ranges, issue_rates
from bot.history.dashboard.decisions import DecisionLine
from bot.history.health.scope import Scope
from bot.history.health.streaks import streak_start
from bot.history.tables import FingerprintRow, IssueRow
from bot.history.tables.daily_counts import DailyCountRow, Measure
from bot.models.comment import Source
from bot.models.decisions import Choice
from bot.models.experiments import Experiment
from bot.models.issues import IssueFacts, RegressionRange, Review, Story
from bot.models.quarantine import Ending
from bot.models.repos import IssueState
from bot.models.text import Link, Text
from bot.triage.issues.closing import is_steady
from bot.triage.issues.opening import why_no_issue_is_wanted
from bot.triage.issues.unfiled import why_unfiled
from bot.triage.passes import needs_reading
from bot.triage.privacy.views import for_the_public

SIGHTINGS = {"branches": Measure.BRANCH_SIGHTINGS, "pulls": Measure.PULL_SIGHTINGS}
WEEK = 7
SURE_CHANGE = 2  # Two weeks' counts differ by more standard deviations than this only 1 time in 20.
MAX_COUNTED = 3000  # A page counts fewer job results than an issue does, since someone is waiting.


@dataclass(frozen=True, kw_only=True)
class RateLine:
    hits: int
    runs: int
    since: date
    until: date
    tracked_only: bool
    """A steady bug is counted on tracked branches, as pull requests on an old base keep it."""


class Direction(StrEnum):
    NEW = "new"
    RISING = "rising"
    LEVEL = "level"
    FALLING = "falling"
    QUIET = "quiet"


@dataclass(frozen=True)
class WeeklyJobs:
    """How many jobs showed the failure in the last seven days, and in the seven before."""

    last_week: int
    week_before: int
    direction: Direction


@dataclass(frozen=True, kw_only=True)
class TestLine:
    """A test or a test program that has shown the bug."""

    name: str
    is_program: bool
    mended_url: str | None
    """The first job in which it ran without the bug, if that still holds."""


@dataclass(frozen=True, kw_only=True)
class QuarantineLine:
    by: str
    reason: str
    at: datetime
    until: datetime
    ended: Ending | None
    covers_it: bool
    """A failure that joined the issue after the quarantine began is not covered."""
    steady: bool


@dataclass(frozen=True, kw_only=True)
class BugFacts:
    rate: RateLine
    weekly_jobs: WeeklyJobs
    source: Link | None
    owners: tuple[str, ...]
    began: RegressionRange | None
    tests: list[TestLine]
    quarantine: QuarantineLine | None
    experiments: tuple[Experiment, ...]
    issue_status: Text
    """When the issue will close, or why we closed it."""
    why_no_issue: Text


async def bug_facts(
    scope: Scope, bug: FingerprintRow, facts: IssueFacts, decision: DecisionLine | None
) -> BugFacts:
    session = scope.session
    row = await session.get(IssueRow, bug.issue_id) if bug.issue_id else None
    story = row.story if row else None
    # The issue's story may tell of another bug, which a person has linked to the same issue.
    if not (story and story.review and bug.fingerprint in story.review.fingerprints):
        story = await _story_so_far(scope, facts)
    review, names = story.review, (bug.fingerprint, *bug.predecessors)
    assert review is not None
    tests = [bug.finding.test] if bug.finding.test else []
    number = row.number if row else None
    return BugFacts(
        rate=RateLine(
            **vars(review.rate),
            since=review.rate_since.date(),
            until=review.at.date(),
            tracked_only=review.steady,
        ),
        weekly_jobs=await _weekly_jobs(scope, bug, review.fingerprints),
        source=review.source.link,
        owners=review.source.owners,
        began=await issue_ranges.for_readers(
            session, scope.repo.id, story.regression_range, scope.withheld
        ),
        tests=[
            TestLine(
                name=test.name,
                is_program=test.is_program,
                mended_url=test.mended.url if test.mended and review.steady else None,
            )
            for test in for_the_public(story, scope.withheld).tests
        ],
        quarantine=_quarantine(row, names, scope.now),
        experiments=await experiments.of_issue(
            session, scope.repo, number, tests=tests, fingerprints=names
        ),
        issue_status=review.status if row and _is_as_we_left_it(row) else (),
        why_no_issue=() if number else _why_no_issue(scope, bug, facts, decision),
    )


def _is_as_we_left_it(row: IssueRow) -> bool:
    """Say whether no person has closed or deleted the issue, which ends its reviews."""
    return row.state is IssueState.OPEN or (row.state is IssueState.COMPLETED and row.closed_by_us)


async def _story_so_far(scope: Scope, facts: IssueFacts) -> Story:
    """Work out the rate and the range from what is stored, with no call to GitHub."""
    session, repo, steady = scope.session, scope.repo.id, is_steady(facts)
    began = await _range(scope, facts)
    since = (began.first_bad if began and steady else facts.first).at
    since = await issue_rates.countable_since(
        session, repo, facts, since, scope.now, most=MAX_COUNTED
    )
    rate = await issue_rates.rate_between(
        session, repo, facts, since, scope.now, tracked_only=steady
    )
    review = Review(
        at=scope.now,
        fingerprints=facts.fingerprints,
        rate=rate,
        rate_since=since,
        steady=steady,
        source=Source(),
        status=(),
    )
    return Story(regression_range=began, review=review)


async def _range(scope: Scope, facts: IssueFacts) -> RegressionRange | None:
    """A pass says little about a flake or a machine fault, so those have no range."""
    session, repo, finding = scope.session, scope.repo.id, facts.finding
    comes_and_goes = facts.ever_flipped or len(facts.isolated_failures) > 1
    if not facts.tracked or comes_and_goes or not finding.kind.is_about_the_code:
        return None
    bad = await streak_start(session, repo, finding.fingerprint, facts.tracked[0])
    if bad.sha is None:
        return None
    first = facts.example
    came_back = (first.branch, first.job) == (bad.branch, bad.job) and first.position < bad.position
    found = RegressionRange(first_bad=bad, came_back=came_back)
    good = await affected_jobs.result_before(session, repo, facts, bad)
    if good is None or good.present or good.sha is None or needs_reading(finding, good.job):
        return found
    return await issue_ranges.from_last_good(session, found, good.job, finding)


async def _weekly_jobs(scope: Scope, bug: FingerprintRow, names: Sequence[str]) -> WeeklyJobs:
    days = await replace(scope, days=2 * WEEK).daily(SIGHTINGS, DailyCountRow.name.in_(names))
    before, last = (sum(day.total for day in week) for week in (days[:WEEK], days[WEEK:]))
    if not last:
        direction = Direction.QUIET
    elif not before and bug.first.at.date() >= days[WEEK].day:
        direction = Direction.NEW
    elif abs(last - before) <= SURE_CHANGE * math.sqrt(last + before):
        direction = Direction.LEVEL
    else:
        direction = Direction.RISING if last > before else Direction.FALLING
    return WeeklyJobs(last, before, direction)


def _quarantine(
    row: IssueRow | None, names: tuple[str, ...], now: datetime
) -> QuarantineLine | None:
    if row is None or (held := row.quarantine) is None:
        return None
    own = [each for each in held.failures if each.fingerprint in names]
    has_lapsed = held.until <= max(now, clock.now())
    return QuarantineLine(
        by=held.by,
        reason=held.reason,
        at=held.at,
        until=held.until,
        ended=held.ended or (Ending.LAPSED if has_lapsed else None),
        covers_it=bool(own),
        steady=any(each.steady for each in own),
    )


def _why_no_issue(
    scope: Scope, bug: FingerprintRow, facts: IssueFacts, decision: DecisionLine | None
) -> Text:
    if declined := why_no_issue_is_wanted(bug.marked, bug.muted, now=scope.now):
        return ("a maintainer has declined one. ", *declined)
    if decision and decision.choice is not Choice.MADE:
        return decision.reason
    return ("it is about to be opened",) if bug.issue_id else why_unfiled(facts, bug.marked)
