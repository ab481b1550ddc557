"""compute-sanitizer and cuda-memcheck, in their old and new layouts."""

import re
from dataclasses import dataclass, field, replace
from functools import lru_cache

from bot.logs import device_reports
from bot.logs.clues import Clue, Strength
from bot.logs.context import echoed_program
from bot.logs.frames import Frame
from bot.logs.job import Job
from bot.logs.lines import Line
from bot.logs.parsers.gpu_runtime import assert_clue
from bot.logs.records import Process
from bot.logs.scanner import rule
from bot.models.findings import Kind

MARK = "========="
MAX_BODY = 600
"""Lines, those of interleaved processes included."""
MAX_STRAY = 3
"""The program's own lines that may break into a report."""

_API = re.compile(r"Program hit (?:error )?(\w+)(?:.* call to (\w+))?")
_HAZARD = re.compile(r"(?:\w{4,7}: ?)?(?:\(.{0,40}\) )?(?:Race reported|Potential \w+ hazard)")
_ACCESS = re.compile(r"(Read|Write) (?:access|Thread \([\d, ]*+\)) at (.*)")
_HAZARDS = re.compile(r" \[\d+ hazards?\]$")
_FAULT = re.compile(
    r"(?:Warp |Lane |User |Error: |Potential )*"
    r"(?:Invalid (?:__|PC|managed|address space|program)|Uninitialized __"
    r"|Host API memory access|Barrier error|Out.of.range|Misaligned|Illegal|Hardware stack"
    r"|Stack overflow|Malloc/Free error|Use-(?:after-free|before-alloc)|Warpgroup|Cluster target)",
    re.IGNORECASE,
)
_BODY = re.compile(r"  | (?:and|at|by|in|Saved|Address|Access|(?:Host|Device) Frame|\w+ Thread)\b")
_DETAILS = ("by thread", "Access", "Address", "and is", "Uninitialized", "Barrier")
_PATH_FIRST = re.compile(r"((?:[A-Za-z]:)?[^\s:(<]++):(\d{1,9})(?::|$)(.*)")
_OLD_HOST = re.compile(r"([^\s(/\\]*+[/\\][^\s(]*+|[\w+-]++\.[\w.]++)(?: \((.*) \+ 0x\w+\))?$")
_MODULE = re.compile(r"[/\\]|\.(?:so|dll|exe)\b")
_OFFSET = re.compile(r"\s?\+\s?0x[0-9a-f]++$")
_TOOL = re.compile(r"--tool[= \"]+(\w+check)")


@dataclass
class _Body:
    details: list[str] = field(default_factory=list)
    device: list[Frame] = field(default_factory=list)
    host: list[Frame] = field(default_factory=list)
    accesses: list[tuple[str, Frame]] = field(default_factory=list)

    def add(self, text: str) -> None:
        if text.startswith("Host Frame:"):
            self.host.append(_host_frame(text[11:].strip()))
        elif text.startswith("in ") and self.host:
            self.host[-1] = _in_module(self.host[-1], text[3:])
        elif text.startswith(("at ", "Device Frame:")):
            self.device.append(
                _device_frame(text.removeprefix("Device Frame:").removeprefix("at ").strip())
            )
        elif access := _ACCESS.search(text):
            self.accesses.append((access[1], _device_frame(_HAZARDS.sub("", access[2]))))
        elif text.startswith(_DETAILS) and len(self.details) < len(_DETAILS):
            self.details.append(text)


@rule("= Program hit ")
def api_call(job: Job, line: Line) -> bool:
    header = line.text[line.text.find("Program hit ") :]
    if noise := _harmless(header):
        job.see(line, noise)
        return True
    found = _API.match(header)
    if not found:
        return True
    spelled, call = found[1], found[2] or "an API call"
    if spelled.isdecimal():
        spelled = device_reports.name_of(int(spelled[:9]))
    process = job.process(line.stream)
    last = process.last_report
    if last and last.clue.error == spelled and (last.clue.poisons or "LastError" in call):
        _repeat(job, line, process)
    else:
        clue = device_reports.api_error(spelled, call, header, _body(line).host)
        process.last_report = job.see(line, _unless_poisoned(clue, process), raised=True)
    return True


def _unless_poisoned(clue: Clue, process: Process) -> Clue:
    """Once its context is lost, a process's calls fail and it can free nothing."""
    follows = process.poisoned and clue.kind in (Kind.API_ERROR, Kind.LEAK)
    return replace(clue, strength=Strength.ECHO) if follows else clue


def _repeat(job: Job, line: Line, process: Process) -> None:
    """A sticky error comes back from every call; any other only from `cudaGetLastError`."""
    last = process.last_report
    if last and last.clue.poisons:
        job.see(line, last.clue, raised=True)
    elif last and last.case and not last.clue.library:
        last.clue = replace(last.clue, strength=Strength.FIRM)  # the program did check


@lru_cache(maxsize=256)
def _harmless(header: str) -> Clue | None:
    """A flood repeats one header, and its backtraces need never be read."""
    found = _API.match(header)
    if found and device_reports.is_harmless(found[1], found[2] or ""):
        return device_reports.harmless(found[1], header)
    return None


