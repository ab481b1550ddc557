"""What a script says of itself: the variables that it exports, and that it tries tests again."""

from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.scanner import rule
from bot.logs.shell.echoes import traced_words
from bot.models.invocations import UNKNOWN

MAX_LINES_TO_RETRY = 15
"""A wrapper says that it tries again within this many lines of a test runner's last line."""

_RETRY = regex(
    r"(?i)\b(?:retrying|re-?running|trying again|will retry|retry \d)"
    r"|\battempt (?:\d++ failed\. Reason|#?[2-9] ?(?:of|/))"
)
_OTHER_SETTING = regex(
    r"(?i)\b(?:with(?! exit| code| status)|using|under|instead|disabl|enabl|fall)"
    r"|\bon (?!attempt)|\bmode\b|\w="
)
_DOWNLOAD = regex(r"(?i)://|http|download|connect|fetch|install|pull|network")
_TESTS_FAILED = regex(
    r"\b[1-9]\d*+ (?:tests? )?(?:failed|errors?)\b|FAILED|^FAIL\b|Errors while running CTest"
    r"|Segmentation fault|Aborted"
)


@rule("+ export ", "+ unset ", "$ export ")
def export(job: ParsedJob, line: Line) -> bool:
    # A `$` line is the script's source, whose variables the shell has yet to expand.
    source = line.text.startswith("$ ")
    words = traced_words(f"+{line.text[1:].replace('$', UNKNOWN)}" if source else line.text)
    if words and words[0] in ("export", "unset"):
        job.echoes.export(words)
    return False


@rule(
    "etrying", "e-running", "erunning", "rying again", "ill retry", "etry 1", "etry 2",
    " failed. Reason", "ttempt 2", "ttempt 3", "ttempt #",
)  # fmt: skip
def retry(job: ParsedJob, line: Line) -> bool:
    """Note that a wrapper says it runs failed tests again. A test's own output does not count."""
    process = job.processes.get(line.stream)
    if not job.failed_tests or (process and (process.summary or process.outer_test)):
        return False
    if process and process.current and process.current.name in process.running:
        return False
    said = _RETRY.search(line.text)
    if not said or _OTHER_SETTING.search(line.text, said.start()) or _DOWNLOAD.search(line.text):
        return False
    for each in line.preceding(MAX_LINES_TO_RETRY):
        if _TESTS_FAILED.search(each.text):
            job.step.retried_at = line.number
            break
        if _DOWNLOAD.search(each.text) or _RETRY.search(each.text):
            break
    return False
