"""What every experiment works with: a budget, a failure, and runs that are judged by it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypedDict

from bot.lab.budget import Budget
from bot.lab.commands import Command
from bot.lab.judging import Evidence, Target, Trial, judge, pinned
from bot.lab.processes import Ending
from bot.lab.runs import Run, run_once
from bot.logs.findings import MAX_NAME
from bot.logs.secrets import safe
from bot.models.findings import Finding

SILENT_SHARE = 0.25
"""A run that prints nothing for this share of the budget is hung. There is time to see it twice."""
MIN_SILENCE = 5.0
"""A busy machine can take this many seconds to start a program."""
SLOWDOWN = 20
"""A command that has passed is hung once it takes this many times as long as it then did."""
MIN_LIMIT = 10.0


class Subject(TypedDict):
    """The fields of a `LabResult` that say which failure it is about."""

    fingerprint: str | None
    test: str | None
    finding: Finding | None


class Bench:
    def __init__(
        self,
        budget: Budget,
        target: Target,
        *,
        timeout: float | None = None,
        progress: Callable[[str], None] = lambda _line: None,
    ) -> None:
        """`timeout` is how many seconds one run may take, in place of our own limits."""
        self.budget = budget
        self.target = target
        """The failure that the runs are judged by. The first one that fits it fixes its details."""
        self.progress = progress
        self.runs = 0
        """All the runs so far, whatever they showed."""
        self.silence = max(budget.seconds * SILENT_SHARE, MIN_SILENCE)
        """How many seconds a run may print nothing."""
        self.cut_short: Run | None = None
        """The run that the end of the budget stopped."""
        self.is_same_code = True
        """No other commit has been built since the failure was first seen."""
        self._timeout = timeout
        self._verbose = False
        self._slowest_pass: dict[Command, float] = {}

    def trial(self, command: Command, *, is_cold: bool = False) -> Trial:
        """Run a command once, and judge it. Raise `StoppedError` once the budget has ended."""
        self.budget.check()
        silence = self.silence
        limit = max(self._slowest_pass.get(command, math.inf) * SLOWDOWN, MIN_LIMIT)
        if is_cold:  # A commit's first run may compile, so it has longer as long as it prints.
            silence, limit = min(silence, limit), max(silence, limit)
        if self._timeout:
            silence = limit = self._timeout
        run = run_once(command, self.budget, verbose=self._verbose, silence=silence, limit=limit)
        if run.ending is Ending.EXITED and run.shows_marks and not self._verbose:
            self._verbose = True
            return self.trial(command)
        trial = self._judge(run)
        if run.ending is Ending.STOPPED and not trial.failed:
            self.cut_short = run
            self.budget.check()
        self.runs += 1
        self.pin(trial)
        if trial.passed and run.ending is Ending.EXITED:
            self._slowest_pass[command] = max(self._slowest_pass.get(command, 0), run.seconds)
        return trial

    def run(self, command: Command, *, limit: float) -> Run:
        """Run a command once for at most this many seconds, without judging it."""
        self.budget.check()
        return run_once(command, self.budget, verbose=self._verbose, limit=limit)

    def pin(self, trial: Trial) -> None:
        self.target = pinned(self.target, trial)

    def _judge(self, run: Run) -> Trial:
        trial = judge(run, self.target)
        if trial.evidence is Evidence.NONE and self.is_same_code:
            looser = replace(self.target, strings_vary=True)
            if (again := judge(run, looser)).failed:
                self.target, trial = looser, again
        return trial

    @property
    def subject(self) -> Subject:
        target, finding = self.target, self.target.finding
        outer = target.place.outer if target.place else None
        by_program = outer is not None and outer.name == target.test
        # The name that selects a test can be more exact than the one over its failure.
        name = safe(target.place.name, MAX_NAME) if target.place else target.seen_in
        return Subject(
            fingerprint=target.fingerprint or (finding.fingerprint if finding else None),
            test=target.test if by_program else name or target.test,
            finding=finding,
        )
