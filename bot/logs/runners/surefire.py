"""JUnit under Maven Surefire or Gradle. A test is spelled `Class.method`."""

import re

from bot.logs import failures
from bot.logs.frames import Frame
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.runners.base import TestRunner
from bot.logs.runners.java_builds import is_gradle, is_maven, select_in_gradle, select_in_maven
from bot.logs.scanner import rule
from bot.logs.tracebacks import own_java_frame

MAX_TRACE = 200
MAX_SUMMARY = 5000

# A log copied from GitHub's page has `Error: ` for `[ERROR]`.
_LEVEL = regex(r"\[(?:ERROR|INFO|WARNING)\] *|Error:  +")
_RESULT = regex(r"(.*?\S) ++(?:-- )?Time elapsed: [\d.,]+ s(?:ec)? +<<< (?:FAILURE|ERROR)!$")
_GRADLE = regex(r"([\w.$]++) > (?:.* > )?(\w.*?)(?:\(\))? FAILED$")
_SUMMARY = regex(
    r"(?:\[ERROR\]|Error:  ) {2,}(?:Run \d+: )?"
    r"([A-Z][\w$]*+)(?:>[\w$]++)?\.([\w$]++(?:\[[^]]*+\])?)"
    r"(?::(\d{1,9}))?(?:->\S++)?(?: [»?\ufffd]+)?(?: (.*))?$"
)
_FRAME = regex(r"at (?:[\w$]++\.)*?([\w$]++)\.([\w$]++)\(")
_COMPARISON = regex(r"\bexpected: ?(?:not )?<| ==> |\bexpected \[.*\] but found \[")
_OLD_SUMMARY = regex(r"([A-Z]\w*+\.[a-z]\w*+|\w++\((?:\w++\.)++\w++\))(?::\S*+)?(?: (.*))?$")


RUNNER = TestRunner(name="surefire", select=select_in_maven, is_command=is_maven)
GRADLE = TestRunner(name="gradle", select=select_in_gradle, is_command=is_gradle)


@rule("Scanning for projects", " Gradle Daemon", "Welcome to Gradle")
def build(job: ParsedJob, line: Line) -> bool:
    """Note the build's command now, since its first test may be megabytes further on."""
    job.echoes.above(line)
    return False


@rule("T E S T S", "] Running ")
def banner(job: ParsedJob, line: Line) -> bool:
    if line.text.endswith("T E S T S"):
        job.launch(line.stream)
    elif found := re.match(r"\[INFO\] Running (?:\w+\.)+([\w$]+)$", line.text):
        job.process(line.stream).suite = found[1]
        job.step.did_work = True
    return False


@rule("<<< FAILURE!", "<<< ERROR!")
def result(job: ParsedJob, line: Line) -> bool:
    process = job.process(line.stream)
    text = _LEVEL.sub("", line.text, count=1)
    if text.startswith("Tests run:"):
        process.suite = text.rpartition(".")[2] if " in " in text else process.suite
    elif found := _RESULT.match(text):
        _fail(job, line, _name(found[1], process.suite), RUNNER)
    return True


def _name(spelled: str, suite: str | None) -> str:
    """Convert `method`, `method(pkg.Class)` or `pkg.Class.method` to `Class.method`."""
    if old := re.fullmatch(r"([^(]+)\((?:\w+\.)+([A-Z][\w$]*)\)", spelled):
        return f"{old[2]}.{old[1]}"
    path = re.match(r"[\w.$]*", spelled)
    assert path is not None  # The pattern matches the empty string.
    names = path[0].split(".")
    if names[1:] and names[-1][:1].isupper() and names[-2].islower():
        return names[-1]  # The class itself could not be set up.
    if len(names) == 1 and suite:
        names.insert(0, suite)
    return ".".join(names[-2:]) + re.sub(r"^[({][^)}]*[)}]", "", spelled[path.end() :])


@rule(" FAILED")
def gradle(job: ParsedJob, line: Line) -> bool:
    found = " > " in line.text and _GRADLE.match(line.text)
    if found:
        _fail(job, line, f"{found[1].rpartition('.')[2]}.{found[2]}", GRADLE)
    return bool(found)


def _fail(job: ParsedJob, line: Line, name: str, runner: TestRunner) -> None:
    process = job.process(line.stream)
    test = job.fail_test(process, name, runner, line.number)
    message: list[str] = []
    method = name.partition("[")[0]
    where, last, in_trace = None, line, False
    for each in line.following(MAX_TRACE):
        if _LEVEL.match(each.text) or (in_trace and not each.text) or "<<< " in each.text:
            break
        if each.text.endswith(" FAILED"):
            break
        last = each
        in_trace |= each.text.startswith("at ")
        where = where or own_java_frame(each.text)
        if "." not in name and (frame := _FRAME.match(each.text)) and frame[2] == method:
            test.selector = f"{frame[1]}.{name}"  # Old releases print only the method.
        if each.text and not in_trace:
            message.append(each.text)
    test.claim_message(last.number)
    if message and test.failure is None:
        test.failure = failures.exception(message, where or Frame())


@rule("[ERROR]   ", "Error:    ")
def summary(job: ParsedJob, line: Line) -> bool:
    found = _SUMMARY.match(line.text)
    if not found:
        return False
    suite, method, number, message = found.groups()
    process = job.process(line.stream)
    name = f"{suite}.{method}"
    if any(each in process.failed for each in (name, f"{name}[0]", f"{name}[1]", suite)):
        return True
    test = job.fail_test(process, name, RUNNER, line.number)
    where = Frame(method, f"{suite}.java", int(number)) if number else Frame()
    test.failure = _summarised(message, where)
    test.claim_message(line.number)
    return False


@rule("Failed tests:", "Tests in error:")
def old_summary(job: ParsedJob, line: Line) -> bool:
    """Read the list of failures that Surefire printed with no log level before 2.20."""
    process = job.process(line.stream)
    if line.text not in ("Failed tests:", "Tests in error:"):
        return False
    for each in line.following(MAX_SUMMARY):
        found = _OLD_SUMMARY.match(each.text)
        if not found:
            break
        name = _name(found[1], None)
        if name not in process.failed and f"{name}[0]" not in process.failed:
            test = job.fail_test(process, name, RUNNER, each.number)
            test.failure = _summarised(found[2], Frame())
    return True


def _summarised(message: str | None, where: Frame) -> ErrorMatch:
    """Describe a failure in a summary, where only the wording shows that it is an assertion."""
    if message and _COMPARISON.search(message):
        return failures.assertion(message, [message], where)
    return failures.exception([message or "AssertionError"], where)


@rule("[WARNING] Flakes:")
def flakes(job: ParsedJob, line: Line) -> bool:
    """Read the list of tests that passed when Surefire ran them again."""
    process = job.process(line.stream)
    for each in line.following(MAX_SUMMARY):
        if "Tests run:" in each.text:
            job.skip_to = each.number
            break
        if each.text.startswith("[WARNING] "):
            job.pass_test(process, _name(each.text.removeprefix("[WARNING] "), None))
    return True
