"""Finds what else may have failed a command, behind the failures that its output shows."""

import re
from collections.abc import Iterator

from bot.lab.commands import Command
from bot.lab.quarantine.signs import Signs
from bot.logs.quarantine.run_results import RunResults
from bot.logs.runners import gtest, pytest
from bot.logs.runners.options import has
from bot.models.exit_statuses import TIMED_OUT
from bot.models.findings import Role

PYTEST_INTERRUPTED = 2
PYTEST_NO_TESTS = 5
MAKE_FAILED = 2


def doubts_of(
    command: Command, status: int, results: RunResults, signs: Signs, *, lost: str | None
) -> tuple[str, ...]:
    """Give, as clauses, the reasons to think that the run had more failures than were read."""
    reading, whole = results.reading, results.programs[-1]
    doubts = [f"the output was read only in part: {lost}"] if lost else []
    doubts += [f"a failure may be hidden: {note.rstrip('.')}" for note in reading.notes]
    doubts += [f"no failed test explains this: {title}" for title in results.unexplained]
    if status and not _explains_status(command, status, results):
        doubts.append(f"the failures do not explain status {status}")
    doubts += _of_programs(command, results)
    if not status and _left_early(command, results, signs):
        doubts.append("the tests exited with status 0 before their end")
    # pytest names its failures only at its end, which a crash prevents.
    is_pytest = command.runner is pytest.RUNNER or signs.python_crashed or results.pytest_died
    unnamed = any(each.place is None and each.is_fatal for each in results.failures)
    if is_pytest and unnamed and signs.has_failed_mark:
        doubts.append("a test seems to have failed before pytest died, and it was never named")
    if signs.misses_coverage and not whole.stopped:
        doubts.append("the coverage is below its threshold")
    return (*doubts, *_of_the_sanitizer(command, results))


def has_nothing_to_run(command: Command, status: int) -> bool:
    return command.runner is pytest.RUNNER and status == PYTEST_NO_TESTS


def _left_early(command: Command, results: RunResults, signs: Signs) -> bool:
    """Whether a test called `exit`, which only the runner's missing totals show."""
    if command.runner is gtest.RUNNER:
        return not results.programs[-1].finished
    return command.runner is pytest.RUNNER and not signs.pytest_ended


def _of_programs(command: Command, results: RunResults) -> Iterator[str]:
    is_compiled = command.runner is not None and command.runner.is_command is None
    for program in results.programs:
        died = program.died or (is_compiled and not program.finished)
        if died and program.failures and not any(each.is_fatal for each in program.failures):
            yield f"nothing explains why {program.outer or 'the program'} did not finish"
        if program.outer and not (program.failures or results.programs[-1].failures):
            yield f"nothing explains why {program.outer} failed"


def _explains_status(command: Command, status: int, results: RunResults) -> bool:
    failures = results.failures
    if any(each.is_fatal and each.outer is None for each in failures):
        return True
    if status >= TIMED_OUT:
        return False
    runners = [each.place.runner if each.place else None for each in failures]
    runners = [command.runner] if command.runner else runners
    if any(each.finding.kind.from_sanitizer for each in failures):
        return True  # `--error-exitcode` can give any status.
    if not all(runner and runner.fails_with for runner in runners):
        return True
    expected = {code for runner in runners if runner for code in runner.fails_with}
    if pytest.RUNNER in runners and results.programs[-1].stopped:
        expected.add(PYTEST_INTERRUPTED)
    if command.runner is None:
        outers = (each.place.outer for each in failures if each.place and each.place.outer)
        expected |= {
            1,
            *(code for each in outers if each.runner for code in each.runner.fails_with),
        }
        expected |= {MAKE_FAILED} if re.fullmatch("[gc]?make", command.invocation.name) else set()
    return status in expected


def _of_the_sanitizer(command: Command, results: RunResults) -> Iterator[str]:
    """A sanitizer that fails the job for any report may have done so for one that is no cause."""
    for wrapper in command.invocation.wrappers:
        if has(wrapper, "--error-exitcode"):
            if has(wrapper, "--log-file", "--xml-file"):
                yield "the sanitizer writes its reports to a file, where they cannot be read"
            noise = (each for each in results.reading.findings if each.role is Role.NOISE)
            if title := next((each.title for each in noise if each.tool), None):
                yield f"the sanitizer fails the command for this report too: {title}"
