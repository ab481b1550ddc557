"""The lines in which a test runner or a build tool says that it left some tests out."""

from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.scanner import rule

_STOPPED = regex(
    r"\[  FAILED  \] \S++ SetUpTestSuite"  # GoogleTest skips the tests of such a suite.
    r"|Aborting - too many failed asserts"  # doctest
    r"|Bail out!"  # TAP
    r"|(?:warning: )?[\d/]++ tests? (?:was|were) not run due to"  # nextest
    r"|.*\breached maximum number of test failures"  # lit
    r"|//\S++ ++NO STATUS"  # Bazel
    r"|\[INFO\] .* \.* ?SKIPPED$"  # Maven, of a module
    r"|(?:\S++ )?\*\*\* (?:RUN )?ABORTED \*\*\*"  # ScalaTest
    r"|Test Run Aborted"  # dotnet
    r"|Test Suites: .* \d++ of \d++ total"  # Jest
)
_CARGO_WENT_ON = regex(r"error: \d++ targets? failed:")


@rule(
    " SetUpTestSuite", "too many failed asserts", "Bail out!", " not run due to", " NO STATUS",
    "maximum number of test failures", ". SKIPPED\n", "ABORTED ***", "Test Run Aborted",
    "Test Suites: ",
)  # fmt: skip
def stop(job: ParsedJob, line: Line) -> bool:
    if _STOPPED.match(line.text):
        job.step.stopped_at = line.number
    return False


@rule(" target failed:", " targets failed:")
def cargo_went_on(job: ParsedJob, line: Line) -> bool:
    job.step.went_on |= bool(_CARGO_WENT_ON.match(line.text))
    return False
