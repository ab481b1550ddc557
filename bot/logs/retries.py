"""Decides whether a test's pass is a retry of its failure in the same log.

A script can run one test under many settings without showing them. So a pass in a later run is a
retry only if the log says that the same thing ran again, and shows no difference between the two.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bot.logs.lazy import regex
from bot.logs.records import Process, TestExecution
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.runners.options import has, without
from bot.logs.shell.words import is_executable
from bot.models.invocations import UNKNOWN, Invocation

_RERUNS_FAILURES = ("--lf", "--last-failed", "--rerun-failed")
_NO_SETTING = regex(r"-[vqxV]++|-r\w++|--(?:verbose|tb=\w++|lfnf=\w++)")
"""These arguments change only what a runner prints, or when it stops."""


def note_retry(failed: TestExecution, passed_in: Process, *, later: bool) -> None:
    """Record that a failed test also passed, if that was a retry or under another shuffle seed."""
    process = failed.process
    if failed.suite not in (None, passed_in.suite):
        return  # A test of the same name passed in another suite.
    if process is passed_in and failed.runner.reports_once:
        return  # The pass came from another MPI rank.
    repeated = _is_one_run(failed, passed_in)
    if process.seed != passed_in.seed:
        failed.passed_in_other_order |= repeated or not _differ(failed, passed_in)
    elif repeated or (later and ran_again(failed, passed_in)):
        failed.passed_in = passed_in
        failed.recovered = later and passed_in.first_iteration is None


def ran_again(failed: TestExecution, later: Process) -> bool:
    """Whether a later process ran a failed test again, under the same settings."""
    process = failed.process
    if process.step is not later.step or _differ(failed, later):
        return False
    if process.outer_test and later.outer_test:
        host = later.outer_test.process
        return _is_one_run(process.outer_test, host) or ran_again(process.outer_test, host)
    if later.reruns_failures or later.step.retried_at > failed.line:
        return True
    first, second = process.launch, later.launch
    if first is None or second is None:
        return False
    own = _own_commands(failed.runner, later)
    if own and has(own[-1].arguments, *_RERUNS_FAILURES):
        return True
    if first is not second:
        return (first.repeats or first) is second.repeats
    # The log shows only the step's script, where a value that it does not show may have changed.
    others = [each for each in first.commands if each not in own]
    if not own or UNKNOWN in repr((_settings(failed, later), others)):
        return False
    return any(line.count(own[0].name) >= len(own) for line in first.retrying_lines)


def _is_one_run(failed: TestExecution, other: Process) -> bool:
    """Whether the test runner itself ran the test again, without being started again."""
    process = failed.process
    if process is not other:
        return (process.first_iteration or process) is (other.first_iteration or other)
    ended = failed.position is not None and failed.position < process.counted
    return failed.retrying or not (ended or failed.runner.lacks_banner)


def _differ(failed: TestExecution, other: Process) -> bool:
    """Whether the log shows that a test's two runs had different settings."""
    process = failed.process
    outer_names = [each.outer_test and each.outer_test.name for each in (process, other)]
    if process.tool != other.tool or outer_names[0] != outer_names[1]:
        return True
    if process.header and other.header and process.header != other.header:
        return True
    # A filter may narrow the second run to what failed.
    shown = {replace(each.settings or Invocation(), arguments=()) for each in (process, other)}
    return len(shown) > 1 or len(_settings(failed, process) | _settings(failed, other)) > 1


def _own_commands(runner: TestRunner, process: Process) -> list[Invocation]:
    is_own = runner.is_command or (lambda command: is_executable(command.program or ""))
    return [command for command in process.commands if is_own(command)]


def _settings(test: TestExecution, process: Process) -> set[Invocation]:
    """Give the commands that may have started a process, without their choice of tests or seed."""
    own = _own_commands(test.runner, process)
    if not own:  # An echoed script ran the tests, if the log shows any command.
        return set(process.commands if len(process.commands) == 1 else ())
    select, alone = test.runner.select, Selection(tests=(test.name,), seed=test.process.seed)
    narrowed = ((select and select(command, alone)) or command for command in own)
    return {replace(each, arguments=_deciding(each.arguments)) for each in narrowed}


def _deciding(arguments: Sequence[str]) -> tuple[str, ...]:
    """Keep the arguments that can decide a test's result. A rerun often runs fewer at once."""
    kept = without(arguments, valued=("-j", "--parallel"))
    return tuple(word for word in kept if not _NO_SETTING.fullmatch(word))


def inherit_ctest_retry(test: TestExecution) -> None:
    """Give a test its CTest test's retry, since CTest hides the output of the run that passed."""
    ctest = test.process.outer_test
    if ctest and ctest.passed_in and not test.passed_in:
        test.recovered = ctest.recovered
        if test.process.seed is None:
            test.passed_in = ctest.passed_in


def discard_retries(failed_tests: Iterable[TestExecution]) -> None:
    """Treat later passes as other configurations, not retries, since the job still failed."""
    for test in failed_tests:
        if test.passed_in is not test.process and test.process.outer_test is None:
            test.passed_in, test.recovered = None, False
