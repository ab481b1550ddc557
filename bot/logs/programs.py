"""Decides which program a process ran, and with which of the commands that the log shows."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from bot.logs.causes import Cause
from bot.logs.job import ParsedJob
from bot.logs.matches import ErrorMatch
from bot.logs.records import Process
from bot.logs.runners.base import TestRunner
from bot.logs.runners.options import has, option_name
from bot.logs.shell.echoes import Launch
from bot.logs.shell.words import is_executable, is_python, without_secrets
from bot.models.findings import Kind, TestOutcome
from bot.models.invocations import UNKNOWN, Invocation
from bot.models.paths import base_name


@dataclass(frozen=True)
class JobCommand:
    """How the job started a process, and what the log leaves out of that."""

    invocation: Invocation
    is_runners: bool = True
    """The test runner can select tests in this invocation."""
    lacks_folder: bool = False
    lacks_flags: bool = False

    @property
    def is_whole(self) -> bool:
        return bool(self.invocation.program) and not (self.lacks_folder or self.lacks_flags)

    def attempts(self) -> Iterator["JobCommand"]:
        """Yield this command, and then one without the words that the log does not show."""
        yield self
        invocation = self.invocation
        wrappers = tuple(each for each in invocation.wrappers if UNKNOWN not in "".join(each))
        arguments = invocation.arguments
        if UNKNOWN in "".join(arguments):
            options = (word for word in arguments if word.startswith("-") and "=" in word)
            arguments = tuple(word for word in options if UNKNOWN not in word)
        bare = replace(invocation, arguments=arguments, wrappers=wrappers)
        if bare != invocation:
            yield replace(self, invocation=bare, lacks_flags=True)


def job_command(
    match: ErrorMatch, process: Process, runner: TestRunner | None, line: int, *, in_test: bool
) -> JobCommand:
    """Find the command behind an error, with no secret. Its `program` is None if none is shown."""
    job = _find(match, process, runner, line, in_test=in_test)
    return replace(job, invocation=without_secrets(job.invocation))


def _find(
    match: ErrorMatch, process: Process, runner: TestRunner | None, line: int, *, in_test: bool
) -> JobCommand:
    launch = process.launch or Launch()
    if not in_test:
        if not match.kind.is_from_a_run:
            return JobCommand(Invocation())
        later = process.launch_at(line)
        if later and later is not process.launch:  # The shell had gone on to another command.
            job = _outside_tests(match, later)
            return replace(job, is_runners=False)
    if runner is None:
        return _outside_tests(match, launch)
    if runner.is_command:
        own = set(filter(runner.is_command, launch.commands))
        job = _found(own.pop()) if len(own) == 1 else JobCommand(Invocation())
    else:
        job = _compiled(launch, match.program)
    return replace(job, invocation=_with_settings(job.invocation, process.settings))


def _outside_tests(match: ErrorMatch, launch: Launch) -> JobCommand:
    job = _compiled(launch, match.program)
    # Scripts run Python for many small chores, so only a GPU's fault is put down to the last one.
    on_gpu = match.kind.is_defect and match.kind is not Kind.CRASH
    if job.invocation.program is None and on_gpu and len(launch.commands) == 1:
        (command,) = launch.commands
        if is_python(command) and "-c" not in command.arguments:
            return _found(command)
    return job


def _compiled(launch: Launch, in_backtrace: str | None) -> JobCommand:
    """Find the command of a compiled program. A backtrace or a loop may give only its name."""
    name = launch.name or in_backtrace
    if in_backtrace and base_name(in_backtrace) != base_name(name or ""):
        name = in_backtrace
    if name is None:
        command = launch.executable
        return _found(command) if command else JobCommand(Invocation())
    base = base_name(name)
    own = {each for each in launch.commands if each.name == base}
    if len(own) == 1:
        return _found(own.pop())
    if not is_executable(f"./{base}"):
        return JobCommand(Invocation())
    looped = [each for each in launch.commands if (each.program or "").endswith(f"/{UNKNOWN}")]
    command = looped[0] if len(looped) == 1 else Invocation()
    folder = posixpath.dirname(name) or posixpath.dirname(command.program or "")
    known = bool(folder) and UNKNOWN not in folder
    program = posixpath.join(folder if known else ".", base)
    directory = command.directory if known else None
    job = _found(replace(command, program=program, directory=directory))
    return replace(job, lacks_folder=not known, lacks_flags=job.lacks_flags or not looped)


def _found(command: Invocation) -> JobCommand:
    settings = tuple(each for each in command.environment if UNKNOWN not in each[1])
    lacks_flags = settings != command.environment or UNKNOWN in "".join(command.arguments)
    directory = None if UNKNOWN in (command.directory or "") else command.directory
    program = command.program or ""
    lacks_folder = UNKNOWN in program
    program = f"./{command.name}" if lacks_folder else program
    invocation = replace(command, program=program, environment=settings, directory=directory)
    return JobCommand(invocation, lacks_folder=lacks_folder, lacks_flags=lacks_flags)


def _with_settings(invocation: Invocation, settings: Invocation | None) -> Invocation:
    """Add what the runner's own output says of how it was started."""
    if settings is None:
        return invocation
    more = (word for word in settings.arguments if not has(invocation.arguments, option_name(word)))
    return replace(
        invocation,
        arguments=(*invocation.arguments, *more),
        environment=tuple((dict(invocation.environment) | dict(settings.environment)).items()),
        directory=settings.directory or invocation.directory,
    )


