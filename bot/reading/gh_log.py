"""Reads what `gh run view --log` prints. It holds every job, and each must be judged alone."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from bot.logs.saved_prefixes import GH_LINE
from bot.models.findings import Reading
from bot.reading.readings import joined, with_unread
from bot.reading.streams import CHUNK_BYTES

MAX_JOBS = 1000
"""This is four times GitHub's largest matrix."""


def is_gh_log(head: bytes) -> bool:
    return bool(GH_LINE.match(head))


def read_jobs(chunks: Iterator[bytes], read: Callable[[Iterator[bytes]], Reading]) -> Reading:
    readings: list[Reading] = []
    for (_, lines_above), pieces in groupby(_by_job(chunks), key=itemgetter(0)):
        if len(readings) == MAX_JOBS:
            return with_unread(joined(readings), f"Only the first {MAX_JOBS:,} jobs were read.")
        reading = read(map(itemgetter(1), pieces))
        findings = (
            replace(each, log_line=each.log_line and each.log_line + lines_above)
            for each in reading.findings
        )
        readings.append(replace(reading, findings=tuple(findings)))
    return joined(readings) if len(readings) > 1 else readings[0]


def _by_job(chunks: Iterator[bytes]) -> Iterator[tuple[tuple[bytes, int], bytes]]:
    """Yield pieces of the log, each with its job's name and the number of lines above that job."""
    job, lines_above, lines = b"", 0, 0
    for data in _whole_lines(chunks):
        start = 0
        for found in _job_starts(data, job):
            if piece := data[start : found.start()]:
                yield (job, lines_above), piece
                lines += piece.count(b"\n")
            job, lines_above, start = found["job"], lines, found.start()
        yield (job, lines_above), data[start:]
        lines += data.count(b"\n", start)


def _job_starts(data: bytes, job: bytes) -> Iterator[re.Match[bytes]]:
    at = 0
    while True:
        if (found := GH_LINE.match(data, at)) and found["job"] != job:
            job = found["job"]
            yield found
        other = re.compile(rb"\n(?!%s\t)" % re.escape(job)).search(data, at)
        if other is None:
            return
        at = other.end()


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    held = b""
    for chunk in chunks:
        data = held + chunk
        cut = data.rfind(b"\n") + 1 or (len(data) if len(data) > CHUNK_BYTES else 0)
        if cut:
            yield data[:cut]
        held = data[cut:]
    if held:
        yield held
