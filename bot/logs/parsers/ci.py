"""The lines that GitHub Actions, Jenkins, Buildkite and other CI systems add to a job's output."""

import re
from dataclasses import replace

from bot.logs import failures, own_faults
from bot.logs.general.output import Output
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.records import Step
from bot.logs.scanner import rule
from bot.logs.shell.echoes import Echoes
from bot.models.exit_statuses import TIMED_OUT
from bot.models.findings import Kind

MAX_SCRIPT = 1500
"""A step opens with at most this many lines of echoed script and environment."""

_GROUP_MARKS = ("##[endgroup]", "##[group]")
_HEADER_MARK = regex(rb"##\[")
_ACTION = regex(r"[\w.-]++/[\w./-]++@\S++$|\./\S++$")
_EXIT = regex(
    r"(?:Error: )?Process completed with exit code (-?\d+)"
    r"|(?:🚨 )?Error: The command exited with status (-?\d+)"
    r"|Buildkite job exited with status (-?\d+)"
    r"|ERROR: script returned exit code (-?\d+)|Exited with code (?:exit status )?(\d+)"
    r"|ERROR: Job failed: (?:command terminated with )?exit (?:code|status) (\d+)"
    r"|(?:Bash|Cmd\.exe|PowerShell) exited with code '(\d+)'"
    r"|Done\. Your build exited with (\d+)"
    r"|Build step '.*' marked build as failure|Finished: (?:FAILURE|UNSTABLE)$"
)
# A shell reports a signal as 128 plus its number, and Python's `sys.exit` as 256 minus it.
_SIGNALS = {132: "SIGILL", 134: "SIGABRT", 135: "SIGBUS", 136: "SIGFPE", 139: "SIGSEGV",
            245: "SIGSEGV", 250: "SIGABRT",
            -1073741819: "SIGSEGV", 3221225477: "SIGSEGV"}  # fmt: skip
_KILLED = ErrorMatch(
    kind=Kind.INFRASTRUCTURE, title="Kill by the host", identity=(("signal", "SIGKILL"),)
)
_KILLED_STATUS = 137
_SCRIPT_END = regex(
    r"Running after[_ ]script|Uploading artifacts for failed job|Cleaning up (?:project d|file b)"
    r'|\(Declarative: Post Actions\)|^Stage ".*" skipped due to earlier failure'
    r'|The command ".*" (?:failed and )?exited with [1-9]'
)


@rule("##[group]Run ")
def actions_step(job: ParsedJob, line: Line) -> bool:
    """Begin a step. A script can open a `Run ...` group too, but only a step lists its settings."""
    if not line.text.startswith("##[group]Run "):
        return False
    name = line.text.removeprefix("##[group]")
    first, opened = next(line.following(1), None), line.number
    top = first.text if first and not first.text.startswith(_GROUP_MARKS) else None
    script, end = top == name[4:], line
    for end in line.following_with(_HEADER_MARK):
        if end.text.startswith(_GROUP_MARKS) or end.number - opened > MAX_SCRIPT:
            break
    size = end.block.offset + end.start - line.block.offset - line.start
    header = Output.above(end, opened + 1, size)
    script = script or any(text.startswith("shell: ") for text in header.texts_with([b"shell: "]))
    if script or top in ("with:", "env:") or (top is None and _ACTION.match(name, 4)):
        _begin_step(job, line, Step(name, script=script, first=line.number))
        job.echoes = Echoes(end.number, header)
        own_faults.read_script(job.step, header)
        if end.text == "##[endgroup]":
            job.skip_to = job.step.body = end.number
    return True


@rule("##[section]Starting: ")
def azure_step(job: ParsedJob, line: Line) -> bool:
    name = line.text.partition("##[section]Starting: ")[2]
    job.began |= name == "Initialize job"
    if name == "Finalize Job":
        _clean_up(job, line)
    else:
        _begin_step(job, line, Step(name, first=line.number))
    return True


@rule(
    "Current runner version: ", "Requested labels: ", "Started by ", "[Pipeline] Start of", "~~~ "
)
def opening(job: ParsedJob, line: Line) -> bool:
    openings = ("Current runner version: '", "Requested labels: ", "[Pipeline] Start of Pipeline")
    jenkins = line.text.startswith("Started by ") and line.number == 1
    if jenkins or line.text.startswith((*openings, "~~~ Preparing ")):
        job.began = True
    elif re.match(r"~~~ (?:Running .*(?:post-command|pre-exit) hook|Uploading artif)", line.text):
        _clean_up(job, line)
    return False


