"""Reads the stack that Go prints for the goroutine that panicked, got a signal or raced."""

import re
from dataclasses import dataclass, field

from bot.logs.frames import Frame
from bot.logs.lazy import regex
from bot.logs.lines import Line

MAX_STACK = 200
MAX_PREAMBLE = 12
"""At most this many lines lie between a panic or a signal and the first stack."""

_CALL = regex(r"((?:[\w.~-]+/)*[\w-]+)\.(\S+)\([^()]*\)$")
_PLACE = regex(r"(\S+\.go):(\d{1,9})")


@dataclass
class Stack:
    last_line: int
    frames: list[Frame] = field(default_factory=list)
    """The frames of the project's own code, innermost first."""
    test: str | None = None
    signal: str | None = None


def read(header: Line) -> Stack:
    stack, call, began = Stack(header.number), None, False
    for count, line in enumerate(header.following(MAX_STACK)):
        if re.match(r"goroutine |.* by (?:main )?goroutine.*:$", line.text):
            # A signal in C code shows the system stack, which is goroutine 0, first.
            if stack.frames:
                break
            began = True
        elif found := re.match(r"\[signal (SIG\w+)", line.raw[line.raw.find("[signal") :]):
            stack.signal = found[1]
        elif _ends_stack(line) or (not began and count > MAX_PREAMBLE):
            break
        elif call and (place := _PLACE.match(line.text)):
            function = _function(call[2])
            if _is_own(call[1], function, place[1]):
                stack.frames.append(Frame(function, place[1], int(place[2])))
                is_test = function.startswith("Test") and place[1].endswith("_test.go")
                stack.test = function if is_test and function != "TestMain" else stack.test
            stack.last_line = line.number
        call = _CALL.match(line.text) or (None if line.text else call)
    return stack


def _function(symbol: str) -> str:
    """Name a function without its receiver. A closure is the function around it."""
    names = re.findall(r"\w+", symbol)
    named = (name for name in reversed(names) if not re.fullmatch(r"(?:func|\w+wrap)?\d+", name))
    return next(named, symbol)


def _ends_stack(line: Line) -> bool:
    return line.text.startswith(("FAIL", "exit status", "panic: ", "====="))


def _is_own(package: str, function: str, file: str) -> bool:
    """Whether a frame is outside the standard library, other modules and cgo's own code."""
    is_standard = "." not in package.partition("/")[0] and f"/src/{package}/" in file
    is_generated = function.startswith(("_Cfunc_", "_cgo")) or file.startswith("_")
    is_runtime = package in ("runtime", "testing", "reflect") or "/src/runtime/" in file
    return not (is_standard or is_generated or is_runtime or "/pkg/mod/" in file)
