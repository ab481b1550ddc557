"""Reads the file of quarantined failures: a fingerprint a line, and then perhaps `steady`."""

import re

from bot.models.quarantine import Quarantined
from bot.reading.streams import decoded

MAX_BYTES = 4 * 1024**2
"""This holds a hundred thousand lines, so a larger file is the wrong one."""
MAX_QUOTED = 60

_FINGERPRINT = re.compile(r"v\d+-[0-9a-f]{12}", re.ASCII)
_LINE_END = re.compile(r"\r\n|\r|\n")


class ListError(ValueError):
    """The file is no list of failures. The message says where, and what was expected."""


def parse_list(data: bytes) -> tuple[Quarantined, ...]:
    """Give each failure once. One that is listed both ways must still pass on a retry."""
    if len(data) > MAX_BYTES:
        raise ListError(f"it is larger than {MAX_BYTES // 1024**2} MiB")
    text = "".join(decoded([data]))
    steady: dict[str, bool] = {}
    for number, line in enumerate(_LINE_END.split(text), 1):
        # Files that were joined have a byte order mark at the start of each.
        words = line.removeprefix("\ufeff").partition("#")[0].split()
        if not words:
            continue
        fingerprint, rest = words[0].lower(), " ".join(words[1:])
        if not _FINGERPRINT.fullmatch(fingerprint):
            expected = "a fingerprint such as v1-3fa9c2d41b7e"
            raise ListError(f"line {number}: expected {expected}, not {words[0][:MAX_QUOTED]!r}")
        if rest.lower() not in ("", "steady"):
            expected = "only `steady` or a # comment after the fingerprint"
            raise ListError(f"line {number}: expected {expected}, not {rest[:MAX_QUOTED]!r}")
        steady[fingerprint] = bool(rest) and steady.get(fingerprint, True)
    return tuple(Quarantined(fingerprint=each, steady=steady[each]) for each in steady)
