"""Chooses the commands that retry a failure and that run the tests it kept from a fair run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from bot.lab.commands import Command
from bot.lab.judging import WRAPPED_LENGTH
from bot.lab.naming_tests import with_named_tests
from bot.logs.places import Place
from bot.logs.quarantine.run_results import Failure, Program
from bot.logs.runners.base import Selection

EVERYTHING = Selection(tests=(), with_earlier=True)

OutputOf = Callable[[Command], str]
"""Runs a command that lists tests, and gives what it printed."""


@dataclass(frozen=True)
class Remainder:
    """A command for tests that have had no fair run."""

    command: Command
    count: int | None = None
    """How many tests its runner must announce, if that is known."""


class Suite:
    """A script takes no options of ours and may have stopped at any failure, so it is run whole."""

    def __init__(self, command: Command, program: Program) -> None:
        self.command, self.program = command, program

    @property
    def has_gap(self) -> bool:
        """Whether some tests may have had no fair run."""
        return bool(self.program.failures)

    def whole(self) -> Command:
        """Give the command that runs all the tests again."""
        return with_named_tests(self.command) if self.names_its_failures else self.command

    def alone(self, failure: Failure) -> Command | None:
        """Give the command for one failure's test, or None if only the whole will do."""
        return None

    def remainders(self) -> list[Remainder] | None:
        """Give commands for the tests that had no fair run, or None if those are not known."""
        return None

    @property
    def names_its_failures(self) -> bool:
        """Whether each crash has a test. If not, naming the tests would change its fingerprint."""
        return all(each.place or not each.is_fatal for each in self.program.failures)


class Selectable(Suite):
    """A runner that can select a test by its name, such as Catch2."""

    @property
    def has_gap(self) -> bool:
        return self.program.has_gap

    def whole(self) -> Command:
        command = self.command.select(EVERYTHING) or self.command
        return command.naming_tests() if self.names_its_failures else command

    def alone(self, failure: Failure) -> Command | None:
        place = self.own_place(failure)
        # The heading of a failure may have broken a long name, which then selects nothing.
        if place is None or failure.needs_earlier_tests or len(place.name) >= WRAPPED_LENGTH:
            return None
        command = self.command.narrowed(place)
        return command and command.naming_tests()

    def own_place(self, failure: Failure) -> Place | None:
        """Give a failure's place if this runner can select it. A test may run another runner."""
        place = failure.place
        return place if place and place.runner is self.command.runner else None

    @property
    def knows_where_it_stopped(self) -> bool:
        return all(map(self.own_place, self.program.blamed))


def batches(names: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    """Split names into runs of at most `size` characters, since one argument has a limit."""
    batch: list[str] = []
    left = size
    for name in names:
        if batch and len(name) >= left:
            yield tuple(batch)
            batch, left = [], size
        batch.append(name)
        left -= len(name) + 1
    if batch:
        yield tuple(batch)
