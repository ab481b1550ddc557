"""Finds the few lines worth reading, by their literals, and hands each to its rules."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType

import hyperscan

from bot.logs.job import ParsedJob
from bot.logs.lines import BLOCK_BYTES, MAX_TEXT, Block, Line, line_end

FIRST_PIECE = 1024
"""After a rule has read ahead, this many bytes are scanned, and then twice as many each time."""
MAX_PIECE = 32 * 1024
"""Pieces grow past this size, up to a whole block, only while they have no hits."""

Handler = Callable[[ParsedJob, Line], bool]
"""Reads a line into the job. Returning True hides the line from later rules."""
Hit = tuple[int, int]
"""The offset of a literal's last byte, and the index of its rule."""


@dataclass(frozen=True, eq=False)
class Rule:
    literals: tuple[str, ...]
    """The handler sees only lines that hold one of these strings. One may end in a newline."""
    handler: Handler


def rule(*literals: str) -> Callable[[Handler], Rule]:
    return lambda handler: Rule(literals, handler)


def rules_in(*parsers: ModuleType) -> list[Rule]:
    """Collect the rules of each parser module, in the order that it defines them."""
    return [each for parser in parsers for each in vars(parser).values() if isinstance(each, Rule)]


@cache
def _database(rules: tuple[Rule | None, ...]) -> hyperscan.Database:
    """Compile each rule's literals under its index. Ignoring case would take six times as long."""
    entries = [(text.encode(), n) for n, each in enumerate(rules) if each for text in each.literals]
    expressions, indexes = zip(*entries, strict=True)
    database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
    database.compile(expressions=expressions, ids=indexes, flags=0, literal=True)
    return database


class Scanner:
    """Scans one log. Rules that match the same line see it in the order that they were given."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._handlers = [each.handler for each in rules]
        self._database = _database(tuple([each if each.literals else None for each in rules]))
        self._scratch = hyperscan.Scratch(self._database)
        self._piece = MAX_PIECE

    def scan(self, job: ParsedJob, block: Block, more_hits: Sequence[Hit]) -> None:
        """Scan a block piece by piece, so that what a rule reads in bulk need not be scanned."""
        data, start = block.data, 0
        job.read_to = 0
        while start < len(data):
            end = line_end(data, start + self._piece) + 1
            hits = self._piece_hits(data, start, end)
            hits += [hit for hit in more_hits if start <= hit[0] < end]
            hits.sort()
            self._read(job, block, hits)
            longest = MAX_PIECE if hits else BLOCK_BYTES
            self._piece = FIRST_PIECE if job.read_to > start else min(2 * self._piece, longest)
            start = max(end, job.read_to)
        job.line = None  # A line keeps every later block in memory.

    def finds_any(self, data: bytes) -> bool:
        """Whether the data holds any of the literals. This is several times as fast as `in`."""
        return bool(self._hits(data, 0, len(data)))

    def _piece_hits(self, data: bytes, start: int, end: int) -> list[Hit]:
        """Scan a piece, but for the middle of a long last line whose start has a hit.

        Rules see only such a line's two ends, and it can list thousands of tests.
        """
        last_line = max(data.rfind(b"\n", start, end - 1) + 1, start)
        if end - last_line <= 4 * MAX_TEXT:
            return self._hits(data, start, end)
        hits = self._hits(data, start, last_line + 2 * MAX_TEXT)
        has_hit = any(last_line <= at < last_line + MAX_TEXT for at, _ in hits)
        return hits + self._hits(data, end - MAX_TEXT if has_hit else last_line, end)

    def _hits(self, data: bytes, start: int, end: int) -> list[Hit]:
        hits: list[Hit] = []
        last = start - 1  # A literal can end in a newline, so a hit is its last byte.
        self._database.scan(
            data[start:end],
            match_event_handler=lambda rule, _start, at, _flags, _: hits.append((last + at, rule)),
            scratch=self._scratch,
        )
        return hits

    def _read(self, job: ParsedJob, block: Block, hits: Sequence[Hit]) -> None:
        data, handlers = block.data, self._handlers
        at, count = 0, len(hits)
        while at < count:
            offset, index = hits[at]
            if offset < job.read_to:
                at = bisect_left(hits, (job.read_to, 0), at)
                continue
            end = line_end(data, offset)
            indexes = [index]
            at += 1
            while at < count and hits[at][0] <= end:
                indexes.append(hits[at][1])
                at += 1
            line = job.line = Line(block, data.rfind(b"\n", 0, offset) + 1, end, offset)
            if job.skip_to and line.number < job.skip_to:
                continue
            job.skip_to = 0
            for index in sorted(set(indexes)) if len(indexes) > 1 else indexes:
                if handlers[index](job, line):
                    break
