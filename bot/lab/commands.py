"""The project's test command: which runner it is, and how to narrow it."""

import errno
import mmap
import os
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from bot.lab.errors import LabError
from bot.logs.places import Place
from bot.logs.runners import catch2, ctest, gtest, pytest
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import without
from bot.logs.secrets import redact
from bot.logs.shell import words as shell
from bot.models.invocations import UNKNOWN, Invocation
from bot.models.paths import base_name

RUNNERS = (ctest.RUNNER, pytest.RUNNER, catch2.RUNNER, catch2.DOCTEST, gtest.RUNNER)
"""Catch2 comes before GoogleTest, whose mocks a Catch2 program can use."""


@dataclass(frozen=True)
class Command:
    invocation: Invocation
    directory: Path | None = None
    """The folder to run in, or None for the current one."""

    @classmethod
    def parse(cls, words: Sequence[str], directory: Path | None = None) -> Self:
        """Split a command into variables, wrappers and program, and lose none of its words."""
        rest = list(words)
        if rest[1:] and base_name(rest[0]) == "env" and not _has_options(rest):
            del rest[0]
        variables = {}
        while rest and (assigned := shell.ASSIGNMENT.fullmatch(rest[0])):
            variables[assigned[1]] = assigned[2]
            del rest[0]
        if not rest or not rest[0]:
            raise LabError("give the command that runs the tests, after --")
        found = shell.parse(rest)
        at = len(rest) - len(found.arguments) - 1 if found else 0
        invocation = Invocation(
            program=rest[at],
            arguments=tuple(rest[at + 1 :]),
            environment=tuple(variables.items()),
            wrappers=(tuple(rest[:at]),) if at else (),
        )
        return cls(invocation, directory)

    @property
    def words(self) -> list[str]:
        """The words to execute. The variables are apart, in `invocation.environment`."""
        own = self.invocation
        wrappers = (word for wrapper in own.wrappers for word in wrapper)
        return [*wrappers, own.program or "", *own.arguments]

    @property
    def folder(self) -> Path:
        """Where the program starts. Its line may change to another folder first."""
        return Path(self.directory or ".", self.invocation.directory or ".")

    @property
    def line(self) -> str:
        """The command for a POSIX shell, in which every word stays data.

        A secret variable that we inherited too is left out, since that shell has it.
        """
        shown = tuple(
            each for each in self.invocation.environment if not _is_inherited_secret(*each)
        )
        return shell.command_line(replace(self.invocation, environment=shown))

    @property
    def runner(self) -> TestRunner | None:
        """The runner whose options this takes, or None for a script. A build can change it."""
        for runner in RUNNERS:
            if runner.is_command and runner.is_command(self.invocation):
                return runner
        path = self._find(self.invocation.program or "")
        if path is None:
            return None
        status = Path(path).stat()
        return _built_with(path, status.st_mtime_ns, status.st_size)

    def check(self) -> None:
        """Refuse a command whose first word is no program."""
        first = self.words[0]
        if self._find(first) is None:
            exists = "/" in first and (self.folder / first).exists()
            reason = os.strerror(errno.EACCES if exists else errno.ENOENT)
            if not exists and " " in first and len(self.words) == 1:
                reason += ". No shell reads the command, so drop its quotes or put it in sh -c"
            raise LabError(f"cannot run {first}: {reason}")

    def naming_tests(self) -> Self:
        """Have the runner name each test that it runs."""
        runner = self.runner
        if runner is None or runner.name_tests is None:
            return self
        return replace(self, invocation=runner.name_tests(self.invocation))

    def select(self, selection: Selection) -> Self | None:
        """Narrow the command to some of its runner's tests, or give None if it has no runner."""
        runner = self.runner
        chosen = runner and runner.select and runner.select(self.invocation, selection)
        return replace(self, invocation=chosen) if chosen else None

    def narrowed(self, place: Place, after: Sequence[str] = ()) -> Self | None:
        """Run only these earlier tests of a test's process and then the test, under its seed.

        Under CTest, a program whose runner reads no variables is run whole.
        """
        selection = Selection(tests=(*after, place.name), seed=place.seed)
        runner = self.runner
        if runner is None or runner is place.runner:
            return self.select(selection)
        if place.outer is None or place.outer.runner is not runner:
            return None
        program = self.select(Selection(tests=(place.outer.name,)))
        if program and place.runner and place.runner.variables and place.name != place.outer.name:
            return program.with_variables(place.runner.variables(selection))
        return program

    def program_of(self, place: Place) -> Self | None:
        """Start the program that CTest ran for a test, if CTest could not select that test."""
        started, runner = place.invocation, place.runner
        if not (started and runner and place.outer) or place.name == place.outer.name:
            return None
        if (runner.variables and not place.earlier) or UNKNOWN in shell.command_line(started):
            return None
        invocation = replace(
            started,
            environment=(*self.invocation.environment, *started.environment),
            wrappers=(*self.invocation.wrappers, *started.wrappers),
        )
        program = replace(self, invocation=invocation)
        return program if program.runner is runner else None

    def with_seed_of(self, place: Place) -> Self:
        """Keep the command's own selection, and repeat the shuffle in which a test ran."""
        selection = Selection(tests=(), seed=place.seed, with_earlier=True)
        if place.seed is None or self.runner is not place.runner:
            return self
        return self.select(selection) or self

    def under(self, wrapper: tuple[str, ...]) -> Self:
        """Start the program through a tool, inside any launcher that the command has."""
        wrappers = (*self.invocation.wrappers, wrapper)
        return replace(self, invocation=replace(self.invocation, wrappers=wrappers))

    def variable(self, name: str) -> str:
        """Give the value that the command gets for a variable, which is empty if it has none."""
        return dict(self.invocation.environment).get(name, os.environ.get(name, ""))

    def with_arguments(self, arguments: Sequence[str]) -> Self:
        return replace(self, invocation=replace(self.invocation, arguments=tuple(arguments)))

    def with_variables(self, variables: Sequence[tuple[str, str]]) -> Self:
        environment = tuple((dict(self.invocation.environment) | dict(variables)).items())
        return replace(self, invocation=replace(self.invocation, environment=environment))

    def without_flags(self, *flags: str) -> Self:
        return self.with_arguments(without(self.invocation.arguments, flags=flags))

    def without_variables(self, names: Collection[str]) -> Self:
        kept = tuple(each for each in self.invocation.environment if each[0] not in names)
        return replace(self, invocation=replace(self.invocation, environment=kept))

    def _find(self, program: str) -> str | None:
        if "/" in program:
            return shutil.which(str((self.folder / program).absolute()))
        return shutil.which(program, path=dict(self.invocation.environment).get("PATH"))


def _is_inherited_secret(name: str, value: str) -> bool:
    return os.environ.get(name) == value and redact(f"{name}={value}") != f"{name}={value}"


def _has_options(env: Sequence[str]) -> bool:
    """Whether an `env` command has options of its own, and so does more than set variables."""
    others = (word for word in env[1:] if not shell.ASSIGNMENT.fullmatch(word))
    return next(others, "").startswith("-")


@lru_cache(maxsize=8)
def _built_with(path: str, _changed_at: int, _size: int) -> TestRunner | None:
    """Look inside a compiled program for its runner. A script may not pass options on."""
    with (
        suppress(OSError, ValueError),
        Path(path).open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        if content[:2] != b"#!":
            found = (each for each in RUNNERS if any(content.find(m) >= 0 for m in each.markers))
            return next(found, None)
    return None
