"""Reads a run of pytest's passing and skipped tests at once. They are most of a verbose log."""

import re
from functools import lru_cache

from bot.logs.job import ParsedJob
from bot.logs.lines import Line

MAX_PREFIX = 100

_NAME = rb"[a-zA-Z0-9_./-]++(?<=\.py)::[a-zA-Z0-9_:.-]++(?:\[[^]\n]*+\])?"
_WORD = rb"(?:(PASSED)|SKIPPED|XFAIL)"
# A generated name can end in a dictionary of parameters, and counts as far as its first space.
_NAME_FIRST = rb"(%s(?:\{[^\s\[]*+)?)(?:(?<=:) .*\})? %s\b.*+\n" % (_NAME, _WORD)
# xdist announces each test on a line of its own, and gives its result on another.
_WORD_FIRST = rb"(?:\[gw\d++\] \[[ \d%%/]++\] %s (%s)|%s|) ?\n" % (_WORD, _NAME, _NAME)
_ANY_DIGIT = bytes.maketrans(b"123456789", b"000000000")


def read_following(job: ParsedJob, line: Line) -> None:
    """Record the plain results straight below this one, and have the scanner skip them."""
    process, width = job.process(line.stream), line.raw.find(line.text[:20])
    if line.stream or process.summary or width > MAX_PREFIX:
        return
    parallel, data = line.text.startswith("[gw"), line.block.data
    prefix = line.raw[:width].encode().translate(_ANY_DIGIT)
    row, run = _patterns(prefix, parallel=parallel)
    if not row.match(data, line.end + 1):
        return
    rows = run.findall(data, line.end + 1)
    rest = rows.pop()[2] if rows and rows[-1][2] else b""
    name, word = (1, 0) if parallel else (0, 1)
    names = [each[name].decode("utf-8", "replace") for each in rows if each[name]]
    passed = [each[word] for each in rows if each[name]]
    job.end_tests(process, names, passed)
    job.read_to = len(data) - len(rest)


@lru_cache(maxsize=16)
def _patterns(prefix: bytes, *, parallel: bool) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """Make the pattern of a result with such a prefix, and one that also takes all after a run."""
    row = re.escape(prefix).replace(b"0", b"[0-9]") + (_WORD_FIRST if parallel else _NAME_FIRST)
    return re.compile(row), re.compile(row + rb"|((?s:.+))")
