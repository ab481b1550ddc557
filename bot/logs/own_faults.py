"""Recognises an error that looks like the machine's, but that the job brought on itself."""

import re
from dataclasses import replace
from itertools import dropwhile, takewhile

from bot.logs.chains import CHAINED, CODING_ERROR
from bot.logs.frames import is_outside
from bot.logs.general.output import Output
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch
from bot.logs.records import HiddenGpus, Step
from bot.logs.scanner import rule
from bot.logs.tracebacks import EXCEPTION_LINE
from bot.models.findings import Kind

MAX_COMMAND_OUTPUT = 200
"""The echo of the command that printed an error is looked for among this many lines."""
LOOK_BACK = 8 * 1024
"""PyTorch warns of an old driver within this many bytes above its error about a missing GPU."""
NEARBY = 1200
"""A `raise` statement, or a chained exception's start, lies within this many bytes."""
MAX_HANDLER = 80
"""The traceback of an exception's handler takes at most this many lines."""
MAX_STATEMENT = 6
"""A `raise` statement begins at most this many lines above its exception."""
MAX_LINES_TO_STATUS = 20
"""A shell's notice of a kill is followed this soon by the exit status, if the kill caused it."""

_SETTING = regex(
    r"""(?<![\w$])(?P<name>(?:CUDA|HIP|ROCR)_VISIBLE_DEVICES)(?:=|:(?: |$))"""
    r"""(?P<value>[^\s;,]*+)"""
)
_NO_DEVICES = frozenset({"", "-1", "none", "void", "NoDevFiles"})
_MISSING_GPU = frozenset({("error", "NoDevice"), ("signature", "no-gpu")})
_ECHO = ("+ ", "++ ", "$ ")
_ASSIGNMENT = regex(r"\++ \w++=\S*+")
_KILL = regex(
    r"\b(?:p?kill|killall) (?:-\w++ )*?(?:-s |--signal[ =]|-)(?:9|(?:SIG)?KILL)\b|\bfuser -\w*k"
)
_STOPPING = regex(r"(?i)\b(?:killing|stopping|shutting down|terminating|tearing down)\b.{0,40}serv")
_NOTICE = regex(r"\d Killed(?:: 9)?(?: {2,}(.*)|$)|^Killed$")
_SERVER = regex(r"(?i)(?<![a-z])(?:serve|uvicorn|gunicorn|daemon|mongod|minio|etcd|nginx)|server\b")
_TEST_COMMAND = regex(r"pytest|unittest|ctest|(?<![a-z])tests?(?![a-z])")
_KILLED_STATUS = regex(r"(?i)(?:error|code|status):? 137\b|oom.?kill")
_DISK_FULL_TEST = regex(r"(?i)disk.?full|full.?disk|no.?space|enospc|out.?of.?(?:disk|space)")


def read_script(step: Step, header: Output) -> None:
    """Read a step's echoed script and then its `env:`, which the script's own settings override."""
    texts = header.texts_with((b"_VISIBLE_DEVICES", b"kill", b"fuser"))
    for text in sorted(texts, key=lambda text: "_VISIBLE_DEVICES:" not in text):
        if "_VISIBLE_DEVICES" in text and not text.startswith(("#", "echo ")):
            _read_setting(step, text, echoed_at=0)
        if ("kill" in text or "fuser" in text) and _KILL.search(text):
            step.sends_sigkill = True


@rule("_VISIBLE_DEVICES")
def visible_devices(job: ParsedJob, line: Line) -> bool:
    """Read an echoed command, or a line of `env`'s output."""
    text = line.text
    if text.startswith(_ECHO) and " echo " not in text:
        _read_setting(job.step, text, echoed_at=0 if " export " in text else line.number)
    elif _SETTING.fullmatch(text.removeprefix("export ")):
        _read_setting(job.step, text, echoed_at=0)
    return False


def _read_setting(step: Step, text: str, *, echoed_at: int) -> None:
    if found := _SETTING.search(text):
        hides = found["value"].strip("'\"") in _NO_DEVICES
        step.hidden_gpus = HiddenGpus(found["name"], text, echoed_at) if hides else None
    elif re.search(r"\bunset .*_VISIBLE_DEVICES", text):
        step.hidden_gpus = None


