"""Reads the death of a process, as a shell, MPI, the C++ runtime or Python reports it."""

import re
from dataclasses import replace

from bot.logs.fingerprints import masked
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.mentions import only_mentions
from bot.logs.parsers.debuggers import FATAL_SIGNAL, crash, handler_stack
from bot.logs.scanner import rule
from bot.logs.tracebacks import innermost, python_frame
from bot.models.findings import Kind
from bot.models.paths import base_name

MAX_THREADS = 1000
"""At most this many lines of other threads' stacks come before the thread that crashed."""

_SIGNALS = {
    "Segmentation fault": "SIGSEGV", "Abort": "SIGABRT", "Bus error": "SIGBUS",
    "Illegal instruction": "SIGILL", "Floating point exception": "SIGFPE",
    "Floating-point exception": "SIGFPE", "access violation": "SIGSEGV",
    "segmentation fault": "SIGSEGV", "EXC_BAD_ACCESS": "SIGSEGV",
}  # fmt: skip
_NUMBERS = {"4": "SIGILL", "6": "SIGABRT", "7": "SIGBUS", "8": "SIGFPE", "11": "SIGSEGV"}
_WORDS = "|".join(_SIGNALS)
_SIGNAL = regex(rf"{_WORDS}|{FATAL_SIGNAL}")
_DIED = regex(
    rf"(?:^|\d |: |\*\*\* |\] |\.|%|= |task\(s\) )(?:{_WORDS})(?:ed| trap)?(?:: \d+)?"
    r"(?:$| {2,}(?:\(core dumped\) )?(?P<program>\S+)| \((?:cor|\d|Add|sig)|: (?:addr|inval|Sent))"
    rf"|(?:{_WORDS})(?:ed)? +\(core dumped\)|monitored command dumped core|= EXC_BAD_ACCESS"
    r"|(?:exited on|[Cc]aught|by|with|got|[Rr]eceived|due to|\() ?[Ss]ignal(?::| number)?"
    r" (?P<number>4|6|7|8|11)\b"
    rf"|(?:[Ss]ignal:?|with|by|[Rr]eceived|\*\*\*|#|\):) +[<(]?(?:Signals\.)?{FATAL_SIGNAL}"
    rf"|^{FATAL_SIGNAL}(?:$|: [a-z])|Signal \d+ \({FATAL_SIGNAL}"
    r"|(?:exit|return) ?code ?[:=]? -(?P<code>4|6|7|8|11)\b"
)
_LAUNCHERS = ("env", "timeout", "time", "nice", "stdbuf", "numactl", "mpirun", "mpiexec", "srun")
_IN_DUMP = ("File ", "<no", "...", "Python run", "Garbage-collecting")
_INTERPRETER = regex(r"(?:python|pytest|julia|node|java|ruby|perl|(?:ba)?sh|Rscript)[\d.]*$")
_HOST_ASSERT = regex(r"(?:^|\s)([^\s:]++):(\d{1,9}):?(?: (.*):)? Assertion [`'](.*)' failed")


@rule("Fatal Python error: ", "Windows fatal exception: ")
def faulthandler(job: ParsedJob, line: Line) -> bool:
    """Read Python's crash dump. It shows only the callers, so the test identifies the bug."""
    frames = _crashed_thread(line)
    found = _SIGNAL.search(line.text)
    text = line.text[max(line.text.find("Fatal Python error"), 0) :]
    tests = [frame for frame in frames if frame.symbol.startswith("test")]
    where = innermost(frames[::-1] if not tests else frames[: frames.index(tests[0]) + 1][::-1])
    where = where if not tests or where.own else tests[0]
    name = _SIGNALS.get(found[0], found[0]) if found else "fatal error"
    shown = dict.fromkeys([*frames[:4], *tests[:1]])
    match = where.locate(crash(name, "\n".join([text, *(f"  from {frame}" for frame in shown)])))
    if where.function and where.function.isidentifier():
        title = f"{match.title} in {where.function}"
        match = replace(match, title=title, without_test=(("frame", where.function),))
    job.record(line, match, raised=True)
    return True


