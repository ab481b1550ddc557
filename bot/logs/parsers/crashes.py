"""A process that died: as gdb, cuda-gdb, a shell, MPI, the C++ runtime or Python tells it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.logs import device_reports
from bot.logs.clues import Clue, Strength
from bot.logs.context import only_mentions
from bot.logs.fingerprints import base_name, masked
from bot.logs.frames import Frame, backtrace, culprit, identity_of
from bot.logs.job import Job
from bot.logs.lines import Line
from bot.logs.scanner import rule
from bot.logs.tracebacks import innermost, python_frame
from bot.models.findings import Kind

MAX_BACKTRACE = 200
MAX_THREADS = 1000
"""Lines of other threads' stacks before the one that crashed."""

_SIGNALS = {
    "Segmentation fault": "SIGSEGV", "Abort": "SIGABRT", "Bus error": "SIGBUS",
    "Illegal instruction": "SIGILL", "Floating point exception": "SIGFPE",
    "Floating-point exception": "SIGFPE", "access violation": "SIGSEGV",
}  # fmt: skip
_NUMBERS = {"4": "SIGILL", "6": "SIGABRT", "7": "SIGBUS", "8": "SIGFPE", "11": "SIGSEGV"}
_WORDS = "|".join(_SIGNALS)
_SIGNAL = re.compile(rf"{_WORDS}|SIG(?:SEGV|ABRT|BUS|ILL|FPE)\b")
_DIED = re.compile(
    rf"(?:^|\d |: |\*\*\* |\] |Signal: )(?:{_WORDS})(?:ed| trap)?(?:: \d+)?"
    r"(?:$| {2,}(?:\(core dumped\) )?(?P<program>\S+)| \((?:core|\d|Address)|: (?:addr|inval|Sent))"
    r"|(?:exited on|[Cc]aught|killed by|with|got|by|received) signal:? (?P<number>4|6|7|8|11)\b"
    r"|(?:signal|with|by|[Rr]eceived|\*\*\*|#) +[<(]?(?:Signals\.)?SIG(?:SEGV|ABRT|BUS|ILL|FPE)\b"
    r"|Signal \d+ \(SIG(?:SEGV|ABRT|BUS|ILL|FPE)\)|exit ?code ?:? -(?P<code>4|6|7|8|11)\b"
)
_GDB_FRAME = re.compile(r"(?:#\d++ ++)?(?:0x[0-9a-f]++ in )?(.+)")
_GDB_PLACE = re.compile(r"(?:^| )(?:at (\S++(?<=\d))|from (\S++))$")
_HOST_ASSERT = re.compile(r"(?:^|\s)([^\s:]++):(\d{1,9}): (.*): Assertion [`'](.*)' failed")


def crash(signal: str, text: str, frames: Sequence[Frame] = ()) -> Clue:
    where = culprit(frames)
    return Clue(
        kind=Kind.CRASH,
        title=f"Crash ({signal})" + (f" in {where.function}" if where.own else ""),
        identity=(("signal", signal), *(identity_of(where) if where.own else ())),
        by_test=not where.own,
        function=where.function,
        file=where.file,
        line=where.line,
        excerpt="\n".join([text, *backtrace(frames)]),
        advice="Check the pointers and lifetimes in this frame." if where.own else None,
    )


@rule("received signal ", "terminated with signal ", "CUDA Exception: ")
def debugger(job: Job, line: Line) -> bool:
    found = re.search(
        r"with signal (\w+), (.+)|received signal (\w+), (.+)|^CUDA Exception: (.+)", line.text
    )
    if not found:
        return False
    signal, words = found[1] or found[3] or "CUDA_EXCEPTION", found[2] or found[4] or found[5]
    if found[5] and any("received signal" in each.text for each in line.following(6)):
        return True
    if signal.startswith("CUDA_EXCEPTION"):
        clue = device_reports.fault(words.rstrip("."), (), _backtrace(line), ())
        job.see(line, replace(clue, kind=Kind.DEVICE_ASSERT) if "Assert" in words else clue)
    elif _SIGNAL.match(signal):
        job.see(line, crash(signal, line.text, _backtrace(line)), raised=True)
    else:
        return False
    return True


