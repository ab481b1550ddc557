"""Where a pass of `sync` begins to read each of GitHub's lists."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bot.models.polling import Cursors, ListedTimes

FIRST_PASS_ACTS_ON = timedelta(hours=1)
MAX_LATE = timedelta(days=7)  # After a longer pause, the older runs are only learned.
OVERLAP = timedelta(minutes=1)  # An entry can join a list a moment after its own time.
MAX_OVERLAP_ENTRIES = 90  # These fit on one page, together with what the pass itself then writes.

_LONG_AGO = datetime(2008, 1, 1, tzinfo=UTC)  # Nothing on GitHub is older.
_TICK = timedelta(seconds=1)  # GitHub's times have no fractions.


def first(now: datetime, *, longest_run: timedelta) -> Cursors:
    """Return the cursors of a first pass, which acts on the last hour.

    Runs and pull requests are read from further back, since a run that ended in that hour may
    have begun long before it.
    """
    hour = now - FIRST_PASS_ACTS_ON
    began = hour - longest_run
    return Cursors(
        first_hour=hour, news_since=hour, runs=began, pulls=began, comments=hour, issues=hour
    )


def after_the_past(start: Cursors, times: ListedTimes) -> Cursors:
    """Move the cursors to where the past ends, once a first pass has read the lists.

    That is no later than the newest entry, so whatever follows is news even if clocks disagree.
    """
    since = min(_newest(times), start.news_since)
    return replace(start, news_since=since, runs=since, pulls=since, comments=since, issues=since)


def without_old_news(start: Cursors, times: ListedTimes, *, now: datetime) -> Cursors:
    """After a long pause, treat only the last `MAX_LATE` of activity as news."""
    return replace(start, news_since=max(start.news_since, min(_newest(times), now) - MAX_LATE))


def advanced(
    start: Cursors, times: ListedTimes, issues: Sequence[datetime], *, now: datetime
) -> Cursors:
    """Move each cursor up to the entries that its list has given.

    GitHub lists pull requests among the issues, so their times serve if no issue was listed.
    """
    return replace(
        start,
        runs=_advance(start.runs, times.runs_created, now),
        pulls=_advance(start.pulls, times.pulls, now),
        comments=_advance(start.comments, times.comments, now),
        issues=_advance(start.issues, issues or times.pulls, now),
    )


def _advance(cursor: datetime, times: Sequence[datetime], now: datetime) -> datetime:
    """Go to just before the newest entry, but never so far back that a second page is needed."""
    newest_first = sorted(times, reverse=True)
    with_overlap = [min(newest, now) - OVERLAP for newest in newest_first[:1]]
    too_many = [each + _TICK for each in newest_first[MAX_OVERLAP_ENTRIES:]]
    return max([cursor, *with_overlap, *too_many])


def _newest(times: ListedTimes) -> datetime:
    return max([*times.runs_changed, *times.pulls, *times.comments], default=_LONG_AGO)
