"""Runs the tests once, and reads their output as it comes."""

import math
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Self

from bot.lab.budget import Budget
from bot.lab.commands import Command
from bot.lab.naming_tests import has_pytest_marks, options_against_quiet, with_named_tests
from bot.lab.processes import Ending, Execution
from bot.logs.transcripts import Transcript, read_transcript
from bot.models.exit_statuses import TIMED_OUT
from bot.models.findings import Reading

TAIL_BYTES = 64 * 1024


@dataclass(frozen=True, kw_only=True)
class Run:
    """One run of the tests, before it is judged."""

    command: Command
    ending: Ending
    status: int
    seconds: float
    busy_seconds: float = 0.0
    """How long it had run when it last printed."""
    transcript: Transcript
    tail: bytes = field(default=b"", repr=False)
    """The end of its output, which is not redacted."""
    error: str | None = None
    """Why the command did not start."""

    @property
    def reading(self) -> Reading:
        return self.transcript.reading

    @property
    def tail_text(self) -> str:
        return self.tail.decode(errors="replace")

    def with_reading(self, reading: Reading) -> Self:
        return replace(self, transcript=replace(self.transcript, reading=reading))

    @property
    def shows_marks(self) -> bool:
        """Whether pytest printed marks in place of names, though it was asked for names."""
        return bool(self.reading.finished_files) or has_pytest_marks(self.tail)


def run_once(
    command: Command,
    budget: Budget,
    *,
    name_tests: bool = True,
    verbose: bool = False,
    silence: float = math.inf,
    limit: float = math.inf,
) -> Run:
    """Run a command to its end, a hang or the end of the budget.

    With `name_tests`, the runners are asked to name the tests that pass, even inside a script.
    With `verbose`, pytest is asked in the way that releases before 8.0 understand.
    """
    started = with_named_tests(command, verbose=verbose) if name_tests else command
    last = options_against_quiet(started, verbose=verbose) if name_tests else []
    execution = Execution(
        [*started.words, *last],
        budget,
        variables=dict(started.invocation.environment),
        directory=command.folder,
        silence=silence,
        limit=limit,
    )

    def status() -> int | None:
        return {Ending.EXITED: execution.status, Ending.HUNG: TIMED_OUT}.get(execution.ending)

    tail = bytearray()

    def kept(chunk: bytes) -> bytes:
        tail.extend(chunk)
        del tail[:-TAIL_BYTES]
        return chunk

    with closing(execution.output()) as output:
        is_script = command.runner is None
        transcript = read_transcript(map(kept, output), status, may_hide_status=is_script)
    return Run(
        command=command,
        ending=execution.ending,
        status=execution.status,
        seconds=execution.seconds,
        busy_seconds=execution.busy_seconds,
        transcript=transcript,
        tail=bytes(tail),
        error=execution.error,
    )
