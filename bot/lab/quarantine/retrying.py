"""Retries the quarantined failures of a run, and runs the tests that they kept from a fair run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bot.lab.commands import Command
from bot.lab.judging import Target, judge
from bot.lab.quarantine.ctest import CTest, suite_of_test
from bot.lab.quarantine.doubts import has_nothing_to_run
from bot.lab.quarantine.gtest import GoogleTest
from bot.lab.quarantine.ledger import MAX_RETRIES, Ledger
from bot.lab.quarantine.pytest import Pytest
from bot.lab.quarantine.suites import Remainder, Selectable, Suite
from bot.lab.quarantine.trials import Trial, Trials
from bot.logs.findings import MAX_NAME
from bot.logs.quarantine.attempts import Failure, Program
from bot.logs.runners import ctest, gtest, pytest
from bot.logs.secrets import safe
from bot.logs.transcripts import Place
from bot.models.findings import Reading


class Retrying:
    def __init__(self, trials: Trials, ledger: Ledger, scratch: Path) -> None:
        self._trials, self._ledger, self._scratch = trials, ledger, scratch
        self._started = Counter[Command]()

    def settle(self, trial: Trial, waiting: Sequence[Failure] = ()) -> None:
        """Deal with all that a run left open. `waiting` are the failures that it was a retry of."""
        self._record(trial)
        ledger = self._ledger
        for program in trial.attempt.programs:
            # CTest stops at the failure of one of its tests, which is a program of its own.
            is_host = program.outer is None and not program.failures
            blamed = trial.attempt.failures if is_host else program.failures
            if any(map(ledger.is_covered, blamed)):
                self._settle_program(trial, self._suite(trial, program), waiting)
            elif program.has_gap or (blamed and not trial.command.runner):
                ledger.all_ran = False

    def _settle_program(self, trial: Trial, suite: Suite, waiting: Sequence[Failure]) -> None:
        ledger, program = self._ledger, suite.program
        flakes = [each for each in program.failures if ledger.is_flake(each)]
        unproven = [each for each in flakes if each.key not in ledger.passed]
        blamed = program.blamed or program.failures or trial.attempt.failures
        is_owed = suite.has_gap and any(map(ledger.is_covered, blamed))
        remainders = suite.remainders() if is_owed else []
        if any(suite.alone(each) is None for each in unproven):
            self._retry_whole(trial, suite, flakes, waiting)
        elif remainders is None and not ledger.has_uncovered and all(map(ledger.is_flake, blamed)):
            self._retry_whole(trial, suite, flakes or blamed, waiting)
        else:
            for failure in unproven:
                self._retry_alone(suite, failure)
            for remainder in remainders or ():
                self._run_remainder(remainder, program)
            if remainders is None:
                self._leave_unfinished(blamed)
            elif suite.has_gap and not is_owed:
                ledger.all_ran = False

    def _retry_alone(self, suite: Suite, failure: Failure) -> None:
        ledger, command = self._ledger, suite.alone(failure)
        while command and failure.key not in ledger.passed and self._is_worth_a_retry(failure):
            how = "after the tests that ran before it" if failure.needs_earlier_tests else "alone"
            purpose = (
                f"retry {ledger.count_retry(failure)} of {MAX_RETRIES} of {failure.test} {how}"
            )
            trial = self._trials.run(command, purpose)
            self._record(trial, is_owed=False)
            self._note_pass(trial, failure)
            # One of the tests that ran before it may have met a quarantined flake too.
            for other in trial.attempt.failures:
                if other.key != failure.key and ledger.is_flake(other):
                    self._retry_alone(suite, other)

    def _is_worth_a_retry(self, failure: Failure) -> bool:
        """A failure will stand if its test has failed another way, or a sibling never passed."""
        ledger = self._ledger
        for other in ledger.failures.values():
            if other.key == failure.key and not ledger.is_covered(other):
                return False
            is_lost = other.key not in ledger.passed and not ledger.may_retry(other)
            if other.fingerprint == failure.fingerprint and is_lost:
                return False
        return ledger.may_retry(failure)

    def _retry_whole(
        self, first: Trial, suite: Suite, flakes: Sequence[Failure], waiting: Sequence[Failure]
    ) -> None:
        """Run a whole program or script again, which gives its other tests a fair run too."""
        ledger = self._ledger
        if not all(map(ledger.may_retry, flakes)):
            self._leave_unfinished(flakes if suite.has_gap else ())
            return
        number = max(ledger.count_retry(each) for each in {f.key: f for f in flakes}.values())
        what = suite.program.outer or "the whole command"
        trial = self._trials.run(suite.whole(), f"retry {number} of {MAX_RETRIES} of {what}")
        waiting = [*waiting, *flakes]
        if first.command.runner is None:
            # A script may go on after a failure. An error that its retry prints too did no harm.
            for key, title in first.attempt.other_deaths.items():
                if key not in trial.attempt.errors:
                    ledger.doubt(f"no failed test explains this: {title}")
        # A script that has used up its input, or left a stamp, may do nothing the second time.
        if trial.attempt.ran_tests or not first.attempt.ran_tests:
            # Among dots, a test that is now skipped shows only in the totals.
            skips_more = trial.signs.skips > first.signs.skips and not suite.program.stopped
            for failure in waiting:
                self._note_pass(trial, failure, must_be_named=skips_more)
        if not trial.status:  # Some runners name no test that passes, so their status must do.
            self._ledger.victims -= {
                (suite.program.outer, each.name)
                for each in suite.program.victims
                if each.runner not in (gtest.RUNNER, pytest.RUNNER)
            }
        self._ledger.victims -= {
            (suite.program.outer, each.name)
            for each in suite.program.victims
            if _passed_unseen(trial, each)
        }
        self.settle(trial, waiting)
        for failure in flakes:  # A whole run that names no test has not shown that these pass.
            self._retry_alone(suite, failure)

    def _run_remainder(self, remainder: Remainder, program: Program) -> None:
        # A fixture that always fails would keep the same tests from running for ever.
        self._started[remainder.command] += 1
        if self._started[remainder.command] > MAX_RETRIES:
            self._ledger.doubt("a failure kept the same tests from running every time")
            return
        trial = self._trials.run(remainder.command, "running the tests that had no fair run")
        if has_nothing_to_run(trial.command, trial.status):
            return  # pytest had stopped at its very last test.
        announced = trial.attempt.announced.get(program.outer) or 0
        if program.outer in trial.attempt.skipped_whole:
            announced = 0
        if announced < (remainder.count or 0):
            self._ledger.doubt(f"only {announced} of the {remainder.count} tests left were started")
        self.settle(trial)

    def _leave_unfinished(self, blamed: Sequence[Failure]) -> None:
        ledger = self._ledger
        covered = [each for each in blamed if ledger.is_covered(each)]
        ledger.unfinished |= {each.key for each in covered}
        ledger.all_ran &= not blamed
        if covered and not ledger.has_uncovered:
            ledger.doubt("the tests may have stopped at a failure, and the rest could not be run")

    def _record(self, trial: Trial, *, is_owed: bool = True) -> None:
        """Note a run's failures. A retry's victims have had their fair run, or will have one."""
        ledger, attempt = self._ledger, trial.attempt
        for doubt in trial.doubts:
            ledger.doubt(doubt)
        if ledger.victims:
            passed = _passed(attempt.reading)
            ran_in = {None, *attempt.announced}
            ledger.victims -= {
                (outer, name)
                for outer, name in ledger.victims
                if outer in ran_in and safe(name, MAX_NAME) in passed
            }
        for program in attempt.programs:
            for failure in program.failures:
                ledger.add(failure)
            ledger.victims |= {(program.outer, each.name) for each in program.victims if is_owed}

    def _note_pass(self, trial: Trial, failure: Failure, *, must_be_named: bool = False) -> None:
        run = trial.run
        reading = replace(run.reading, passed=_passed(run.reading))
        run = replace(run, transcript=replace(run.transcript, reading=reading))
        place: Place | None = failure.place
        target = Target(finding=failure.finding, seen_in=failure.test, place=place)
        judged = judge(run, target)
        if must_be_named and judged.inferred:
            return
        is_unnamed = _passed_unseen(trial, place) if place else _went_past(trial, failure)
        if judged.passed or is_unnamed:
            self._ledger.passed.add(failure.key)

    def _suite(self, trial: Trial, program: Program) -> Suite:
        command, ask = trial.command, self._trials.ask
        runner = command.runner
        if runner is ctest.RUNNER:
            return (suite_of_test if program.outer else CTest)(command, program, ask)
        if runner is gtest.RUNNER:
            return GoogleTest(command, program, ask)
        if runner is pytest.RUNNER:
            return Pytest(trial, program, self._scratch)
        return (Selectable if runner else Suite)(command, program)


def _passed(reading: Reading) -> frozenset[str]:
    return reading.passed | pytest.section_names(reading.passed)


def _passed_unseen(trial: Trial, place: Place) -> bool:
    """Whether a script's CTest passed the test's program, and showed none of its output."""
    outer, attempt = place.outer, trial.attempt
    if trial.command.runner or outer is None or outer.name in attempt.shown:
        return False
    return safe(outer.name, MAX_NAME) in attempt.reading.passed and place.name not in trial.unproven


def _went_past(trial: Trial, failure: Failure) -> bool:
    """Whether a runner ran all its tests without a crash that named no test, though some failed."""
    attempt = trial.attempt
    if trial.command.runner is None or failure.finding.tool or trial.doubts or not attempt.failures:
        return False
    is_whole = not any(each.has_gap for each in attempt.programs)
    return is_whole and all(each.place for each in attempt.failures)
