"""Cuts a log where `warpwatch run` stepped in, so that each run of the tests is read by itself.

What comes before the retries is then the very log that the job would have left without that
command, which is why a forgiven failure has its usual fingerprint.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from bot.logs.lines import MAX_WHOLE, Block, Line, count_lines, line_end
from bot.logs.quarantine import notices
from bot.logs.quarantine.notices import Notice, NoticeLine
from bot.logs.scanner import Rule, Scanner
from bot.models.exit_statuses import step_ending

MAX_SECTIONS = 2000
"""This is ten times as many runs as one `warpwatch run` makes. Later ones are not cut apart."""
MAX_FORGIVEN = 20_000

_PREFIX = notices.PREFIX.encode()
_OUR_LINES = Rule((notices.PREFIX,), lambda _job, _line: False)
_STEPS_IN = (Notice.STARTS, Notice.PASSED_ON_RETRY, Notice.STEADY, Notice.DOUBT)


@dataclass
class Summary:
    """What one `warpwatch run` decided."""

    forgiven: dict[str, bool] = field(default_factory=dict)
    """For each fingerprint, whether it passed on a retry. Otherwise it is steady."""
    standing: set[str] = field(default_factory=set)
    all_ran: bool = False
    in_doubt: bool = False
    status: int | None = None
    """This is None if the log ends first."""


class Sections:
    """Yields one section after another, with the lines of `warpwatch run` left blank."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        """`pieces` is the log as `lines.pieces` cuts it: whole lines, with no escape codes."""
        self._pieces = iter(pieces)
        self._scanner = Scanner([_OUR_LINES])
        self._held = b""
        self._count = 0
        self.stopped_at: NoticeLine | None = None
        """The line that ended the last section, or None if the log did."""
        self.status = 0
        """The status of the command that printed the last section."""
        self.skipped = 0
        """How many lines `next_retry` last passed over."""

    @property
    def is_full(self) -> bool:
        return self._count >= MAX_SECTIONS

    def until_retries(self) -> Iterator[bytes]:
        """Yield the job's own output, until `warpwatch run` acts on a failed command."""
        self.status = 0

        def steps_in(said: NoticeLine) -> bool:
            if said.notice in (Notice.FAILED, Notice.EXITS):
                self.status = int(said.value) if said.notice is Notice.FAILED else 0
            return bool(self.status) and said.notice in _STEPS_IN and not self.is_full

        return self._until(steps_in, ends_a_command=True)

    def next_retry(self, summary: Summary) -> str | None:
        """Read on to a retry and give its command, or give None once the summary has ended."""

        def is_last(said: NoticeLine) -> bool:
            _note(said, summary)
            return said.notice is Notice.EXITS or (
                said.notice is Notice.STARTS and not self.is_full
            )

        self.skipped = 0
        if self.stopped_at and not is_last(self.stopped_at):
            self.skipped = sum(map(count_lines, self._until(is_last)))
        said = self.stopped_at
        return said.value if said and said.notice is Notice.STARTS else None

    def retry(self) -> Iterator[bytes]:
        """Yield a retry's output. A script that is retried may use `warpwatch run` itself."""
        depth, self.status = 0, 0

        def ends(said: NoticeLine) -> bool:
            nonlocal depth
            depth += (said.notice is Notice.FAILED) - (said.notice is Notice.EXITS)
            if said.notice is Notice.ENDED and depth <= 0:
                self.status = int(said.value)
                return True
            return False

        return self._until(ends, ends_a_command=True)

    def whole(self) -> Iterator[bytes]:
        """Yield the rest of the log as one section."""
        return self._until(lambda _: False)

    def _until(
        self, is_last: Callable[[NoticeLine], bool], *, ends_a_command: bool = False
    ) -> Iterator[bytes]:
        self.stopped_at = None
        while piece := self._held or next(filter(None, self._pieces), b""):
            self._held, kept, start = b"", [], 0
            for first, end, said in _notices_in(piece) if self._scanner.finds_any(piece) else ():
                kept.append(piece[start:first])
                start = end
                if is_last(said):
                    self.stopped_at, self._held = said, piece[end + 1 :]
                    self._count += 1
                    yield b"".join([*kept, step_ending(self.status * ends_a_command), b"\n"])
                    return
            yield b"".join([*kept, piece[start:]]) if kept else piece


def _notices_in(piece: bytes) -> Iterator[tuple[int, int, NoticeLine]]:
    """Yield each of our lines, with its start and end. One that is quoted does not count."""
    end = 0
    while (at := piece.find(_PREFIX, end)) >= 0:
        first, end = piece.rfind(b"\n", 0, at) + 1, line_end(piece, at)
        line = Line(Block(piece, 1), first, min(end, first + MAX_WHOLE))
        if not line.stream and not line.indented and (said := notices.parse(line.whole)):
            yield first, end, said


def _note(said: NoticeLine, summary: Summary) -> None:
    if said.notice in (Notice.PASSED_ON_RETRY, Notice.STEADY):
        if len(summary.forgiven) < MAX_FORGIVEN:
            summary.forgiven[said.value] = said.notice is Notice.PASSED_ON_RETRY
    elif said.notice is Notice.STANDS and len(summary.standing) < MAX_FORGIVEN:
        summary.standing.add(said.value)
    elif said.notice is Notice.EXITS:
        summary.status = int(said.value)
    summary.all_ran |= said.notice is Notice.ALL_RAN
    summary.in_doubt |= said.notice is Notice.DOUBT
