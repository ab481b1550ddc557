"""Removes the prefix that a tool which collects logs puts on every line.

On one line such a prefix is hard to tell from text, since it can hold any name. So it counts only
where most of a block's lines have it.
"""

import re
from functools import cache

from bot.logs.lazy import regex

SAMPLE_LINES = 12
SAMPLE_WIDTH = 600

_DATE = rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d"
_STAMP = rb"%s[.,\d]*+(?:Z|[+-]\d\d:?\d\d)?" % _DATE
_BOM = rb"(?:\xef\xbb\xbf)?"
_GH = rb"[^\t\n]{1,300}+\t[^\t\n]{0,300}+\t"
_JOURNAL = (
    rb"(?:\w{3} [ \d]\d \d\d:\d\d:\d\d[.\d]*+|(?:\w{3} )?%s(?: [A-Z]{3,5}+)?|\[ *+\d++\.\d{6}\])"
    rb" [\w.-]++ " % _STAMP
)
_POD = rb"%s std(?:out|err) " % _STAMP
_BROWSER = rb"\w{3}, \d\d? \w{3} \d{4} \d\d:\d\d:\d\d GMT"
_COMPOSE = rb"(?=[\d_.-]*+[A-Za-z])\w[\w.-]{1,100}+ ++\|(?: |(?=\r?$))"
_ACTIONS = regex(rb"%s%s\.\d{7}Z (?!std(?:out|err) )" % (_BOM, _DATE))
"""Most logs are GitHub Actions' own, and need no sample."""

GH_LINE = regex(rb"%s(?P<job>[^\t\n]{1,300}+)\t[^\t\n]{0,300}+\t%s%s" % (_BOM, _BOM, _DATE))

# Each has the pattern that shows the tool, and the pattern to remove.
_PREFIXES = {
    "gh": (_GH + _BOM + _DATE, _GH),
    "pod": (_POD + rb"[FP]\b", _POD + rb"F(?: |(?=\r?$))"),
    "journal": (
        _JOURNAL + rb"(?:[^\s\[]++\[\d++\]|kernel):",
        _JOURNAL + rb"[^\s\[:]++(?:\[\d++\])?:(?: |(?=\r?$))",
    ),
    "kubectl": (rb"\[pod/", rb"\[pod/[\w./-]++\] ?"),
    "browser": (_BROWSER, _BROWSER + rb"(?:\r?\n(?!%s)|[ \t])?" % _BROWSER),
    "compose": (_COMPOSE, _COMPOSE),
}
_ANY = regex(
    _BOM + b"(?:%s)" % b"|".join(b"(?P<%s>%s)" % (k.encode(), v[0]) for k, v in _PREFIXES.items())
)


def without_saved_prefixes(data: bytes) -> bytes:
    """Remove the prefixes from a block. A second round serves `journalctl` on Compose's output."""
    for _ in range(2):
        tool = _tool(data)
        if tool is None:
            break
        data = b"\n" + data.removeprefix(b"\xef\xbb\xbf")
        if tool == "pod":
            data = _with_parts_joined(data)
        data = _line_start(_PREFIXES[tool][1]).sub(b"\n", data)[1:]
    return data


def _tool(data: bytes) -> str | None:
    """Name the tool whose prefix is on half of a sample of lines."""
    if _ACTIONS.match(data) and _ACTIONS.match(data, data.rfind(b"\n", 0, -1) + 1):
        return None
    step = len(data) // SAMPLE_LINES + 1
    starts = {data.rfind(b"\n", 0, at) + 1 for at in range(0, len(data), step)}
    matches = (
        _ANY.match(data[start : start + SAMPLE_WIDTH].partition(b"\n")[0]) for start in starts
    )
    tools = [found.lastgroup for found in matches if found]
    tool = max(tools, key=tools.count, default=None)
    # A browser may put the time on a line of its own, which the sample can mostly miss.
    return tool if 2 * tools.count(tool) >= len(starts) or tool == "browser" else None


@cache
def _line_start(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"\n" + pattern, re.MULTILINE)


def _with_parts_joined(data: bytes) -> bytes:
    """Join the parts, marked `P`, that a container runtime makes of a long or unfinished line."""
    if b" P " not in data:
        return data
    part = _line_start(rb"%s (std(?:out|err)) ([FP]) ?(.*)|\n.*" % _STAMP)
    lines: list[bytes] = []
    parts: dict[bytes, list[bytes]] = {}
    for found in part.finditer(data.removesuffix(b"\n")):
        stream, mark, text = found.groups()
        if mark == b"P":
            parts.setdefault(stream, []).append(text.removesuffix(b"\r"))
        else:
            lines.append(b"".join([*parts.pop(stream, ()), text]) if mark else found[0][1:])
    return b"\n".join([b"", *lines, *map(b"".join, parts.values()), b""])
