"""How a program was started, as values that can be printed or run."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Invocation:
    program: str | None = None
    """The executable, or None if the log names only the test."""
    arguments: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    """The variables that the job set for this program."""
