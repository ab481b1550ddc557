"""Builds the shell command that runs a failed test again, as the job ran it."""

import re
import shlex

from bot.logs.matches import ErrorMatch
from bot.logs.records import Process, TestExecution, TestRunner
from bot.models.findings import Kind

UNKNOWN_PROGRAM = '"$TEST_PROGRAM"'
"""This stands for the executable where the log names only the test."""

_SANITIZER_TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
_CTEST_SPECIAL = re.compile(r"[][.*+?^$()|\\]")
_CATCH2_SPECIAL = re.compile(r"[][,*\\]")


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
    name, seed = test.name, process.seed
    match test.runner:
        case TestRunner.GTEST:
            return _gtest(test, process, program)
        case TestRunner.CTEST:
            return _ctest(name)
        case TestRunner.CATCH2:
            selector = shlex.quote(_CATCH2_SPECIAL.sub(r"\\\g<0>", name))
            return f"{_programs(program)} {selector}" + (f" --rng-seed {seed}" if seed else "")
        case TestRunner.PYTEST:
            selector = shlex.quote(name) if ".py" in name else f"-k {shlex.quote(_last_name(name))}"
            return f"python -m pytest {selector}" + (f" --randomly-seed={seed}" if seed else "")
        case TestRunner.UNITTEST:
            return f"python -m unittest -k {shlex.quote(_last_name(name))}"
        case TestRunner.SUREFIRE:
            return f"mvn test -Dtest={shlex.quote('#'.join(name.rsplit('.', 1)))}"
        case TestRunner.OTHER:
            return None


def _gtest(test: TestExecution, process: Process, program: str | None) -> str:
    """Build a GoogleTest command. A shuffled run keeps its filter, which affects the order."""
    options = {"filter": test.name if process.seed is None else process.test_filter}
    if process.seed is not None:
        options |= {"shuffle": "1", "random_seed": str(process.seed)}
    quoted = {key: shlex.quote(value) for key, value in options.items() if value}
    if program is None and process.ctest is not None:
        variables = " ".join(f"GTEST_{key.upper()}={value}" for key, value in quoted.items())
        return f"env {variables} {_ctest(process.ctest.name)}"
    flags = " ".join(f"--gtest_{key}={value}" for key, value in quoted.items())
    return f"{_programs(program)} {flags.replace('--gtest_shuffle=1', '--gtest_shuffle')}"


def _ctest(name: str) -> str:
    pattern = _CTEST_SPECIAL.sub(r"\\\g<0>", name)
    return f"ctest --output-on-failure -R {shlex.quote(f'^{pattern}$')}"


def _last_name(name: str) -> str:
    return name.partition("[")[0].partition(" (")[0].rpartition(".")[2]
