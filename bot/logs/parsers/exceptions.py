"""Reads the Python and Julia exceptions that no other rule has recognised."""

from dataclasses import replace
from itertools import takewhile

from bot.logs import failures, gpu_errors
from bot.logs.chains import CHAINED, chain_in, innermost_reason
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import UNKNOWN, ErrorMatch
from bot.logs.scanner import rule
from bot.logs.tracebacks import EXCEPTION_LINE, innermost, pytest_frame, python_frame
from bot.models.findings import Kind

MAX_TRACEBACK = 300
MAX_SOURCE = 8
"""At most this many lines of quoted source lie between two frames."""

# These say only that a child process failed, or that a library gave up after another error.
_WRAPPER = regex(
    r"CalledProcessError|ChildFailedError|ProcessExitedException|ProcessRaisedException|SystemExit"
    r"|[Cc]ommand .{1,1500} (?:failed|returned|exited)|failed with (?:exit|return|status)"
    r"|exit(?:ed with)? (?:code|status)|Error (?:compiling objects|building extension)"
    r"|initialization failed|exited unexpectedly|See (?:root cause|above)|BrokenPipeError"
    r"|EngineDeadError|BuildScriptException| failed!?$|(?:ailed|nable) to (?:download|fetch)"
)
_LOST_PEER = regex(r"gloo.*Connection (?:closed|reset) by peer|Dist(?:Network|Store)Error")
_RANK = regex(r"\[rank\d++\]:")
"""PyTorch puts this prefix before an exception only if nothing caught it."""
_ANY_EXCEPTION = regex(r"(?!KeyboardInterrupt)(?:\w++\.)*+[A-Z][a-z]+[A-Z]\w++(?:: |$)")
_JULIA_ERROR = regex(r"ERROR: (?:LoadError: )++(.+)")
_JULIA_TOTALS = regex(r"Some tests did not pass|Test run finished with|There was an error during")


@rule("ERROR: LoadError: ")
def julia_exception(job: ParsedJob, line: Line) -> bool:
    found = _JULIA_ERROR.match(line.text)
    if not found or _JULIA_TOTALS.match(found[1]):
        return False
    match = failures.exception([found[1]], Frame())
    if found[1].startswith("failed process"):
        match = match.as_secondary()
    job.record(line, match, raised=True)
    return True


