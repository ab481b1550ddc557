"""Decides how often `bisect` and `verify` run the test on one build. This does no I/O."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

FAILURES_IF_STEADY = 5
"""This many failures with no pass among them are enough to measure a steady fault."""
FAILURES_FOR_A_RATE = 10
"""With fewer, the rate could be so low that each clean commit would need far more passes."""
PASSES_FOR_A_RATE = 600
"""A flake that has not failed often enough by now is too rare for more runs to pay."""
MAX_WASTED_RUNS = 5
"""A commit that opens with this many runs of no evidence is given up. Fewer would lose commits to
a second flake in the same test."""
MAX_WASTED_RUNS_LATER = 20
"""Once a commit has given evidence, it may waste as many runs in a row as a build costs."""


class NoEvidenceKind(Enum):
    """What kind of run gave no evidence."""

    MACHINE = auto()
    HUNG = auto()
    OTHER = auto()


@dataclass(frozen=True)
class NoEvidence:
    reason: str
    kind: NoEvidenceKind = NoEvidenceKind.OTHER


@dataclass
class Score:
    """What the runs of one commit have shown."""

    failures: int = 0
    passes: int = 0
    problem: NoEvidence | None = None
    """The last build or run that gave no evidence."""
    wasted_in_a_row: int = 0
    """How many of the latest runs gave no evidence."""
    is_given_up: bool = False

    @property
    def runs(self) -> int:
        return self.failures + self.passes

    @property
    def is_stuck(self) -> bool:
        """Whether the last thing tried gave no evidence."""
        return self.is_given_up or self.wasted_in_a_row > 0

    def add(self, failed: bool | NoEvidence) -> None:
        if isinstance(failed, NoEvidence):
            self.problem = failed
            self.wasted_in_a_row += 1
            # A hang costs a large part of the budget, so none is waited for twice.
            is_hopeless = failed.kind is NoEvidenceKind.HUNG and (
                not self.runs or self.wasted_in_a_row > 1
            )
            limit = MAX_WASTED_RUNS_LATER if self.runs else MAX_WASTED_RUNS
            self.is_given_up = is_hopeless or self.wasted_in_a_row >= limit
        else:
            self.failures += failed
            self.passes += not failed
            self.wasted_in_a_row = 0

    def give_up(self, why: NoEvidence) -> None:
        self.problem, self.is_given_up = why, True


class Rig(Protocol):
    """Builds commits and runs the test. Each method may raise `StoppedError`."""

    def build(self, commit: str) -> NoEvidence | None:
        """Make this the commit that runs, or say why it cannot."""

    def run(self) -> bool | NoEvidence:
        """Say whether one run shows the failure."""

    def find(self, score: Score) -> None:
        """Look for the failure for the first time, and settle what `run` is to run."""

    def is_late(self) -> bool:
        """Say whether the runs since `find` have taken their share of the time."""


def run_until(
    rig: Rig,
    score: Score,
    *,
    passes: int,
    failures: int = 1,
    stop_if: Callable[[], bool] = lambda: False,
) -> None:
    """Run until the commit has this many passes or failures in all, or `stop_if` says to stop."""
    while score.failures < failures and score.passes < passes:
        if score.is_given_up or stop_if():
            return
        score.add(rig.run())


def measure(rig: Rig, score: Score) -> None:
    """See the failure, and then learn its rate."""
    if not score.is_given_up:
        rig.find(score)
    if not score.failures:
        return
    run_until(
        rig, score, passes=PASSES_FOR_A_RATE, failures=FAILURES_IF_STEADY, stop_if=rig.is_late
    )
    if score.passes:
        run_until(
            rig, score, passes=PASSES_FOR_A_RATE, failures=FAILURES_FOR_A_RATE, stop_if=rig.is_late
        )
