"""Puts a command under the sanitizer or debugger that shows an error."""

from dataclasses import replace

from bot.logs.matches import ErrorMatch
from bot.logs.runners.options import has, without
from bot.logs.shell.words import is_executable
from bot.models.findings import GPU_TOOLS, Kind
from bot.models.invocations import Invocation

Wrapper = tuple[str, ...]

_SANITIZERS = ("compute-sanitizer", "cuda-memcheck", "valgrind")
_DEBUGGERS = ("gdb", "cuda-gdb", "rocgdb")
_REPORT_FILES = ("--log-file", "--save", "--xml-file")
_GDB = ("gdb", "-batch", "-return-child-result", "-ex", "run", "-ex", "bt", "--args")


def under_tool(invocation: Invocation, match: ErrorMatch, *, indirect: bool) -> Invocation:
    """Keep the job's own tool, or else add one. An `indirect` command starts other programs."""
    wrappers = invocation.wrappers
    if not any(each[0] in (*_SANITIZERS, *_DEBUGGERS) for each in wrappers):
        is_in_the_test = indirect and match.tool and not match.tool_is_outside
        tool = None if is_in_the_test else _tool_for(invocation, match)
        if tool:  # The job's time limit was not meant for a program that a tool slows down.
            wrappers = (*(each for each in wrappers if each[0] != "timeout"), tool)
    return replace(invocation, wrappers=tuple(map(_printing_and_failing, wrappers)))


def _tool_for(invocation: Invocation, match: ErrorMatch) -> Wrapper | None:
    if match.tool in GPU_TOOLS:
        leaks = ("--leak-check", "full") if match.kind is Kind.LEAK else ()
        unused = ("--track-unused-memory",) if match.title.startswith("Unused") else ()
        return "compute-sanitizer", "--tool", match.tool, *leaks, *unused
    if match.tool == "valgrind":
        return "valgrind", "--leak-check=full"
    if match.kind is Kind.GPU_FATAL and (match.error or "").lower().startswith("cuda"):
        return "compute-sanitizer", "--tool", "memcheck"
    if match.kind is Kind.CRASH and not match.function:
        program = invocation.program
        plain = all(each[0] == "timeout" for each in invocation.wrappers)
        return _GDB if plain and (program is None or is_executable(program)) else None
    return None


def _printing_and_failing(wrapper: Wrapper) -> Wrapper:
    """Make a sanitizer print its reports, and fail for them even if the program passes."""
    if wrapper[0] not in _SANITIZERS:
        return wrapper
    wrapper = without(wrapper, valued=_REPORT_FILES, flags=("--xml",))
    status = ("--error-exitcode=1",) if wrapper[0] == "valgrind" else ("--error-exitcode", "1")
    return wrapper if has(wrapper, "--error-exitcode") else (*wrapper, *status)
