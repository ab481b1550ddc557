"""Cuts a stream of bytes into blocks and lines, and strips the prefixes that CI systems add."""

import re
from collections.abc import Iterable, Iterator

from bot.logs import secrets
from bot.logs.lazy import regex
from bot.logs.saved_prefixes import without_saved_prefixes

BLOCK_BYTES = 256 * 1024
"""A block is small enough to stay in the processor's cache. A longer line is read in pieces."""
MAX_TEXT = 2000
"""Patterns see this much of a line, which bounds the time that any of them can take."""
MAX_WHOLE = 32 * 1024
"""A frame of nested C++ templates can take tens of kilobytes, and its file comes last."""

_CONTROL_CODES = bytes([*range(1, 8), *range(14, 27), *range(28, 32)])
# Jenkins hides a console note, which is base64, behind the code for concealed text.
_ESCAPE = regex(
    rb"\x1b(?:\[(?:8mha:[\w+/=]*+|[0-?]{0,40}+[ -/]?+[@-~])|[_\]][^\x07\x1b\n]*+\x07?|\(B)"
)
_CARET_ESCAPE = regex(rb"\^\[\[")
_COLOUR_RESIDUE = regex(r"[\ufffd␛]?\[(?:\d{1,2}(?:;\d{1,3}){0,4})?[mK]")
# Every line that a rule sees is matched against this. `re` skips an alternative at almost no cost
# if it begins with a character or a set of them, so they are grouped by their first character.
_TIME = r"\d\d:\d\d:\d\d"
_AFTER_YEAR = rf"-\d\d-\d\d[T\ ]{_TIME}[.,\d]*+(?:Z|[+-]\d\d:?\d\d)?\]?[:|]?(?:\ |$)"
_AFTER_HOUR = r":\d\d:\d\d(?:\.\d++)?\]?(?:\s|$)"
_RANK = r"\d++,\d++\]<std(?:out|err)>:\ ?"
_PREFIXES = regex(
    rf"""(?:[0-9]{{4}}-[0-9:.T-]{{14,26}}+Z\ |)           # GitHub Actions: the commonest, so first
    (?:(?=[-=+/_]|\[\ ) | (?:                             # No prefix begins in these ways.
      \[(?!\ )(?:
          (?:task\ )?\d{{4}}{_AFTER_YEAR}
        | {_TIME}\](?:.?:)?\s*+\[Step\ \d++/\d++\]\ ?     # TeamCity
        | \d\d{_AFTER_HOUR}                               # Jenkins
        | [^]]{{1,80}}+\]\ {{3}}\|(?:\ |$)                # act
        | (?:rank|default)\d++\]:\ ?                      # torchrun
        | (?!gw\d|XPASS|doctest|Pipeline|ERROR|INFO|(?i:warn|debug))
          [A-Za-z][\w.:()/-]{{1,60}}+\]\ (?!\[\ *\d)      # a host's, a task's or a branch's name
        | {_RANK}                                         # mpirun
        | (?:INFO\]\ *+\[)?exec\](?:\ |$)                 # Ant
      )
    | [0-9](?:\d{{3}}{_AFTER_YEAR} | \d{_AFTER_HOUR})
    | (?=[\ 0-9])(?:
          \ {{0,3}}+(?P<stream>\d{{1,5}}+):(?:\ |$)       # CTest, srun
        | \d++\.\d{{1,3}}+\ (?!passed)                    # BuildKit
        | \ (?:│|\ ?\#\ \|)(?:\ |$)                         # rattler-build; lit, indented
        | \ ++\[exec\](?:\ |$)
        | (?<=Z\ )\d\d[OE][\ +]                           # GitLab's stream
      )
    | [a-z](?:
          ask\ (?<=task\ )\d{{4}}{_AFTER_YEAR}            # Taskcluster
        | td(?<=std)(?:out|err)\ F(?:\ |$)                # a pod's log, after its time
        | [a-z0-9A-Z_.-]{{1,64}}+(?<=\d)(?:
              (?<=[-_]\d)\ ++\|(?:\ |$)                   # docker compose
            | (?:(?<=-\d)|(?<=-\d\d)|(?<=-\d\d\d)):\ (?!(?:fatal\ )?error)  # pdsh
          )
      )
    | [A-Z][a-z][a-z]\ (?:
          [\ \d]\d\ {_TIME}(?:\ |$)                       # CircleCI, ts
        | \w{{3}}\ [\d :]{{16}}\[{_RANK}                  # mpirun, with times
      )
    | E(?:
          RROR\ \d\d-\d\d\ [\d:.]++\ \[?[\w./]++:\d++\]   # vLLM
        | \d{{4}}\ [\d:.]++\ ++\d++\ \S+\.py:\d++\]       # PyTorch's logger
      )(?:\ |$)
    | \#(?:\#\[error\] | \d++\ \d++\.\d{{1,3}}+\ (?!passed))  # a problem matcher; BuildKit
    | \([\w\ =-]{{0,60}}pid=\d+[^)]{{0,60}}\)(?:\ |$)     # Ray
    | \#\ \|(?:\ |$)                                     # lit
    | INTERNALERROR>(?:\ |$)                              # pytest
    | │(?:\ |$)
    | [\ufeff\0]
    )*)""",
    re.VERBOSE,
)


