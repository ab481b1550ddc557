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


@dataclass(frozen=True, eq=False, kw_only=True)
class TestRunner:
    name: str
    select: Callable[[Invocation, Selection], Invocation | None] | None = None
    """Narrows the job's own invocation to a selection, or gives None if it cannot."""
    process_per_test: bool = False
    """Each test is a process of its own, so a sticky error has no victims."""
    runs_programs: bool = False
    """Each test is a whole program, whose own runner may name the failure more exactly."""
    reports_once: bool = False
    """One process never reports a test twice, so a second result is another MPI rank's."""
