"""What the runs of each command have shown."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bot.lab.bench import Bench
from bot.lab.commands import Command
from bot.lab.errors import StoppedError
from bot.lab.judging import Trial, is_clean
from bot.lab.processes import Ending
from bot.models.lab import Stop
from bot.models.text import counted

MAX_RUNS = 300
"""A failure that strikes one run in a hundred shows in this many, 19 times out of 20."""
STEADY_RUNS = 20
"""This many failures in a row count as steady. A flake that passes one run in five gets that far
1% of the time."""
STEADY_HANGS = 2
"""This many hangs are enough, since each can cost a quarter of the budget."""
FLAKY_FAILURES = 15
"""After this many failures, a flake's rate is known to within about half of itself."""
QUICK_SECONDS, QUICK_RUNS = 1.0, 100
"""Runs go on until they have taken this long or number this many, since they cost so little."""


@dataclass
class Tally:
    failures: int = 0
    passes: int = 0
    others: int = 0
    """The runs that were no evidence."""
    clean_others: int = 0
    """Those of `others` that showed no failure at all, as in a script that hides what passes."""
    seconds: float = 0.0
    last_failure: Trial | None = None
    last_other: Trial | None = None
    """The last run that did not show the failure."""
    passes_within: bool = False
    """A run that failed the test also passed it, as one that repeats or retries it can."""
    status_tells: bool = True
    """The command's status was other than 0 exactly when it showed the failure."""

    def add(self, trial: Trial) -> None:
        self.seconds += trial.run.seconds
        if trial.run.ending is Ending.EXITED:
            self.status_tells &= trial.failed == bool(trial.run.status)
        if trial.failed:
            self.failures += 1
            self.last_failure = trial
            self.passes_within |= bool(trial.finding and trial.finding.passed_on_retry)
        else:
            self.passes += trial.passed
            self.others += not trial.passed
            self.clean_others += not trial.passed and is_clean(trial.run)
            self.last_other = trial

    @property
    def runs(self) -> int:
        return self.failures + self.passes + self.others

    @property
    def pace(self) -> float:
        """How many seconds a run takes."""
        return self.seconds / self.runs if self.runs else 0.0

    @property
    def hangs(self) -> bool:
        return self.last_failure is not None and self.last_failure.run.ending is Ending.HUNG

    @property
    def is_measured(self) -> bool:
        """Whether more runs would add too little to what is known of the rate."""
        if self.hangs:
            return self.failures >= STEADY_HANGS or self.runs >= MAX_RUNS
        if self.seconds < QUICK_SECONDS and self.runs < QUICK_RUNS:
            return False
        enough = FLAKY_FAILURES if self.passes else STEADY_RUNS
        return self.failures >= enough or self.runs >= MAX_RUNS


class Tallies:
    """Runs commands on the bench, in steps that each have a share of the budget."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.stopped: Stop | None = None
        """Why a step ended before it had finished."""
        self._tallies: defaultdict[Command, Tally] = defaultdict(Tally)
        self._until = 1.0

    def __getitem__(self, command: Command) -> Tally:
        return self._tallies[command]

    def __iter__(self) -> Iterator[Tally]:
        return iter(self._tallies.values())

    @contextmanager
    def step(self, *, until: float = 1.0) -> Iterator[None]:
        """Start no run past this share of the budget, so that the later steps have time."""
        self._until = until
        try:
            yield
        except StoppedError as error:
            self.stopped = error.stop

    def trial(self, command: Command, doing: str) -> Trial:
        budget, tally = self.bench.budget, self[command]
        budget.check()
        if budget.spent > budget.seconds * self._until:
            raise StoppedError(Stop.TIME)
        counts = f": it failed {tally.failures:,} of {counted(tally.runs, 'run')}"
        self.bench.progress(doing + (counts if tally.runs else ""))
        trial = self.bench.trial(command)
        tally.add(trial)
        return trial

    def fails(self, command: Command, tries: int, doing: str) -> bool:
        """Whether a command shows the failure in this many runs, counting its earlier ones."""
        tally = self[command]
        while not tally.failures and tally.runs < tries:
            self.trial(command, doing)
        return bool(tally.failures)

    def measure(self, command: Command) -> None:
        while not self[command].is_measured:
            self.trial(command, "Measuring its rate")
