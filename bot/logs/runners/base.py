"""What the reader and the experiments need to know about a test runner."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.models.invocations import Invocation


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The tests to run, in which order, and how often."""

    tests: tuple[str, ...]
    """These are spelled as the runner prints them, in the order in which they ran."""
    seed: int | None = None
    """The runner shuffles with this seed."""
    repeat: int = 1
    """The runner runs the tests this many times. One that cannot gives None for more than 1."""
    with_earlier: bool = False
    """Run all that the job ran up to the last of `tests`. That list may lack earlier tests.

    The runner keeps the job's own selection. Without the job's command, it widens from `tests`.
    """

    @property
    def only(self) -> tuple[str, ...]:
        """The tests to narrow the job's own selection to. It stays as it is if there are none."""
        return () if self.with_earlier else self.tests


@dataclass(frozen=True, eq=False, kw_only=True)
class TestRunner:
    name: str
    select: Callable[[Invocation, Selection], Invocation | None] | None = None
    """Narrows the job's own invocation to a selection, or gives None if it cannot."""
    is_command: Callable[[Invocation], bool] | None = None
    """Tells this runner's own command from others. Without it, the tests are a compiled program."""
    variables: Callable[[Selection], tuple[tuple[str, str], ...]] | None = None
    """Gives a selection as environment variables, which reach a program that CTest starts."""
    markers: tuple[bytes, ...] = ()
    """A compiled program that holds one of these strings was built with this runner."""
    name_tests: Callable[[Invocation], Invocation] | None = None
    """Makes an invocation name every test that it runs, and changes no failure's message."""
    symbol: Callable[[str], str] | None = None
    """Gives the part of a function's name by which a backtrace shows a test."""
    fails_with: tuple[int, ...] = ()
    """The runner exits with one of these when a test fails. If there are none, it may be any."""
    shuffles_on_request: bool = False
    """The runner prints a seed only if the job asked for a shuffle, so the order may matter."""
    process_per_test: bool = False
    """Each test is a process of its own, so a sticky error has no victims."""
    runs_programs: bool = False
    """Each test is a whole program, whose own runner may name the failure more exactly."""
    reports_once: bool = False
    """One process never reports a test twice, so a second result is another MPI rank's."""
    lacks_banner: bool = False
    """No line is read as the start of a run, so several runs look like one process."""
