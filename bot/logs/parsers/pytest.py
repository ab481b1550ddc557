"""pytest: verbose and quiet, with xdist, reruns and timeouts."""

import re

from bot.logs import failures
from bot.logs.clues import Clue
from bot.logs.frames import Frame
from bot.logs.job import Job
from bot.logs.lines import Line
from bot.logs.records import Case, Process, Report, Runner
from bot.logs.scanner import rule
from bot.logs.tracebacks import EXCEPTION_LINE, innermost, pytest_frame, python_frame
from bot.models.findings import Kind, TestOutcome

MAX_SECTION = 3000
"""Lines of one failure's traceback."""
MAX_SUMMARY_MESSAGE = 40

_WORDS = "PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN"
# A class that is generated for each set of parameters can have them in its name, in braces.
_NODE = r"[^\s:\[]*+::[^\s\[{]++(?:\{(?:.*?\}::)?[^\s\[]*+)?(?:\[.*?\](?=\s|$))?"
_PROGRESS = re.compile(rf"({_NODE})(?: <- \S++)?(?: ++(?:\(')?({_WORDS})\b)?")
_WORD_FIRST = re.compile(
    rf"(?:\[(gw\d+)\] ?(?:\[[ \d%/]+\] )?)?({_WORDS}) (?:\[[\d.]+s\] )?"
    rf"({_NODE}|\S+\.py(?=$| - ))(?: - (.*))?"
)
_SUBTEST = re.compile(r"^SUBFAIL(?:ED)?(?:\[.*?\])? ?(?:\(.*?\) )?")
_COLLECTED = re.compile(r"\.py|\.(?:rst|md|txt|ipynb|ya?ml)::|^::")
_WORD_ALONE = re.compile(rf"({_WORDS})(?: \(.*\))?(?: \[[\d.]+s\])?(?: *\[[ \d%/]+\])?$")
_SECTION = re.compile(r"_++ (?:ERROR (?:at \w+ of|collecting) )?([^\s_].*?|_\w.*?) _+$")
_SECTION_END = re.compile(r"_+ [^\s_].* _+$|[=!]{3,}|-{3,} [Cg]")
_TOTALS = re.compile(r"(?:=+ )?\d+ (?:passed|failed|errors?|skipped|deselected)\b.* in [\d.]+ ?s")
_WORKER_CRASH = re.compile(r"[Ww]orker '?(gw\d+)'? crashed while running ['\"](.+)['\"]")
_SEED = re.compile(r"Using --randomly-seed=(\d{1,18})")


@rule(" test session starts ", "Using --randomly-seed=", " workers [", "scheduling tests via")
def banner(job: Job, line: Line) -> bool:
    if "test session starts" in line.text:
        job.launch(line.stream).used = True
    elif seed := _SEED.match(line.text):
        job.seed = job.process(line.stream).seed = int(seed[1])
    elif re.match(r"\d+ workers \[|scheduling tests via", line.text):
        job.process(line.stream).parallel = True
    return False


@rule(".py::", "PASSED", "FAILED", "XFAIL", "XPASS", "SKIPPED", "RERUN", "ERROR ")
def result(job: Job, line: Line) -> bool:
    text = _SUBTEST.sub("FAILED ", line.text) if line.text.startswith("SUB") else line.text
    process = job.process(line.stream)
    if found := _WORD_FIRST.match(text):
        worker, word, name, message = found.groups()
        if not _COLLECTED.search(name):
            return False
        process.parallel |= bool(worker)
        case = _record(job, line, name, word, worker or "")
        unread = bool(case and message and _summarise(line, case, message))
        if case and message and process.report:  # under CI a message keeps all its lines
            process.current, process.until = case, line.number + MAX_SUMMARY_MESSAGE
        return not unread
    if ".py::" in text and (found := _PROGRESS.match(text)) and ".py::" in found[1]:
        if found[2] in ("FAILED", "ERROR"):
            job.begin_test(process, found[1], Runner.PYTEST)
        if found[2]:
            _record(job, line, found[1], found[2])
            return True
        if process.report is None and not line.indented:
            job.begin_test(process, found[1], Runner.PYTEST)
            if word := _WORD_ALONE.search(text[found.end() :][-30:]):
                _record(job, line, found[1], word[1])
        return found.end() == len(text)
    case = process.current
    if case is None or case.runner is not Runner.PYTEST or case.name not in process.open:
        return False
    # With -s, a test's output comes between its name and its result.
    if found := _WORD_ALONE.match(text) or _WORD_ALONE.search(text[-30:]):
        _record(job, line, case.name, found[1])
    return bool(found)


def _record(job: Job, line: Line, name: str, word: str, worker: str = "") -> Case | None:
    process = job.process(line.stream)
    if word in ("PASSED", "XPASS"):
        if process.report is None or name not in process.failed:
            job.pass_test(process, name)
        return None
    if word in ("SKIPPED", "XFAIL"):
        job.skip_test(process, name)
        return None
    if name not in process.failed and (section := _by_section_name(process, name)):
        job.rename(section, name)
    if name in process.failed:
        _merge_rerun(process, name)
    if job.passed.get(name) is process:
        del job.passed[name]  # its body passed, and then its teardown failed
    case = job.fail_test(process, name, Runner.PYTEST, line.number)
    case.worker = case.worker or worker
    case.retrying = word == "RERUN" and (case.retrying or case.line == line.number)
    return case


