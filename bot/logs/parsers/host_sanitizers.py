"""AddressSanitizer, LeakSanitizer, ThreadSanitizer, MemorySanitizer, UBSan and Valgrind."""

import re
from collections.abc import Callable

from bot.logs.fingerprints import masked
from bot.logs.frames import Frame, backtrace, blamed_frame, identity_of
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.scanner import rule
from bot.models.findings import Kind
from bot.models.paths import base_name

MAX_STACK = 80
MAX_PREAMBLE = 6
"""At most this many lines lie between a report's header and its first frame."""

_HEADER = regex(r"(ERROR|WARNING|SUMMARY): (\w+)Sanitizer: ((?:[\w-]++ ?){1,4})")
_ACCESS = regex(r"(?:(READ|WRITE)|Read|Write) of size \d+ at 0x\w+ (?:by )?(?:main )?thread")
_LEAK = regex(r"(Direct|Indirect) leak of \d+ byte")
_UNDEFINED = regex(
    r"(?:^|\s)([^\s:]++(?::\\[^\s:]++)?)(?<!\.go):(\d{1,9})(?::\d++)?: runtime error: (.+)"
)
_FRAME = regex(r"(?:#\d++ ++(?:0x[0-9a-f]++ ++)?(?:in )?|0x[0-9a-f]++ in )(.*)")
_MODULE = regex(r" ?\(([^()]++)\)$")
_PLACE = regex(r"(.+?):(\d{1,9})(?::\d+)?")
_VALGRIND = regex(
    r"==\d+== (Invalid (?:read|write|free)|Conditional jump or move|Use of uninitialised value"
    r"|Syscall param|Mismatched free|Source and destination overlap|Possible data race"
    r"|Jump to the invalid address"
    r"|[\d,]++ (?:\(.*\) )?bytes in [\d,]++ blocks are (definitely lost))"
)
_VALGRIND_FRAME = regex(r"==\d+== ++(?:at|by) 0x[0-9A-F]++: (.*)")
_TOOLS = {"Address": "asan", "Leak": "lsan", "Thread": "tsan", "Memory": "msan",
          "UndefinedBehavior": "ubsan", "HWAddress": "asan"}  # fmt: skip
_BAD_ACCESS = "Check the bounds, lifetime and first value of the memory that this code uses."
_ADVICE = {
    "tsan": "Two threads use this memory with nothing to order them. Add a lock or an atomic.",
    "lsan": "This allocation was never freed. If a library owns it, list it in LSAN_OPTIONS.",
    "ubsan": "The result is undefined, so it can change with the compiler. Fix the operation.",
}


@rule("Sanitizer: ")
def report(job: ParsedJob, line: Line) -> bool:
    found = _HEADER.search(line.text)
    if not found or found[2] not in _TOOLS:
        return False
    tool = _TOOLS[found[2]]
    what = re.sub(r" (?:on|in|at)\b.*", "", found[3]).strip()
    if what.startswith(("failed to", "CHECK")):
        return True
    if tool == "lsan" or what[:1].isdigit():
        job.record(line, _unplaced_leak(line))
        return True
    if found[1] == "SUMMARY":
        if tool not in job.tools:
            place = re.search(r" (\S+):(\d{1,9})(?::\d+)? in (.*)", line.text)
            frames = [Frame(place[3], place[1], int(place[2]))] if place else []
            _record(job, line, tool, what.split()[0] if tool == "asan" else what, frames)
        return True
    _record(job, line, tool, what, _stack(line, _frame))
    return True


@rule("READ of size ", "WRITE of size ", "rite of size ", "ead of size ")
def access(job: ParsedJob, line: Line) -> bool:
    """Read a report from its second line, for a log that begins after the header."""
    found = not job.tools and _ACCESS.match(line.text)
    if found and found[1]:
        _record(job, line, "asan", "bad memory access", _stack(line, _frame))
    elif found:
        _record(job, line, "tsan", "data race", _stack(line, _frame))
    return bool(found)


@rule("definitely lost: ")
def lost(job: ParsedJob, line: Line) -> bool:
    if found := re.search(r"==\d+== +definitely lost: [1-9]", line.text):
        job.record(line, _unplaced_leak(line))
    return bool(found)


def _unplaced_leak(line: Line) -> ErrorMatch:
    """Describe a leak heading or total, which is the cause only if no leak itself is shown."""
    return ErrorMatch(
        kind=Kind.HOST_SANITIZER,
        title="Memory leak",
        keyed_by_test=True,
        strength=Strength.SECONDARY,
        excerpt=line.text,
    )


