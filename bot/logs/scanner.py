"""Finds the few lines worth reading, by their literals, and hands each to its rules."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import hyperscan

from bot.logs.job import Job
from bot.logs.lines import Block, Line, line_end

Handler = Callable[[Job, Line], bool]
"""Reads a line into the job. True claims the line: no later rule sees it."""
Hit = tuple[int, int]
"""The offset at which a literal ends, and the index of its rule."""


@dataclass(frozen=True)
class Rule:
    literals: tuple[str, ...]
    """The handler sees only lines that hold one of these."""
    handler: Handler
    any_case: bool = False


def rule(*literals: str, any_case: bool = False) -> Callable[[Handler], Rule]:
    return lambda handler: Rule(literals, handler, any_case)


class Literals:
    """The rules' literals, compiled once and shared between scans."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        entries = [(text, n, each) for n, each in enumerate(rules) for text in each.literals]
        self.database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
        self.database.compile(
            expressions=[text.encode() for text, _, _ in entries],
            ids=[n for _, n, _ in entries],
            flags=[hyperscan.HS_FLAG_CASELESS * each.any_case for _, _, each in entries],
            literal=True,
        )


class Scanner:
    """One scan. Rules that want the same line get it in their order."""

    def __init__(self, rules: Sequence[Rule], literals: Literals) -> None:
        self._handlers = [each.handler for each in rules]
        self._database = literals.database
        self._scratch = hyperscan.Scratch(literals.database)

    def scan(self, job: Job, block: Block, more_hits: Sequence[Hit] = ()) -> None:
        hits = list(more_hits)
        self._database.scan(
            block.data,
            match_event_handler=lambda index, _start, end, _flags, _: hits.append((end, index)),
            scratch=self._scratch,
        )
        hits.sort()
        for line, indexes in _by_line(block, hits):
            if job.skip_to and line.number < job.skip_to:
                continue
            job.skip_to = 0
            for index in sorted(indexes):
                if self._handlers[index](job, line):
                    break


def _by_line(block: Block, hits: Sequence[Hit]) -> Iterator[tuple[Line, set[int]]]:
    data = block.data
    line, indexes, end = None, set[int](), -1
    for offset, index in hits:
        if offset > end:
            if line is not None:
                yield line, indexes
            end = line_end(data, offset)
            line, indexes = Line(block, data.rfind(b"\n", 0, offset) + 1, end, offset), set()
        indexes.add(index)
    if line is not None:
        yield line, indexes
