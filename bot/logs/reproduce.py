"""Builds the shell command that runs a failed test again, as the job ran it."""

import re
import shlex

from bot.logs.matches import ErrorMatch
from bot.logs.records import Process, TestExecution
from bot.logs.runners import gtest
from bot.logs.runners.base import Selection
from bot.models.findings import Kind
from bot.models.invocations import Invocation

UNKNOWN_PROGRAM = '"$TEST_PROGRAM"'
"""This stands for the executable where the log names only the test."""

_SANITIZER_TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")


def reproduce(match: ErrorMatch, process: Process, test: TestExecution | None) -> str | None:
    if match.kind.is_machine:
        return None
    program = process.program or match.program
    command = _run_test(test, process, program) if test else program and shlex.quote(program)
    if not command:
        return None
    if match.tool in _SANITIZER_TOOLS:
        leaks = " --leak-check full" if match.kind is Kind.LEAK else ""
        return f"compute-sanitizer --tool {match.tool}{leaks} {command}"
    if match.tool == "valgrind":
        return f"valgrind {command}"
    if match.kind is Kind.GPU_FATAL and (match.error or "").lower().startswith("cuda"):
        return f"compute-sanitizer --tool memcheck {command}"
    if match.kind is Kind.CRASH and not match.function and command.startswith(_programs(program)):
        return f"gdb -batch -ex run -ex bt --args {command}"
    return command


def _programs(program: str | None) -> str:
    return shlex.quote(program) if program else UNKNOWN_PROGRAM


def _run_test(test: TestExecution, process: Process, program: str | None) -> str | None:
    select = test.runner.select
    tests: tuple[str, ...] = (test.name,)
    if test.runner is gtest.RUNNER and process.seed is not None:
        tests = (process.test_filter,) if process.test_filter else ()
    chosen = select and select(
        Invocation(program=program), Selection(tests=tests, seed=process.seed)
    )
    if not chosen:
        return None
    if chosen.program is None and process.outer_test and test.runner is gtest.RUNNER:
        flags = (flag if "=" in flag else f"{flag}=1" for flag in chosen.arguments)
        pairs = (flag[2:].partition("=") for flag in flags)
        variables = " ".join(f"{key.upper()}={shlex.quote(value)}" for key, _, value in pairs)
        return f"env {variables} {_run_test(process.outer_test, Process(process.step), None)}"
    return " ".join([_programs(chosen.program), *map(_quoted, chosen.arguments)])


def _quoted(argument: str) -> str:
    flag, equals, value = argument.partition("=")
    if equals and re.fullmatch(r"--?\w[\w-]*", flag):
        return f"{flag}={shlex.quote(value)}"
    return shlex.quote(argument)