def _crashed_thread(header: Line) -> list[Frame]:
    """Return the frames of the current thread, innermost first.

    If a thread that Python does not know crashed, the main thread, which comes last, stands for it.
    """
    frames: list[Frame] = []
    current = False
    for line in header.following(MAX_THREADS):
        if frame := python_frame(line.text):
            frames.append(frame)
        elif line.text.startswith(("Current thread", "Thread 0x", "Stack (most")) and not current:
            frames, current = [], line.text.startswith("Current")
        elif line.text and (frames or not current) and not line.text.startswith(_IN_DUMP):
            break
    return frames


@rule("terminate called ", "what():", "terminating with uncaught", "terminating due to uncaught")
def uncaught(job: ParsedJob, line: Line) -> bool:
    if only_mentions(job, line):
        return False
    job.record(line, thrown(line), raised=True)
    return True


def thrown(line: Line) -> ErrorMatch:
    """Describe the C++ exception that a line reports."""
    has_message = "what():" in line.text or "terminating" in line.text
    message = line.text.partition("what():")[2].strip() or line.text
    said = re.sub(r"^.*?uncaught exception of type \S+: ", "", message)
    return ErrorMatch(
        kind=Kind.CRASH,
        title=f"Uncaught exception: {said}" if has_message else "Uncaught exception",
        identity=(("message", masked(message)),),
        keyed_by_test=True,
        strength=Strength.ERROR if has_message else Strength.SECONDARY,
        excerpt=message,
        advice="An exception left main, a destructor or a thread. gdb's `catch throw` finds it.",
    )


@rule(" Assertion `", " Assertion '")
def host_assert(job: ParsedJob, line: Line) -> bool:
    found = _HOST_ASSERT.search(line.text)
    if not found or only_mentions(job, line):
        return False
    where = Frame(found[3] or "", found[1], int(found[2]))
    match = ErrorMatch(
        kind=Kind.CRASH,
        title=f"Failed assert in {where.function or base_name(found[1])}",
        identity=(("function", where.identity), ("condition", masked(found[4]))),
        excerpt=f"Assertion `{found[4]}` failed\n  at {where}",
        advice="Host code broke this condition and aborted. Check what its caller passes.",
    )
    job.record(line, where.locate(match), raised=True)
    return True


@rule(
    "Segmentation fault", "Aborted", "Abort trap", "Bus error", "Illegal instruction",
    "Floating point exception", "SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", " signal 11",
    " signal 6", " signal 4", " signal 7", " signal 8", "code: -", "code -", "code  : -",
    "segmentation fault", "EXC_BAD_ACCESS", "signal number ", "command dumped core", "code = -",
)  # fmt: skip
def signal(job: ParsedJob, line: Line) -> bool:
    found = _DIED.search(line.text)
    if not found or only_mentions(job, line):
        return False
    named = _SIGNAL.search(line.text)
    number = found["number"] or found["code"]
    name = _NUMBERS[number] if number else _SIGNALS.get(named[0], named[0]) if named else "signal"
    program = found["program"] if "/" in (found["program"] or "") else None
    # An abort is secondary, because the program has usually printed its reason.
    strength = Strength.SECONDARY if name == "SIGABRT" else Strength.ERROR
    frames = handler_stack(line) if re.search(r"Caught signal|Signal: ", line.text) else ()
    match = replace(crash(name, line.text, frames), strength=strength, program=program)
    if found["program"] and (died := _program_name(line.text[found.start("program") :])):
        title = match.title if match.function else f"{match.title} in {died}"
        match = replace(match, title=title, without_test=(("program", died),))
    job.record(line, match)
    return True


def _program_name(command: str) -> str:
    """Name the program of a command that a shell quotes. An interpreter's has its script too."""
    words = [base_name(word.strip("\"'/")) for word in command.split()]
    names = [word for word in words if re.fullmatch(r"[A-Za-z_][\w.+:-]*", word)]
    names = [name for name in names if name not in _LAUNCHERS]
    scripts = next((n for n, name in enumerate(names) if not _INTERPRETER.match(name)), len(names))
    return masked(" ".join(names[: scripts + 1]))
