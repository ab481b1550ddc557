"""How a program was started, as values that can be printed or run."""

from dataclasses import dataclass

from bot.models.paths import base_name

UNKNOWN = "…"
"""This stands in a word for a part that the log does not show, such as a variable's value."""


@dataclass(frozen=True, kw_only=True)
class Invocation:
    program: str | None = None
    """The executable, or None if the log names only the test."""
    arguments: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    """The variables that the job set for this program."""
    wrappers: tuple[tuple[str, ...], ...] = ()
    """The commands that started the program, outermost first: `(("timeout", "60"),)`."""
    directory: str | None = None
    """The folder that the program ran in, if the log shows one."""

    @property
    def name(self) -> str:
        """The program's name without its folder, or "" if it is unknown."""
        return base_name(self.program or "")