def _backtrace(header: Line) -> list[Frame]:
    """The numbered frames; without `bt`, the one frame that gdb prints as it stops."""
    numbered: list[str] = []
    stopped = ""
    for n, line in enumerate(header.following(MAX_BACKTRACE)):
        if re.match(r"#\d+ ", line.text):
            if numbered and line.text.startswith("#0 "):
                break
            numbered.append(line.whole)
        elif numbered and (line.indented or line.text.startswith((",", "at "))):
            numbered[-1] += f" {line.whole}"
        elif numbered or n > 20:
            break
        elif not stopped and re.match(r"0x[0-9a-f]+ in |[\w:]+(?:<.*>)? \(.*\) at ", line.text):
            stopped = line.whole
    return [_gdb_frame(text) for text in numbered or filter(None, [stopped])]


def _gdb_frame(text: str) -> Frame:
    place = _GDB_PLACE.search(text)
    found = _GDB_FRAME.match(text[: place.start()] if place else text)
    symbol = found[1] if found else ""
    if place and place[1]:
        file, _, number = place[1].rpartition(":")
        return Frame(symbol, file, int(number[:9]) if number.isdecimal() else None)
    return Frame(symbol, module=place[2] if place else None)


@rule("Fatal Python error: ", "Windows fatal exception: ")
def faulthandler(job: Job, line: Line) -> bool:
    """Python's frames show only who called the code that crashed, so the test is the identity."""
    frames: list[Frame] = []
    for each in line.following(MAX_THREADS):
        if each.text.startswith("Current thread"):
            frames = []
            for inner in each.following(MAX_BACKTRACE):
                if frame := python_frame(inner.text):
                    frames.append(frame)
                elif frames and inner.text:
                    break
            break
        if each.text and not each.text.startswith(
            ("File ", "Thread 0x", "<no", "...", "Python run")
        ):
            break
    found = _SIGNAL.search(line.text)
    text = line.text[max(line.text.find("Fatal Python error"), 0) :]
    tests = [frame for frame in frames if frame.symbol.startswith("test")]
    where = innermost(frames[::-1] if not tests else frames[: frames.index(tests[0]) + 1][::-1])
    where = where if not tests or where.own else tests[0]
    clue = replace(
        crash(_SIGNALS.get(found[0], found[0]) if found else "fatal error", text),
        function=where.function,
        file=where.file,
        line=where.line,
        excerpt="\n".join([text, *(f"  from {frame}" for frame in frames[:4])]),
    )
    job.see(line, clue, raised=True)
    return True


@rule("terminate called ", "what():", "terminating with uncaught", "terminating due to uncaught")
def uncaught(job: Job, line: Line) -> bool:
    if only_mentions(job, line):
        return False
    told = "what():" in line.text or "terminating" in line.text
    message = line.text.partition("what():")[2].strip() or line.text
    clue = Clue(
        kind=Kind.CRASH,
        title="Uncaught exception",
        identity=(("message", masked(message)),),
        by_test=True,
        strength=Strength.FIRM if told else Strength.ECHO,
        excerpt=message,
        advice="An exception left main, a destructor or a thread. gdb's `catch throw` finds it.",
    )
    job.see(line, clue, raised=True)
    return True


@rule(": Assertion `", ": Assertion '")
def host_assert(job: Job, line: Line) -> bool:
    found = _HOST_ASSERT.search(line.text)
    if not found or only_mentions(job, line):
        return False
    where = Frame(found[3], found[1], int(found[2]))
    clue = Clue(
        kind=Kind.CRASH,
        title=f"Failed assert in {where.function or base_name(found[1])}",
        identity=(("function", where.identity), ("condition", masked(found[4]))),
        function=where.function,
        file=where.file,
        line=where.line,
        excerpt=f"Assertion `{found[4]}` failed\n  at {where}",
        advice="Host code broke this condition and aborted. Check what its caller passes.",
    )
    job.see(line, clue, raised=True)
    return True


@rule(
    "Segmentation fault", "Aborted", "Abort trap", "Bus error", "Illegal instruction",
    "Floating point exception", "SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", " signal 11",
    " signal 6", " signal 4", " signal 7", " signal 8", "code: -", "code -", "code  : -",
)  # fmt: skip
def signal(job: Job, line: Line) -> bool:
    found = _DIED.search(line.text)
    if not found or only_mentions(job, line):
        return False
    named = _SIGNAL.search(line.text)
    number = found["number"] or found["code"]
    name = _NUMBERS[number] if number else _SIGNALS.get(named[0], named[0]) if named else "signal"
    program = found["program"] if "/" in (found["program"] or "") else None
    # A program aborts for a reason that it has usually printed.
    strength = Strength.ECHO if name == "SIGABRT" else Strength.FIRM
    job.see(line, replace(crash(name, line.text), strength=strength, program=program))
    return True


RULES = (debugger, faulthandler, uncaught, host_assert, signal)
