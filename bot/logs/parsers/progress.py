"""Notes the lines which show that a step built something, or carried on after an error."""

from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.scanner import rule

_BUILD = regex(
    r"-- (?:Conf|The CXX)|running build_ext|Building wheel|\[INFO\] --- maven-|INFO: Analyz"
    r"|The Meson|\[(?:1/\d+|100%)\] (?:Buil|Compiling|Linking|\S*(?:nvcc|c\+\+|hipcc) )"
)
_PROGRESS = regex(
    r"(?:\[INFO\] )?BUILD SUCCESS|Successfully (?:installed|built)|Installed \d+ packages? in"
    r"|Status: (?:Downloaded newer image|Image is up to date)|100% tests passed"
    r"|Executing transaction: .*done|Transaction finished|INFO: Build completed successfully"
    r"|Command completed after \d+ attempt|-- Build files have been written|Build succeeded"
    r"|Fetched [\d,.]+ [kMG]?B in|test result: ok\.|Building wheels for collected"
    r"|\(.*/s\) - .* saved \[|Warning: .*Will retry in \d"
    r"|(?:\[(?:INFO|WARNING)\] )?Tests run: [1-9]\d*, Failures: 0, Errors: 0"
)


@rule(
    "BUILD SUCCESS", "Successfully installed", "Successfully built", " packages in ",
    "Status: Downloaded newer", "Status: Image is up", "100% tests passed", "Executing transaction",
    "Transaction finished", "Build completed successfully", "Command completed after",
    "Build files have been written", "Build succeeded", "Fetched ", "test result: ok",
    "Failures: 0, Errors: 0", " saved [", "Will retry in", "wheels for collected",
)  # fmt: skip
def progress(job: ParsedJob, line: Line) -> bool:
    if _PROGRESS.match(line.text):
        job.step.progress += 1
    return False


@rule(
    "Configuring done", "-- The CXX compiler", "running build_ext", "Building wheel", "--- maven-",
    "INFO: Analyz", "The Meson build system", "[1/", "[100%] Buil",
)  # fmt: skip
def build(job: ParsedJob, line: Line) -> bool:
    job.step.did_work = job.step.did_work or bool(_BUILD.match(line.text))
    return False
