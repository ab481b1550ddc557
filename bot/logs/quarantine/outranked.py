"""Finds the errors of one run that are no cause only because another failure outranked them."""

from collections.abc import Iterable, Iterator, Sequence

from bot.logs.causes import Cause, CauseRanker
from bot.logs.explanations import FOLLOW_STICKY_ERROR
from bot.logs.job import ParsedJob
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.records import LoggedError, TestExecution
from bot.models.findings import Kind, TestOutcome


def other_deaths(job: ParsedJob, ranker: CauseRanker) -> Iterator[ErrorMatch]:
    """Yield each crash or exception that may have ended another of a script's programs."""
    causes, tests = ranker.causes, ranker.failed_tests
    known = {cause.match.key for cause in causes}
    first = min((test.line for test in tests), default=0)
    # A fault of the GPU or the machine makes other code throw too.
    is_plain = all(cause.match.kind in (Kind.CRASH, Kind.TEST_FAILURE) for cause in causes)
    errors = [
        seen
        for seen in job.step.errors.values()
        if (seen.raised and is_plain)
        or (seen.last < first and (seen.raised or seen.kind.is_defect))
    ]
    # A test that crashed has no end, so it is given whatever the next program prints.
    for test in (each for each in tests if each.outcome is TestOutcome.CRASHED):
        crashes = (seen.first for seen in test.errors.values() if seen.kind is Kind.CRASH)
        if died_at := min(crashes, default=0):
            errors += [s for s in test.errors.values() if s.raised and s.first > died_at]
    for match in (seen.match for seen in errors):
        is_death = match.strength is Strength.ERROR or match.kind is Kind.CRASH
        if is_death and match.key not in known and not match.child_failed:
            yield match


def unexplained(job: ParsedJob, ranker: CauseRanker) -> Iterator[str]:
    """Describe each error that may have failed the command, and that no cause accounts for."""
    causes = ranker.causes
    tests = ranker.failed_tests
    if tests:
        yield from _outranked(job.step.errors.values(), tests, causes)
    for outer in (test for test in tests if test.explained_by_output):
        inner = [test for test in tests if test.process.outer_test is outer]
        yield from _outranked(outer.errors.values(), inner, causes)
    unfinished = job.step.unfinished_test
    if unfinished and not any(cause.test is unfinished for cause in causes):
        yield f"the end of the output in the middle of {unfinished.name}"
    # pytest counts an error in a teardown apart, where the reader sees only the failed test.
    struck = {t for c in causes if c.match.is_sticky for t in (*c.failed, *c.victims)}
    for process in {test.process for test in tests}:
        if process.failures_counted > len(process.failed) + len(struck):
            yield "a second error in a failed test, such as one in its teardown"


def _outranked(
    errors: Iterable[LoggedError], tests: Sequence[TestExecution], causes: Sequence[Cause]
) -> Iterator[str]:
    """Yield the failed checks outside any test, and the errors after the last failed test."""
    known = {cause.match.key for cause in causes}
    last = max((test.line for test in tests), default=0)
    is_sticky = any(cause.match.is_sticky for cause in causes)
    has_crashed = any(test.outcome is TestOutcome.CRASHED for test in tests)
    for seen in errors:
        follows = (is_sticky and seen.kind in FOLLOW_STICKY_ERROR) or (
            has_crashed and seen.kind is Kind.CRASH
        )
        is_failure = seen.match.assertion and seen.raised
        is_late = seen.last > last and seen.strength < Strength.SECONDARY
        if (is_failure or is_late) and not follows and seen.match.key not in known:
            yield seen.match.title