def _merge_rerun(process: Process, name: str) -> None:
    """pytest prints one traceback however often it ran a test, so that is one case."""
    if again := process.open.pop(name, None):
        case = process.failed[name]
        case.sightings = again.sightings | case.sightings


def _summarise(line: Line, case: Case, message: str) -> bool:
    """Let the other rules read a summary's message, unless a traceback has said more."""
    if case.failure is not None:
        return False
    case.failure, case.line = failures.exception([message], Frame()), line.number
    case.process.current, case.process.until = case, line.number
    case.process.message_until = line.number
    return True


def _section_name(node: str) -> str:
    """How a node's failure is headed: `a.py::Class::test[x]` as `Class.test[x]`."""
    path, bracket, parameters = node.replace("}::", "}.").partition("[")
    return ".".join(path.split("::")[1:] or [path]) + bracket + parameters


def _by_section_name(process: Process, node: str) -> Case | None:
    waiting = process.report and process.report.unnamed.get(_section_name(node))
    return waiting.pop(0) if waiting else None


@rule("= FAILURES =", "= ERRORS =", "= RERUNS =", "= PASSES =", "= XFAILURES =", " summary")
def part(job: Job, line: Line) -> bool:
    if not line.text.startswith("=") or line.text.startswith("========= "):
        return False
    process = job.process(line.stream)
    process.current = None
    report = process.report or _begin_report(process)
    report.failing = "PASSES" not in line.text and "XFAIL" not in line.text
    report.reruns = "RERUNS" in line.text
    return True


def _begin_report(process: Process) -> Report:
    report = process.report = Report()
    for case in process.failed.values():
        report.headed.setdefault(_section_name(case.name), []).append(case)
    return report


@rule("_ test", "_ Test", "_ ERROR ", " __", "] _")
def section(job: Job, line: Line) -> bool:
    found = line.text.startswith("_") and _SECTION.match(line.text)
    if not found:
        return False
    name, process = found[1], job.process(line.stream)
    if process.report is None and not re.match(r"(?:\w*Test\w*\.)?test", name):
        return False
    if name.endswith(".py") and "ERROR" not in line.text:
        return True  # xdist heads a worker's crash with the file alone
    report = process.report or _begin_report(process)
    if not report.failing:
        process.current = Case(name, Runner.PYTEST, process)
        return True
    waiting = report.headed.get(name)
    if waiting:
        case = waiting.pop(0) if len(waiting) > 1 and not report.reruns else waiting[0]
    elif report.reruns:
        process.current = Case(name, Runner.PYTEST, process)  # it failed again below, or passed
        return True
    else:
        process.failed.pop(name, None)  # two files can each have a test of this name
        case = job.fail_test(process, name, Runner.PYTEST, line.number)
        report.unnamed.setdefault(name, []).append(case)
    process.current, process.until, case.line = case, 0, line.number
    _read_traceback(line, case)
    return True


def _read_traceback(header: Line, case: Case) -> None:
    frames: list[Frame] = []
    message: list[str] = []
    last, in_message = header, False
    for line in header.following(MAX_SECTION):
        text = line.text
        if _SECTION_END.match(text):
            break
        last = line
        if text == "E" or text.startswith("E "):
            message = [*(message[:20] if in_message else ()), text[1:].strip()]
            in_message = True
        elif not line.indented and EXCEPTION_LINE.match(text) and not (in_message and message):
            message = [text]
        elif text:
            in_message = False
            if frame := pytest_frame(text) or python_frame(text):
                frames.append(frame)
            elif text.startswith("[gw"):
                case.worker = text[1:].partition("]")[0]
    case.process.source_until = last.number
    if message:
        case.failure = failures.exception(_from_the_exception(message), innermost(frames))


def _from_the_exception(message: list[str]) -> list[str]:
    """A syntax error's source line comes before its name."""
    named = (n for n, text in enumerate(message) if EXCEPTION_LINE.match(text))
    return message[next(named, 0) :] if message[0].startswith("File ") else message


@rule(" crashed while running ")
def worker_crash(job: Job, line: Line) -> bool:
    found = _WORKER_CRASH.search(line.text)
    if not found:
        return False
    case = _record(job, line, found[2], "FAILED", found[1])
    if case is not None:
        case.outcome = TestOutcome.CRASHED
        case.failure = Clue(kind=Kind.CRASH, title="Crash", by_test=True, excerpt=line.text)
    return True


@rule(" passed", " failed", " error in ", " errors in ")
def totals(job: Job, line: Line) -> bool:
    if not _TOTALS.match(line.text):
        return False
    process = job.process(line.stream)
    process.current, process.report, process.used = None, None, True
    process.open.clear()
    for case in process.failed.values():
        if case.retrying and not case.passed_in:
            job.pass_test(process, case.name)
    job.step.did_work = True
    if not re.search(r"\d (?:failed|error)", line.text):
        job.step.progress += 1
    elif not process.failed:
        job.see(line, failures.assertion("", [line.text], Frame(), title="Test failure"))
    return True


RULES = (banner, worker_crash, result, part, section, totals)
