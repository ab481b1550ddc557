"""Works out what came of each failed attempt of a run, and what that adds to the daily counts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bot.history.tables.daily_counts import AUTOMATIC, OBSERVED, Count, Measure, advice_name
from bot.history.tables.record import FailedAttemptRow
from bot.models.record import Advice, RerunResult
from bot.models.runs import PASSED_OR_FAILED, Outcome

ENDED_RERUNS = (RerunResult.HELPED, RerunResult.FAILED)
_WITHHELD = (Advice.AGAINST, Advice.HELD)


def follow_up(
    run: Any,
    jobs: Sequence[Any],
    stored: Mapping[int, FailedAttemptRow],
    askers: Mapping[int, str | None],
    *,
    is_repeated: bool,
) -> list[FailedAttemptRow]:
    """Bring a run's stored attempts up to date, and add those that were rerun without advice.

    `askers` has who asked us to rerun each attempt, with None for an automatic rerun.
    `is_repeated` says that a new run has since tested the same code, so that nothing was saved.
    """
    decided = [job for job in jobs if job.outcome in PASSED_OR_FAILED]
    ran = {job.attempt for job in jobs if job.outcome is not Outcome.SKIPPED}
    ended = {job.attempt for job in decided}
    if run.outcome not in PASSED_OR_FAILED:
        ended.discard(run.attempt)
    red = {job.attempt for job in decided if job.outcome is Outcome.FAILED}
    listed = {*stored, *(each for each in red if each < run.attempt)}
    last_rerun = max((each for each in listed & ended if each < max(ended)), default=None)
    rows = []
    for attempt in sorted(listed):
        row = stored.get(attempt) or FailedAttemptRow(
            run_id=run.id, attempt=attempt, repo_id=run.repo_id
        )
        following = min((each for each in ended if each > attempt), default=None)
        if attempt >= run.attempt:
            row.result = RerunResult.NOT_RERUN
        elif following is None or attempt not in ended:
            row.result = RerunResult.UNFINISHED
        elif attempt == last_rerun and run.outcome is Outcome.PASSED:
            row.result = RerunResult.HELPED
        else:
            row.result = RerunResult.FAILED
        # An attempt that was cancelled has no result, and belongs to the rerun that then ended.
        last = following or run.attempt
        asked = [by for each, by in askers.items() if attempt <= each < last]
        row.at, row.automatic = run.created_at, None in asked
        row.rerun_by = next(filter(None, asked), row.rerun_by)
        # Nobody reruns a step that was allowed to fail, so withholding a rerun saves none of it.
        failed = (job for job in decided if job.outcome is Outcome.FAILED and not job.soft_failed)
        row.failed_seconds = sum(job.seconds for job in failed if job.attempt == attempt)
        again = (job for job in jobs if attempt < job.attempt <= last)
        row.rerun_seconds = sum(job.seconds for job in again) if attempt in ended else 0
        is_saved = row.result is RerunResult.NOT_RERUN and ran == {attempt} and not is_repeated
        row.saved_seconds = row.failed_seconds if is_saved and row.advice in _WITHHELD else 0
        rows.append(row)
    return rows


def counts(row: FailedAttemptRow) -> Iterator[Count]:
    day, by = row.at.date(), AUTOMATIC if row.automatic else ""
    yield Measure.RERUNS, day, by, int(row.result in ENDED_RERUNS)
    yield Measure.HELPFUL_RERUNS, day, by, int(row.result is RerunResult.HELPED)
    yield Measure.RERUN_SECONDS, day, by, row.rerun_seconds
    yield Measure.SAVED_SECONDS, day, OBSERVED if row.observed else "", row.saved_seconds
    if row.observed and row.advice is Advice.RERUN:
        yield Measure.RERUN_SECONDS, day, OBSERVED, row.failed_seconds
    if row.advice and row.result:
        yield Measure.FAILED_ATTEMPTS, day, advice_name(row.advice, row.result), 1