def programs_with(cause: Cause, job: ParsedJob) -> list[str]:
    """Name each program that showed a cause. One that only CTest names goes by its test's name."""
    match = cause.match
    if cause.process is None or not match.kind.is_from_a_run:
        return []
    # Such a report is one cause for each test, so its other processes belong to other causes.
    reported = {} if match.per_test else job.reported_in.get(match.key, {})
    names = [_name(process, in_backtrace) for process, in_backtrace in reported.items()]
    for test in cause.failed or filter(None, [cause.test]):
        if test.runner.runs_programs:
            names.append("" if reported else test.name)
        elif test.process not in reported and not test.runner.is_command:
            names.append(_name(test.process, match.program if test is cause.test else None))
    if not cause.test and not reported:
        own = job_command(match, cause.process, None, cause.line, in_test=False).invocation
        names.append(own.name if is_executable(own.program or "") else "")
    return list(dict.fromkeys(filter(None, names)))


def finished_programs(job: ParsedJob, causes: Iterable[Cause]) -> list[str]:
    """Name each program that ran to its end every time, as `programs_with` would name it."""
    in_backtraces: dict[Process, dict[str | None, None]] = {}
    for reported in job.reported_in.values():
        for process, program in reported.items():
            in_backtraces.setdefault(process, {})[program] = None
    for cause in causes:
        if cause.process and cause.match.program:
            in_backtraces.setdefault(cause.process, {})[cause.match.program] = None
    finished: dict[str, bool] = {}
    for process in job.listings.processes:
        # Catch2 and Boost.Test catch a fatal signal, and still print their totals.
        crashed = any(test.outcome is TestOutcome.CRASHED for test in process.failed.values())
        for program in (None, *in_backtraces.get(process, ())):
            name = _name(process, program)
            finished[name] = process.finished and not crashed and finished.get(name, True)
    names = dict.fromkeys([*finished, *job.listings.passed_programs])
    return [name for name in names if name and finished.get(name, True)]


def _name(process: Process, in_backtrace: str | None) -> str:
    if program := in_backtrace or process.program:
        return base_name(program)
    outer = process.outer_test
    # CMake can register each of a program's tests by itself, under the test's own name.
    return outer.name if outer and not any(name in outer.name for name in process.ran[:1]) else ""
