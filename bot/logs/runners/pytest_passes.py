"""Reads a run of pytest's passing and skipped tests at once. They are most of a verbose log."""

from collections.abc import Iterator

from bot.logs.job import ParsedJob
from bot.logs.lines import Line

_PASSED = {"PASSED": True, "SKIPPED": False, "XFAIL": False}


def read_following(job: ParsedJob, line: Line) -> None:
    """Record the plain results straight below this one, and have the scanner skip them."""
    process = job.process(line.stream)
    if not line.stream and not process.summary:
        job.end_tests(process, list(_results(job, line)))


def _results(job: ParsedJob, first: Line) -> Iterator[tuple[str, bool]]:
    """Yield each test's name and whether it passed, for as long as the lines have a plain form."""
    prefix = first.raw[: first.raw.find(first.text[:20])]
    width, opening, closing = len(prefix), prefix[:2], prefix[-2:]
    parallel = first.text.startswith("[gw")
    data, start = first.block.data, first.end + 1
    while (end := data.find(b"\n", start)) >= 0:
        text = data[start:end].decode("utf-8", "replace")
        if not text.startswith(opening) or not text.endswith(closing, 0, width):
            break
        if parallel:
            # xdist announces a test on one line, and gives its result on another.
            rest = text[width:]
            result = rest.rpartition("%] ")[2] if rest.startswith("[gw") else f"ANNOUNCED {rest}"
            word, _, name = result.rstrip().partition(" ")
        else:
            name, _, result = text[width:].partition(" ")
            word = result.partition(" ")[0]
        is_name = ".py::" in name and " " not in name and ("[" in name) == name.endswith("]")
        if is_name and word in _PASSED:
            yield name, _PASSED[word]
        elif word != "ANNOUNCED" or not parallel or (name and not is_name):
            break
        start = end + 1
    job.read_to = start
