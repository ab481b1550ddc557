"""The lines under a compute-sanitizer report's header: its details and its stacks."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

from bot.logs.frames import Frame
from bot.logs.lazy import regex
from bot.logs.lines import Line

MARK = "========="
"""Each line of a report begins with this, unless `--prefix` has changed it."""
MAX_BODY = 600
"""A report has at most this many lines, counting those of interleaved processes."""
MAX_STRAY = 3
"""This many of the program's own lines may interrupt a report."""

_ACCESS = regex(r"(Read|Write) (?:access|Thread \([\d, ]*+\)) at (.*)")
_HAZARDS = regex(r" \[\d+ hazards?\]$")
_BODY = regex(
    r"  | (?:and|at|by|in|Saved|Address|Uninitialized access|Current|Not written|\d+% of|Access|"
    r"(?:Host|Device) Frame|\w+ Thread)\b"
)
_OPENS_BODY = regex(r"at |and \w+ access|Saved host|Uninitialized|Not written|\w+ Thread")
_DETAILS = ("by thread", "Access", "Address", "and is", "Uninitialized", "Barrier")
_PATH_FIRST = regex(r"([A-Za-z]:[\\/][^:<]++|[^\s:(<]++):(\d{1,9})(?::|$)(.*)")
_OLD_HOST = regex(r"([^\s(/\\]*+[/\\][^\s(]*+|[\w+-]++\.[\w.]++)(?: \((.*) \+ 0x\w+\))?$")
_MODULE = regex(r"[/\\]|\.(?:so|dll|exe)\b")
_OFFSET = regex(r"\s?\+\s?0x[0-9a-f]++$")


@dataclass
class Body:
    details: list[str] = field(default_factory=list)
    device: list[Frame] = field(default_factory=list)
    host: list[Frame] = field(default_factory=list)
    accesses: list[tuple[str, Frame]] = field(default_factory=list)

    def add(self, text: str) -> None:
        if text.startswith("Host Frame:"):
            self.host.append(_host_frame(text[11:].strip()))
        elif text.startswith("in ") and self.host:
            self.host[-1] = _in_module(self.host[-1], text[3:])
        elif text.startswith("in ") and self.device and not self.device[-1].file:
            self.device[-1] = _device_frame(f"{self.device[-1].symbol} {text}")
        elif text.startswith(("at ", "Device Frame:")):
            self.device.append(
                _device_frame(text.removeprefix("Device Frame:").removeprefix("at ").strip())
            )
        elif access := _ACCESS.search(text):
            self.accesses.append((access[1], _device_frame(_HAZARDS.sub("", access[2]))))
        elif text.startswith(_DETAILS) and len(self.details) < len(_DETAILS):
            self.details.append(text)


def read_body(header: Line, mark: str = MARK, first: str = "") -> Body:
    body, stray = Body(), 0
    body.add(first)
    for line in header.following(MAX_BODY):
        text = _after(mark, line)
        if text is None:
            stray += bool(line.text)
            if stray > MAX_STRAY:
                break
            continue
        if not _BODY.match(text):
            break
        body.add(text.strip())
        if body.host and body.host[-1].module and body.host[-1].function in ("TestBody", "main"):
            break
    return body


def mark_above_body(header: Line, before: str) -> str | None:
    """Find the prefix of a report whose header lacks `MARK`. Return None if no report follows."""
    below = header.below
    for mark in (MARK, before.strip()):
        if below and _OPENS_BODY.match((_after(mark, below) or "").strip()):
            return mark
    return None


def _after(mark: str, line: Line) -> str | None:
    if not mark:
        return " " * (1 + line.indented) + line.whole
    _, found, text = line.whole.partition(mark)
    return text if found else None


@lru_cache(maxsize=1024)
def _device_frame(text: str) -> Frame:
    """Parse `0x50 in FILE:LINE:SYMBOL` (until CUDA 12.2) or `SYMBOL+0x50 in FILE:LINE` (since)."""
    text = re.sub(r"^0x[0-9a-f]++ in ", "", text)
    if text.endswith(")") and " : 0x" in text[-24:]:  # cuda-memcheck names the function twice.
        text = text[: text.rfind(" (", 0, len(text) // 2 + _path_length(text))]
    return replace(_placed(text), on_device=True)


def _path_length(text: str) -> int:
    found = _PATH_FIRST.match(text)
    return found.start(3) // 2 if found else 0


@lru_cache(maxsize=1024)
def _host_frame(text: str) -> Frame:
    text, bracket, rest = text.rpartition("[0x") if "[0x" in text else (text, "", "")
    text = text.strip()
    old = _OLD_HOST.match(text) if bracket and not _PATH_FIRST.match(text) else None
    if old and _MODULE.search(old[1]):
        return Frame(old[2] or "", module=old[1])
    return _in_module(_placed(text), rest.partition(" in ")[2] or None)


@lru_cache(maxsize=1024)
def _in_module(frame: Frame, module: str | None) -> Frame:
    return replace(frame, module=module)


def _placed(text: str) -> Frame:
    if found := _PATH_FIRST.match(text):
        return Frame(found[3], found[1], int(found[2]))
    symbol, _, place = text.rpartition(" in ")
    file, _, number = place.rpartition(":")
    if symbol and number.isdecimal():
        return Frame(_OFFSET.sub("", symbol), file, int(number[:9]))
    return Frame(_OFFSET.sub("", text))
