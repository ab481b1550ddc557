"""The stack of a process that died, as gdb, cuda-gdb or a signal handler prints it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bot.logs import device_reports, failures
from bot.logs.frames import Frame, backtrace, blamed_frame, identity_of
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.scanner import rule
from bot.models.findings import Kind

MAX_BACKTRACE = 200
MAX_PREAMBLE = 20
"""At most this many lines lie between a signal and the first frame of its stack."""
FATAL_SIGNAL = r"SIG(?:SEGV|ABRT|BUS|ILL|FPE)\b"

_GDB_FRAME = regex(r"(?:#\d++ ++)?(?:0x[0-9a-f]++ in )?(.+)")
_GDB_PLACE = regex(r"(?:^| )(?:at (\S++(?<=\d))|from (\S++))$")
_UCX_FRAME = regex(r"(?:^|:)\s*\d+ 0x[0-9a-f]{16} (.*)\(\) +(\S+):(\d{1,9})$")
_GLIBC_FRAME = regex(r"(?<!\S)([^\s(]++)\(([\w.]*+)\+0x[0-9a-f]++\) ?\[0x[0-9a-f]++\]$")


def crash(signal: str, text: str, frames: Sequence[Frame] = ()) -> ErrorMatch:
    """Describe a crash, and name the project's own function if the stack has one."""
    where = blamed_frame(frames)
    match = where.locate(failures.crash(signal, "\n".join([text, *backtrace(frames)])))
    if not where.own:
        return match
    return replace(
        match,
        title=f"{match.title} in {where.function}",
        identity=(*match.identity, *identity_of(where)),
        keyed_by_test=False,
        advice="Check the pointers and lifetimes in this frame.",
    )


@rule("received signal ", "terminated with signal ", "CUDA Exception: ")
def debugger(job: ParsedJob, line: Line) -> bool:
    found = re.search(
        r"with signal (\w+), (.+)|received signal (\w+), (.+)|^CUDA Exception: (.+)", line.text
    )
    if not found:
        return False
    signal, words = found[1] or found[3] or "CUDA_EXCEPTION", found[2] or found[4] or found[5]
    if found[5] and any("received signal" in each.text for each in line.following(6)):
        return True
    if signal.startswith("CUDA_EXCEPTION"):
        match = device_reports.fault(words.rstrip("."), (), _backtrace(line), ())
        job.record(line, replace(match, kind=Kind.DEVICE_ASSERT) if "Assert" in words else match)
    elif re.match(FATAL_SIGNAL, signal):
        job.record(line, crash(signal, line.text, _backtrace(line)), raised=True)
    else:
        return False
    return True


@rule("gdb) bt", "gdb) backtrace", "gdb) where")
def backtrace_alone(job: ParsedJob, line: Line) -> bool:
    frames = _backtrace(line)
    if any(re.fullmatch(r"(?:__GI_)?abort", frame.function or "") for frame in frames):
        job.record(line, crash("SIGABRT", line.text, frames).as_secondary())
    return bool(frames)


def handler_stack(header: Line) -> list[Frame]:
    """Read the stack that UCX's or Open MPI's signal handler prints."""
    frames: list[Frame] = []
    for n, line in enumerate(header.following(MAX_BACKTRACE)):
        if found := _UCX_FRAME.search(line.text):
            placed = int(found[3]) > 0
            frames.append(Frame(found[1], found[2], int(found[3])) if placed else Frame(found[1]))
        elif found := _GLIBC_FRAME.search(line.text):
            frames.append(Frame(found[2], module=found[1]))
        elif frames or n > MAX_PREAMBLE:
            break
    return frames


def _backtrace(header: Line) -> list[Frame]:
    """Read gdb's numbered frames or, without `bt`, the one frame that it prints as it stops."""
    numbered: list[str] = []
    stopped = ""
    for n, line in enumerate(header.following(MAX_BACKTRACE)):
        if re.match(r"#\d+ ", line.text):
            if numbered and line.text.startswith("#0 "):
                break
            numbered.append(line.whole)
        elif numbered and (line.indented or line.text.startswith((",", "at "))):
            numbered[-1] += f" {line.whole}"
        elif (numbered and line.text) or (not numbered and n > MAX_PREAMBLE):
            break
        elif not stopped and re.match(r"0x[0-9a-f]+ in |[\w:]+(?:<.*>)? \(.*\) at ", line.text):
            stopped = line.whole
        elif stopped and line.indented and not _GDB_PLACE.search(stopped):
            stopped += f" {line.whole}"
    return [_gdb_frame(text) for text in numbered or filter(None, [stopped])]


def _gdb_frame(text: str) -> Frame:
    place = _GDB_PLACE.search(text)
    found = _GDB_FRAME.match(text[: place.start()] if place else text)
    symbol = found[1] if found else ""
    if place and place[1]:
        file, _, number = place[1].rpartition(":")
        return Frame(symbol, file, int(number[:9]) if number.isdecimal() else None)
    return Frame(symbol, module=place[2] if place else None)
