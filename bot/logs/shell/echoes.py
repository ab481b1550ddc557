"""Finds the command that started a process: a `set -x` echo, a `$` line or the step's script."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from bot.logs.general.output import Output
from bot.logs.lazy import regex
from bot.logs.lines import Block, Line, line_end
from bot.logs.shell.repeats import only_repeats, retrying_lines
from bot.logs.shell.scripts import HOUSEKEEPING, QUOTING, commands_in, moved, read_step
from bot.logs.shell.variables import worth_keeping
from bot.logs.shell.words import ASSIGNMENT, is_executable, parse
from bot.models.invocations import UNKNOWN, Invocation

MAX_BYTES_ABOVE = 32 * 1024
"""A program prints its first telling line within this many bytes of its command."""
MAX_CANDIDATES = 60
"""At most this many lines that look like an echo are read in one search."""
MAX_SETUP = 12
"""At most this many echoed lines above a command set its variables and its folder."""
MAX_EXPORTED = 500
MAX_BYTES_TO_RETRY = 128 * 1024
"""A command that runs again does so within this many bytes of the last failed test."""

_MARKS = (b"+ ", b"$ ", b"unning", b"xecuting", b"ing program: ", b"== Command: ")
_TRACE = regex(r"(\+{1,9}) (?=[\w./'\[:(])")
_PROMPT = regex(
    r"\$ |\W{0,20}(?:[Rr]unning|Executing)(?: command)?: |Starting program: |==\d++== Command: "
)
_DIED = regex(r"line \d++: ++\d++ [A-Z][a-z]++(?: [a-z]++)*+ ++(?:\(core dumped\) )?(.++)")
_ANNOUNCEMENT = regex(
    r"\W{0,80}(?:Running|Executing)(?: [\w-]++){0,3}?(?P<on> on)?:? ['\"]?(?P<name>[\w./+-]*\w)\W*+"
)
_PROGRAM_NAME = regex(r"/|[_.-]tests?(?![a-z])|^tests?[_-]|[a-z]Tests?$", re.IGNORECASE)


@dataclass(eq=False)
class Launch:
    """What the log shows of how one or more processes were started."""

    commands: tuple[Invocation, ...] = ()
    """An echo is one command. A script has several, and the test runner picks its own."""
    name: str | None = None
    """The program that a loop announced, as in `Running compute-sanitizer on ORC_TEST`."""
    processes: int = 0
    """How many processes followed. If they outnumber the commands, a command started others."""
    script: str = ""
    """The step's script, if the commands come from that."""
    repeats: "Launch | None" = None
    """The first launch of this same command, if a test failed and nothing has changed since."""

    @cached_property
    def _executables(self) -> list[Invocation]:
        return [each for each in self.commands if is_executable(each.program or "")]

    @cached_property
    def retrying_lines(self) -> tuple[str, ...]:
        """The script's lines that repeat a command until it passes."""
        return retrying_lines(self.script) if self.commands else ()

    @property
    def executable(self) -> Invocation | None:
        """The one command that is a compiled program, unless it only started other programs."""
        found = self._executables
        if len(found) != 1 or self.processes > len(self.commands):
            return None
        return None if UNKNOWN in found[0].name else found[0]

    @property
    def program(self) -> str | None:
        return self.name or (self.executable.program if self.executable else None)


class Echoes:
    """One step's commands. Each search goes back only as far as the last, so the time is linear."""

    def __init__(self, first_line: int = 0, header: Output | None = None) -> None:
        self._first_line = first_line
        self._header = header
        self._searched_to = -MAX_BYTES_ABOVE
        self._has_echoes = False
        self._launch: Launch | None = None
        self._failed: tuple[Launch, int] | None = None

    @cached_property
    def _step(self) -> tuple[str, dict[str, str]]:
        """The step's script and variables. Most steps start no test, and are never asked."""
        header, self._header = self._header, None
        return read_step(header.texts() if header else ())

    @property
    def _exported(self) -> dict[str, str]:
        return self._step[1]

    def continued(self) -> "Echoes":
        """Give the same step's commands for a later section of the log, which is read apart."""
        later = Echoes(self._first_line)
        later._step = self._step
        return later

    def export(self, words: Sequence[str]) -> None:
        """Apply an echoed `export` or `unset`."""
        for word in words[1:]:
            assigned = ASSIGNMENT.fullmatch(word)
            if words[0] == "unset":
                self._exported.pop(word, None)
            elif assigned and len(self._exported) < MAX_EXPORTED:
                self._exported[assigned[1]] = assigned[2]

    def note_failure(self, launch: Launch, line: Line) -> None:
        """Remember where a launch last reported a failed test, in case it is run again."""
        self._failed = launch, line.block.offset + line.start

    def above(self, line: Line) -> Launch:
        """Give the last launch above a line. It is the same object until the log shows another."""
        if self._launch is None:
            self._launch = Launch(commands_in(*self._step), script=self._step[0])
        here = line.block.offset + line.start
        since, self._searched_to = here - self._searched_to, here
        commands, name = self._search(line, min(since, MAX_BYTES_ABOVE))
        self._has_echoes |= commands is not None
        if commands is None and self._has_echoes and since > MAX_BYTES_ABOVE:
            # The lines that were not searched may hold another program's command.
            commands = tuple(c for c in self._launch.commands if not is_executable(c.program or ""))
        if commands is not None or name:
            self._launch = Launch(self._launch.commands if commands is None else commands, name)
            self._launch.repeats = self._repeated(self._launch, line)
        return self._launch

    def _repeated(self, launch: Launch, line: Line) -> Launch | None:
        """Find the failed launch that `set -x` shows this one to repeat."""
        if self._failed is None or len(launch.commands) != 1:
            return None
        failed, offset = self._failed
        size = line.block.offset + line.start - offset
        if failed.commands != launch.commands or size > MAX_BYTES_TO_RETRY:
            return None
        self._failed = None  # Only the next run can repeat it, which also keeps the time linear.
        between = (each for each in _marked_lines(line, size) if not each.indented)
        traced = filter(None, (traced_words(each.text) for each in between))
        return (failed.repeats or failed) if only_repeats(traced, launch.commands[0]) else None

    def _search(self, line: Line, size: int) -> tuple[tuple[Invocation, ...] | None, str | None]:
        name = None
        for each in islice(_marked_lines(line, size), MAX_CANDIDATES):
            if each.stream not in ("", line.stream) or each.indented:
                continue
            commands = _commands(each, self._exported)
            announced = None if commands or name else _announced(each.text)
            if (commands is not None or announced) and each.number <= self._first_line:
                break
            if commands is not None:
                return commands, name
            name = name or announced
        return None, name


