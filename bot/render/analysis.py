"""What `analyze` has to say about each source, whatever the format."""

from dataclasses import dataclass, field

from bot.models.findings import FailedTest, Finding, Reading, Role, TestOutcome
from bot.models.text import Code, Piece, Text, counted, listed
from bot.render import naming

MAX_FULL_CAUSES = 10
"""Later causes get one line each: nobody reads an eleventh excerpt before fixing the first."""
MAX_LIST_LINES = 20
"""This is about a screenful. The JSON output lists everything."""


@dataclass(frozen=True)
class Entry:
    """One log or report."""

    source: str
    reading: Reading = field(default_factory=Reading)
    error: str | None = None
    """Why the source could not be read."""
    url: str | None = None


def headline(entry: Entry) -> str:
    causes = entry.reading.causes
    if entry.error:
        return f"could not be read: {entry.error}"
    if not causes:
        return "no cause found"
    rerun = "; only the machine or network failed, so a rerun may help"
    return counted(len(causes), "cause") + (rerun if entry.reading.retry else "")


def total(entries: list[Entry]) -> str:
    failing = sum(bool(entry.reading.causes) for entry in entries)
    distinct = {cause.fingerprint for entry in entries for cause in entry.reading.causes}
    unread = sum(bool(entry.error) for entry in entries)
    logs = counted(len(entries), "log")
    found = f"{counted(len(distinct), 'distinct cause')} in {failing:,} of {logs}"
    return (found if failing else f"No cause found in {logs}") + (
        f"; {unread:,} could not be read." if unread else "."
    )


def where_it_ran(reading: Reading) -> Text:
    """Build one line, which is empty if the log names no GPU, driver, toolkit or image."""
    if not (ran := reading.environment):
        return ()
    named = (*map(str, ran.gpus), ran.driver and f"driver {ran.driver}", ran.toolkit, ran.image)
    pieces: list[Piece] = [Code(each) for each in named if each]
    if pieces and ran.packages:
        pieces.append(counted(len(ran.packages), "package"))
    return ("Ran on ", *listed(pieces, last=", ")) if pieces else ()


def facts(cause: Finding) -> list[tuple[str, Text]]:
    """Build the labelled lines under a cause's title, leaving out what the log does not show."""
    place = f"{cause.file}:{cause.line}" if cause.file and cause.line else cause.file
    named = {"Where": place, "Library": cause.library, "Error": cause.error}
    rows: list[tuple[str, Text]] = [(label, (Code(text),)) for label, text in named.items() if text]
    if cause.test:
        rows.append(("Test", (Code(cause.test), _test_remarks(cause))))
    if programs := naming.programs(cause):
        rows.append(("Programs", programs))
    if cause.suspect:
        rows.append(("Suspect", (Code(cause.suspect), ", which ran just before")))
    if cause.victims:
        rows.append(("Victims", (f"{counted(cause.victims, 'later test')} failed because of it",)))
    if cause.forgiven:
        rows.append(("Forgiven", (_why_forgiven(cause),)))
    if seen := _times_seen(cause):
        rows.append(("Seen", (seen,)))
    return [*rows, ("Id", (Code(cause.fingerprint), f" ({cause.kind})"))]


def lists(reading: Reading) -> list[tuple[str, list[Text]]]:
    """Build headed lists, one line to an item, of everything but the leading causes."""
    sections = {
        "More causes": [_brief(cause) for cause in reading.causes[MAX_FULL_CAUSES:]],
        "Consequences": [_brief(f) for f in reading.findings if f.role is Role.CONSEQUENCE],
        "Noise": [_brief(f) for f in reading.findings if f.role is Role.NOISE],
        "Failed tests": [_test(test) for test in reading.tests],
    }
    return [(heading, _capped(lines)) for heading, lines in sections.items() if lines]


def notes(reading: Reading) -> list[str]:
    if reading.causes and reading.seed is not None:
        return [f"The tests were shuffled with seed {reading.seed}.", *reading.notes]
    if not reading.causes and reading.ends_early:
        return ["The log is empty or cut short, so a cause may be missing.", *reading.notes]
    return list(reading.notes)


def _test_remarks(cause: Finding) -> str:
    return (
        (f" and {counted(cause.other_tests, 'other')}" if cause.other_tests else "")
        + (", which passed on a retry" if cause.passed_on_retry else "")
        + (", which passed under another shuffle seed" if cause.order_dependent else "")
    )


def _times_seen(cause: Finding) -> str:
    times = counted(cause.count, "time") if cause.count > 1 else ""
    line = f"at line {cause.log_line} of the log" if cause.log_line else ""
    return ", first ".join(filter(None, (times, line)))


def _brief(finding: Finding) -> Text:
    times = f" ({counted(finding.count, 'time')})" if finding.count > 1 else ""
    advice = f". {finding.advice}" if finding.advice and finding.role is Role.NOISE else ""
    if finding.forgiven:
        test: Text = (" in ", Code(finding.test)) if finding.test else ()
        return (finding.title, *test, f". Forgiven {_why_forgiven(finding)}.")
    return (finding.title, times, advice)


def _why_forgiven(finding: Finding) -> str:
    why = "and passed on a retry" if finding.passed_on_retry else "as steady"
    return f"by warpwatch run: it is quarantined {why}"


def _test(test: FailedTest) -> Text:
    remarks = [] if test.outcome is TestOutcome.FAILED else [str(test.outcome)]
    remarks += ["victim"] if test.victim else []
    return (Code(test.name), f" ({', '.join(remarks)})" if remarks else "")


def _capped(lines: list[Text]) -> list[Text]:
    left = len(lines) - MAX_LIST_LINES
    return lines if left <= 1 else [*lines[:MAX_LIST_LINES], (f"and {left:,} more",)]
