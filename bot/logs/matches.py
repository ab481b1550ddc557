"""What a parser reports, before anything has decided whether it is a cause."""

from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cached_property

from bot.models.findings import Kind, Site

Parts = tuple[tuple[str, str], ...]


class Strength(IntEnum):
    """How far an error is trusted to be the cause. The strongest comes first."""

    SANITIZER = auto()
    """A checker saw the bug happen. It is a cause even in a passing test or a green job."""
    CI_REPORTED = auto()
    """The CI system's own word on why the job ended."""
    FATAL = auto()
    """Explains whatever else went wrong in its step, as a full disk does."""
    ERROR = auto()
    """An error, which the job may have expected or survived."""
    SECONDARY = auto()
    """Says that something failed. It is the cause only if nothing says what."""
    NOISE = auto()


@dataclass(frozen=True, kw_only=True)
class ErrorMatch:
    kind: Kind
    title: str
    identity: Parts = ()
    """With the kind, what tells this bug from others."""
    keyed_by_test: bool = False
    """The log names none of the project's code, so the first test hit joins the identity."""
    strength: Strength = Strength.ERROR
    function: str | None = None
    file: str | None = None
    line: int | None = None
    error: str | None = None
    excerpt: str | None = None
    advice: str | None = None
    sites: tuple[Site, ...] = ()
    tool: str | None = None
    library: str | None = None
    program: str | None = None
    """The executable that a backtrace names."""
    assertion: bool = False
    """A test's own check failed, as opposed to an exception that it did not expect."""
    vague: bool = False
    """It says too little for two tests that show it to be called one bug."""
    child_failed: bool = False
    """An exception that says only that a child process failed."""
    ends_rank: bool = False
    """An exception that ended one rank, and left the others waiting for it."""

    @cached_property
    def key(self) -> str:
        """Equal for repeats of one clue. A string, because a string remembers its hash."""
        return repr((self.kind.value, self.strength.value, self.identity))

    @property
    def is_sticky(self) -> bool:
        """Whether later GPU work in the same process fails because of it."""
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
