"""Builds the shell command that runs a failure again, as the job ran it."""

from dataclasses import dataclass, replace

from bot.logs.causes import Cause
from bot.logs.matches import ErrorMatch
from bot.logs.programs import JobCommand, job_command
from bot.logs.records import Process, TestExecution
from bot.logs.runners.base import Selection, TestRunner
from bot.logs.secrets import REDACTED, redact
from bot.logs.shell.tools import under_tool
from bot.logs.shell.words import PROGRAM_VARIABLE, command_line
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
    test = cause.test
    process = test.process if test else cause.process
    if process is None or match.kind.is_machine:
        return Reproduction()
    runner = test.runner if test else process.runner
    job = job_command(match, process, runner, cause.line, in_test=test is not None)
    selections = _selections(match, process, test)
    if test and test.passed_in:
        selections = [*(replace(each, repeat=FLAKY_RUNS) for each in selections), *selections]
    outer = process.outer_test
    if outer and outer is not test and not job.is_whole:
        result = _through_outer_test(match, outer, runner, selections[0])
    elif not test and not job.invocation.program:
        return Reproduction()
    elif runner and runner.select and job.is_runners:
        result = _narrowed(match, job, runner, selections)
    else:
        result = Reproduction() if test else _printed(match, job, job.invocation)
    return replace(result, invocation=_shown(job.invocation) or result.invocation)


def _narrowed(
    match: ErrorMatch, job: JobCommand, runner: TestRunner, selections: list[Selection]
) -> Reproduction:
    """Give the first selection that the runner can make, and that can be pasted."""
    for attempt in job.attempts():
        for selection in selections:
            chosen = runner.select and runner.select(attempt.invocation, selection)
            printed = chosen and _printed(match, attempt, chosen, runner, selection)
            if printed and printed.command:
                return printed
    return Reproduction()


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
    match: ErrorMatch, outer: TestExecution, runner: TestRunner | None, selection: Selection
) -> Reproduction:
    """Run a program through the runner that started it, which knows its flags and variables."""
    job = job_command(match, outer.process, outer.runner, outer.line, in_test=True)
    result = Reproduction()
    if runner and runner.variables and not _names_a_secret(selection):
        environment = (*job.invocation.environment, *runner.variables(selection))
        within = replace(job, invocation=replace(job.invocation, environment=environment))
        result = _narrowed(match, within, outer.runner, [Selection(tests=(outer.name,))])
        note = " ".join(filter(None, (result.note, *_about(selection))))
        result = replace(result, note=note or None)
    if not result.command:
        result = _narrowed(match, job, outer.runner, [Selection(tests=(outer.name,))])
    return replace(result, invocation=_shown(job.invocation))


def _names_a_secret(selection: Selection) -> bool:
    """Check the names by themselves, since a runner's escapes could hide a secret in one."""
    names = selection.tests[-1:] if selection.with_earlier else selection.tests
    return any(redact(name) != name for name in names)


def _printed(
    match: ErrorMatch,
    job: JobCommand,
    chosen: Invocation,
    runner: TestRunner | None = None,
    selection: Selection = _ALL,
) -> Reproduction:
    """Write a command, unless it could not be pasted as it is shown."""
    indirect = bool(runner and runner.runs_programs)
    chosen = from_checkout(under_tool(chosen, match, indirect=indirect))
    command = command_line(chosen)
    if UNKNOWN in command or not command.isprintable() or len(command) > MAX_COMMAND:
        return Reproduction()
    if redact(command) != command or _names_a_secret(selection):
        return Reproduction()
    notes = {
        _SET_PROGRAM: chosen.program is None,
        _FIND_PROGRAM: job.lacks_folder,
        _ADD_FLAGS: job.lacks_flags and not job.lacks_folder and chosen.program is not None,
        _ADD_SECRET: REDACTED in command,
    }
    note = " ".join([*(text for text, applies in notes.items() if applies), *_about(selection)])
    return Reproduction(command=command, note=note or None)


def _about(selection: Selection) -> list[str]:
    earlier = len(selection.tests) > 1 or bool(selection.tests and selection.with_earlier)
    return [_EARLIER] * earlier + [_REPEATS] * (selection.repeat > 1)


def _shown(invocation: Invocation) -> Invocation | None:
    """Give the job's own invocation, if it is known and fit to store."""
    line = command_line(invocation)
    fit = line.isprintable() and len(line) <= MAX_COMMAND
    return invocation if invocation.program and fit else None
