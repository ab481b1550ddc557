"""Reads pytest's rows of marks, such as `test_a.py ..F.s [ 40%]`, to learn which files it ran."""

from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.records import MarkedFile
from bot.logs.scanner import rule

MAX_FILES = 20_000
"""This is more test files than the largest suites run in one job."""
MAX_ROWS = 5000
"""One file's marks take at most this many rows, which is over 300,000 tests."""

_MARKS = r"([.sFExXRuy,-]*+) *+(\[[ \d%/]++\]|[\d.]++[mu]?s|\d++[hm] \d++[ms])?"
_FILE = regex(r"(\S+\.(?:py|rst|md|txt|ipynb|ya?ml))(?: |$)")
_ROW = regex(_MARKS)
_SPLITS = regex(
    r"\[pytest-split\] |Running \d++ items in this shard|stepwise: skipping"
    r"|run-last-failure: rerun previous \d++ failures?+(?! first)"
)
_STOPPED = regex(r"!++ .*(?:stopping after|Interrupt|Exit|[Tt]imeout).* !++")
_ALL_DONE = regex(r"\[(?:100%| ?(\d++) ?/ ?\1 ?)\]")


@rule(".py .", ".py s", ".py F", ".py E", ".py x", ".py X", ".py R", ".py u", ".py ,")
def file_row(job: ParsedJob, line: Line) -> bool:
    process = job.processes.get(line.stream)
    session = process.session if process and job.lists_passed and not process.summary else None
    found = session and _FILE.match(line.text)
    if not session or not found:
        return False
    if job.listings.file_count + len(session.files) >= MAX_FILES:
        session.last = None
        return False
    name = found[1].replace("\\", "/")
    earlier = session.files.get(name)
    file = session.last = session.files[name] = _read_rows(line, line.whole[found.end() :])
    if earlier:
        session.interleaved = True
        file.marks += earlier.marks
        file.is_legible &= earlier.has_ended and earlier.is_legible
    return False


def _read_rows(first: Line, text: str) -> MarkedFile:
    """Read a file's marks, down to the first line that is something else."""
    file = MarkedFile()
    below = (line.whole for line in first.following(MAX_ROWS) if line.text)
    row = _ROW.fullmatch(text)
    while row and not text.startswith("---"):
        file.marks.update(row[1])
        file.is_last_test = bool(row[2] and _ALL_DONE.fullmatch(row[2]))
        text = next(below, "=")
        row = None if file.is_last_test else _ROW.fullmatch(text)
    file.has_ended = bool(file.marks) and bool(_FILE.match(text))
    # Any other text is a test's own output, which may hide some marks.
    file.is_legible = file.has_ended or file.is_last_test or text.startswith(("=", "---"))
    return file


@rule(
    "!!!!! ",
    "! Interrupted: ",
    "! _pytest.outcomes.Exit",
    "[pytest-split] ",
    " items in this shard",
    "run-last-failure: ",
    "stepwise: ",
)
def part_of_the_tests(job: ParsedJob, line: Line) -> bool:
    """Note that a session stopped early, or that it runs only some of each file's tests."""
    process = job.process(line.stream)
    process.stopped |= bool(_STOPPED.fullmatch(line.text))
    if session := process.session:
        session.stopped |= line.text.startswith("!!!")
        session.splits_files |= bool(_SPLITS.search(line.raw))
    return False