def reconsidered(job: ParsedJob, line: Line, match: ErrorMatch) -> ErrorMatch | None:
    """Return the match, or what it is if the job caused it. None means that it is no error."""
    if match.kind.is_machine and _handler_has_a_bug(line):
        return None
    if match.kind is Kind.INFRASTRUCTURE:
        return None if _is_own_kill(job.step, line) or _is_staged(job, line, match) else match
    hidden = job.step.hidden_gpus
    missing = _MISSING_GPU.intersection(match.identity)
    if hidden and missing and _is_in_force(hidden, line):
        return replace(
            match,
            kind=Kind.GPU_ERROR,
            title=f"GPU hidden by {hidden.variable}",
            identity=(("reason", f"hidden by {hidden.variable}"),),
            excerpt=f"{hidden.setting}\n{match.excerpt}",
            advice=f"The job sets {hidden.variable} to no device, and then asks for one."
            " Change the setting, or skip the GPU code here.",
            outer=match,
        )
    # Without a driver CUDA gives this error too, so the log must show that there is one.
    refused = job.environment.driver and ("error", "InsufficientDriver") in match.identity
    if refused or (missing and b"driver on your system is too old" in line.bytes_before(LOOK_BACK)):
        return replace(
            match,
            kind=Kind.DEPENDENCY,
            title="Driver too old for the job's toolkit",
            identity=(("reason", "driver too old"),),
            advice="The machine has a driver, but the runtime did not accept it. Use an older"
            " toolkit or upgrade the driver, and check that a container is given the GPU.",
            outer=match,
        )
    return match


def _handler_has_a_bug(error: Line) -> bool:
    """Whether Python code caught the error, and then failed through a bug of its own."""
    if CHAINED[0].encode() not in error.block.data[error.end : error.end + NEARBY]:
        return False
    below = (each.text.removeprefix("E ").lstrip() for each in error.following(MAX_HANDLER))
    handler = dropwhile(lambda text: not text.startswith(CHAINED[0]), below)
    return bool(CODING_ERROR.match(next(filter(EXCEPTION_LINE.match, handler), "")))


def _is_in_force(hidden: HiddenGpus, error: Line) -> bool:
    """Whether the setting covers the failed command. Bash echoes it on a line of its own."""
    above = error.preceding(MAX_COMMAND_OUTPUT if hidden.echoed_at else 0)
    command = next((each for each in above if each.text.startswith(_ECHO)), None)
    if command is None:
        return True
    settings = takewhile(lambda each: _ASSIGNMENT.fullmatch(each.text), command.preceding(9))
    return any(each.number == hidden.echoed_at for each in (command, *settings))


def _is_own_kill(step: Step, line: Line) -> bool:
    """Whether a shell's `Killed` is about a process that the script stopped, or could outlive."""
    notice = _NOTICE.search(line.text) if "Killed" in line.text else None
    if not notice:
        return False
    command = notice[1] or ""
    server = _SERVER.search(command) and not _TEST_COMMAND.search(command)
    if any(_KILLED_STATUS.search(each.text) for each in line.following(MAX_LINES_TO_STATUS)):
        return bool(server and step.sends_sigkill)
    announced = any(_STOPPING.search(each.text) for each in line.preceding(5))
    return bool(server or step.sends_sigkill or announced)


def _is_staged(job: ParsedJob, line: Line, match: ErrorMatch) -> bool:
    """Whether a test made up the error. The system's own errors have no text in the source."""
    test = job.process(line.stream).current
    disk = ("signature", "disk-full") in match.identity
    if disk and _DISK_FULL_TEST.search(test.name if test else _summarised_test(line)):
        return True
    message = re.sub(r"^.*?(?:Error|Exception): (?:\[Errno \d++\] )?", "", line.text)
    if message == line.text or b"raise " not in line.bytes_before(NEARBY):
        return False
    source = " ".join([each.text for each in line.preceding(MAX_STATEMENT)][::-1])
    frame, _, statement = source.rpartition('File "')[2].partition("raise ")
    if is_outside(frame.partition('"')[0]):
        return False
    made_up = disk and re.search(r"Error\( ?(?:28,|(?:errno\.)?ENOSPC)", statement)
    return bool(made_up) or f'"{message}"' in statement or f"'{message}'" in statement


def _summarised_test(line: Line) -> str:
    return line.text.partition(" - ")[0] if line.text.startswith("FAILED ") else ""
