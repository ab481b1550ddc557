"""Tells a message that a tool printed from one that a retry wrapper only lists."""

import re
from collections.abc import Callable

from bot.logs.lines import Line

MAX_LISTED = 30
"""A list of messages, one to a line, has at most this many."""

_QUOTED_LIST = r"""(?:(?:'[^']{1,80}+'|"[^"]{1,80}+")(?:, ?+| or |(?=[])]|$))){3,}+"""
_ANNOUNCEMENT = (
    r"(?i)\b(?:no|non-?) ?retr[iy]++able [\w ]{0,20}(?:detected|found)"
    r"|\b(?:will|would|to) retry (?:on|if)\b"
    r"|retr[iy]\w{0,9}+[ _-](?:on|errors|patterns?|messages|regex)\w{0,9}+\s?[:=]"
)


def is_listed(line: Line, holds_message: Callable[[str], object]) -> bool:
    text = line.text
    if any(holds_message(found[0]) for found in re.finditer(_QUOTED_LIST, text)):
        return True
    if announced := re.search(_ANNOUNCEMENT, text):
        return not holds_message(text[: announced.start()])
    above = line.preceding(MAX_LISTED if _is_item(line) else 0)
    heading = next((each.text for each in above if not _is_item(each)), "")
    return heading.endswith((":", "(", "[")) and bool(re.search(_ANNOUNCEMENT, heading))


def _is_item(line: Line) -> bool:
    return line.indented or line.text.startswith(("- ", "* "))
