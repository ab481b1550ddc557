"""When a bug gets a tracking issue."""

from collections import Counter
from datetime import datetime

from bot.models.facts import Sighting
from bot.models.findings import Finding, Kind
from bot.models.issues import IssueFacts
from bot.models.text import Code, Number, Text
from bot.models.verdicts import Marked, MarkedAs, Muted
from bot.triage import evidence
from bot.triage.excuses import is_specific
from bot.triage.flakes import FLAKY_WINDOW, counts_as_flaky, why_flaky
from bot.triage.flips import can_flip
from bot.triage.verdicts import may_make_it_widespread
from bot.triage.vetoes import mute_has_lapsed

MAX_FROM_ONE_RUN = 5  # One bad merge must not flood the tracker.
# Only this many of a log's causes are filed, and an issue tracks no more than this. The others get
# their turn as those are fixed.
MAX_FILED_CAUSES = 200
UNKNOWN_RUNS = 3  # A cause that we cannot read may be the machine's, so it takes one run more.


def can_be_filed(kind: Kind) -> bool:
    return can_flip(kind) or kind is Kind.UNKNOWN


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
    """Return why a bug deserves an issue, or nothing if it does not."""
    sightings, tracked, kind = facts.sightings, facts.tracked, facts.finding.kind
    if not can_be_filed(kind) or all(each.backfilled or each.stranger for each in sightings):
        return ()
    if kind is Kind.UNKNOWN:
        return _why_open_for_unknown(facts)
    if facts.wanders:
        return ("it is flaky, and strikes whichever test is running",)
    if tracked and (kind.is_defect or kind.is_build):
        what = "a defect" if kind.is_defect else "a build error"
        return (f"it is {what} on ", Code(tracked[0].branch or ""))
    if len({each.run for each in tracked}) >= 2:
        return ("it has failed two runs of ", Code(tracked[0].branch or ""))
    merged = merged_flip(facts)
    if merged and merged.pull and is_flaky(facts, marked):
        return ("it is flaky, and ", Number(merged.pull), ", where it flipped, has been merged")
    if not tracked and len({each.pull for each in sightings}) < 2:
        return ()
    if is_flaky(facts, marked):
        return ("it is flaky",)
    if is_specific(facts.finding) and may_make_it_widespread(sightings, now=sightings[0].at):
        return ("it fails the pull requests of several authors",)
    return ()


def merged_flip(facts: IssueFacts) -> Sighting | None:
    """Return the first flip on a merged pull request, if no tracked branch had the bug by then."""
    flips = [each for each in facts.sightings if each.flip_url and each.merged_into]
    first = min(flips, key=lambda each: each.at, default=None)
    return None if first and facts.example.branch and facts.example.at < first.at else first


def severity(finding: Finding) -> int:
    """Rank a finding. A lower number is worse, and is filed first."""
    return 0 if finding.kind.is_defect else 1 if finding.kind.is_build else 2


def _why_open_for_unknown(facts: IssueFacts) -> Text:
    """Return why a failure with no known cause deserves an issue, or nothing if it does not.

    A vague fingerprint may stand for another bug in each job, so its jobs are counted apart.
    """
    if not (facts.finding.excerpt or facts.twice_in_a_row):
        return ()  # Any busy job loses its log now and then.
    since = facts.sightings[0].at - FLAKY_WINDOW
    runs = {
        (each.branch or "", each.job if facts.finding.vague else "", each.run)
        for each in facts.tracked
        if each.at >= since
    }
    for (branch, _), count in Counter(run[:2] for run in sorted(runs)).items():
        if count >= UNKNOWN_RUNS:
            return (f"it has failed {UNKNOWN_RUNS} runs of ", Code(branch), " with no known cause")
    return ()
