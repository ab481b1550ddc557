"""The lines that `warpwatch run` prints, and how to read them. Old logs must keep their meaning."""

from dataclasses import dataclass
from enum import Enum

from bot.logs.lazy import regex

PREFIX = "warpwatch run: "


class Notice(Enum):
    """Each value is a line's wording, which has at most one place for a value."""

    FAILED = "the command exited with status {}."
    STARTS = "$ {}"
    ENDED = "that run exited with status {}."
    PASSED_ON_RETRY = "forgave {}, which is quarantined and passed on a retry"
    STEADY = "forgave {}, which is quarantined as steady"
    STANDS = "{} stands"
    DOUBT = "in doubt, because {}"
    ALL_RAN = "every test has had a fair run."
    EXITS = "exiting with status {}."
    OTHER = "{}"
    """Any other line is only for people."""

    def worded(self, value: object = "") -> str:
        return self.value.format(value)


_STATUS = r"(\d{1,3})\.$"
_FINGERPRINT = r"(v\d++-[0-9a-f]{12})"
_PATTERNS = {
    Notice.FAILED: regex(f"the command exited with status {_STATUS}"),
    Notice.STARTS: regex(r"\$ (.*)"),
    Notice.ENDED: regex(f"that run exited with status {_STATUS}"),
    Notice.PASSED_ON_RETRY: regex(Notice.PASSED_ON_RETRY.worded(_FINGERPRINT)),
    Notice.STEADY: regex(Notice.STEADY.worded(_FINGERPRINT)),
    Notice.STANDS: regex(Notice.STANDS.worded(_FINGERPRINT)),
    Notice.DOUBT: regex(Notice.DOUBT.worded("(.*)")),
    Notice.ALL_RAN: regex(r"every test has had a fair run\.()"),
    Notice.EXITS: regex(f"exiting with status {_STATUS}"),
}


@dataclass(frozen=True)
class NoticeLine:
    """One line that `warpwatch run` printed, and the value that stood in its wording."""

    notice: Notice
    value: str


def parse(text: str) -> NoticeLine | None:
    """Read a line that has lost its CI system's prefixes. Give None if it is not one of ours."""
    if not text.startswith(PREFIX):
        return None
    for notice, pattern in _PATTERNS.items():
        if found := pattern.match(text, len(PREFIX)):
            return NoticeLine(notice, found[1])
    return NoticeLine(Notice.OTHER, "")
