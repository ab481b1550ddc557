"""Keeps the end of a step's or a test's output, so that it can be read if nothing explains it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.logs.lines import Block, Line


@dataclass(frozen=True)
class Output:
    data: bytes
    first: int
    """The number of the first line that belongs to the step or test."""
    end: int
    """The number of the line just below `data`."""
    stream: str | None = None
    """If several processes share the lines, only this one's belong."""
    last: int | None = None
    """Lines below this one are left out."""

    @classmethod
    def above(cls, line: Line, first: int, size: int, stream: str | None = None) -> "Output":
        """Keep the whole lines within `size` bytes above a line."""
        data = line.bytes_before(size)
        start = data.find(b"\n") + 1 if len(data) == size else 0
        unended = bool(data) and not data.endswith(b"\n")
        return cls(data[start:], first, line.number + unended, stream)

    def texts(self) -> list[str]:
        return [line.text for _, line in self.backwards()][::-1]

    def texts_with(self, words: Sequence[bytes]) -> list[str]:
        """List the lines that hold any of the words. This is far faster than reading them all."""
        if not any(word in self.data for word in words):
            return []
        raws = (raw for raw in self.data.split(b"\n") if any(word in raw for word in words))
        return [Line(Block(raw, 1), 0, len(raw)).text for raw in raws]

    def backwards(self) -> Iterator[tuple[int, Line]]:
        """Yield each line with its number, from the last to the first."""
        data, number = self.data, self.end
        block = Block(data, 1)
        end = len(data) - data.endswith(b"\n")
        numbered = True
        while end > 0 and (number := number - numbered) >= self.first:
            start = data.rfind(b"\n", 0, end) + 1
            numbered = not data.startswith(b"\0", start)
            if self.last is None or number <= self.last:
                line = Line(block, start, end)
                if self.stream in (None, line.stream):
                    yield number, line
            end = start - 1
