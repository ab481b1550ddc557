"""Retries under CTest, which keeps each test's fixtures, resources, variables and time limit."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from bot.lab.commands import Command
from bot.lab.errors import LabError
from bot.lab.quarantine.gtest import GoogleTest
from bot.lab.quarantine.suites import EVERYTHING, OutputOf, Remainder, Selectable, Suite, batches
from bot.logs.quarantine.run_results import Failure, Program
from bot.logs.runners import ctest, gtest
from bot.logs.runners.base import Selection
from bot.logs.runners.options import has

MAX_PATTERN = 8000
"""CMake's regular expressions are limited to some tens of kilobytes."""


class CTest(Selectable):
    """CTest itself, which may have stopped before its last test."""

    def __init__(self, command: Command, program: Program, output_of: OutputOf) -> None:
        super().__init__(command, program)
        self._output_of = output_of

    def whole(self) -> Command:
        return _select(self.command, EVERYTHING)

    def alone(self, failure: Failure) -> Command | None:
        return None

    def remainders(self) -> list[Remainder] | None:
        program = self.program
        listed = [] if program.failures else _describe(self.command, self._output_of)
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

    def __init__(
        self, host: Command, started: Command, program: Program, output_of: OutputOf
    ) -> None:
        super().__init__(started, program, output_of)
        self._host = host

    def launch(self, selection: Selection, *, named: bool = True, once: bool = False) -> Command:
        host = _select(self._host, Selection(tests=(self.program.outer or "",)))
        if selection.only:  # A shard could skip the selected tests.
            host = host.without_variables(gtest.SHARD_VARIABLES)
        chosen = gtest.RUNNER.variables(selection) if gtest.RUNNER.variables else ()
        host = host.with_variables([*chosen, *self.overrides(named=named, once=once).items()])
        return host.naming_tests() if named else host


def suite_of_test(host: Command, program: Program, output_of: OutputOf) -> Suite:
    """Ask CTest what one of its failed tests runs."""
    selected = _select(host, Selection(tests=(program.outer or "",)))
    tests = [test for test in _describe(selected, output_of) if test["name"] == program.outer]
    started = _command_of(tests[0]) if len(tests) == 1 else None
    if started and started.runner is gtest.RUNNER and _names_inner_tests(program):
        own = [*started.invocation.arguments, *dict(started.invocation.environment)]
        if not any(_overrules_a_variable(word.lower().lstrip("-")) for word in own):
            inherited = [*host.invocation.environment, *started.invocation.environment]
            return _GoogleTestInside(host, started.with_variables(inherited), program, output_of)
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
    """Select tests, show as much of a failure as the job does, and keep the job's reports.

    A failure's fingerprint depends on how much of its output is shown.
    """
    command = (host.select(selection) or host).without_flags("--stop-on-failure")
    if not has(host.invocation.arguments, "--output-on-failure"):
        command = command.without_flags("--output-on-failure")
    return command.without_variables(gtest.REPORT_VARIABLES)


def _describe(host: Command, output_of: OutputOf) -> list[dict[str, Any]]:
    """List the tests that a CTest command would run, as CTest's JSON describes them."""
    quiet = _select(host, EVERYTHING).without_flags("-V", "-VV", "--verbose", "--extra-verbose")
    printed = output_of(quiet.with_arguments([*quiet.invocation.arguments, "--show-only=json-v1"]))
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
