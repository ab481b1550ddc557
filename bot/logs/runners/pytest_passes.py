"""Reads a run of pytest's passing and skipped tests at once. They are most of a verbose log."""

import re
from functools import lru_cache

from bot.logs.job import ParsedJob
from bot.logs.lines import Line

_NAME = r"[\w./-]++(?<=\.py)::[\w:.-]++(?:\[[^]\n]*+\])?"
_NAME_FIRST = r"{name} {word}\b[^\n]*+\n"
# xdist announces each test on a line of its own, and gives its result on another.
_WORD_FIRST = rf"(?:\[gw\d++\] \[[ \d%/]++\] {{word}} {{name}}|{_NAME}|) ?\n"
MAX_PREFIX = 100


def read_following(job: ParsedJob, line: Line, *, parallel: bool) -> None:
    """Record the plain results straight below this one, and have the scanner skip them."""
    process = job.process(line.stream)
    if line.stream or process.summary or len(line.raw) > len(line.whole) + MAX_PREFIX:
        return
    prefix = line.raw[: line.raw.find(line.text)]
    run, result = _patterns(re.sub(r"\d", "0", prefix), parallel)
    found = run.match(line.block.data, line.end + 1)
    if not found or found.end() == found.start():
        return
    results = result.findall(found[0].decode(errors="replace"))
    if parallel:
        results = [(name, passed) for passed, name in results if name]
    for name, passed in results:
        (job.pass_test if passed else job.skip_test)(process, name)
    job.read_to = found.end()


@lru_cache(maxsize=16)
def _patterns(prefix: str, parallel: bool) -> tuple[re.Pattern[bytes], re.Pattern[str]]:
    """Make the patterns of a run and of one result, for lines with a prefix of this shape."""
    start, rest = re.escape(prefix).replace("0", "[0-9]"), _WORD_FIRST if parallel else _NAME_FIRST
    plain = rest.format(name=_NAME, word="(?:PASSED|SKIPPED|XFAIL)")
    captured = rest.format(name=f"({_NAME})", word="(?:(PASSED)|SKIPPED|XFAIL)")
    return re.compile(f"(?:{start}{plain})*".encode()), re.compile(start + captured, re.ASCII)
