"""Finds what else may have failed a command, behind the failures that its output shows."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from bot.lab.commands import Command
from bot.logs.lines import blocks
from bot.logs.quarantine.attempts import Attempt
from bot.logs.runners import gtest, pytest
from bot.logs.runners.options import has
from bot.logs.unrun import FIRST_FATAL_STATUS
from bot.models.findings import Role

PYTEST_INTERRUPTED = 2
PYTEST_NO_TESTS = 5
MAKE_FAILED = 2

_SESSION = b" test session starts "
_DUMP = b"Fatal Python error"
_FAILED_MARK = re.compile(rb"(?m)^(?:\S.*\.py )?[.sxXR]*+(?!Extension modules|Fatal Python)[FE]")
_PYTEST_END = re.compile(rb"\[100%\]| short test summary info | in \d++\.\d++ ?s")
_SKIPS = re.compile(rb"[( ]skipped=(\d{1,9})[,)]")
_CTEST_FOLDER = re.compile(rb"Test project (/[^\r\n]{1,4096})")
_COVERAGE = re.compile(rb"[-_] coverage: platform ")
_TOO_LITTLE_COVERAGE = re.compile(rb"FAIL Required test coverage|Coverage failure: total of")


@dataclass
class Signs:
    """What the output shows that the reader has no use for."""

    python_crashed: bool = False
    has_failed_mark: bool = False
    """The last pytest session may have printed an `F` or an `E`."""
    pytest_ended: bool = False
    """pytest got as far as its last test or its summary."""
    skips: int = 0
    """How many tests unittest's totals give as skipped."""
    ctest_folders: set[str] = field(default_factory=set)
    measures_coverage: bool = False
    misses_coverage: bool = False


def signs_in(chunks: Iterable[bytes]) -> Signs:
    signs = Signs()
    for block in blocks(chunks):
        _, session, marks = block.data.rpartition(_SESSION)
        signs.python_crashed |= _DUMP in block.data
        if session or not signs.has_failed_mark:
            signs.has_failed_mark = bool(_FAILED_MARK.search(marks))
        signs.pytest_ended = signs.pytest_ended or bool(_PYTEST_END.search(block.data))
        signs.ctest_folders.update(map(os.fsdecode, _CTEST_FOLDER.findall(block.data)))
        if b"skipped=" in block.data:
            signs.skips += sum(map(int, _SKIPS.findall(block.data)))
        if b"overage" in block.data:
            signs.measures_coverage |= bool(_COVERAGE.search(block.data))
            signs.misses_coverage |= bool(_TOO_LITTLE_COVERAGE.search(block.data))
    return signs


def doubts_of(
    command: Command, status: int, attempt: Attempt, signs: Signs, *, lost: str | None
) -> tuple[str, ...]:
    """Give each reason not to trust that the attempt's failures are all, as a clause."""
    reading, whole = attempt.reading, attempt.programs[-1]
    doubts = [f"the output was read only in part: {lost}"] if lost else []
    doubts += [f"a failure may be hidden: {note.rstrip('.')}" for note in reading.notes]
    doubts += [f"no failed test explains this: {title}" for title in attempt.unexplained]
    if status and not _explains_status(command, status, attempt):
        doubts.append(f"the failures do not explain status {status}")
    doubts += _of_programs(command, attempt)
    if not status and _left_early(command, attempt, signs):
        doubts.append("the tests exited with status 0 before their end")
    # pytest names its failures only at its end, which a crash prevents.
    is_pytest = command.runner is pytest.RUNNER or signs.python_crashed or attempt.pytest_died
    unnamed = any(each.place is None and each.is_fatal for each in attempt.failures)
    if is_pytest and unnamed and signs.has_failed_mark:
        doubts.append("a test seems to have failed before pytest died, and it was never named")
    if signs.misses_coverage and not whole.stopped:
        doubts.append("the coverage is below its threshold")
    return (*doubts, *_of_the_sanitizer(command, attempt))


def has_nothing_to_run(command: Command, status: int) -> bool:
    return command.runner is pytest.RUNNER and status == PYTEST_NO_TESTS


def _left_early(command: Command, attempt: Attempt, signs: Signs) -> bool:
    """A runner that names no test shows only by its missing totals that a test called `exit`."""
    if command.runner is gtest.RUNNER:
        return not attempt.programs[-1].finished
    return command.runner is pytest.RUNNER and not signs.pytest_ended


def _of_programs(command: Command, attempt: Attempt) -> Iterator[str]:
    is_compiled = command.runner is not None and command.runner.is_command is None
    for program in attempt.programs:
        died = program.died or (is_compiled and not program.finished)
        if died and program.failures and not any(each.is_fatal for each in program.failures):
            yield f"nothing explains why {program.outer or 'the program'} did not finish"
        if program.outer and not (program.failures or attempt.programs[-1].failures):
            yield f"nothing explains why {program.outer} failed"


def _explains_status(command: Command, status: int, attempt: Attempt) -> bool:
    failures = attempt.failures
    if any(each.is_fatal and each.outer is None for each in failures):
        return True
    if status >= FIRST_FATAL_STATUS:
        return False
    runners = [each.place.runner if each.place else None for each in failures]
    runners = [command.runner] if command.runner else runners
    if any(each.finding.kind.from_sanitizer for each in failures):
        return True  # `--error-exitcode` can give any status.
    if not all(runner and runner.fails_with for runner in runners):
        return True
    expected = {code for runner in runners if runner for code in runner.fails_with}
    if pytest.RUNNER in runners and attempt.programs[-1].stopped:
        expected.add(PYTEST_INTERRUPTED)
    if command.runner is None:
        outers = (each.place.outer for each in failures if each.place and each.place.outer)
        expected |= {
            1,
            *(code for each in outers if each.runner for code in each.runner.fails_with),
        }
        expected |= {MAKE_FAILED} if re.fullmatch("[gc]?make", command.invocation.name) else set()
    return status in expected


def _of_the_sanitizer(command: Command, attempt: Attempt) -> Iterator[str]:
    """A sanitizer that fails the job for any report may have done so for one that is no cause."""
    for wrapper in command.invocation.wrappers:
        if has(wrapper, "--error-exitcode"):
            if has(wrapper, "--log-file", "--xml-file"):
                yield "the sanitizer writes its reports to a file, where they cannot be read"
            noise = (each for each in attempt.reading.findings if each.role is Role.NOISE)
            if title := next((each.title for each in noise if each.tool), None):
                yield f"the sanitizer fails the command for this report too: {title}"