@rule("Post job cleanup.", "Cleaning up orphan processes", "Finished: ", "Job succeeded")
def closing(job: ParsedJob, line: Line) -> bool:
    if line.text in ("Post job cleanup.", "Cleaning up orphan processes"):
        _clean_up(job, line)
    elif line.text in ("Finished: SUCCESS", "Job succeeded"):
        job.ended = job.succeeded = True
    elif line.text in ("Finished: ABORTED", "Finished: NOT_BUILT"):
        job.ended = job.cancelled = True
    return False


def _clean_up(job: ParsedJob, line: Line) -> None:
    job.ended = True
    if not job.step.cleanup:
        _begin_step(job, line, Step("Clean-up", cleanup=True, first=line.number))


def _begin_step(job: ParsedJob, line: Line, step: Step) -> None:
    if job.step.failed_at or step.cleanup:
        job.keep_step_output(line)
    job.begin_step(step)


@rule("exit code", "xited with ", "exit status", "marked build as failure", "Finished: ")
def exit_status(job: ParsedJob, line: Line) -> bool:
    found = _EXIT.match(line.text)
    if not found:
        return False
    code = int(found[found.lastindex][:11]) if found.lastindex else None
    if code == 0:
        job.succeeded |= line.text.startswith("Done.")
        return True
    step = job.step
    if line.text.startswith("Finished") and not step.failed_at:
        step.output = None  # No command failed, so Jenkins gives its own reason just above.
    job.keep_step_output(line)
    if step.cleanup and "The command exited" in line.text:
        step = next(each for each in reversed(job.steps) if not each.cleanup)
    if code is not None and step.exit_code is None:
        step.exit_code, step.failed_at = code, line.number if step is job.step else step.last
        if code != job.passed_on or step is not job.steps[0]:
            _record_signal(job, line, code)
    step.failed_at = step.failed_at or line.number
    job.ended |= line.text.startswith("Finished")
    return True


@rule(
    "Running after", "Uploading artifacts for ", "Cleaning up project", "Cleaning up file b",
    "(Declarative: Post Actions)", "skipped due to earlier failure", "exited with ",
)  # fmt: skip
def script_end(job: ParsedJob, line: Line) -> bool:
    """Keep a script's output before GitLab, Jenkins or Travis adds that of its clean-up."""
    if "Uploading artifacts for successful job" in line.text:
        job.step.output = None  # The script passed, so only what follows can fail the job.
    elif _SCRIPT_END.search(line.text):
        job.keep_step_output(line)
    return False


def _record_signal(job: ParsedJob, line: Line, code: int) -> None:
    if code in _SIGNALS:
        job.record(line, failures.crash(_SIGNALS[code], line.text).as_secondary())
    elif code == TIMED_OUT:
        job.record(line, failures.timeout(line.text).as_secondary())
    elif code == _KILLED_STATUS and not job.step.sends_sigkill:
        job.record(line, replace(_KILLED, excerpt=line.text).as_secondary())


@rule("##[error]", "was canceled", "Canceling since", "Aborted by ")
def error_mark(job: ParsedJob, line: Line) -> bool:
    """Read a cancellation or `##[error]`. In a script, only the exit code fails the step."""
    cancellations = (
        "The operation was canceled", "Error: The operation was canceled", "The run was canceled",
        "The strategy configuration was canceled", "The job was canceled", "Canceling since",
        "Aborted by ",
    )  # fmt: skip
    if line.text.startswith(cancellations):
        job.cancelled |= all(step.exit_code is None for step in job.steps[-3:])
        job.step.failed_at = job.step.failed_at or line.number
        job.keep_step_output(line)
        return True
    if "##[error]" in line.raw and not job.step.script and not line.text.startswith("WARNING"):
        job.step.failed_at = line.number
    return False


@rule("Failed in branch ")
def jenkins_stage(job: ParsedJob, line: Line) -> bool:
    """Name the step after the failed branch. Branches interleave, so none is a step of its own."""
    if line.text.startswith("Failed in branch ") and not job.step.name:
        job.step.name = line.text.removeprefix("Failed in branch ")
    return False
