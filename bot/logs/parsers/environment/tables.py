"""Reads a table in bulk, which is several times as fast as reading it line by line."""

import re

from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import BLOCK_BYTES, Line, line_end

FIRST_LOOK = 2048
"""This many bytes are read first. The amount doubles for as long as the table goes on."""
MAX_PREFIX = 300

_VARIES = regex(r"(\d++|\s++)")


def is_read(job: ParsedJob, line: Line) -> bool:
    """Whether the line is a row of a table that has been read."""
    return line.number <= job.environment.read_to


def table(job: ParsedJob, first: Line, row: str) -> str:
    """Return a line and the rows below it, up to one that is neither blank nor matches `row`.

    The rows lose their prefixes and indents, and blank lines are left out.
    """
    prefix = _prefix_like(first)
    rows = re.compile(rf"(?:(?:{row})?\n)*+")
    size = FIRST_LOOK
    while True:
        data, is_all = _below(first, size)
        text = prefix.sub("\n", "\n" + data.decode(errors="replace").replace("\0", ""))[1:]
        found = rows.match(text)
        assert found is not None  # The pattern matches the empty string.
        if is_all or found.end() < len(text):
            break
        size *= 2
    count = found[0].count("\n")
    # A line that a carriage return began has no number of its own.
    renewed = b"".join(data.split(b"\n", count)[:count]).count(b"\0") if b"\0" in data else 0
    job.environment.read_to = first.number + count - renewed
    return "\n".join(filter(None, [first.text, *found[0].split("\n")]))


def _prefix_like(line: Line) -> re.Pattern[str]:
    """Make a pattern for a newline and this line's prefix, with any numbers in it."""
    prefix = line.raw[: max(line.raw.find(line.text[:40]), 0)].strip("\0\ufeff \t")
    pieces = _VARIES.split(prefix[:MAX_PREFIX])
    pattern = "".join(
        r"\d++" if each.isdecimal() else r"[ \t]*+" if each.isspace() else re.escape(each)
        for each in pieces
    )
    return re.compile(rf"\n(?:[ \t]*+{pattern})?+[ \t]*+")


def _below(line: Line, size: int) -> tuple[bytes, bool]:
    """Return whole lines from below, of about `size` bytes, and whether no more can be had."""
    block, start = line.block, line.end + 1
    data = block.data[start : line_end(block.data, start + size) + 1]
    if len(data) < size and block.after:
        data += block.after.data[: line_end(block.after.data, size - len(data)) + 1]
    is_all = len(data) < size or size >= BLOCK_BYTES
    return data if data.endswith(b"\n") else data + b"\n", is_all
