"""Where a test ran among the others, which is what it takes to run that test again."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bot.logs.records import Process, TestExecution
from bot.logs.runners.base import TestRunner
from bot.models.invocations import Invocation


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where a test ran. Its names are as the runner wants them, and are not redacted."""

    name: str
    runner: TestRunner | None
    seed: int | None = None
    outer: "Place | None" = None
    """The test that this one's whole program is, under a runner such as CTest."""
    invocation: Invocation | None = None
    """How `outer` started the program."""
    order: Sequence[str] = field(default=(), repr=False)
    """All the tests of its process, in the order in which they ended."""
    position: int = 0
    """How many tests of `order` had ended before this one."""

    @property
    def earlier(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(n for n in self.order[: self.position] if n != self.name))


def place_of(test: TestExecution) -> Place:
    ran, position = test.process.ran, test.position
    if position is None:  # The test never ended, or it passed though a sanitizer reported on it.
        position = ran.index(test.name) if test.name in ran else len(ran)
    return place_in(test.process, test.selector or test.name, test.runner, position)


def place_in(process: Process, name: str, runner: TestRunner | None, position: int) -> Place:
    outer = place_of(process.outer_test) if process.outer_test else None
    commands = process.commands if outer else ()
    return Place(
        name=name,
        runner=runner,
        seed=process.seed,
        outer=outer,
        invocation=commands[0] if commands else None,
        order=process.ran,
        position=position,
    )
