"""Finds the few lines worth reading, by their literals, and hands each to its rules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType

import hyperscan

from bot.logs.job import ParsedJob
from bot.logs.lines import Block, Line, line_end

Handler = Callable[[ParsedJob, Line], bool]
"""Reads a line into the job. Returning True hides the line from later rules."""
Hit = tuple[int, int]
"""The offset at which a literal ends, and the index of its rule."""


@dataclass(frozen=True)
class Rule:
    literals: tuple[str, ...]
    """The handler sees only lines that hold one of these strings."""
    handler: Handler


def rule(*literals: str) -> Callable[[Handler], Rule]:
    return lambda handler: Rule(literals, handler)


def rules_in(*parsers: ModuleType) -> list[Rule]:
    """Collect the rules of each parser module, in the order that it defines them."""
    return [each for parser in parsers for each in vars(parser).values() if isinstance(each, Rule)]


@cache
def _database(literals: tuple[tuple[str, ...], ...]) -> hyperscan.Database:
    """Compile each rule's literals under its index. Ignoring case would take six times as long."""
    entries = [(text.encode(), n) for n, texts in enumerate(literals) for text in texts]
    expressions, indexes = zip(*entries, strict=True)
    database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
    database.compile(expressions=expressions, ids=indexes, flags=0, literal=True)
    return database


class Scanner:
    """Scans one log. Rules that match the same line see it in the order that they were given."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._handlers = [each.handler for each in rules]
        self._database = _database(tuple(each.literals for each in rules))
        self._scratch = hyperscan.Scratch(self._database)

    def scan(self, job: ParsedJob, block: Block, more_hits: Sequence[Hit]) -> None:
        hits = list(more_hits)
        self._database.scan(
            block.data,
            match_event_handler=lambda index, _start, end, _flags, _: hits.append((end, index)),
            scratch=self._scratch,
        )
        hits.sort()
        data, handlers = block.data, self._handlers
        at, count = 0, len(hits)
        while at < count:
            offset, index = hits[at]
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
        job.line = None  # A line keeps every later block in memory.