@rule(" leak of ")
def leak(job: ParsedJob, line: Line) -> bool:
    found = _LEAK.match(line.text)
    # An indirect leak follows from a direct one, unless the objects form a cycle.
    if found and (found[1] == "Direct" or "lsan" not in job.tools):
        _record(job, line, "lsan", "memory leak", _stack(line, _frame))
    return bool(found)


@rule(": runtime error: ")
def undefined(job: ParsedJob, line: Line) -> bool:
    """Read a UBSan report. Its file identifies it, since only print_stacktrace names a function."""
    found = _UNDEFINED.search(line.text)
    if not found:
        return False
    frames = _stack(line, _frame, preamble=1)
    where = Frame(frames[0].symbol if frames else "", found[1], int(found[2]))
    what = masked(re.sub(r"'[^']*'", "", found[3].partition(":")[0]))
    job.tools["ubsan"] = None
    match = ErrorMatch(
        kind=Kind.HOST_SANITIZER,
        title=f"Undefined behaviour: {found[3].partition(':')[0]}",
        identity=(("report", what), ("file", base_name(found[1]))),
        strength=Strength.SANITIZER,
        sites=where.sites,
        tool="ubsan",
        excerpt="\n".join([f"runtime error: {found[3]}", *backtrace(frames)]),
        advice=_ADVICE["ubsan"],
    )
    job.record(line, where.locate(match), raised=True)
    return True


@rule(
    "== Invalid ", "== Conditional jump", "== Use of uninit", "== Syscall param",
    "== Mismatched free", "== Source and destination", "== Possible data race",
    "== Jump to the invalid", "are definitely lost in",
)  # fmt: skip
def valgrind(job: ParsedJob, line: Line) -> bool:
    found = _VALGRIND.search(line.text)
    if found:
        what = "memory leak" if found[2] else found[1]
        what = "bad system call argument" if what == "Syscall param" else what
        what = "use of an uninitialised value" if what.startswith(("Cond", "Use of")) else what
        _record(job, line, "valgrind", what, _stack(line, _valgrind_frame))
    return bool(found)


def _record(job: ParsedJob, line: Line, tool: str, what: str, frames: list[Frame]) -> None:
    where = blamed_frame(frames)
    if not where.own:
        where = next((frame for frame in frames if frame.library), where)
    job.tools[tool] = None
    job.step.did_work = True
    name = where.function if where.own else where.library
    access = [each.text for each in line.following(1) if " of size " in each.text]
    match = ErrorMatch(
        kind=Kind.HOST_SANITIZER,
        title=what[:1].upper() + what[1:] + (f" in {name}" if name else ""),
        identity=(("report", what), *identity_of(where)),
        keyed_by_test=not where.own,
        strength=Strength.SANITIZER,
        sites=where.sites,
        tool=tool,
        library=None if where.own else where.library,
        excerpt="\n".join(
            [re.sub(r"^==\d+== ?| at pc .*", "", line.text), *access, *backtrace(frames)]
        ),
        advice=_ADVICE.get(tool, _BAD_ACCESS),
    )
    job.record(line, where.locate(match), raised=True)


def _stack(
    header: Line, parse: Callable[[str], Frame | None], preamble: int = MAX_PREAMBLE
) -> list[Frame]:
    frames: list[Frame] = []
    for n, line in enumerate(header.following(MAX_STACK)):
        if frame := parse(line.whole):
            frames.append(frame)
        elif line.text and (frames or n >= preamble):
            break
    return frames


def _frame(text: str) -> Frame | None:
    """Parse `#1 0x55 in SYMBOL FILE:LINE:COL (MODULE+0x1) (BuildId: c2)`, all parts optional."""
    found = _FRAME.match(text)
    if not found:
        return None
    rest, module = found[1].partition(" (BuildId:")[0], None
    if (tail := _MODULE.search(rest)) and "+0x" in tail[1]:
        rest, module = rest[: tail.start()], tail[1].partition("+0x")[0]
    symbol, _, last = rest.removesuffix(" <null>").rpartition(" ")
    if place := _PLACE.fullmatch(last[-500:]):
        return Frame(symbol.removesuffix(" at"), place[1], int(place[2]), module)
    if symbol and "/" in last:
        return Frame(symbol, last, None, module)
    return Frame(f"{symbol} {last}".strip().removeprefix("<null>"), module=module)


def _valgrind_frame(text: str) -> Frame | None:
    found = _VALGRIND_FRAME.match(text)
    if not found:
        return None
    symbol, _, last = found[1].removesuffix(")").rpartition(" (")
    if last.startswith("in "):
        return Frame(symbol, module=last[3:])
    place = _PLACE.fullmatch(last[-500:])
    return Frame(symbol, place[1], int(place[2])) if place else Frame(found[1])
