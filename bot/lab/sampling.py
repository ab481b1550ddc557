"""Runs one build until it has told enough. `bisect` and `verify` both do, and this does no I/O."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

FAILURES_IF_STEADY = 5
FAILURES_FOR_A_RATE = 10
"""With fewer, the rate could be so low that each clean commit would need far more passes."""
PASSES_FOR_A_RATE = 600
"""A flake that has not failed often enough by now is too rare for more runs to pay."""
BLANK_RUNS = 5
"""A commit that opens with this many runs of no evidence is given up. Fewer would lose commits to
a second flake in the same test."""
BLANK_RUNS_AFTER_EVIDENCE = 20
"""A commit that has run the test before is worth as many runs in a row as a build costs."""


class Blank(Enum):
    """What kind of run gave no evidence."""

    MACHINE = auto()
    HUNG = auto()
    OTHER = auto()


@dataclass(frozen=True)
class NoEvidence:
    reason: str
    kind: Blank = Blank.OTHER


@dataclass
class Score:
    """What the runs of one commit have shown."""

    failures: int = 0
    passes: int = 0
    blank: NoEvidence | None = None
    """The last build or run that gave no evidence."""
    blanks_in_a_row: int = 0
    is_given_up: bool = False

    @property
    def runs(self) -> int:
        return self.failures + self.passes

    @property
    def is_stuck(self) -> bool:
        """Whether the last thing tried gave no evidence."""
        return self.is_given_up or self.blanks_in_a_row > 0

    def add(self, failed: bool | NoEvidence) -> None:
        if isinstance(failed, NoEvidence):
            self.blank = failed
            self.blanks_in_a_row += 1
            # A hang costs a large part of the budget, so none is waited for twice.
            is_hopeless = failed.kind is Blank.HUNG and (not self.runs or self.blanks_in_a_row > 1)
            limit = BLANK_RUNS_AFTER_EVIDENCE if self.runs else BLANK_RUNS
            self.is_given_up = is_hopeless or self.blanks_in_a_row >= limit
        else:
            self.failures += failed
            self.passes += not failed
            self.blanks_in_a_row = 0

    def give_up(self, why: NoEvidence) -> None:
        self.blank, self.is_given_up = why, True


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


def stay(
    rig: Rig, score: Score, *, passes: int, failures: int = 1, until: Callable[[], bool] = bool
) -> None:
    """Run until the commit has passed or failed so many times in all."""
    while score.failures < failures and score.passes < passes:
        if score.is_given_up or until():
            return
        score.add(rig.run())


def measure(rig: Rig, score: Score) -> None:
    """See the failure, and then learn its rate."""
    if not score.is_given_up:
        rig.find(score)
    if not score.failures:
        return
    stay(rig, score, passes=PASSES_FOR_A_RATE, failures=FAILURES_IF_STEADY, until=rig.is_late)
    if score.passes:
        stay(rig, score, passes=PASSES_FOR_A_RATE, failures=FAILURES_FOR_A_RATE, until=rig.is_late)
