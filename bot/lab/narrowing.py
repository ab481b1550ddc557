"""Narrows a failing command to the test alone, or to the fewest earlier tests that it needs."""

import random

from bot.lab.bench import MIN_SILENCE
from bot.lab.commands import Command
from bot.lab.judging import Trial
from bot.lab.processes import Ending
from bot.lab.shrinking import Tests, shrink
from bot.lab.tallies import MAX_RUNS, Tallies
from bot.logs.places import Place
from bot.models.rates import interval, runs_to_see
from bot.models.text import counted

FALSE_ORDER = 0.001
"""A flake is taken for an order-dependent failure this seldom."""
MIN_LONE_RUNS, MAX_LONE_RUNS = 3, 30
"""A test runs alone for about as long as one run after its earlier tests takes, within these."""
FIRST_TRIES = 3
"""If the earlier tests bring no failure in this many runs, the whole command stands for them."""
MISSED_SUBSET = 0.005
"""A set of earlier tests that does bring a flaky failure is passed over this seldom."""
HANG_MARGIN = 5
"""Silence for this many times as long as the tests are known to take is a hang."""

_ALONE = "Running the test alone"
_AFTER_ALL = "Running it after the earlier tests"


class Narrowing:
    """One search for a smaller command. Its fields are always current, as time may run out."""

    def __init__(self, tallies: Tallies, command: Command) -> None:
        self._tallies = tallies
        self.command = command
        """The smallest command that has shown the failure."""
        self.after: Tests = ()
        self.needs_other_tests = False
        """The test has been shown to pass alone, and to fail after others."""
        self.alone: Command | None = None

    def narrow(self) -> None:
        tallies, whole = self._tallies, self.command
        first = tallies[whole].last_failure
        place = first.place if first else None
        alone = self.alone = whole.narrowed(place) if place else None
        if first is None or place is None or alone is None:
            return
        if not tallies.fails(alone, 1, _ALONE):
            self._shorten_hangs(first, alone)
            # CTest's tests can leave files for each other, though each is a process.
            places = [each for each in (place, place.outer) if each and each.earlier]
            lists = filter(None, (whole.narrowed(each, each.earlier) for each in places))
            shown = (each for each in lists if tallies.fails(each, FIRST_TRIES, _AFTER_ALL))
            wider = next(shown, None) or whole.with_seed_of(place)
            if self._passes_only_alone(alone, wider):
                self.command, self.needs_other_tests = wider, True
                self._find_earlier(whole, places)
        if tallies[alone].failures:
            self._keep_alone(alone)

    def _shorten_hangs(self, first: Trial, alone: Command) -> None:
        bench, lone = self._tallies.bench, self._tallies[alone]
        if first.run.ending is Ending.HUNG and lone.passes:
            usual = max(first.run.busy_seconds, lone.pace)
            bench.silence = min(bench.silence, max(HANG_MARGIN * usual, MIN_SILENCE))

    def _keep_alone(self, alone: Command) -> None:
        """Keep the test alone. If CTest still runs a whole program for it, start that directly."""
        self.command = alone
        last = self._tallies[alone].last_failure
        direct = alone.program_of(last.place) if last and last.place else None
        tries = max(self._tries(alone), FIRST_TRIES)
        if direct and self._tallies.fails(direct, tries, "Running its program"):
            self.command = direct
            self.narrow()

    def _passes_only_alone(self, alone: Command, wider: Command) -> bool:
        """Run both until the test fails alone, or chance cannot explain that it has not."""
        tallies = self._tallies
        lone, other = tallies[alone], tallies[wider]
        # A fixed pattern could fall in step with a fault that strikes every nth run.
        dice = random.Random(0)
        chance = 1.0
        while chance >= FALSE_ORDER and lone.runs < 2 * MAX_RUNS:
            ratio = min(max(round(other.pace / (lone.pace or 1)), MIN_LONE_RUNS), MAX_LONE_RUNS)
            turns, before = [wider, *[alone] * ratio], other.failures
            dice.shuffle(turns)
            for command in turns:
                tallies.trial(command, _ALONE if command is alone else _AFTER_ALL)
                if lone.failures:
                    return False
            if other.failures > before:
                chance /= len(turns)
        return chance < FALSE_ORDER

    def _find_earlier(self, whole: Command, places: list[Place]) -> None:
        # A miss here would lose the whole answer, so the rate is taken at its low end.
        tally = self._tallies[self.command]
        tries = runs_to_see(interval(tally.failures, tally.runs)[0], miss=FALSE_ORDER)
        for place in places:
            is_shown = self._fails_after(whole, place, place.earlier, tries)
            if is_shown or self._is_too_long(whole.narrowed(place, place.earlier)):
                self._shrink(whole, place)
            if self.after:
                return

    def _is_too_long(self, command: Command | None) -> bool:
        """Whether the command lists more tests than the system lets one have."""
        last = self._tallies[command].last_other if command else None
        return last is not None and last.run.ending is Ending.NOT_STARTED

    def _shrink(self, whole: Command, place: Place) -> None:
        """Shrink the earlier tests, and again with more tries if the failure proves flaky."""
        tries = 0

        def fails_after(tests: Tests) -> bool:
            return self._fails_after(whole, place, tests, tries)

        while tries < self._tries(self.command):
            tries = self._tries(self.command)
            if len(shrink(self.after or place.earlier, fails_after)) > 1:
                self._tallies.measure(self.command)

    def _fails_after(self, whole: Command, place: Place, tests: Tests, tries: int) -> bool:
        command = whole.narrowed(place, tests)
        doing = f"Running it after {counted(len(tests), 'earlier test')}"
        if command is None or not self._tallies.fails(command, tries, doing):
            return False
        self.command, self.after = command, tests
        return True

    def _tries(self, command: Command) -> int:
        """Count the runs in which a smaller command would fail, if it failed as often as this."""
        tally = self._tallies[command]
        return runs_to_see(max(tally.failures, 1) / max(tally.runs, 1), miss=MISSED_SUBSET)