def died_in(line: Line) -> Launch | None:
    """Read the command that bash quotes when a signal ends it, if it is a compiled program."""
    found = _DIED.search(line.text)
    launch = Launch(commands_in(found[1], {}) if found else ())
    return launch if launch.executable else None


def _marked_lines(line: Line, size: int) -> Iterator[Line]:
    """Yield the lines in the `size` bytes above a line that may be an echo, nearest first."""
    yield from _marked_in(line.block, max(line.start - size, 0), line.start)
    if size > line.start and (before := line.block.before):
        yield from _marked_in(
            before, max(len(before.data) + line.start - size, 0), len(before.data)
        )


def _marked_in(block: Block, start: int, end: int) -> Iterator[Line]:
    data = block.data
    last = [data.rfind(mark, start, end) for mark in _MARKS]
    while (at := max(last)) >= 0:
        end = data.rfind(b"\n", 0, at) + 1
        if data[at - 2 : at] not in (b"c+", b"g+", b"C+"):  # A compiler's name is no echo.
            yield Line(block, end, line_end(data, at))
        last = [
            data.rfind(mark, start, end) if found >= end else found
            for mark, found in zip(_MARKS, last, strict=True)
        ]


def traced_words(text: str) -> list[str] | None:
    """Split a line that `set -x` printed. The shell has already expanded its words."""
    trace = _TRACE.match(text)
    if not trace:
        return None
    if not QUOTING.search(text):
        return text[trace.end() :].split()
    try:
        return shlex.split(re.sub(r"\$'(?:[^'\\]|\\.)*+'", UNKNOWN, text[trace.end() :]))
    except ValueError:  # The command goes on in the next line.
        return [text.split()[1], UNKNOWN]


def _commands(line: Line, exported: Mapping[str, str]) -> tuple[Invocation, ...] | None:
    """Read an echoed line. Give None if it is no echo, or one that says nothing of what ran."""
    if prompt := _PROMPT.match(line.text):
        return commands_in(line.text[prompt.end() :], exported) or None
    words = traced_words(line.text)
    if not words:
        return None
    if words[0] == "set" and any(re.fullmatch(r"\+\w*x\w*", word) for word in words):
        return ()  # The commands that follow are not echoed.
    command = parse(words)
    if command is None or command.name in HOUSEKEEPING:
        return None
    environment, directory = _setup_above(line, exported)
    environment = worth_keeping(exported) | environment | dict(command.environment)
    return (replace(command, environment=tuple(environment.items()), directory=directory),)


def _setup_above(command: Line, exported: Mapping[str, str]) -> tuple[dict[str, str], str | None]:
    """Read the lines just above an echo, where bash puts a command's own variables, and a `cd`."""
    depth = command.text.partition(" ")[0]
    variables: dict[str, str] = {}
    folders: list[list[str]] = []
    adjacent = True
    for line in command.preceding(MAX_SETUP):
        words = traced_words(line.text)
        if not words or words[0] == "popd":
            break
        if line.text.partition(" ")[0] != depth:
            continue
        assigned = ASSIGNMENT.fullmatch(words[0]) if len(words) == 1 else None
        adjacent &= bool(assigned) or words[0] == "tee"
        if assigned and adjacent and assigned[1].isupper():
            if exported.get(assigned[1]) != assigned[2]:
                variables = {assigned[1]: assigned[2]} | variables
        elif words[0] == "cd":
            folders.insert(0, words[1:])
    directory = None
    for arguments in folders:
        directory = moved(directory, arguments)
    # A step back out of a folder that we did not see the job enter leads nowhere known.
    return variables, None if directory and directory.startswith("..") else directory


def _announced(text: str) -> str | None:
    found = _ANNOUNCEMENT.fullmatch(text) if len(text) < 300 else None
    if not found:
        return None
    name = found["name"]
    under_a_tool = found["on"] and re.search("sanitizer|check|valgrind", text[: found.start("on")])
    if under_a_tool or _PROGRAM_NAME.search(name):
        return name if is_executable(f"./{name}") else None
    return None
