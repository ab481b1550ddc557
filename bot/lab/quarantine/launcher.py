"""Runs the tests again for `warpwatch run`, says so in the log, and reads what they print."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from bot.lab.commands import Command
from bot.lab.quarantine.ctest_logs import started_and_not_passed
from bot.lab.quarantine.doubts import doubts_of
from bot.lab.quarantine.relay import STDERR, Ended, Relay
from bot.lab.quarantine.signs import Signs, signs_in
from bot.logs.quarantine.notices import Notice
from bot.logs.quarantine.read_run import read_run
from bot.logs.quarantine.run_results import RunResults
from bot.logs.runners import ctest
from bot.logs.secrets import safe
from bot.logs.shell.words import command_line, without_secrets
from bot.logs.signatures.custom import CustomSignatures
from bot.models.exit_statuses import NOT_EXECUTABLE
from bot.models.invocations import Invocation
from bot.models.signatures import CustomSignature

MAX_RUNS = 200
"""A job that needs more runs than this has more wrong with it than a quarantine should cover."""
MAX_LINE = 1500
"""A command that names thousands of tests is shown up to this length."""
MAX_LISTING = 64 * 1024**2

_GTEST_VARIABLES = ("GTEST_", "XML_OUTPUT_FILE")
_SILENT = (signal.SIGINT, signal.SIGPIPE)
"""A shell prints no message for a command that dies of one of these."""


class GaveUpError(Exception):
    """No more can be run. The message is a clause that says why."""


@dataclass(frozen=True, kw_only=True)
class RelayedRun:
    """One run of the tests, with what it showed and the reasons to doubt that this was all."""

    command: Command
    status: int
    results: RunResults
    signs: Signs
    doubts: tuple[str, ...]
    unproven: frozenset[str]
    """The tests that began and did not pass, by the log files of a CTest that a script ran."""


class Launcher:
    def __init__(
        self,
        relay: Relay,
        words: Sequence[str],
        variables: Mapping[str, str],
        *,
        signatures: Sequence[CustomSignature],
        say: Callable[[str], None],
    ) -> None:
        """`say` prints one of our lines, which may hold any text."""
        self._relay, self._say, self._runs = relay, say, 0
        self._custom = CustomSignatures(signatures)
        command = Command.parse(words)
        # GoogleTest's variables become the command's own, so that a selection can drop them.
        own = {
            name: value for name, value in variables.items() if name.startswith(_GTEST_VARIABLES)
        }
        self._inherited = {name: value for name, value in variables.items() if name not in own}
        self.command = command.with_variables([*own.items(), *command.invocation.environment])

    def read(self, command: Command, ended: Ended) -> RelayedRun:
        """Read the copy of a command's output, and then delete that copy."""
        with closing(ended.copy) as copy:
            if not copy.ends_in_a_newline:
                copy.add(b"\n")
            if message := shell_message(ended, command.words):
                copy.add(f"{message}\n".encode(errors="replace"))
            is_ctest = command.runner is ctest.RUNNER
            line = _shown(command)
            results = read_run(line, copy.chunks(), ended.status, self._custom, is_ctest=is_ctest)
            signs = signs_in(copy.chunks())
        self._relay.check()
        doubts = doubts_of(command, ended.status, results, signs, lost=copy.lost)
        unproven = started_and_not_passed(() if command.runner else signs.ctest_folders)
        return RelayedRun(
            command=command,
            status=ended.status,
            results=results,
            signs=signs,
            doubts=doubts,
            unproven=frozenset(unproven),
        )

    def run(self, command: Command, purpose: str) -> RelayedRun:
        """Run tests in a fresh process. Both streams go to standard error, between our lines."""
        self._runs += 1
        if self._runs > MAX_RUNS:
            raise GaveUpError(f"the tests would have to run more than {MAX_RUNS} times")
        self._relay.check()
        self._say(f"{purpose}:")
        self._say(Notice.STARTS.worded(_shown(command)))
        try:
            ended = self._start(command, to=[STDERR])
        except GaveUpError:
            self._say(Notice.ENDED.worded(NOT_EXECUTABLE))
            raise
        if message := shell_message(ended, command.words):
            self._relay.say(message)
        # What a cancelled run printed must not be read as a failure of its own.
        self._say(Notice.ENDED.worded(0 if self._relay.cancelled_by else ended.status))
        return self.read(command, ended)

    def output_of(self, command: Command) -> str:
        """Give what a command that lists tests prints, and show none of it."""
        listing = bytearray()
        with closing(self._start(command, to=[]).copy) as copy:
            for chunk in copy.chunks():
                listing += chunk[: MAX_LISTING - len(listing)]
        self._relay.check()
        return listing.decode(errors="replace")

    def _start(self, command: Command, *, to: Sequence[int]) -> Ended:
        variables = self._inherited | dict(command.invocation.environment)
        try:
            return self._relay.run(command.words, variables, directory=command.folder, to=to)
        except (OSError, ValueError) as error:  # A test's name can be too long, or hold a NUL.
            reason = error.strerror if isinstance(error, OSError) else error
            raise GaveUpError(f"{command.words[0]} could not be run again: {reason}") from error


def shell_message(ended: Ended, words: Sequence[str]) -> str | None:
    """Word a death by a signal as bash does, so that it has the fingerprint that it has there."""
    if ended.signal is None or ended.signal in _SILENT:
        return None
    # macOS adds the signal's number to its name.
    name = (signal.strsignal(ended.signal) or "Killed").partition(":")[0]
    line = _shown(Command(Invocation(program=words[0], arguments=tuple(words[1:]))))
    return f"warpwatch: line 1: {ended.pid} {name:<22}  {line}"


def _shown(command: Command) -> str:
    """Write a command for the log, with no secret, no inherited variable and no line break."""
    own = tuple(
        (name, value)
        for name, value in command.invocation.environment
        if os.environ.get(name) != value or name.startswith(_GTEST_VARIABLES)
    )
    line = command_line(without_secrets(replace(command.invocation, environment=own)))
    return " ".join(safe(line, MAX_LINE).splitlines()).replace("##[", "## [")
