"""Finds the innermost reason in a chain of Python exceptions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from bot.logs import failures
from bot.logs.frames import Frame
from bot.logs.lazy import regex
from bot.logs.matches import ErrorMatch
from bot.logs.tracebacks import EXCEPTION_LINE, innermost, python_frame

MAX_MESSAGE = 20
"""At most this many lines of one exception's message are kept."""
MAX_SHOWN_OUTER = 3
CHAINED = ("During handling of the above", "The above exception was the direct")

_ANY_TYPE = regex(r"(?:\w++\.)*+[A-Z]\w++(?:: |$)")
_GAVE_UP = regex(
    r"(?i)retr(?:y|ies)|attempts?\b|\btries\b|g[ai]ve up|giving up|see (?:above|root)|^Exception:"
)
# Code provokes and catches these on purpose, and then raises an error that says more.
_ROUTINE = regex(
    r"(?:\w++\.)*+(?:(?:Key|Index|Lookup|Attribute|Cancelled|BlockingIO|SSLWantRead)Error"
    r"|Stop(?:Async)?Iteration|Empty|Full|WouldBlock|EndOfStream|GeneratorExit|SystemExit)\b"
)
_MISSING = regex(r"(?:FileNotFound|ModuleNotFound|Import)Error: (?:.*'(?P<name>[^']++)')?")
_FROM_A_MACHINE = regex(r"(?i)http|connect|timed? ?out|\bno cuda|\bgpus?\b|driver")
CODING_ERROR = regex(r"(?:Name|Attribute|Type|UnboundLocal)Error\b")
"""Nobody raises these to wrap another error, so a handler that ends in one has a bug."""
_GROUP_MARGIN = regex(r"^\s*+[|+] ?")


@dataclass
class Raised:
    """One exception of a chain."""

    message: list[str]
    frames: list[Frame] = field(default_factory=list)
    """These are its traceback's frames, outermost first."""
    is_wrapper: bool = True
    """It was raised `from` the one before it, and not merely while that one was being handled."""


def chain_in(lines: Iterable[str]) -> list[Raised]:
    """List a traceback's exceptions, innermost first. The lines keep their indent.

    An exception whose message holds a traceback, as a worker's or a group's does, is left out.
    """
    chain: list[Raised] = []
    frames: list[Frame] = []
    current: Raised | None = None
    is_wrapper = True
    for line in lines:
        line = _GROUP_MARGIN.sub("", line)
        text = line.strip()
        if text.startswith(CHAINED) or (text.startswith("---") and " ---" in text):
            frames, current, is_wrapper = [], None, not text.startswith(CHAINED[0])
        elif frame := python_frame(text):
            if current is not None and frame.symbol:
                chain.pop()
                current = None
            if current is None:
                frames = [*frames[-MAX_MESSAGE:], frame]
        elif current is not None:
            if len(current.message) < MAX_MESSAGE:
                current.message.append(text)
        elif not line[:1].isspace() and is_exception(text, frames):
            chain.append(current := Raised([text], frames, is_wrapper))
    return chain


def is_exception(text: str, frames: Sequence[Frame]) -> bool:
    """Whether the text is an exception. Below a traceback's frames, it can have any name."""
    return bool(EXCEPTION_LINE.match(text) or (frames and _ANY_TYPE.match(text)))


def innermost_reason(outer: ErrorMatch, chain: Sequence[Raised]) -> ErrorMatch:
    """Describe the exception that explains `outer`, or return `outer` if it explains itself."""
    if not chain:
        return outer
    at = len(chain) - 1
    while at and _explains(chain[at - 1].message[0], chain[at]):
        at -= 1
    reason = chain[at]
    shown = (outer.excerpt or "").partition("\n")[0]
    if reason.message[0][: len(shown)] == shown:
        return outer
    wrappers = [each.message[0] for each in chain[at + 1 :]]
    wrappers += [] if any(each.startswith(shown) for each in wrappers) else [shown]
    wrappers = [f"Raised as {each}" for each in wrappers[-MAX_SHOWN_OUTER:]]
    frames = [frame for each in reversed(chain[at:]) for frame in each.frames]
    match = failures.as_reason(failures.exception(reason.message, innermost(frames)))
    own = (match.excerpt or "").rstrip().split("\n")[: failures.MAX_LINES - len(wrappers)]
    return replace(match, excerpt="\n".join([*own, *wrappers]), outer=outer)


def _explains(inner: str, raised: Raised) -> bool:
    """Whether an exception says more than the one that was raised while it was being handled."""
    outer = raised.message[0]
    if _GAVE_UP.search(outer):
        return True
    said, repeated = (text.partition(":")[2].strip() for text in (inner, outer))
    if not repeated:
        return bool(said)
    if missing := _MISSING.match(inner):  # Code often looks for a file or a module, and goes on.
        return raised.is_wrapper and (missing["name"] or said) not in repeated
    if CODING_ERROR.match(outer) and _FROM_A_MACHINE.search(inner):
        return False
    is_check = failures.is_assertion(outer) and not failures.is_assertion(inner)
    return not (is_check or _ROUTINE.match(inner) or said in repeated)
