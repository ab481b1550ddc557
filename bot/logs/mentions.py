"""Tells a line that reports an error from one that only mentions it."""

from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line

MOCK_FRAME = 400
"""This many bytes hold the two lines above an exception, with their prefixes."""

_RAISED = regex(
    r"E {2,}|(?:E )?(?:[\w.$]++(?<=Error)|[\w.$]++(?<=Exception))(?:\(\w++\))?:|Caused by: "
    r"|what\(\):|C\+\+ exception with|(?:FAILED|ERROR) \S++ (?:\S++ )?- |\[ERROR\]\s++\w++\.\w"
    r"|[\w.]++(?<=Timeout): "
)
_QUOTED = regex(
    r"\+{1,9} |\$ |> {2,}|>>> |\d++ \||\| |={9} |// |# (?!A fatal)|\[command\]|#\d++ \[|Step \d++/"
    r"|(?:raise|return|if|elif|except|with|def|echo|printf|grep|import|case|throw|class) [^:]"
    r"|(?:print|self\.\w++|pytest\.\w++|logger\.\w++|warnings\.warn)\(|@|\w++ {1,40}= "
    r"|(?:XFAIL|XPASS|SKIPPED|SKIP)\b|(?:inflating|creating|extracting|copying|adding):? "
    r"|E\s++(?:AssertionError: )?(?:assert |Regex|Expected regex|\+ )|Failed: DID NOT"
    r"|(?:HEAD is now at|\* \[new) |(?:[A-Z_]++_)?(?:MESSAGE|MESSAGES|BODY|TITLE)[=:]"
    r"|Commit message: |\[  DEATH   \]"
)
_WARNING = regex(
    r"Warning: |(?<![=\w])(?:WARN|WARNING|DEBUG)\b|\bwarning(?: #?[\w-]++)?\s?:"
    r"|^\[?W\d{0,4}:? |^I \w++/|:\[W\d*+ "
    r"|\[(?:warn|warning|debug)\]|^INFO[ :]| - INFO - |^I\d{4} |^:[345]:\w++\.cpp "
    r"|(?:[Gg]ot|[Cc]aught)(?: the| an)? expected "
    r"|NCCL INFO|level=(?:debug|warn)|[Rr]etrying|[Ww]ill retry|[Ff]alling back|\(ignored\)"
)
_MOCK = regex(rb"(?:_execute_mock_call|_is_exception\(\w++\):)\n.* raise \w++\n\Z")


def is_raised(line: Line) -> bool:
    """Whether the line is an exception's own, as a language or a test runner prints it."""
    return bool(_RAISED.match(line.text))


def only_mentions(job: ParsedJob, line: Line, *, warnings_count: bool = False) -> bool:
    """Whether the line is an echoed command, quoted source, a skip reason, a mock or a warning."""
    if _QUOTED.match(line.text) or (line.indented and line.text.startswith(('"', "'", 'f"'))):
        return True
    if is_raised(line):
        return _is_mocked(line)
    if line.indented and line.text.endswith((";", ") {")) and ": " not in line.text:
        return True
    source_until = job.process(line.stream).source_until
    if source_until and line.number <= source_until:
        return True
    return not warnings_count and bool(_WARNING.search(line.text, 0, 300))


def _is_mocked(exception: Line) -> bool:
    """Whether `unittest.mock` raised the exception, which makes it the test's own input."""
    above = exception.bytes_before(MOCK_FRAME)
    return b" raise " in above and bool(_MOCK.search(above))
