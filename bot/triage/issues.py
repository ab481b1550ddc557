"""A tracking issue's life: when it opens, is shared, closes and reopens."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.models.facts import Sighting
from bot.models.findings import Finding, Kind
from bot.models.issues import AffectedJob, IssueFacts, Rate
from bot.models.text import Code, Text, counted
from bot.models.verdicts import Marked, MarkedAs, Muted
from bot.triage import evidence
from bot.triage.excuses import is_specific
from bot.triage.families import without_shard
from bot.triage.flakes import counts_as_flaky, why_flaky
from bot.triage.flips import can_flip
from bot.triage.verdicts import may_make_it_widespread
from bot.triage.vetoes import mute_has_lapsed

MAX_FROM_ONE_RUN = 5  # One bad merge must not flood the tracker.
# Only this many of a log's causes are filed, and an issue tracks no more than this. The others get
# their turn as those are fixed.
MAX_FILED_CAUSES = 200
STEADY_JOBS = 3  # A flake hardly strikes this many jobs of one run.
STEADY_CLEAN_RUNS = 3
SURELY_STEADY_FAILURES = 4  # A bug that fails half its runs often fails two or three in a row.
DOUBTFUL_CLEAN_RUNS = 40  # A bug that fails one run in nine passes this many only 1% of the time.
QUIET_PERIOD = timedelta(days=7)  # A week covers the nightly and weekend jobs.
RATE_LEAD = timedelta(days=30)  # Without earlier runs, a rare bug's rate would look too high.
CHANCE_OF_SILENCE = 0.01
WILSON_Z = 1.96  # This gives 95% confidence.
FAR_FROM_CLOSING = 100  # With this many clean runs still needed, checking after each is a waste.
RECHECK_AFTER = timedelta(hours=6)  # This is short beside the week that such an issue has waited.


def can_be_filed(kind: Kind) -> bool:
    return can_flip(kind)


def why_no_issue_is_wanted(marked: Marked | None, muted: Muted | None, *, now: datetime) -> Text:
    """Return the mute or mark by which maintainers declined an issue, or nothing if none did."""
    if muted and not mute_has_lapsed(muted, now=now):
        return evidence.muted(muted)
    if marked and marked.mark is MarkedAs.INFRASTRUCTURE:
        return evidence.marked(marked)
    return ()


def is_flaky(facts: IssueFacts, marked: Marked | None) -> bool:
    flips = [each for each in facts.sightings if each.flip_url]
    why = why_flaky(facts.finding.kind, flips, facts.isolated_failures, now=facts.sightings[0].at)
    return counts_as_flaky(marked, why) or (facts.wanders and marked is None)


def why_open(facts: IssueFacts, marked: Marked | None) -> Text:
    """Return why a fingerprint deserves an issue, or nothing if it does not."""
    sightings, kind = facts.sightings, facts.finding.kind
    tracked = [each for each in sightings if each.branch]
    if not can_be_filed(kind) or all(each.backfilled or each.stranger for each in sightings):
        return ()
    if facts.wanders:
        return ("it is flaky, and strikes whichever test is running",)
    if not tracked and len({each.pull for each in sightings}) < 2:
        return ()
    if tracked and (kind.is_defect or kind.is_build):
        what = "a defect" if kind.is_defect else "a build error"
        return (f"it is {what} on ", Code(tracked[0].branch or ""))
    if len({each.run for each in tracked}) >= 2:
        return ("it has failed two runs of ", Code(tracked[0].branch or ""))
    if is_flaky(facts, marked):
        return ("it is flaky",)
    if is_specific(facts.finding) and may_make_it_widespread(sightings, now=sightings[0].at):
        return ("it fails the pull requests of several authors",)
    return ()


def severity(finding: Finding) -> int:
    """Rank a finding. A lower number is worse, and is filed first."""
    return 0 if finding.kind.is_defect else 1 if finding.kind.is_build else 2


def fail_together(primary: IssueFacts, other: IssueFacts) -> bool:
    """Say whether `other` may join the issue of `primary`."""
    return (
        primary.first.run == other.first.run
        and stays_with(primary, other)
        and _failed_attempts(primary) == _failed_attempts(other)
    )


def stays_with(primary: IssueFacts, other: IssueFacts) -> bool:
    """Say whether `other` stays in the issue of `primary`.

    It stays even if it is fixed first. It leaves if it fails alone, or if either of them flips.
    """
    shared = _failed_attempts(primary)
    oldest = min(shared.values())  # Only the latest sightings are loaded.
    alone = any(at > oldest and key not in shared for key, at in _failed_attempts(other).items())
    return not (alone or primary.ever_flipped or other.ever_flipped)


def is_steady(facts: IssueFacts) -> bool:
    """Say whether a bug failed every time, so that a few clean runs show that it is fixed."""
    tracked = [each for each in facts.sightings if each.branch]
    if facts.ever_flipped or len(facts.isolated_failures) >= 2 or not tracked:
        return False
    if facts.finding.kind.is_build:
        return True
    if facts.came_back_at:
        return sum(each.run_at >= facts.came_back_at for each in tracked) >= SURELY_STEADY_FAILURES
    return (
        facts.twice_in_a_row
        or max(Counter(each.run for each in tracked).values()) >= STEADY_JOBS
        or max(Counter((each.run, each.job) for each in tracked).values()) >= 2
    )


def may_be_intermittent(facts: IssueFacts) -> bool:
    """Say whether a bug looks steady on so few failures that it could still be intermittent."""
    tracked = sum(each.branch is not None for each in facts.sightings)
    return is_steady(facts) and tracked < SURELY_STEADY_FAILURES and not facts.finding.kind.is_build


@dataclass(frozen=True)
class CloseDecision:
    fixed: bool
    status: Text
    not_before: datetime | None = None
    """Before this time the issue cannot close, so check again only if the bug is seen again."""


def close_decision(
    facts: IssueFacts, *, rate: Rate, clean_runs: int, quiet_since: datetime, now: datetime
) -> CloseDecision:
    """Decide whether an issue can close. `clean_runs` counts the runs since `quiet_since`."""
    affected_jobs = [affected for affected in facts.affected_jobs if not affected.retired]
    if facts.affected_jobs and not affected_jobs:
        status = ("No job that showed it runs any more, so only a person can close this.",)
        return CloseDecision(False, status, now + RECHECK_AFTER)
    if is_steady(facts):
        runs = f"{counted(STEADY_CLEAN_RUNS, 'clean run')} of each job that showed it"
        fixed = all(_clean_runs(facts, affected) >= STEADY_CLEAN_RUNS for affected in affected_jobs)
        if facts.passed_meanwhile and may_be_intermittent(facts):
            runs += f", and {DOUBTFUL_CLEAN_RUNS} counting pull requests"
            fixed &= clean_runs >= DOUBTFUL_CLEAN_RUNS
        return CloseDecision(
            fixed, (f"{'Closed' if fixed else 'This issue closes'} after {runs}.",)
        )
    needed = clean_runs_needed(rate)
    silent = now - quiet_since >= QUIET_PERIOD and clean_runs >= needed
    condition = f"{QUIET_PERIOD.days} quiet days and {counted(needed, 'clean run')}"
    if silent and all(affected.clean_runs for affected in affected_jobs):
        return CloseDecision(True, (f"Closed after {condition}, which chance would rarely give.",))
    soonest = now + RECHECK_AFTER if needed - clean_runs > FAR_FROM_CLOSING else now
    not_before = max(soonest, quiet_since + QUIET_PERIOD)
    return CloseDecision(False, (f"This issue closes after {condition}.",), not_before)


def clean_runs_needed(rate: Rate) -> int:
    """Return how many clean runs an unfixed bug would pass less than 1% of the time.

    This assumes the lowest rate that its sightings allow, which is the Wilson lower bound.
    """
    runs = max(rate.runs, rate.hits, 1)
    share, z2 = max(rate.hits, 1) / runs, WILSON_Z**2
    spread = WILSON_Z * math.sqrt(share * (1 - share) / runs + z2 / (4 * runs**2))
    lowest = (share + z2 / (2 * runs) - spread) / (1 + z2 / runs)
    return math.floor(math.log(CHANCE_OF_SILENCE) / math.log1p(-lowest)) + 1


def sightings_that_reopen(sightings: Iterable[Sighting], *, closed_at: datetime) -> list[Sighting]:
    """Return the sightings that reopen an issue, provided their code is newer than its closing."""
    return [
        each
        for each in sightings
        if each.run_at > closed_at and (each.branch or each.flip_url) and not each.backfilled
    ]


def _clean_runs(facts: IssueFacts, affected: AffectedJob) -> int:
    """Count clean runs, but only since a pull request last showed a possibly intermittent bug."""
    on_pulls = [each.run_at for each in facts.sightings if each.pull]
    if not (on_pulls and may_be_intermittent(facts)):
        return affected.clean_runs
    return min(
        affected.clean_runs, sum(result.run_at > max(on_pulls) for result in affected.results)
    )


def _failed_attempts(facts: IssueFacts) -> dict[tuple[int, str], datetime]:
    """Return the runs and jobs that showed a bug, only those on tracked branches if it has any.

    A pull request may fix just one of two bugs that otherwise always fail together. Shards count
    as one job, since they share out the tests that one bug fails.
    """
    tracked = [each for each in facts.sightings if each.branch]
    return {(each.run, without_shard(each.job)): each.run_at for each in tracked or facts.sightings}
