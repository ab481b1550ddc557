"""Retries the quarantined failures of a run, and runs the tests that they kept from a fair run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bot.lab.commands import Command
from bot.lab.judging import Target, judge
from bot.lab.processes import Ending
from bot.lab.quarantine.ctest import CTest, suite_of_test
from bot.lab.quarantine.doubts import has_nothing_to_run
from bot.lab.quarantine.gtest import GoogleTest
from bot.lab.quarantine.launcher import Launcher, RelayedRun
from bot.lab.quarantine.ledger import MAX_RETRIES, Ledger
from bot.lab.quarantine.pytest import Pytest
from bot.lab.quarantine.suites import Remainder, Selectable, Suite
from bot.lab.runs import Run
from bot.logs.findings import MAX_NAME
from bot.logs.places import Place
from bot.logs.quarantine.run_results import Failure, Program
from bot.logs.runners import ctest, gtest, pytest
from bot.logs.secrets import safe
from bot.logs.transcripts import Transcript
from bot.models.findings import Reading


class Retrying:
    def __init__(self, launcher: Launcher, ledger: Ledger, scratch: Path) -> None:
        self._launcher, self._ledger, self._scratch = launcher, ledger, scratch
        self._started = Counter[Command]()

    def settle(self, run: RelayedRun, waiting: Sequence[Failure] = ()) -> None:
        """Retry a run's quarantined flakes, and run the tests that had no fair run in it.

        `waiting` are the earlier failures that this run was itself a retry of.
        """
        self._record(run)
        ledger = self._ledger
        for program in run.results.programs:
            # CTest stops at the failure of one of its tests, which is a program of its own.
            is_host = program.outer is None and not program.failures
            blamed = run.results.failures if is_host else program.failures
            if any(map(ledger.is_covered, blamed)):
                self._settle_program(run, self._suite(run, program), waiting)
            elif program.has_gap or (blamed and not run.command.runner):
                ledger.all_ran = False

    def _settle_program(self, run: RelayedRun, suite: Suite, waiting: Sequence[Failure]) -> None:
        ledger, program = self._ledger, suite.program
        flakes = [each for each in program.failures if ledger.is_flake(each)]
        unproven = [each for each in flakes if each.key not in ledger.passed]
        blamed = program.blamed or program.failures or run.results.failures
        must_run_rest = suite.has_gap and any(map(ledger.is_covered, blamed))
        remainders = suite.remainders() if must_run_rest else []
        if any(suite.alone(each) is None for each in unproven):
            self._retry_whole(run, suite, flakes, waiting)
        elif remainders is None and not ledger.has_uncovered and all(map(ledger.is_flake, blamed)):
            self._retry_whole(run, suite, flakes or blamed, waiting)
        else:
            for failure in unproven:
                self._retry_alone(suite, failure)
            for remainder in remainders or ():
                self._run_remainder(remainder, program)
            if remainders is None:
                self._leave_unfinished(blamed)
            elif suite.has_gap and not must_run_rest:
                ledger.all_ran = False

    def _retry_alone(self, suite: Suite, failure: Failure) -> None:
        ledger, command = self._ledger, suite.alone(failure)
        while command and failure.key not in ledger.passed and self._is_worth_a_retry(failure):
            how = "after the tests that ran before it" if failure.needs_earlier_tests else "alone"
            purpose = (
                f"retry {ledger.count_retry(failure)} of {MAX_RETRIES} of {failure.test} {how}"
            )
            run = self._launcher.run(command, purpose)
            self._record(run, with_victims=False)
            self._note_pass(run, failure)
            # One of the tests that ran before it may have met a quarantined flake too.
            for other in run.results.failures:
                if other.key != failure.key and ledger.is_flake(other):
                    self._retry_alone(suite, other)

    def _is_worth_a_retry(self, failure: Failure) -> bool:
        """Whether a retry could still forgive the failure.

        It cannot once its test has failed another way, or another test with the same fingerprint
        has used up its retries.
        """
        ledger = self._ledger
        for other in ledger.failures.values():
            if other.key == failure.key and not ledger.is_covered(other):
                return False
            is_lost = other.key not in ledger.passed and not ledger.may_retry(other)
            if other.fingerprint == failure.fingerprint and is_lost:
                return False
        return ledger.may_retry(failure)

    def _retry_whole(
        self, first: RelayedRun, suite: Suite, flakes: Sequence[Failure], waiting: Sequence[Failure]
    ) -> None:
        """Run a whole program or script again, which gives its other tests a fair run too."""
        ledger = self._ledger
        if not all(map(ledger.may_retry, flakes)):
            self._leave_unfinished(flakes if suite.has_gap else ())
            return
        number = max(ledger.count_retry(each) for each in {f.key: f for f in flakes}.values())
        what = suite.program.outer or "the whole command"
        run = self._launcher.run(suite.whole(), f"retry {number} of {MAX_RETRIES} of {what}")
        waiting = [*waiting, *flakes]
        if first.command.runner is None:
            # A script may go on after a failure. An error that its retry prints too did no harm.
            for key, title in first.results.other_deaths.items():
                if key not in run.results.errors:
                    ledger.doubt(f"no failed test explains this: {title}")
        # A script that has used up its input, or left a stamp, may do nothing the second time.
        if run.results.ran_tests or not first.results.ran_tests:
            # Among dots, a test that is now skipped shows only in the totals.
            skips_more = run.signs.skips > first.signs.skips and not suite.program.stopped
            for failure in waiting:
                self._note_pass(run, failure, must_be_named=skips_more)
        for victim in suite.program.victims:
            # Some runners name no test that passes, so their status has to show it.
            by_status = not run.status and victim.runner not in (gtest.RUNNER, pytest.RUNNER)
            if by_status or _passed_unseen(run, victim):
                ledger.victims.discard((suite.program.outer, victim.name))
        self.settle(run, waiting)
        for failure in flakes:  # A whole run that names no test has not shown that these pass.
            self._retry_alone(suite, failure)

    def _run_remainder(self, remainder: Remainder, program: Program) -> None:
        # A fixture that always fails would keep the same tests from running for ever.
        self._started[remainder.command] += 1
        if self._started[remainder.command] > MAX_RETRIES:
            self._ledger.doubt("a failure kept the same tests from running every time")
            return
        run = self._launcher.run(remainder.command, "running the tests that had no fair run")
        if has_nothing_to_run(run.command, run.status):
            return  # pytest had stopped at its very last test.
        announced = run.results.announced.get(program.outer) or 0
        if program.outer in run.results.skipped_whole:
            announced = 0
        if announced < (remainder.count or 0):
            self._ledger.doubt(f"only {announced} of the {remainder.count} tests left were started")
        self.settle(run)

    def _leave_unfinished(self, blamed: Sequence[Failure]) -> None:
        """Record that the tests which these failures kept from running could not be run."""
        ledger = self._ledger
        covered = [each for each in blamed if ledger.is_covered(each)]
        ledger.unfinished |= {each.key for each in covered}
        ledger.all_ran &= not blamed
        if covered and not ledger.has_uncovered:
            ledger.doubt("the tests may have stopped at a failure, and the rest could not be run")

    def _record(self, run: RelayedRun, *, with_victims: bool = True) -> None:
        """Note a run's failures, doubts and passes, and with `with_victims` its victims too.

        A retry of one test leaves them out, since they have had a fair run or will have one.
        """
        ledger, results = self._ledger, run.results
        for doubt in run.doubts:
            ledger.doubt(doubt)
        if ledger.victims:
            passed = _passed(results.reading)
            ran_in = {None, *results.announced}
            ledger.victims -= {
                (outer, name)
                for outer, name in ledger.victims
                if outer in ran_in and safe(name, MAX_NAME) in passed
            }
        for program in results.programs:
            for failure in program.failures:
                ledger.add(failure)
            if with_victims:
                ledger.victims |= {(program.outer, each.name) for each in program.victims}

    def _note_pass(self, run: RelayedRun, failure: Failure, *, must_be_named: bool = False) -> None:
        """Record that a failure has gone, if this run shows that its test passed."""
        place = failure.place
        target = Target(finding=failure.finding, seen_in=failure.test, place=place)
        judged = judge(_for_judging(run), target)
        if must_be_named and judged.inferred:
            return
        is_unnamed = _passed_unseen(run, place) if place else _went_past(run, failure)
        if judged.passed or is_unnamed:
            self._ledger.passed.add(failure.key)

    def _suite(self, run: RelayedRun, program: Program) -> Suite:
        command, output_of = run.command, self._launcher.output_of
        runner = command.runner
        if runner is ctest.RUNNER:
            return (suite_of_test if program.outer else CTest)(command, program, output_of)
        if runner is gtest.RUNNER:
            return GoogleTest(command, program, output_of)
        if runner is pytest.RUNNER:
            return Pytest(run, program, self._scratch)
        return (Selectable if runner else Suite)(command, program)


def _passed(reading: Reading) -> frozenset[str]:
    return reading.passed | pytest.section_names(reading.passed)


def _for_judging(run: RelayedRun) -> Run:
    """Put a retry in the form of an experiment's run, so that one rule decides what a pass is."""
    reading = replace(run.results.reading, passed=_passed(run.results.reading))
    return Run(
        command=run.command,
        ending=Ending.EXITED,
        status=run.status,
        seconds=0,
        transcript=Transcript(reading=reading),
    )


def _passed_unseen(run: RelayedRun, place: Place) -> bool:
    """Whether a script's CTest passed the test's program, and showed none of its output."""
    outer, results = place.outer, run.results
    if run.command.runner or outer is None or outer.name in results.shown:
        return False
    return safe(outer.name, MAX_NAME) in results.reading.passed and place.name not in run.unproven


def _went_past(run: RelayedRun, failure: Failure) -> bool:
    """Whether a runner ran all its tests this time, and each failure had a test of its own."""
    results = run.results
    if run.command.runner is None or failure.finding.tool or run.doubts or not results.failures:
        return False
    is_whole = not any(each.has_gap for each in results.programs)
    return is_whole and all(each.place for each in results.failures)
