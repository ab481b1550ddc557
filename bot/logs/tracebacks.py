"""Reads the frames of Python's and Java's tracebacks, for several parsers."""

from collections.abc import Sequence

from bot.logs.frames import Frame, is_outside
from bot.logs.lazy import regex

EXCEPTION_LINE = regex(
    r"(?:[a-zA-Z_]\w*+\.)*+(?:[A-Z_]\w*?)?"
    r"(?:Error|Exception|Timeout|Expired|Failure|Failed|Unsupported|NotFound)(?:\(\w+\))?(?::|$)"
)

_PYTHON_FRAME = regex(r'File "([^"]++)", line (\d{1,9})(?:,? in (\S+))?')
_PYTEST_FRAME = regex(r"([^\s:]++(?::\\[^\s:]++)?):(\d{1,9}):(?: in (\S+)| \w*)?$")
_JAVA_FRAME = regex(r"at (?:\S*/)?([\w.$<>]++) ?\(([\w$]++\.\w++):(\d{1,9})\)")
_JAVA_OUTSIDE = (
    "java.", "javax.", "jdk.", "sun.", "scala.", "junit.", "org.junit.", "org.testng.",
    "org.hamcrest.", "org.assertj.", "org.opentest4j.", "org.apache.maven.",
)  # fmt: skip


def python_frame(text: str) -> Frame | None:
    found = _PYTHON_FRAME.match(text)
    return Frame(found[3] or "", found[1], int(found[2])) if found else None


def pytest_frame(text: str) -> Frame | None:
    found = _PYTEST_FRAME.match(text)
    return Frame(found[3] or "", found[1], int(found[2])) if found else None


def innermost(frames: Sequence[Frame]) -> Frame:
    """Return a Python traceback's last frame in the project's own files, or else its last frame."""
    own = (frame for frame in reversed(frames) if frame.file and not is_outside(frame.file))
    return next(own, frames[-1] if frames else Frame())


def own_java_frame(text: str) -> Frame | None:
    found = _JAVA_FRAME.match(text)
    if not found or found[1].startswith(_JAVA_OUTSIDE):
        return None
    return Frame(found[1].rpartition(".")[2], found[2], int(found[3]))
