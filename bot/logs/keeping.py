"""Keeps a job's errors within their limits, and merges the repeats of one error."""

from dataclasses import replace

from bot.logs.matches import Strength
from bot.logs.records import LoggedError, LoggedErrors, TestExecution

MAX_GRAVE = 1000
"""Each limit on tests and errors has this much room beyond it for defects."""
MAX_ERRORS_PER_SCOPE = 200
"""At most this many different errors are kept for one test, or outside tests in one step."""
MAX_TOTAL_ERRORS = 30_000
"""This limit on all of a job's errors bounds memory, whatever the log holds."""
MAX_SITES = 50

_EXPECTED = "The test passed, so it expects or handles this error."


class ErrorKeeper:
    def __init__(self) -> None:
        self.lost_one = False
        """An error that may be a cause did not fit."""
        self._count = 0

    def keep(self, kept: LoggedErrors, seen: LoggedError) -> LoggedError:
        """Add an error to those of a test, a step or the job, and return the one that is kept."""
        known = kept.get(seen.match.key)
        if known is None:
            room = MAX_GRAVE * is_grave(seen)
            if len(kept) >= MAX_ERRORS_PER_SCOPE:
                # A failure is explained near its end, so the oldest error makes room.
                droppable = (key for key, each in kept.items() if not is_grave(each))
                self._count -= kept.pop(next(droppable, ""), None) is not None
            fits = len(kept) < MAX_ERRORS_PER_SCOPE + room
            if fits and self._count < MAX_TOTAL_ERRORS + room:
                kept[seen.match.key] = seen
                self._count += 1
            elif seen.strength is not Strength.NOISE:
                self.lost_one = True
            return seen
        known.count += seen.count
        known.last, known.progress = seen.last, seen.progress
        known.raised |= seen.raised
        known.other_tests += seen.test is not known.test
        if len(known.sites) < MAX_SITES:
            known.sites |= seen.sites
        return known

    def drop_expected(self, test: TestExecution, job_errors: LoggedErrors) -> None:
        """Drop a passing test's errors. Sanitizer reports stay causes, except in a death test."""
        death_test = "DeathTest" in test.name
        if death_test and test.process.fault and test.process.fault.test is test:
            test.process.fault = None
        test.process.context_lost = False
        for seen in test.errors.values():
            from_sanitizer = seen.strength is Strength.SANITIZER and not death_test
            if from_sanitizer and test.process.outer_test is not None:
                test.process.outer_test.explained_by_output = True
            if from_sanitizer:
                self.keep(job_errors, seen)
            elif seen.match.tool or seen.match.is_sticky:
                noise = replace(seen.match, strength=Strength.NOISE, advice=_EXPECTED)
                self.keep(job_errors, replace(seen, match=noise))
        self.release(test)

    def release(self, test: TestExecution) -> list[LoggedError]:
        """Take a test's errors away from it, and return them."""
        errors, test.errors = test.errors, {}
        self._count -= len(errors)
        return list(errors.values())


def is_grave(seen: LoggedError) -> bool:
    return seen.kind.is_defect and seen.strength < Strength.SECONDARY
