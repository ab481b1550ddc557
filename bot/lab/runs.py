"""Runs the tests once, and reads their output as it comes."""

import math
import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

from bot.lab.budget import Budget
from bot.lab.commands import Command
from bot.lab.processes import Ending, Execution
from bot.logs.transcripts import TIMED_OUT, Transcript, read_transcript
from bot.models.findings import Reading

TAIL_BYTES = 64 * 1024

_PYTEST_NAMES = "-o verbosity_test_cases=1"
"""Unlike `-v`, this leaves an assertion's message, and so its fingerprint, as it is."""


@dataclass(frozen=True, kw_only=True)
class Run:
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


def run_once(
    command: Command,
    budget: Budget,
    *,
    name_tests: bool = True,
    silence: float = math.inf,
    limit: float = math.inf,
    on_output: Callable[[bytes], bytes] = bytes,
) -> Run:
    """Run a command to its end, a hang or the end of the budget. `on_output` sees each chunk.

    With `name_tests`, the runners are asked to name the tests that pass, even inside a script.
    """
    started = command.naming_tests() if name_tests else command
    variables = dict(started.invocation.environment)
    if name_tests:
        options = variables.get("PYTEST_ADDOPTS", os.environ.get("PYTEST_ADDOPTS", ""))
        variables |= {"GTEST_BRIEF": "0", "PYTEST_ADDOPTS": f"{options} {_PYTEST_NAMES}".strip()}
    execution = Execution(
        started.words,
        budget,
        variables=variables,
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
        return on_output(chunk)

    with closing(execution.output()) as output:
        transcript = read_transcript(map(kept, output), status)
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
