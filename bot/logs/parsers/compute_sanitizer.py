"""compute-sanitizer and cuda-memcheck, in their old and new layouts."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from bot.logs import device_reports, failures, gpu_errors
from bot.logs.frames import Frame, first_own
from bot.logs.job import MAX_RUNNING, ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import UNKNOWN, ErrorMatch, Strength
from bot.logs.parsers.gpu_runtime import assert_match
from bot.logs.parsers.sanitizer_bodies import MARK, Body, mark_above_body, read_body
from bot.logs.records import LoggedError, Process
from bot.logs.scanner import rule
from bot.logs.shell.echoes import Launch
from bot.logs.shell.scripts import commands_in
from bot.models import invocations
from bot.models.findings import GPU_TOOLS, Kind
from bot.models.paths import base_name

MAX_BACKTRACE = 40
"""A report's backtrace reaches the test's own program within this many lines."""

_API = regex(r"Program hit (?:error )?(\w+)(?:.* call to (\w+))?")
_HEADER = regex(
    r"(?:Invalid|Uninitialized) __|Host API memory|Barrier error|Leaked \d|Unused memory in"
    r"|Race reported|Potential \w+ hazard"
)
"""These headers are recognised under any `--prefix`."""
_HAZARD = regex(r"(?:\w{4,7}: ?)?(?:\(.{0,40}\) )?(?:Race reported|Potential \w+ hazard)")
_FAULT = regex(
    r"(?:Warp |Lane |User |Error: |Potential )*"
    r"(?:Invalid (?:__|PC|managed|address space|program)|Uninitialized __"
    r"|Host API memory access|Barrier error|Out.of.range|Misaligned|Illegal|Hardware stack"
    r"|Stack overflow|Malloc/Free error|Use-(?:after-free|before-alloc)|Warpgroup|Cluster target"
    r"|Fatal UVM)",
    re.IGNORECASE,
)
_NO_EXCEPTION = ("warp assert", "leaked", "program", "malloc/free warning")
_SUMMARIES = {
    "RACECHECK": ErrorMatch(kind=Kind.RACE, title="Shared-memory race"),
    "LEAK": ErrorMatch(kind=Kind.LEAK, title="Leaked device memory"),
}
"""A summary line stands for these errors when the log does not hold the reports themselves."""
_BARE_COMMAND = regex(r"\S*compute-sanitizer -")
_STOPPED = regex(r"= (?:Target application returned an error|Error: process didn't terminate)")
_TOOL = regex(r"--tool[= \"]+(\w+check)")


@rule("Program hit ")
def api_call(job: ParsedJob, line: Line) -> bool:
    start = line.text.find("Program hit ")
    before, header = line.text[:start], line.text[start:]
    mark = MARK if before.endswith("= ") else mark_above_body(line, before)
    call = _read_call(header)
    if call is None or (mark is None and before):
        return False
    spelled, name, noise = call
    if noise:
        job.record(line, noise)
        return True
    process = _reported_on(job, line)
    last = process.last_report
    if last and last.match.error == spelled and (last.match.is_sticky or "LastError" in name):
        _repeat(job, line, process, last)
    elif not (last and _repeats_driver_error(last.match.error, spelled)):
        match = device_reports.api_error(spelled, name, header, read_body(line, mark or "").host)
        match = _demote_if_context_lost(match, process)
        process.last_report = job.record(line, match, raised=True, process=process)
    return True


def _reported_on(job: ParsedJob, line: Line) -> Process:
    """Return the process that a report is about.

    A sanitizer that runs a runner such as CTest prints past it, so its reports lack the prefix of
    the running test. With several running, only a backtrace can tell which program it is about.
    """
    sanitizer = job.sanitizers.get(line.stream)
    if sanitizer is None or sanitizer.outer_test or job.processes.get(line.stream) is sanitizer:
        return job.process(line.stream)
    running = [
        each for each in job.processes.values() if each.outer_test and not each.outer_test.outcome
    ]
    if not running:
        return job.process(line.stream)
    if len(running) > 1:
        body = takewhile(lambda each: each.text != MARK, line.following(MAX_BACKTRACE))
        modules = {each.whole.rpartition(" in ")[2] for each in body}
        running = [each for each in running if _program_of(each) in modules]
    return running[0] if len(running) == 1 else sanitizer


def _program_of(process: Process) -> str | None:
    """CTest hides a test's command unless it is verbose, but the two often have one name."""
    if process.program:
        return base_name(process.program)
    return process.outer_test.name if process.outer_test else None


@lru_cache(maxsize=256)
def _read_call(header: str) -> tuple[str, str, ErrorMatch | None] | None:
    """Return the error, the call, and a match if it is harmless, so its stack need not be read."""
    found = _API.match(header)
    if not found:
        return None
    spelled, call = found[1], found[2] or "an API call"
    if spelled.isdecimal():
        spelled = device_reports.name_of(int(spelled[:9]))
    elif spelled.islower() and (error := gpu_errors.by_message(header)):
        spelled = f"cudaError{error.name}"
    return spelled, call, device_reports.harmless(spelled, call, header)


