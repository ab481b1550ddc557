"""pytest: verbose and quiet, with xdist, reruns and timeouts."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, takewhile

from bot.logs import failures
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.parsers import assigned_secrets
from bot.logs.records import Process, PytestSession, PytestSummary, TestExecution
from bot.logs.runners import pytest_passes, pytest_tracebacks
from bot.logs.runners.base import TestRunner
from bot.logs.runners.python_commands import is_pytest, select_in_pytest
from bot.logs.scanner import rule
from bot.models.findings import TestOutcome

MAX_SECTION = 3000
"""One failure's traceback has at most this many lines."""
MAX_SUMMARY_MESSAGE = 40
MAX_UNCOLLECTED = 500
MAX_HEADER = 20

_WORDS = "PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN"
_PARAMETERS = r"(?:\[(?:[^][]++|\[[^][]*+\])*+\]|\[.*?\])(?=\s|$)"
# A class that is generated for each set of parameters can have them in its name, in braces.
_NODE = rf"[^\s:\[]*+::[^\s\[{{]++(?:\{{(?:.*?\}}::)?[^\s\[]*+)?(?:{_PARAMETERS})?"
_PROGRESS = regex(rf"({_NODE})(?: <- \S++)?(?: ++(?:\(')?({_WORDS})\b)?")
_WORD_FIRST = regex(
    rf"(?:\[(gw\d+)\] ?(?:\[[ \d%/]+\] )?)?({_WORDS}) (?:\[[\d.]+s\] )?"
    rf"({_NODE}|\S+\.py(?=$| - ))(?: - (.*))?"
)
_SUBTEST = regex(r"^SUBFAIL(?:ED)?(?:\[.*?\])? ?(?:\(.*?\) )?")
_COLLECTED = regex(r"\.py|\.(?:rst|md|txt|ipynb|ya?ml)::|^::")
_WORD_ALONE = regex(rf"({_WORDS})(?: \(.*\))?(?: \[[\d.]+s\])?(?: *\[[ \d%/]+\])?$")
_SECTION = regex(r"_++ (?:ERROR (?:at \w+ of|collecting) )?([^\s_].*?|_\w.*?) _+$")
_SECTION_END = regex(r"_+ [^\s_].* _+$|[=!]{3,}|-{3,} [Cg]")
_TOTALS = regex(r"(?:=+ )?\d+ (?:passed|failed|errors?|skipped|deselected)\b.* in [\d.]+ ?s")
_PASSED = regex(r"\b(\d{1,9}) passed")
_FAILED = regex(r"\b(\d{1,9}) (?:failed|error)")
_NONE_PASSED = regex(
    r"(?:=+ )?(?:no tests|[\d/]++ (?:skipped|deselected|xfailed|warnings?|tests? collected))\b"
    r".* in [\d.]+ ?s"
)
_BARE_MARKS = regex(r"[.sFExXR]++ ++\[100%\]$")
_WORKER_CRASH = regex(r"[Ww]orker '?(gw\d+)'? crashed while running ['\"](.+)['\"]")
_LAST_FAILED = "run-last-failure: rerun previous "
_SETTING = regex(r"(?!collect|created: |\d++ workers|\[?gw\d|=|\S+\.py\b)\S")
_VARIES = regex(r"(?i)seed|^cachedir|^testpaths|^run-last-failure|^metadata")
"""These lines of a session's header differ between a run and its retry."""
_SEED = regex(r"Using --randomly-seed=(\d{1,18})")


RUNNER = TestRunner(name="pytest", select=select_in_pytest, is_command=is_pytest, fails_with=(1,))


@rule(
    " test session starts ", "Using --randomly-seed=", " workers [", "scheduling tests via",
    _LAST_FAILED,
)  # fmt: skip
def banner(job: ParsedJob, line: Line) -> bool:
    if "test session starts" in line.text:
        process = job.launch(line.stream)
        process.used, process.session = True, PytestSession()
        process.header = _header(line)
        job.listings.begin(RUNNER, process)
    elif line.text.startswith(_LAST_FAILED) and not line.text.endswith(" first"):
        job.process(line.stream).reruns_failures = True
    elif seed := _SEED.match(line.text):
        job.seed = job.process(line.stream).seed = int(seed[1])
    elif re.match(r"\d+ workers \[|scheduling tests via", line.text):
        job.process(line.stream).parallel = True
    return False


def _header(banner: Line) -> tuple[str, ...]:
    texts = (line.text for line in banner.following(MAX_HEADER))
    return tuple(text for text in takewhile(_SETTING.match, texts) if not _VARIES.search(text))