class Block:
    """Whole lines with no escape codes, linked to the blocks on either side."""

    __slots__ = ("_counted", "_cursor", "after", "before", "data", "offset")

    def __init__(self, data: bytes, first: int) -> None:
        self.data = data
        self.before: Block | None = None
        self.after: Block | None = None
        self.offset = 0
        """How many bytes the earlier blocks hold."""
        self._cursor = 0
        self._counted = first

    def number_at(self, offset: int) -> int:
        """Return the line number at an offset. Counting resumes from the last offset asked for."""
        if offset >= self._cursor:
            self._counted += count_lines(self.data[self._cursor : offset])
        else:
            self._counted -= count_lines(self.data[offset : self._cursor])
        self._cursor = offset
        return self._counted


class Line:
    """One line. `text` and `whole` omit its prefixes and indent; `whole` has the higher limit."""

    __slots__ = ("_rest", "block", "end", "raw", "start", "stream", "text", "whole")

    def __init__(self, block: Block, start: int, end: int, hit: int = 0) -> None:
        self.block = block
        self.start = start
        self.end = end
        raw = block.data[start:end].decode("utf-8", "replace")
        if "[0" in raw and ("[0m" in raw or "[0;3" in raw):
            raw = _COLOUR_RESIDUE.sub("", raw)
        self.raw = raw
        prefixes = _PREFIXES.match(raw)
        assert prefixes is not None  # The pattern matches the empty string.
        self.stream: str = prefixes[1] or ""
        self._rest = rest = raw[prefixes.end() :]
        self.whole = self.text = rest.strip()
        if end - start > MAX_TEXT and len(self.text) > MAX_TEXT:
            self.whole = _shortened(self.whole, MAX_WHOLE)
            if hit - start > MAX_TEXT // 2:  # The hit may follow a long progress bar.
                near = block.data[hit - MAX_TEXT // 2 : end].decode(errors="replace")
                kept = len(block.data[hit - MAX_TEXT // 4 : end].decode(errors="replace"))
                self.text = secrets.cut(near, len(near), start=max(len(near) - kept, 0))
            self.text = _shortened(self.text, MAX_TEXT)

    @property
    def indented(self) -> bool:
        return self._rest.startswith((" ", "\t"))

    @property
    def number(self) -> int:
        return self.block.number_at(self.start + (self.raw[:1] == "\0"))

    @property
    def above(self) -> "Line | None":
        """The previous line, skipping the blank that some consoles put after every line."""
        return next((line for line in self.preceding(2) if line.text), None)

    @property
    def below(self) -> "Line | None":
        return next((line for line in self.following(2) if line.text), None)

    def bytes_before(self, size: int) -> bytes:
        """Return the raw bytes above this line, for a search too wide to go line by line."""
        data, before = self.block.data[max(self.start - size, 0) : self.start], self.block.before
        return before.data[len(data) - size :] + data if before and len(data) < size else data

    def following(self, limit: int) -> Iterator["Line"]:
        """Yield the lines among the next `limit` that come from the same process."""
        block, end = self.block, self.end
        for _ in range(limit):
            start = end + 1
            if start >= len(block.data):
                if block.after is None:
                    return
                block, start = block.after, 0
            end = line_end(block.data, start)
            line = Line(block, start, end)
            if line.stream == self.stream:
                yield line

    def following_with(self, pattern: re.Pattern[bytes]) -> Iterator["Line"]:
        """Yield the later lines that hold a match. This is far faster than looking at each."""
        for block, end in ((self.block, self.end), (self.block.after, 0)):
            while block and (found := pattern.search(block.data, end)):
                end = line_end(block.data, found.end())
                yield Line(block, block.data.rfind(b"\n", 0, found.start()) + 1, end)

    def preceding(self, limit: int) -> Iterator["Line"]:
        """Yield the same process's lines among the previous `limit`, nearest first."""
        block, start = self.block, self.start
        for _ in range(limit):
            if start == 0:
                if block.before is None:
                    return
                block = block.before
                start = len(block.data)
            end = max(start - 1, 0)
            start = block.data.rfind(b"\n", 0, end) + 1
            line = Line(block, start, end)
            if line.stream == self.stream:
                yield line


def is_binary(data: bytes) -> bool:
    """Whether the bytes are not text. One random byte in ten is a control code; text has few."""
    sample = data[:2048]
    return len(sample.translate(None, _CONTROL_CODES)) < 0.95 * len(sample)


def line_end(data: bytes, offset: int) -> int:
    end = data.find(b"\n", offset)
    return len(data) if end < 0 else end


def blocks(chunks: Iterable[bytes]) -> Iterator[Block]:
    """Yield the same blocks however the chunks are cut."""
    return linked(pieces(chunks))


def linked(cut: Iterable[bytes], first: int = 1) -> Iterator[Block]:
    """Make each piece a block, from line `first` on. Only three are in memory at a time."""
    current: Block | None = None
    for data in cut:
        block = Block(data, first)
        first += count_lines(block.data)
        if current is not None:
            current.after, block.before = block, current
            block.offset = current.offset + len(current.data)
            yield current
            current.before = None
        current = block
    if current is not None:
        yield current


def pieces(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the text of each block, with no escape codes and with plain line ends."""
    ends_in_cr = True  # Lines end in carriage returns alone, if the log begins with no newline.
    for data in _cut(chunks):
        ends_in_cr = ends_in_cr and b"\n" not in data
        yield _plain(data.replace(b"\r", b"\n") if ends_in_cr else data)


def _cut(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield pieces of up to `BLOCK_BYTES` that end at a newline, if they hold one."""
    held: list[bytes] = []
    size = 0
    for chunk in chunks:
        view, start = memoryview(chunk), 0
        while size + len(chunk) - start >= BLOCK_BYTES:
            limit = start + BLOCK_BYTES - size
            end = chunk.rfind(b"\n", start, limit) + 1
            data = b"".join([*held, view[start : end or limit]])
            cut = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1 or len(data)
            yield data[:cut]
            held, size, start = [data[cut:]], len(data) - cut, end or limit
        held.append(chunk[start:])
        size += len(chunk) - start
    if size:
        yield b"".join(held)


def _plain(data: bytes) -> bytes:
    """Remove what a terminal or a way of saving adds. Testing for a byte first is much faster."""
    if b"\0" in data:
        data = data.translate(None, b"\0")
    if b"\xa0" in data:  # A copy from a browser has non-breaking spaces.
        data = data.replace(b"\xc2\xa0", b" ")
    data = without_saved_prefixes(data)  # This joins a line's parts, which may split a code.
    if b"^" in data and _CARET_ESCAPE.search(data, data.find(b"^"), data.rfind(b"^") + 3):
        data = data.replace(b"^[[", b"\x1b[")
    if b"\x1b" in data:
        data = without_saved_prefixes(b"".join(_ESCAPE.split(data)))  # Compose colours its prefix.
    if b"\r" in data:
        # A lone carriage return starts a line. The NUL marks it as having no number of its own.
        data = data.replace(b"\r\n", b"\n")
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n\0")
    return data


def count_lines(data: bytes) -> int:
    # `replace` finds a byte with memchr, which makes this three times as fast as `count`.
    count = len(data) - len(data.replace(b"\n", b""))
    return count - data.count(b"\0") if b"\0" in data else count


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    end = secrets.cut(text, len(text), start=len(text) - limit // 4)
    return f"{secrets.cut(text, limit * 3 // 4 - 1)}…{end}"