def _repeats_driver_error(earlier: str | None, spelled: str) -> bool:
    """Whether a runtime error repeats the driver's, as with `--report-api-errors all`."""
    if not (earlier and earlier.startswith("CUDA_ERROR") and spelled.startswith("cudaError")):
        return False
    return gpu_errors.by_name(earlier) == gpu_errors.by_name(spelled)


def _demote_if_context_lost(match: ErrorMatch, process: Process) -> ErrorMatch:
    """Make an API error or a leak secondary if it only follows from a lost GPU context."""
    # Some releases end a faulty kernel with cudaErrorUnknown, which is not otherwise sticky.
    lost = process.context_lost or (process.fault and "unknown" in (match.error or "").lower())
    follows = lost and match.kind in (Kind.API_ERROR, Kind.LEAK)
    return match.as_secondary() if follows else match


def _repeat(job: ParsedJob, line: Line, process: Process, last: LoggedError) -> None:
    """Handle an error that comes back, because it is sticky or `cudaGetLastError` returned it."""
    if last.match.is_sticky:
        job.record(line, last.match, raised=True, process=process)
    elif last.test and not last.match.library:
        last.match = replace(last.match, strength=Strength.ERROR)  # The program checked for it.


@rule(
    "= Invalid ", "Invalid __", "Uninitialized __", "Host API memory", "Barrier error", "Leaked ",
    "Race reported between", " hazard detected", "= Warp", "= Out-of-range", "= Misaligned",
    "= Illegal ", "= Hardware ", "= Lane ", "= Stack overflow", "= User Stack", "= Malloc/Free",
    "= Use-after-free", "Potential invalid __", "= Use-before-alloc", "= Cluster ", "= Fatal UVM",
    "Unused memory in",
)  # fmt: skip
def report(job: ParsedJob, line: Line) -> bool:
    _, mark, header = line.whole.partition(f"{MARK} ")
    if header.lstrip().startswith(("at ", "Host Frame", "Device Frame")):
        return False
    if not mark:
        found = _HEADER.search(line.text)
        if not found:
            return False
        before = re.sub(r"(?i)(?:error|warn\w*):.*", "", line.text[: found.start()])
        changed = mark_above_body(line, before)
        if changed is None and before:
            return False
        mark, header = changed or "", line.whole[line.whole.find(found[0]) :]
    process = _reported_on(job, line)
    if match := _match(process, line, header.strip(), mark.strip()):
        job.step.did_work = True
        job.tools[match.tool or "memcheck"] = None
        process.last_report = job.record(line, match, raised=True, process=process)
    return True


@rule("=     at ", "========= at ")
def other_report(job: ParsedJob, line: Line) -> bool:
    """Read a report with an unknown or missing header, by the `at` line under the header."""
    above = line.above
    header = above.whole.partition(f"{MARK} ")[2] if above else ""
    process = _reported_on(job, line)
    if process.fault is not None:  # A device assert ends in a trap, which is no new fault.
        return False
    if not header and process.last_report is None:  # The log begins mid-report.
        body = read_body(line, first=line.whole.partition(MARK)[2].strip())
        cut = above.text if above and _FAULT.match(above.text) else ""
        if cut or re.search("out of bounds|misaligned", " ".join(body.details)):
            job.record(line, _fault(cut or "Invalid access", body), process=process)
        return True
    known = _FAULT.match(header) or header.lower().startswith(_NO_EXCEPTION)
    if above is None or known or not header[:1].isalpha() or _HAZARD.match(header):
        return False
    job.record(line, _fault(header, read_body(above)), process=process)
    return True


def _fault(header: str, body: Body) -> ErrorMatch:
    match = device_reports.fault(header, body.details, body.device, body.host)
    return replace(match, callers=tuple(frame.symbol for frame in body.host))


def _match(process: Process, line: Line, header: str, mark: str) -> ErrorMatch | None:
    if header.startswith("Unused memory"):
        return device_reports.unused(header, read_body(line, mark).host)
    if header.startswith("Leaked "):
        match = device_reports.leak(header, read_body(line, mark).host)
        return _demote_if_context_lost(match, process)
    if _HAZARD.match(header):
        body = read_body(line, mark, header)
        match = device_reports.race(body.accesses, body.host)
        # `--racecheck-report all` sums its hazards up again, this time with no backtrace.
        last = process.last_report
        same = last and last.kind is Kind.RACE and set(match.sites) & last.sites
        if last and same and match.keyed_by_test and last.test is process.current:
            return last.match
        return match
    if header.lower().startswith("warp assert"):
        already_reported = process.fault and process.fault.kind is Kind.DEVICE_ASSERT
        body = read_body(line, mark)
        where = first_own([*body.device, *body.host]) or Frame()
        return None if already_reported else assert_match("", where)
    if _FAULT.match(header):
        body = read_body(line, mark)
        # Every thread of a kernel reports the same fault, with only its address changed.
        stack = (header, body.device, body.host)
        if process.last_fault is None or process.last_fault[0] != stack:
            process.last_fault = stack, _fault(header, body)
        return process.last_fault[1]
    return None