@rule(" crashed while running ")
def worker_crash(job: ParsedJob, line: Line) -> bool:
    found = _WORKER_CRASH.search(line.text)
    if not found:
        return False
    test = _record_result(job, line, found[2], "FAILED", found[1])
    if test is not None:
        test.outcome = TestOutcome.CRASHED
        test.failure = failures.crash(excerpt=line.text)
    return True


@rule(".py::", "PASSED", "FAILED", "XFAIL", "XPASS", "SKIPPED", "RERUN", "ERROR ")
def result(job: ParsedJob, line: Line) -> bool:
    text = _SUBTEST.sub("FAILED ", line.text) if line.text.startswith("SUB") else line.text
    process = job.process(line.stream)
    if found := _WORD_FIRST.match(text):
        worker, word, name, message = found.groups()
        if not _COLLECTED.search(name):
            return False
        process.parallel |= bool(worker)
        test = _record_result(job, line, name, word, worker or "")
        unread = bool(test and message and _summarise(line, test, message))
        if test and message and process.summary:  # Under CI, a message keeps all its lines.
            process.current, process.until = test, line.number + MAX_SUMMARY_MESSAGE
        return not unread
    if ".py::" in text and (found := _PROGRESS.match(text)) and ".py::" in found[1]:
        if found[2] in ("FAILED", "ERROR"):
            job.begin_test(process, found[1], RUNNER)
        if found[2]:
            _record_result(job, line, found[1], found[2])
            return True
        if process.summary is None and not line.indented:
            job.begin_test(process, found[1], RUNNER)
            if word := _WORD_ALONE.search(text[found.end() :][-30:]):
                _record_result(job, line, found[1], word[1])
        return found.end() == len(text)
    test = process.current
    if test is None or test.runner is not RUNNER or test.name not in process.running:
        return False
    # With -s, a test's output comes between its name and its result.
    if found := _WORD_ALONE.match(text) or _WORD_ALONE.search(text[-30:]):
        _record_result(job, line, test.name, found[1])
    return bool(found)


def _record_result(
    job: ParsedJob, line: Line, name: str, word: str, worker: str = ""
) -> TestExecution | None:
    process = job.process(line.stream)
    if word in ("PASSED", "XPASS", "SKIPPED", "XFAIL"):
        if word in ("SKIPPED", "XFAIL"):
            job.skip_test(process, name)
        elif process.summary is None or name not in process.failed:
            job.pass_test(process, name)
        pytest_passes.read_following(job, line)
        return None
    if name not in process.failed and (section := _by_section_name(process, name)):
        job.rename(section, name)
    if name in process.failed:
        _merge_rerun(process, name)
    if job.passed.get(name) is process:
        del job.passed[name]  # The test passed, and then its teardown failed.
    test = job.fail_test(process, name, RUNNER, line.number)
    test.worker = test.worker or worker
    test.retrying = word == "RERUN" and (test.retrying or test.line == line.number)
    return test


def _merge_rerun(process: Process, name: str) -> None:
    """Merge a rerun into the first failure, since pytest prints one traceback for all of them."""
    if again := process.running.pop(name, None):
        test = process.failed[name]
        test.errors = again.errors | test.errors


def _summarise(line: Line, test: TestExecution, message: str) -> bool:
    """Take the failure from a summary's message, unless a traceback gave one. Return True if so."""
    if test.failure is not None:
        return False
    test.failure, test.line = failures.exception([message], Frame()), line.number
    if title := pytest_tracebacks.unexpected_pass(message):
        test.failure = replace(test.failure, title=title)
    test.claim_message(line.number)
    return True


def section_name(node: str) -> str:
    """Convert a node id to its failure's heading: `a.py::Class::test[x]` to `Class.test[x]`."""
    path, bracket, parameters = node.replace("}::", "}.").partition("[")
    return ".".join(path.split("::")[1:] or [path]) + bracket + parameters


def section_names(passed: Iterable[str]) -> set[str]:
    """Give the headings of passed tests, to match the failures that are known only by a heading."""
    return {section_name(name) for name in passed if "::" in name}


def _by_section_name(process: Process, node: str) -> TestExecution | None:
    unnamed = process.summary.unnamed if process.summary else {}
    waiting = unnamed.get(section_name(node))
    if not waiting and node.endswith(".py"):
        # A file's heading is relative to pytest's root, and its summary to the working folder.
        headings = islice(unnamed, MAX_UNCOLLECTED)
        waiting = next((unnamed[each] for each in headings if each.endswith(f"/{node}")), None)
    return waiting.pop(0) if waiting else None


@rule("= FAILURES =", "= ERRORS =", "= RERUNS =", "= PASSES =", "= XFAILURES =", " summary")
def part(job: ParsedJob, line: Line) -> bool:
    if not line.text.startswith("=") or line.text.startswith("========= "):
        return False
    process = job.process(line.stream)
    process.current = None
    summary = process.summary or _begin_summary(process)
    summary.failing = "PASSES" not in line.text and "XFAIL" not in line.text
    summary.reruns = "RERUNS" in line.text
    return True