@rule(
    "= Invalid ", "= Uninitialized ", "= Host API memory", "= Barrier error", "= Leaked ",
    "Race reported between", " hazard detected", "= Warp", "= Out-of-range", "= Misaligned",
    "= Illegal ", "= Hardware ", "= Lane ", "= Stack overflow", "= User Stack", "= Malloc/Free",
    "= Use-after-free", "Potential invalid __", "= Use-before-alloc",
    "= Cluster ",
)  # fmt: skip
def report(job: Job, line: Line) -> bool:
    before, mark, header = line.whole.partition(f"{MARK} ")
    if not mark and not line.text.startswith(("Race rep", "Error: Race")):
        return False
    header = (header or before).strip()
    clue = _clue(job.process(line.stream), line, header)
    if clue is not None:
        job.step.did_work = True
        job.tools[clue.tool or "memcheck"] = None
        process = job.process(line.stream)
        process.last_report = job.see(line, clue, raised=True)
    return True


@rule("=     at ")
def other_report(job: Job, line: Line) -> bool:
    """Each release adds hardware exceptions. One that we lack still has its place under it."""
    above = next(line.preceding(1), None)
    header = above.whole.partition(f"{MARK} ")[2] if above else ""
    known = _FAULT.match(header) or header.lower().startswith(("warp assert", "leaked", "program"))
    if above is None or known or not header[:1].isalpha() or _HAZARD.match(header):
        return False
    if job.process(line.stream).fault is None:  # an assert ends in a trap
        body = _body(above)
        job.see(line, device_reports.fault(header, body.details, body.device, body.host))
    return True


def _clue(process: Process, line: Line, header: str) -> Clue | None:
    if header.startswith("Leaked "):
        return _unless_poisoned(device_reports.leak(header, _body(line).host), process)
    if _HAZARD.match(header):
        body = _body(line, header)
        clue = device_reports.race(body.accesses, body.host)
        # `--racecheck-report all` sums its hazards up again, this time with no backtrace.
        last = process.last_report
        same = last and last.clue.kind is Kind.RACE and set(clue.sites) & last.sites
        return (
            last.clue if last and same and clue.by_test and last.case is process.current else clue
        )
    if header.lower().startswith("warp assert"):
        told = process.fault and process.fault.clue.kind is Kind.DEVICE_ASSERT
        body = _body(line)
        where = next((f for f in (*body.device, *body.host) if f.own), Frame())
        return None if told else assert_clue("", where)
    if _FAULT.match(header):
        body = _body(line)
        # Every thread of a kernel reports the same fault, with only its address changed.
        stack = (header, body.device, body.host)
        if process.last_fault is None or process.last_fault[0] != stack:
            clue = device_reports.fault(header, body.details, body.device, body.host)
            process.last_fault = stack, clue
        return process.last_fault[1]
    return None


def _body(header: Line, first: str = "") -> _Body:
    body, stray = _Body(), 0
    body.add(first)
    for line in header.following(MAX_BODY):
        _, mark, text = line.whole.partition(MARK)
        if not mark:
            stray += 1
            if stray > MAX_STRAY:
                break
            continue
        if not _BODY.match(text):
            break
        body.add(text.strip())
        if body.host and body.host[-1].module and body.host[-1].function in ("TestBody", "main"):
            break
    return body


@lru_cache(maxsize=1024)
def _device_frame(text: str) -> Frame:
    """`0x50 in FILE:LINE:SYMBOL` until CUDA 12.2, and `SYMBOL+0x50 in FILE:LINE` since."""
    text = re.sub(r"^0x[0-9a-f]++ in ", "", text)
    if text.endswith(")") and " : 0x" in text[-24:]:  # cuda-memcheck names the function twice
        text = text[: text.rfind(" (", 0, len(text) // 2 + _path_length(text))]
    return _placed(text)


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


@rule("= COMPUTE-SANITIZER", "= CUDA-MEMCHECK")
def banner(job: Job, line: Line) -> bool:
    process = job.process(line.stream)
    if process.current is None:  # cuda-memcheck waits for the first CUDA call to print this
        process = job.launch(line.stream)
    commands = (each.whole for each in line.preceding(6) if "compute-sanitizer" in each.text)
    named = _TOOL.search(next(commands, ""))
    process.tool = named[1] if named else "memcheck"
    process.tool_named = bool(named)
    process.program = process.program or echoed_program(line)
    return True


@rule(
    "= ERROR SUMMARY: ", "= RACECHECK SUMMARY: ", "Target application terminated before",
    "= Error: No attachable", "= Internal Sanitizer Error", "= Error: Device not supported",
    "= Error: Failed to initialize", "= No CUDA-MEMCHECK results",
)  # fmt: skip
def summary(job: Job, line: Line) -> bool:
    text = line.text.partition(f"{MARK} ")[2]
    process = job.process(line.stream)
    numbers = [int(number[:12]) for number in re.findall(r"\d+", text)]
    if "SUMMARY" not in text:
        process.tool = None
        job.limit("A sanitizer run checked nothing: it could not attach, or CUDA was never used.")
    elif "not printed" in text or (text.startswith("RACE") and _hides_hazards(numbers)):
        job.limit("A sanitizer stopped at its print limit. --print-limit 0 shows every report.")
    if text.startswith("RACECHECK"):
        job.tools["racecheck"] = None
    elif text.startswith("ERROR") and process.tool and (process.tool_named or not job.tools):
        job.tools[process.tool] = None
    process.used = True
    return bool(text)


@rule("= Error: process didn't terminate successfully")
def died(job: Job, line: Line) -> bool:
    crash = Clue(kind=Kind.CRASH, title="Crash", by_test=True, excerpt=line.text)
    job.see(line, replace(crash, strength=Strength.ECHO))
    return True


def _hides_hazards(numbers: list[int]) -> bool:
    """`3 hazards displayed (60 errors, 0 warnings)`."""
    return bool(numbers) and numbers[0] < sum(numbers[1:])


RULES = (api_call, report, other_report, banner, summary, died)
