"""Retries under CTest, which keeps each test's fixtures, resources, variables and time limit."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bot.lab.commands import Command
from bot.lab.errors import LabError
from bot.lab.quarantine.gtest import GoogleTest
from bot.lab.quarantine.suites import EVERYTHING, Remainder, Selectable, Suite, batches
from bot.logs.quarantine.attempts import Failure, Program
from bot.logs.runners import ctest, gtest
from bot.logs.runners.base import Selection
from bot.logs.runners.options import has, without

MAX_PATTERN = 8000
"""CMake's regular expressions are limited to some tens of kilobytes."""

Ask = Callable[[Command], str]


class CTest(Selectable):
    """CTest itself, which may have stopped before its last test."""

    def __init__(self, command: Command, program: Program, ask: Ask) -> None:
        super().__init__(command, program)
        self._ask = ask

    def whole(self) -> Command:
        return _select(self.command, EVERYTHING)

    def alone(self, failure: Failure) -> Command | None:
        return None

    def remainders(self) -> list[Remainder] | None:
        program = self.program
        listed = [] if program.failures else _describe(self.command, self._ask)
        if len(listed) != program.announced:
            return None
        enabled = (test["name"] for test in listed if not _properties(test).get("DISABLED"))
        names = [name for name in enabled if name not in program.ended]
        return [
            Remainder(_select(self.command, Selection(tests=batch)), len(batch))
            for batch in batches(names, MAX_PATTERN)
        ]


class _OneTest(Suite):
    """A test of CTest's whose program cannot be narrowed."""

    def __init__(self, command: Command, program: Program, started: Command | None) -> None:
        super().__init__(command, program)
        self._started = started

    @property
    def has_gap(self) -> bool:
        program, started = self.program, self._started
        if _is_one_gtest(started):
            return False
        in_a_script = _names_inner_tests(program) and not (started and started.runner)
        return program.has_gap or in_a_script

    def whole(self) -> Command:
        command = _select(self.command, Selection(tests=(self.program.outer or "",)))
        if _names_inner_tests(self.program) and self.names_its_failures:
            return Suite(command, self.program).whole()
        return command


class _GoogleTestInside(GoogleTest):
    """A GoogleTest program that CTest starts, and that takes its selection from variables."""

    def __init__(self, host: Command, started: Command, program: Program, ask: Ask) -> None:
        super().__init__(started, program, ask)
        self._host = host

    def launch(self, selection: Selection, *, named: bool = True, once: bool = False) -> Command:
        host = _select(self._host, Selection(tests=(self.program.outer or "",)))
        variables = host.invocation.environment
        if selection.only:
            variables = tuple(each for each in variables if "SHARD" not in each[0])
        host = replace(host, invocation=replace(host.invocation, environment=variables))
        chosen = gtest.RUNNER.variables(selection) if gtest.RUNNER.variables else ()
        host = host.with_variables([*chosen, *self.overrides(named=named, once=once).items()])
        return host.naming_tests() if named else host


def suite_of_test(host: Command, program: Program, ask: Ask) -> Suite:
    """Ask CTest what one of its failed tests runs."""
    selected = _select(host, Selection(tests=(program.outer or "",)))
    tests = [test for test in _describe(selected, ask) if test["name"] == program.outer]
    started = _command_of(tests[0]) if len(tests) == 1 else None
    if started and started.runner is gtest.RUNNER and _names_inner_tests(program):
        own = [*started.invocation.arguments, *dict(started.invocation.environment)]
        if not any(_overrules_a_variable(word.lower().lstrip("-")) for word in own):
            inherited = [*host.invocation.environment, *started.invocation.environment]
            return _GoogleTestInside(host, started.with_variables(inherited), program, ask)
    return _OneTest(host, program, started)


def _overrules_a_variable(setting: str) -> bool:
    """Whether a test's own setting would undo a selection, or let it replace the full report."""
    return setting.startswith("gtest_") and not setting.startswith(("gtest_color", "gtest_print"))


def _names_inner_tests(program: Program) -> bool:
    return any(each.place and each.place.runner is not ctest.RUNNER for each in program.failures)


def _is_one_gtest(started: Command | None) -> bool:
    """Whether CMake has registered one test of a program, as `gtest_discover_tests` does."""
    if started is None or started.runner is not gtest.RUNNER:
        return False
    filters = [word for word in started.invocation.arguments if word.startswith("--gtest_filter=")]
    return bool(filters) and not set(filters[-1].partition("=")[2]) & set("*?:-")


def _select(host: Command, selection: Selection) -> Command:
    """Show as much of a failure as the job does, since its fingerprint depends on that."""
    command = host.select(selection) or host
    hidden = (
        [] if has(host.invocation.arguments, "--output-on-failure") else ["--output-on-failure"]
    )
    arguments = without(command.invocation.arguments, flags=["--stop-on-failure", *hidden])
    reports = ("GTEST_OUTPUT", "XML_OUTPUT_FILE")
    variables = tuple(each for each in command.invocation.environment if each[0] not in reports)
    invocation = replace(command.invocation, arguments=arguments, environment=variables)
    return replace(command, invocation=invocation)


def _describe(host: Command, ask: Ask) -> list[dict[str, Any]]:
    command = _select(host, EVERYTHING)
    kept = without(
        command.invocation.arguments, flags=("-V", "-VV", "--verbose", "--extra-verbose")
    )
    printed = ask(command.with_arguments([*kept, "--show-only=json-v1"]))
    with suppress(ValueError, KeyError):
        listing, _ = json.JSONDecoder().raw_decode(printed, printed.index("{\n"))
        return list(listing["tests"])
    return []


def _properties(test: dict[str, Any]) -> dict[str, Any]:
    return {each["name"]: each["value"] for each in test.get("properties", ())}


def _command_of(test: dict[str, Any]) -> Command | None:
    properties = _properties(test)
    changes = properties.get("ENVIRONMENT_MODIFICATION", ())
    if any(change.startswith("GTEST_") for change in changes):
        return None
    with suppress(LabError):
        command = Command.parse([*properties.get("ENVIRONMENT", ()), *test.get("command", ())])
        folder = properties.get("WORKING_DIRECTORY")
        return replace(command, invocation=replace(command.invocation, directory=folder))
    return None
