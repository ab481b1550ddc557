"""Builds the shell command that runs a failure again, as the job ran it."""

from dataclasses import dataclass, replace

from bot.logs.causes import Cause
from bot.logs.matches import ErrorMatch
from bot.logs.programs import JobCommand, job_command
from bot.logs.records import Process, TestExecution
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.secrets import REDACTED, redact
from bot.logs.shell.tools import under_tool
from bot.logs.shell.words import PROGRAM_VARIABLE, command_line, without_secrets
from bot.logs.shell.workspace import from_checkout
from bot.models.findings import Kind
from bot.models.invocations import UNKNOWN, Invocation

MAX_COMMAND = 2000
MAX_LISTED = 25
"""With more earlier tests than this, the job's own selection is easier to read than a list."""
FLAKY_RUNS = 20
"""A test that fails one run in seven shows it in this many, 19 times out of 20."""

_SET_PROGRAM = (
    f"The log does not name the test program: set {PROGRAM_VARIABLE} to its path first,"
    " and add any flags that the job gives it."
)
_FIND_PROGRAM = (
    "The log names the program, but not its folder: run this there, with any flags that the job"
    " gives it."
)
_ADD_FLAGS = "The log does not show all of the job's command: add any flags that it passes."
_ADD_SECRET = f"Put your own value in place of {REDACTED}."
_EARLIER = "It runs the earlier tests too, since one of them may be at fault."
_REPEATS = f"The test fails only at times, so this runs it {FLAKY_RUNS} times."
_ALL = Selection(tests=())


@dataclass(frozen=True)
class Reproduction:
    invocation: Invocation | None = None
    """How the job started the program, with no secret."""
    command: str | None = None
    note: str | None = None
    """What a person must know or do before pasting the command."""


def reproduce(cause: Cause, match: ErrorMatch) -> Reproduction:
    process, test = cause.process, cause.test
    if process is None or match.kind.is_machine:
        return Reproduction()
    process = test.process if test else process
    runner = test.runner if test else process.runner
    job = job_command(match, process, runner, cause.line, in_test=test is not None)
    selections = _selections(match, process, test)
    if test and test.passed_in:
        selections = [*(replace(each, repeat=FLAKY_RUNS) for each in selections), *selections]
    outer = process.outer_test
    if outer and outer is not test and not job.is_whole:
        return _through_outer_test(match, outer, runner, job, selections[0])
    if not test and not job.invocation.program:
        return Reproduction()
    if not (runner and runner.select and job.is_runners):
        return _printed(match, job, None if test else job.invocation)
    result = Reproduction(_shown(job))
    for attempt in (job, job.without_arguments()):
        for selection in selections:
            chosen = runner.select(attempt.invocation, selection)
            printed = _printed(match, attempt, chosen, runner, selection)
            if printed.command:
                return replace(printed, invocation=result.invocation)
    return result


def _selections(match: ErrorMatch, process: Process, test: TestExecution | None) -> list[Selection]:
    """List the selections that should show the failure, the smallest first."""
    seed = process.seed
    if test is None:
        return [Selection(tests=(), seed=seed, with_earlier=True)]
    name = test.selector or test.name
    if test.runner.process_per_test:
        return [Selection(tests=(name,), seed=seed)]
    shuffled = seed is not None and (test.runner.shuffles_on_request or test.passed_in_other_order)
    if launchers := _launchers(match, test):
        return [Selection(tests=launchers, seed=seed)]
    # An earlier test can poison the GPU context, or corrupt the memory that this one dies on.
    if not (match.is_sticky or match.kind is Kind.CRASH or shuffled):
        return [Selection(tests=(name,), seed=seed)]
    position = len(process.ran) if test.position is None else test.position
    tests = (*process.ran[:position], name)
    everything = Selection(tests=tests, seed=seed, with_earlier=True)
    named = process.names_all_from is not None and process.names_all_from <= position
    if named and position <= MAX_LISTED and not (process.parallel or process.first_iteration):
        return [Selection(tests=tuple(dict.fromkeys(tests)), seed=seed), everything]
    return [everything]


def _launchers(match: ErrorMatch, test: TestExecution) -> tuple[str, ...]:
    """Give the test alone if a sanitizer's backtrace shows that it launched the faulty kernel.

    A backtrace shows no parameters, so the test before is included if it has the same function.
    """
    symbol = test.runner.symbol
    if not symbol or test.process.seed is not None:
        return ()
    own = symbol(test.name)
    if not any(own in caller for caller in match.callers):
        return ()
    twin = test.previous and symbol(test.previous) == own
    return (test.previous, test.name) if twin and test.previous else (test.name,)


def _through_outer_test(
    match: ErrorMatch,
    outer: TestExecution,
    runner: TestRunner | None,
    job: JobCommand,
    selection: Selection,
) -> Reproduction:
    """Run a program through the runner that started it, which knows its flags and variables."""
    select = None if redact(outer.name) != outer.name else outer.runner.select
    outer_job = job_command(match, outer.process, outer.runner, outer.line, in_test=True)
    variables = runner.variables(selection) if runner and runner.variables else ()
    for attempt in (outer_job, outer_job.without_arguments()):
        own = attempt.invocation
        own = replace(own, environment=(*own.environment, *variables))
        chosen = select and select(own, Selection(tests=(outer.name,)))
        printed = _printed(match, attempt, chosen, outer.runner, selection if variables else _ALL)
        if printed.command:
            break
    return replace(printed, invocation=_shown(job) or _shown(outer_job))


def _printed(
    match: ErrorMatch,
    job: JobCommand,
    chosen: Invocation | None,
    runner: TestRunner | None = None,
    selection: Selection = _ALL,
) -> Reproduction:
    """Write a command, unless it could not be pasted as it is shown."""
    # A runner's escapes could hide a secret in a test's name from the check of the whole command.
    names = selection.tests[-1:] if selection.with_earlier else selection.tests
    if chosen is None or any(redact(name) != name for name in names):
        return Reproduction(_shown(job))
    indirect = bool(runner and runner.runs_programs)
    chosen = from_checkout(without_secrets(under_tool(chosen, match, indirect=indirect)))
    command = command_line(chosen)
    words = (*chosen.arguments, *(word for wrapper in chosen.wrappers for word in wrapper))
    if any(UNKNOWN in word for word in words) or not command.isprintable():
        return Reproduction(_shown(job))
    if len(command) > MAX_COMMAND or redact(command) != command:
        return Reproduction(_shown(job))
    notes = {
        _SET_PROGRAM: chosen.program is None,
        _FIND_PROGRAM: job.lacks_folder,
        _ADD_FLAGS: job.lacks_flags and not job.lacks_folder and chosen.program is not None,
        _ADD_SECRET: REDACTED in command,
        _EARLIER: len(selection.tests) > 1 or bool(selection.tests and selection.with_earlier),
        _REPEATS: selection.repeat > 1,
    }
    note = " ".join(text for text, applies in notes.items() if applies)
    return Reproduction(_shown(job), command, note or None)


def _shown(job: JobCommand) -> Invocation | None:
    """Give the job's own invocation as it may leave the reader."""
    if not job.invocation.program:
        return None
    invocation = without_secrets(job.invocation)
    line = command_line(invocation)
    return invocation if line.isprintable() and len(line) <= MAX_COMMAND else None
