"""Runs the tests once, and reads their output as it comes."""

import math
import re
from contextlib import closing
from dataclasses import dataclass, field

from bot.lab.budget import Budget
from bot.lab.commands import Command
from bot.lab.processes import Ending, Execution
from bot.logs.runners.python_commands import is_pytest
from bot.logs.transcripts import TIMED_OUT, Transcript, read_transcript
from bot.models.findings import Reading

TAIL_BYTES = 64 * 1024

_PYTEST_NAMES = "-o verbosity_test_cases=1"
"""Unlike `-v`, this leaves an assertion's message, and so its fingerprint, as it is."""
_PYTEST_VERBOSE = "--verbosity=1"
_PYTEST_HEADER = "--verbosity=0"
"""This brings back the header, in which pytest-randomly gives its seed."""
_PYTEST_MARKS = re.compile(rb"(?m)^(?:\S.*\.py )?[.sFExX]+ *+(?:\[ *\d+%\]$|Fatal Python error)")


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

    @property
    def shows_marks(self) -> bool:
        """Whether pytest printed a mark for each test, as it does before 8.0 unless verbose."""
        return bool(self.reading.finished_files or _PYTEST_MARKS.search(self.tail))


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
    `verbose` is for a pytest that `shows_marks` all the same.
    """
    started = with_named_tests(command, verbose=verbose) if name_tests else command
    last = _against_quiet(started, verbose=verbose) if name_tests else []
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


def with_named_tests(command: Command, *, verbose: bool = False) -> Command:
    """Ask the runners to name the tests that pass, even inside a script."""
    options = command.variable("PYTEST_ADDOPTS")
    options += f" {_PYTEST_VERBOSE if verbose else _PYTEST_NAMES}"
    return command.naming_tests().with_variables(
        [("GTEST_BRIEF", "0"), ("PYTEST_ADDOPTS", options)]
    )


def _against_quiet(command: Command, *, verbose: bool) -> list[str]:
    """Give the option that undoes pytest's `-q`, which a variable cannot."""
    if not is_pytest(command.invocation):
        return []
    if verbose:
        return [_PYTEST_VERBOSE]
    arguments = command.invocation.arguments
    is_quiet = any(re.fullmatch(r"-[sxl]*q[qsxl]*|--quiet", word) for word in arguments)
    return [_PYTEST_HEADER] if is_quiet else []