@rule("= COMPUTE-SANITIZER", "= CUDA-MEMCHECK")
def banner(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    if process.current is None:  # cuda-memcheck prints this late, at the first CUDA call.
        process = job.launch(line.stream)
    commands = (each.whole for each in line.preceding(6) if "compute-sanitizer" in each.text)
    command = next(commands, "")
    if _BARE_COMMAND.match(command) and (printed := commands_in(command, {})):
        process.launch = Launch(printed)  # A script printed the command with no mark before it.
    named = _TOOL.search(command)
    tools = (named[1],) if named else _launched_tools(process)
    process.tool_named = len(tools) == 1
    process.tool = tools[0] if process.tool_named else "memcheck"
    if len(job.sanitizers) < MAX_RUNNING:
        job.sanitizers[line.stream] = process
    return True


def _launched_tools(process: Process) -> tuple[str, ...]:
    """Return the tools that a process may be under, by the command or script that started it."""
    tools: dict[str, None] = {}
    for wrapper in (each for command in process.commands for each in command.wrappers):
        if wrapper[0] in ("compute-sanitizer", "cuda-memcheck"):
            words = " ".join(wrapper)
            named = _TOOL.search(words)
            if not named and ("--tool" in words or invocations.UNKNOWN in words):
                return GPU_TOOLS
            tools[named[1] if named else "memcheck"] = None
    return tuple(tools) or GPU_TOOLS


@rule(
    "= ERROR SUMMARY: ", "= RACECHECK SUMMARY: ", "= LEAK SUMMARY: ",
    "Target application terminated before",
    "= Error: No attachable", "= Internal Sanitizer Error", "= Error: Device not supported",
    "= Error: Failed to initialize", "= No CUDA-MEMCHECK results",
)  # fmt: skip
def summary(job: ParsedJob, line: Line) -> bool:
    text = line.text.partition(f"{MARK} ")[2]
    process = job.process(line.stream)
    # The sanitizer's own process has ended if it ran CTest, or a script with several programs.
    sanitizer = process if process.tool else job.sanitizers.get(line.stream, process)
    if not text.startswith("LEAK"):
        job.sanitizers.pop(line.stream, None)
    numbers = [int(number[:12]) for number in re.findall(r"\d+", text)]
    if "SUMMARY" not in text:
        process.tool = None
        job.mark_partial(
            "A sanitizer run checked nothing: it could not attach, or CUDA was never used."
        )
    elif "not printed" in text or (text.startswith("RACE") and _hides_hazards(numbers)):
        job.mark_partial(
            "A sanitizer stopped at its print limit. --print-limit 0 shows every report."
        )
    if "SUMMARY" in text and any(numbers[:1]) and not (process.last_report or job.errors):
        match = _SUMMARIES.get(text.partition(" ")[0], UNKNOWN)
        job.record(line, replace(match, excerpt=text).as_secondary())
    if text.startswith("RACECHECK"):
        job.tools["racecheck"] = None
    elif text.startswith("LEAK") and sanitizer.tool:  # Only memcheck looks for leaks.
        sanitizer.tool_named = True
    elif text.startswith("ERROR") and sanitizer.tool:
        is_clean = not any(numbers[:1])
        if sanitizer.tool_named or not (is_clean or job.tools):
            job.tools[sanitizer.tool] = None
        elif is_clean:
            job.possible_tools.update(dict.fromkeys(_launched_tools(sanitizer)))
    if "SUMMARY" in text and process.tool and process.runner is None:
        # With no runner to count its tests, a program that exits with an error may have given up.
        process.finished |= not any(_STOPPED.search(each.text) for each in line.preceding(4))
    process.used = True
    return bool(text)


@rule("= Error: process didn't terminate successfully")
def died(job: ParsedJob, line: Line) -> bool:
    job.record(line, failures.crash(excerpt=line.text).as_secondary())
    return True


@rule("= Target application doesn't exist")
def no_program(job: ParsedJob, line: Line) -> bool:
    job.record(line, ErrorMatch(kind=Kind.DEPENDENCY, title="Missing program", excerpt=line.text))
    return True


def _hides_hazards(numbers: list[int]) -> bool:
    """Whether hazards went unprinted, as in `3 hazards displayed (60 errors, 0 warnings)`."""
    return bool(numbers) and numbers[0] < sum(numbers[1:])