@rule(
    "Error: ",
    "Exception: ",
    "AssertionError",
    "   assert ",
    "E assert ",
    "Expired: ",
    "Unsupported: ",
)
def exception(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    failure = process.current.failure if process.current else None
    if failure and (not failure.child_failed or line.text.startswith("E ")):
        return False
    if line.text.startswith(("E  ", "E assert ")):  # This is pytest's, with no heading above.
        match = failures.exception([line.text[1:].strip()], _pytest_place(line))
        job.record(line, replace(match, assertion=True), raised=True)
        return True
    if not EXCEPTION_LINE.match(line.text) or line.text.startswith("Error"):
        return False
    frames, before = _traceback(line)
    if before.startswith("Exception ignored"):
        return True
    # The last exception of a chain often only wraps the first, which may be a network error.
    follows_machine = before.startswith(CHAINED) and any(
        seen.kind.is_machine and line.number - seen.last < MAX_TRACEBACK
        for seen in (process.outer_test.errors if process.outer_test else job.step.errors).values()
    )
    handled = any(each.text.startswith(CHAINED) for each in line.following(4))
    match = failures.exception(_message(line), innermost(frames))
    if before.startswith(CHAINED) and not (handled or follows_machine):
        match = innermost_reason(match, chain_in(_chain_above(line)))
    if "INTERNALERROR>" in line.raw and match.assertion:
        match = replace(failures.uncaught(match), outer=match)  # pytest itself failed, not a test.
    if _WRAPPER.search(line.text) and (not match.outer or _WRAPPER.search(match.title)):
        match = replace(UNKNOWN, excerpt=line.text).as_secondary()
    elif follows_machine or handled or not frames or _LOST_PEER.search(line.text):
        match = match.as_secondary()
    elif _RANK.search(line.raw):
        match = replace(match, ends_rank=True)
    job.record(line, match, raised=bool(frames))
    return True


@rule("Traceback (most recent call last)")
def other_exception(job: ParsedJob, line: Line) -> bool:
    """Read a traceback whose exception has an unusual name, or no message."""
    process = job.process(line.stream)
    if line.indented or process.current is not None:
        return False
    frames: list[Frame] = []
    for each in line.following(MAX_TRACEBACK):
        if frame := python_frame(each.text):
            frames.append(frame)
        elif not each.indented:
            if frames and _ANY_EXCEPTION.match(each.text) and not _read_later(each.text):
                match = failures.exception([each.text], innermost(frames))
                if not (line.above or line).text.startswith("Exception ignored"):
                    job.record(each, match.as_secondary())
            break
    return False


@rule("Exception ignored in")
def ignored(job: ParsedJob, line: Line) -> bool:
    """Skip an exception that Python ignored in a destructor, unless it is a sticky GPU error."""
    for each in line.following(0 if line.indented else MAX_TRACEBACK):
        if not each.indented and not each.text.startswith("Traceback"):
            error = gpu_errors.by_message(each.text)
            if EXCEPTION_LINE.match(each.text) and not (error and error.kind is Kind.GPU_FATAL):
                job.skip_to = each.number + 1
            break
    return False


def _pytest_place(message: Line) -> Frame:
    """Find the frame of a pytest message: below it in a long traceback, above in a short one."""
    for line in (*message.following(MAX_SOURCE), *message.preceding(MAX_SOURCE)):
        if frame := pytest_frame(line.text):
            return frame
    return Frame()


def uncaught_at(line: Line) -> ErrorMatch | None:
    """Describe a line as the exception that ended a program, if it is one."""
    julia = _JULIA_ERROR.match(line.text)
    if not julia and not EXCEPTION_LINE.match(line.text):
        return None
    where = Frame() if julia else innermost(_traceback(line)[0])
    return failures.uncaught(failures.exception([julia[1] if julia else line.text], where))


def _message(foot: Line) -> list[str]:
    """Return an exception's line, with the lines under it if it says nothing or ends in a colon."""
    if not foot.text.endswith(":"):
        return [foot.whole]
    rest = takewhile(lambda line: "##[" not in line.raw, foot.following(MAX_SOURCE))
    return [foot.whole, *(line.text for line in rest if line.text)]


def _chain_above(foot: Line) -> list[str]:
    """Return the lines of all the tracebacks that are chained to this exception."""
    printed = [foot.whole]
    opened = False
    for line in foot.preceding(MAX_TRACEBACK):
        if opened and line.text and not line.text.startswith(CHAINED):
            break
        opened = "Traceback (most recent call last)" in line.text or (opened and not line.text)
        printed.append(" " * line.indented + line.whole)
    return printed[::-1]


def _read_later(text: str) -> bool:
    return "Error: " in text or "Exception: " in text or bool(_WRAPPER.search(text))


def _traceback(foot: Line) -> tuple[list[Frame], str]:
    """Return the frames above an exception, outermost first, and the line before the traceback."""
    frames: list[Frame] = []
    source, opened = 0, False
    for line in foot.preceding(MAX_TRACEBACK):
        if not line.text.strip("^~ "):
            continue
        if opened:
            return frames[::-1], line.text
        # Processes that fail together write into each other's lines, so take the last frame.
        if frame := python_frame(line.text[max(line.text.rfind('File "'), 0) :]):
            frames.append(frame)
            source = 0
        elif "Traceback (most recent call last)" in line.text:
            opened = True
        elif (source := source + 1) > MAX_SOURCE or EXCEPTION_LINE.match(line.text):
            break
    return frames[::-1], ""