def _begin_summary(process: Process) -> PytestSummary:
    summary = process.summary = PytestSummary()
    for test in process.failed.values():
        summary.by_heading.setdefault(section_name(test.name), []).append(test)
    return summary


@rule("_ test", "_ Test", "_ ERROR ", " __", "] _")
def section(job: ParsedJob, line: Line) -> bool:
    found = line.text.startswith("_") and _SECTION.match(line.text)
    if not found:
        return False
    name, process = found[1], job.process(line.stream)
    if process.summary is None and not re.match(r"(?:\w*Test\w*\.)?test", name):
        return False
    if name.startswith("coverage: platform "):  # pytest-cov heads its table like a failure.
        process.current = None
        return True
    if name.endswith(".py") and "ERROR" not in line.text:
        return True  # xdist heads a worker's crash with only the file's name.
    summary = process.summary or _begin_summary(process)
    waiting = summary.by_heading.get(name)
    if not summary.failing or (summary.reruns and not waiting):
        # This output is from an execution that did not fail the job, so its errors are dropped.
        process.current = TestExecution(name, RUNNER, process)
        return True
    if waiting:
        test = waiting.pop(0) if len(waiting) > 1 and not summary.reruns else waiting[0]
    else:
        process.failed.pop(name, None)  # Two files can each have a test of this name.
        test = job.fail_test(process, name, RUNNER, line.number)
        summary.unnamed.setdefault(name, []).append(test)
    process.current, process.until, test.line = test, 0, line.number
    _read_traceback(job, line, test)
    return True


def _read_traceback(job: ParsedJob, header: Line, test: TestExecution) -> None:
    lines = takewhile(lambda line: not _SECTION_END.match(line.text), header.following(MAX_SECTION))
    section = list(lines)
    if sum(assigned_secrets.learn(job, line) for line in section if " = " in line.text):
        section = [Line(line.block, line.start, line.end) for line in section]
    test.process.source_until = (section[-1] if section else header).number
    for line in section[:2]:
        if line.text.startswith("[gw"):
            test.worker = line.text[1:].partition("]")[0]
    test.failure = pytest_tracebacks.failure_in(section) or test.failure
    if section and test.failure is None:  # A doctest or an unexpected pass has no traceback.
        test.title = pytest_tracebacks.title_without_traceback([line.text for line in section])
        job.keep_test_output(test, header.number + 1, next(section[-1].following(1), section[-1]))


@rule(" passed", " failed", " error in ", " errors in ")
def totals(job: ParsedJob, line: Line) -> bool:
    if not _TOTALS.match(line.text):
        return False
    process = job.process(line.stream)
    process.current, process.summary, process.used = None, None, True
    process.running.clear()
    for test in process.failed.values():
        if test.retrying and not test.passed_in:
            job.pass_test(process, test.name)
        test.retrying = False
    passed = _PASSED.search(line.text)
    process.failures_counted += sum(map(int, _FAILED.findall(line.text)))
    _end_session(job, process, int(passed[1]) if passed else 0)
    job.step.did_work = True
    if not re.search(r"\d (?:failed|error)", line.text):
        job.step.progress += 1
    elif not process.failed:
        match = failures.assertion("", [line.text], Frame())
        job.record(line, replace(match, title="Test failure"))
    return True


@rule(
    " skipped in ", " deselected in ", " xfailed in ", " warning in ", " warnings in ",
    "no tests ran in ", " collected in ", " deselected) in ",
)  # fmt: skip
def totals_without_results(job: ParsedJob, line: Line) -> bool:
    if _NONE_PASSED.match(line.text):
        _end_session(job, job.process(line.stream), 0)
    return False


@rule(" [100%]\n")
def bare_marks(job: ParsedJob, line: Line) -> bool:
    """Notice a session that has no banner. With `-qq` it will have no totals either."""
    if _BARE_MARKS.match(line.text):
        process = job.process(line.stream)
        process.marked_all = process.session is None
        if process.awaits_totals is not RUNNER:
            job.listings.begin(RUNNER, process)
    return False


def _end_session(job: ParsedJob, process: Process, passed: int) -> None:
    """Check that the log shows each test that the totals count as passed, or else its file."""
    shown = job.listings.end_session(process, has_totals=True)
    if shown < passed and job.lists_passed:
        shown += len(job.passed.keys() & process.ran[process.counted :])
    process.counted, process.marked_all = len(process.ran), False
    job.listings.end(RUNNER, process, whole=shown >= passed)
