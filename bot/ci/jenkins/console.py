"""Takes one stage's output from a build's console, where parallel branches are mixed."""

import re
from codecs import getincrementaldecoder
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Collection
from contextlib import aclosing, suppress
from html.parser import HTMLParser

from bot.ci.jenkins.links import Address
from bot.ci.protocol import CutShortError
from bot.ci.server import Server
from bot.models.errors import NotFoundError, RefusedError
from bot.models.runs import Outcome

# Only the build's cause and the loading of its Jenkinsfile come before the first label.
_FIRST_LABEL_WITHIN = 2**20
# A longer line is passed on in pieces, so that a log with no line breaks cannot fill the memory.
_MAX_LINE_BYTES = 2**20
# Remembering this many lines of the other stages takes under 100 MB.
_MAX_OTHER_LINES = 1_000_000

_NEW_NODE = "pipeline-new-node"
_OUTPUT_OF = "pipeline-node-"
_NOTE = re.compile(rb"\x1b\[8mha:[^\x1b]*+\x1b\[0m")
_FAILED_BRANCH = re.compile(rb"(?m)^(?:\[[^]\n]*+\] )?Failed in branch (.*+)\n?")
_SKIPPED_STAGE = re.compile(rb'Stage "(.*)" skipped due to ')


class _StageText(HTMLParser):
    """Keeps one stage's text from the console's HTML.

    Jenkins wraps each step's output in a span that names the step's node, and announces each node
    in a span that names the block around it. The console page folds its sections by these.
    """

    def __init__(self, stage: str, other_stages: Collection[str]) -> None:
        super().__init__()
        self.has_begun = self.has_ended = False
        self._stage, self._other_stages = stage, other_stages
        self._nodes = {stage}
        self._open_spans: list[bool] = []
        """For each open span, whether its text is the stage's."""
        self._text: list[str] = []

    def take(self, html: str) -> bytes:
        self.feed(html)
        text, self._text = "".join(self._text), []
        return text.encode(errors="replace")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag != "span":
            return
        values = {name: value or "" for name, value in attrs}
        kind = values.get("class", "")
        if kind == _NEW_NODE:
            self._add_node(values.get("nodeid", ""), values)
            self._open_spans = [False]
        elif kind.startswith(_OUTPUT_OF):
            self._open_spans = [kind.removeprefix(_OUTPUT_OF) in self._nodes]
        elif self._open_spans:  # Timestamper's span is an addition to the line.
            self._open_spans.append(self._open_spans[-1] and kind != "timestamp")

    def handle_endtag(self, tag: str) -> None:
        if tag == "span" and self._open_spans:
            self._open_spans.pop()

    def handle_data(self, data: str) -> None:
        if self._open_spans and self._open_spans[-1]:
            self._text.append(data)

    def _add_node(self, node: str, values: dict[str, str]) -> None:
        start = values.get("startid")
        if node == self._stage:
            self.has_begun = True
        elif start == self._stage:
            self.has_ended = True
        # The node that ends a block names the block's start in place of what encloses it.
        if values.get("enclosingid", start) in self._nodes and node not in self._other_stages:
            self._nodes.add(node)


def plain(server: Server, build: Address) -> AsyncGenerator[bytes, None]:
    return server.stream(f"{build.path}/consoleText")


async def has_labels(server: Server, build: Address) -> bool:
    """Say whether the server gives a console that shows which step printed each line."""
    head = b""
    with suppress(RefusedError):
        async with aclosing(_html(server, build)) as chunks:
            while len(head) < _FIRST_LABEL_WITHIN and (chunk := await anext(chunks, b"")):
                if _NEW_NODE.encode() in (head := head + chunk):
                    return True
    return False


async def labelled_log(
    server: Server, build: Address, stage: str, other_stages: Collection[str] = ()
) -> AsyncIterator[bytes]:
    """Stream what the console labels as a stage's, without the `other_stages` inside it."""
    parser = _StageText(stage, other_stages)
    decoder = getincrementaldecoder("utf-8")(errors="replace")
    async with aclosing(_html(server, build)) as chunks:
        async for chunk in chunks:
            if text := parser.take(decoder.decode(chunk)):
                yield text
            if parser.has_ended:
                return
    if not parser.has_begun:
        raise NotFoundError("Jenkins's console does not label the stage.")
    raise CutShortError("Jenkins's console stops before the stage ends.")


async def log_without(
    server: Server, build: Address, others: AsyncIterator[bytes]
) -> AsyncIterator[bytes]:
    """Stream the console without the lines of `others`, which is all the other stages' output."""
    theirs: Counter[int] = Counter()
    async for block in _whole_lines(others):
        theirs.update(map(_line_key, block.splitlines()))
        if len(theirs) > _MAX_OTHER_LINES:
            raise RefusedError("Jenkins's console is too long to tell its stages apart.")
    async for block in _whole_lines(plain(server, build)):
        ours = []
        for line in _FAILED_BRANCH.sub(b"", block).splitlines(keepends=True):
            if theirs[key := _line_key(line)]:
                theirs[key] -= 1
            else:
                ours.append(line)
        if ours:
            yield b"".join(ours)


async def stage_outcomes(
    server: Server, build: Address, names: Collection[str]
) -> dict[str, Outcome]:
    """Say which of the named stages the console shows as skipped, or as a branch that failed."""
    failed: set[str] = set()
    skipped: set[str] = set()
    with suppress(NotFoundError):
        async for block in _whole_lines(plain(server, build)):
            for found, pattern in ((failed, _FAILED_BRANCH), (skipped, _SKIPPED_STAGE)):
                named = (name.decode(errors="replace").strip() for name in pattern.findall(block))
                found.update(name for name in named if name in names)
    # A declarative pipeline also fails the branches that it skips after a failure.
    return dict.fromkeys(failed, Outcome.FAILED) | dict.fromkeys(skipped, Outcome.SKIPPED)


def _html(server: Server, build: Address) -> AsyncGenerator[bytes, None]:
    return server.stream(f"{build.path}/logText/progressiveHtml", {"start": 0}, accept="text/html")


async def _whole_lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """Cut a stream at the ends of lines."""
    rest = b""
    async for chunk in chunks:
        rest += chunk
        end = rest.rfind(b"\n") + 1
        if not end and len(rest) > _MAX_LINE_BYTES:
            end = len(rest)
        if end:
            yield rest[:end]
            rest = rest[end:]
    if rest:
        yield rest


def _line_key(line: bytes) -> int:
    """Identify a line. A step's log differs from the console in its notes and line endings."""
    return hash(_NOTE.sub(b"", line).rstrip())
