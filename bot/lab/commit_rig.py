"""Checks a commit out, builds it and runs the test there, for `bisect` and `verify`."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

from bot.lab.bench import Bench
from bot.lab.builds import Builder
from bot.lab.checkout import Checkout
from bot.lab.commands import Command
from bot.lab.git import GitError
from bot.lab.judging import Evidence, Trial, no_evidence, note_on_other_failure
from bot.lab.processes import Ending
from bot.lab.reproduce import find_failure
from bot.lab.runs import Run
from bot.lab.sampling import NoEvidence, NoEvidenceKind, Score
from bot.lab.tallies import MAX_RUNS, Tallies
from bot.lab.unnamed_tests import hides_its_passes, why_no_fault, why_unproven
from bot.models.bisection import TriedCommit
from bot.models.findings import Kind

TRIES_ALONE = 3
"""The test is tried alone this many times for each run of the whole command, as that is cheaper."""
FAILURES_TO_STAY_WHOLE = 4
"""If the test has not failed alone by now, it needs the others, or is far rarer without them."""
MEASURE_SHARE = 0.25
"""The rate is measured for at most this share of the budget, as the clean runs take longer."""


class CommitRig:
    def __init__(
        self,
        bench: Bench,
        checkout: Checkout,
        command: Command,
        build: str | None,
        *,
        needs_proof: bool = False,
    ) -> None:
        """With `needs_proof`, a pass must name the test, and the whole command must agree once."""
        self._bench, self._checkout, self._needs_proof = bench, checkout, needs_proof
        self._whole = self.command = command
        named = (Path(word.partition("::")[0]) for word in command.words)
        self._files = [file for file in named if checkout.tracks(file)]
        self._has_a_build = bool(build)
        self.builder = Builder(build, command, checkout, bench.budget)
        self.builds = 0
        self.failures = 0
        self.unbuilt: set[str] = set()
        self._built: str | None = None
        self._seen_at: str | None = None
        self._first: Run | None = None
        self._runs_here = 0
        self._began_looking = 0.0
        self._took_a_wider_pass = False
        self._other_failure_notes: list[str] = []

    def build(self, commit: str) -> NoEvidence | None:
        if commit == self._built:
            return None
        self._bench.budget.check()
        self._built, self._runs_here = None, 0
        self._bench.is_same_code = self._seen_at is None
        self.builds += 1
        self._bench.progress(f"Build {self.builds}, of {commit[:7]}")
        # Only a bisection that is under way has anything better to do than to wait for a build.
        silence = self._bench.silence if self._seen_at and not self._needs_proof else math.inf
        try:
            self._checkout.switch(commit)
            problem = self.builder.build(commit, silence=silence)
        except (GitError, OSError) as error:
            problem = f"it could not be checked out ({' '.join(str(error).split())})"
        finally:
            self._checkout.note_a_build()
        if problem:
            self.unbuilt.add(commit)
            return NoEvidence(problem)
        self._built = commit
        return None

    def find(self, score: Score) -> None:
        bench, asked = self._bench, self._bench.target
        if missing := [file for file in self._files if not file.exists()]:
            score.give_up(NoEvidence(f"there is no {missing[0]}"))
            return
        tallies, self._began_looking = Tallies(bench), bench.budget.spent
        try:
            found = find_failure(tallies, self._whole)
            if found and not asked.fingerprint and (problem := why_no_fault(found)):
                bench.target, tallies = asked, Tallies(bench)
                score.give_up(NoEvidence(problem))
            elif found:
                self.command, self._seen_at = found.run.command, self._built
                self._first = found.run
                self._narrow(tallies, found)
        finally:
            self.failures += sum(each.failures for each in tallies)
            tally = tallies[self.command]
            # Until a fingerprint has been seen, its test is unknown and no run can pass it.
            is_unknown = asked.fingerprint and not asked.test
            score.failures = tally.failures
            score.passes = tally.runs - tally.failures if is_unknown else tally.passes
            if asked.fingerprint and tally.last_other and not self.failures:
                self._other_failure_notes = note_on_other_failure(tally.last_other.run)
            if tally.last_other and not score.runs:
                score.give_up(NoEvidence(tally.last_other.reason))

    def is_late(self) -> bool:
        budget = self._bench.budget
        return budget.spent - self._began_looking > budget.seconds * MEASURE_SHARE

    def run(self) -> bool | NoEvidence:
        must_prove = self._needs_proof and self._built != self._seen_at
        if must_prove and self.command != self._whole and not self._runs_here:
            whole = self._trial(self._whole)
            # Another test may end the whole command early, which says nothing against this one.
            reading, test = whole.run.reading, self._bench.target.seen_in
            is_cut_short = reading.causes and all(each.name != test for each in reading.tests)
            if whole.failed or not (whole.passed or is_cut_short):
                return _evidence(whole)
        trial = self._trial(self.command)
        if trial.inferred and must_prove:
            return NoEvidence("the command does not name the tests that pass, as -v may make it")
        self._took_a_wider_pass |= trial.inferred and not self._needs_proof
        return _evidence(trial)

    def tried(self, commit: str, score: Score) -> TriedCommit:
        return TriedCommit(
            commit=commit,
            subject=self._checkout.git.subject(commit),
            runs=score.runs,
            failures=score.failures,
            problem=score.problem.reason if score.problem and score.is_stuck else None,
        )

    def notes(self, *, is_everywhere: bool) -> Iterator[str]:
        """Yield the result's caveats. `is_everywhere` says that each commit showed the failure."""
        yield from self._other_failure_notes
        if is_everywhere and not self._has_a_build:
            yield "Nothing was built. If the tests run compiled or installed code, give --build."
        if self._took_a_wider_pass:
            yield "The command does not name the tests that pass, so a clean run may lack this one."

    def say_what_is_built(self, say: Callable[[str], None]) -> None:
        """Warn that the build is of another commit. That matters only here, not in the result."""
        if self._has_a_build and self.builds and self._built != self._checkout.home:
            say("The checkout is as it was, but what was built is of another commit. Build again.")

    def _narrow(self, tallies: Tallies, found: Trial) -> None:
        """Run only the test from now on, if it is seen to fail alone.

        Neither a shuffle's seed nor a list of earlier tests is kept: other commits have others.
        """
        wider = self.command
        alone = wider.narrowed(found.place) if found.place else None
        while alone and alone != wider:
            if tallies.fails(alone, TRIES_ALONE * tallies[wider].runs, "Running the test alone"):
                self.command = alone
                return
            is_settled = tallies[wider].failures >= FAILURES_TO_STAY_WHOLE
            is_settled |= tallies[alone].runs >= MAX_RUNS
            if is_settled or not tallies[alone].passes or self.is_late():
                return
            tallies.trial(wider, "Running the whole command")

    def _trial(self, command: Command) -> Trial:
        self._runs_here += 1
        commit = (self._built or "")[:7]
        self._bench.progress(f"Build {self.builds}, of {commit}: run {self._runs_here}")
        trial = self._bench.trial(command, is_cold=self._runs_here == 1)
        finding, first = self._bench.target.finding, self._first or trial.run
        is_bare = trial.failed and finding and finding.vague and finding.kind is Kind.UNKNOWN
        if is_bare and trial.run.status != first.status:
            # Only its status tells this from another failure, or from `git bisect run`'s 125.
            reason = f"the command exited with {trial.run.status}, not {first.status}"
            return no_evidence(trial.run, reason)
        is_after = self._needs_proof and self._built != self._seen_at
        is_unnamed = is_after and trial.passed and not self._bench.target.seen_in
        if is_unnamed and (doubt := why_unproven(trial.run, first, self._bench.target.test)):
            return no_evidence(trial.run, doubt)
        if hides_its_passes(trial) and not (finding and finding.tool):
            return Trial(run=trial.run, evidence=Evidence.PASS, inferred=True)
        self.failures += trial.failed
        return trial


def _evidence(trial: Trial) -> bool | NoEvidence:
    if trial.failed or trial.passed:
        return trial.failed
    if trial.run.ending is Ending.HUNG:
        return NoEvidence("the run hung", NoEvidenceKind.HUNG)
    return NoEvidence(
        trial.reason, NoEvidenceKind.MACHINE if trial.run.reading.retry else NoEvidenceKind.OTHER
    )
