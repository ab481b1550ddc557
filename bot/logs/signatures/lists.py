"""Tells a message that a tool printed from one that a retry wrapper only lists."""

from collections.abc import Callable

from bot.logs.lazy import regex
from bot.logs.lines import Line

MAX_LISTED = 30
"""A list of messages, one to a line, has at most this many."""

_QUOTED_LIST = regex(r"""(?:(?:'[^']{1,80}+'|"[^"]{1,80}+")(?:, ?+| or |(?=[])]|$))){3,}+""")
_ANNOUNCEMENT = regex(
    r"(?i)\b(?:no|non-?) ?retr[iy]++able [\w ]{0,20}(?:detected|found)"
    r"|\b(?:will|would|to) retry (?:on|if)\b"
    r"|retr[iy]\w{0,9}+[ _-](?:on|errors|patterns?|messages|regex)\w{0,9}+\s?[:=]"
)


def is_listed(line: Line, holds_message: Callable[[str], object]) -> bool:
    text = line.text
    if any(holds_message(found[0]) for found in _QUOTED_LIST.finditer(text)):
        return True
    if announced := _ANNOUNCEMENT.search(text):
        return not holds_message(text[: announced.start()])
    above = line.preceding(MAX_LISTED if _is_item(line) else 0)
    heading = next((each.text for each in above if not _is_item(each)), "")
    return heading.endswith((":", "(", "[")) and bool(_ANNOUNCEMENT.search(heading))


def _is_item(line: Line) -> bool:
    return line.indented or line.text.startswith(("- ", "* "))
