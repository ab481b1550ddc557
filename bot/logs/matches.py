"""The errors that parsers report, before ranking decides which of them are causes."""

from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cached_property

from bot.models.findings import Kind, Parts, Site


class Strength(IntEnum):
    """How far an error is trusted to be the cause. The strongest comes first."""

    SANITIZER = auto()
    """A sanitizer saw the bug happen. This is a cause even in a passing test or a green job."""
    CI_REPORTED = auto()
    """The CI system said why the job ended."""
    FATAL = auto()
    """The error explains whatever else went wrong in its step, as a full disk does."""
    ERROR = auto()
    """The job may have expected or survived the error."""
    SECONDARY = auto()
    """The line says only that something failed. It is the cause if nothing else says what."""
    NOISE = auto()


@dataclass(frozen=True, kw_only=True)
class ErrorMatch:
    """An error as a parser or signature describes it, apart from where the log shows it."""

    kind: Kind
    title: str
    identity: Parts = ()
    """These parts and the kind tell this bug from others."""
    keyed_by_test: bool = False
    """The log names none of the project's code, so the first failing test joins the identity."""
    without_test: Parts = ()
    """These parts take the test's place if no test was running."""
    strength: Strength = Strength.ERROR
    function: str | None = None
    scope: tuple[str, ...] = ()
    file: str | None = None
    line: int | None = None
    error: str | None = None
    excerpt: str | None = None
    advice: str | None = None
    sites: tuple[Site, ...] = ()
    tool: str | None = None
    tool_is_outside: bool = False
    """The tool ran the test's runner, such as CTest, and is no part of the test."""
    library: str | None = None
    program: str | None = None
    """The executable that a backtrace names."""
    callers: tuple[str, ...] = ()
    """The host's functions that launched the faulty kernel."""
    assertion: bool = False
    """A test's own check failed, as opposed to an exception that it did not expect."""
    per_test: bool = False
    """The message says so little that two tests that show it may have different bugs."""
    child_failed: bool = False
    """The exception says only that another process, such as a worker or a server, failed."""
    ends_rank: bool = False
    """The exception ended one rank, and left the others waiting for it."""
    outer: "ErrorMatch | None" = None
    """The less exact error that wraps this one, such as a retry helper's exception."""

    @cached_property
    def key(self) -> str:
        """A key that is equal for repeats of one error. It is a string, which caches its hash."""
        return repr((str(self.kind), int(self.strength), self.identity, self.without_test))

    @property
    def is_sticky(self) -> bool:
        """Whether this error makes later GPU work in the same process fail."""
        return self.kind in _STICKY

    def as_secondary(self) -> "ErrorMatch":
        return replace(self, strength=Strength.SECONDARY)


UNKNOWN = ErrorMatch(kind=Kind.UNKNOWN, title="Failure with no cause in the log")
_STICKY = frozenset({Kind.INVALID_ACCESS, Kind.BARRIER, Kind.DEVICE_ASSERT, Kind.GPU_FATAL})

_KINDS_IN_ORDER = (
    Kind.INVALID_ACCESS,
    Kind.DEVICE_ASSERT,
    Kind.BARRIER,
    Kind.RACE,
    Kind.UNINITIALIZED,
    Kind.HOST_SANITIZER,
    Kind.GPU_FATAL,
    Kind.API_ERROR,
    Kind.GPU_OOM,
    Kind.GPU_UNAVAILABLE,
    Kind.GPU_ERROR,
    Kind.COLLECTIVE,
    Kind.BUILD,
    Kind.INFRASTRUCTURE,
    Kind.DEPENDENCY,
    Kind.CRASH,
    Kind.TIMEOUT,
    Kind.LEAK,
    Kind.CHECK,
    Kind.TEST_FAILURE,
    Kind.UNKNOWN,
)
PRECEDENCE = {kind: rank for rank, kind in enumerate(_KINDS_IN_ORDER)}
"""Where two kinds appear together, the earlier usually explains the later."""
