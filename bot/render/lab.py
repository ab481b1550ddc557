"""An experiment's result, as text, Markdown or JSON. Add JSON keys, but never rename one."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from bot.logs.secrets import redact
from bot.models.findings import Finding
from bot.models.lab import LabResult, Stop
from bot.models.rates import interval
from bot.models.text import Code, Text, counted, plain
from bot.render import analysis, markdown
from bot.render.analysis_json import finding_json
from bot.render.analysis_markdown import cause_blocks
from bot.render.controls import printable
from bot.render.terminal import for_a_terminal

SCHEMA = 1

_STOPPED = {
    Stop.TIME: "Time ran out, so this is what was known by then. More --minutes may tell more.",
    Stop.SIGNAL: "The experiment was interrupted, so this is what was known by then.",
}


@dataclass(frozen=True, kw_only=True)
class Report:
    """What one experiment has to say, beside the fields that all of them share."""

    result: LabResult
    headline: Text
    rows: Sequence[tuple[str, Text]] = ()
    """Labelled lines, which follow those of the failure and its test."""
    command: str | None = None
    """A shell line to paste."""
    findings: Sequence[Finding] = ()
    keys: Mapping[str, object] = field(default_factory=dict)
    """The experiment's own JSON keys."""


def as_json(report: Report) -> str:
    result = report.result
    shared = {
        "schema": SCHEMA,
        "outcome": result.outcome,
        "fingerprint": result.fingerprint,
        "test": result.test,
        "runs": result.runs,
        "failures": result.failures,
    }
    rest = {
        "headline": plain(report.headline),
        "failure": result.finding and finding_json(result.finding),
        "stopped": result.stopped,
        "notes": result.notes,
    }
    return json.dumps({**shared, **report.keys, **rest}, indent=2)


def as_text(report: Report) -> str:
    lines = [f"{report.result.outcome}: {plain(report.headline)}", *_columns(_rows(report))]
    if report.command:
        lines += ["", "To reproduce:", f"   {report.command}"]
    for finding in report.findings:
        lines += ["", finding.title, *_columns(analysis.facts(finding))]
        lines += [f"   | {line}" for line in printable(finding.excerpt or "").splitlines()]
        lines += [f"   To see it: {finding.reproduce}"] if finding.reproduce else []
    if notes := _notes(report.result):
        lines += ["", *(f"Note: {note}" for note in notes)]
    return "\n".join(map(for_a_terminal, lines))


def as_markdown(report: Report) -> str:
    blocks = [
        f"## {report.result.outcome}: {markdown.text(report.headline)}",
        "\n".join(f"- **{label}:** {markdown.text(text)}" for label, text in _rows(report)),
        # Markdown is for posting, where text and JSON are for running.
        f"To reproduce:\n{markdown.fence(redact(report.command), 'sh')}" if report.command else "",
    ]
    for finding in report.findings:
        blocks += [f"### {markdown.escape(finding.title)}", *cause_blocks(finding)]
    blocks += [f"> {markdown.escape(note)}" for note in _notes(report.result)]
    return "\n\n".join(filter(None, blocks))


def rate(failures: int, runs: int) -> str:
    """Word a rate: `3 of 20 runs: 15%, and from 5% to 36% at 95% confidence`."""
    counts = f"{failures:,} of {counted(runs, 'run')}"
    if failures in (0, runs):
        return counts
    low, high = map(percent, interval(failures, runs))
    return f"{counts}: {percent(failures / runs)}, and from {low} to {high} at 95% confidence"


def percent(share: float) -> str:
    return f"{share:.0%}" if 0.02 <= share <= 0.98 else f"{share:.1%}"


def _rows(report: Report) -> list[tuple[str, Text]]:
    result = report.result
    named = {"Test": result.test, "Id": result.fingerprint}
    rows: list[tuple[str, Text]] = [("Failure", (result.finding.title,))] if result.finding else []
    rows += [(label, (Code(text),)) for label, text in named.items() if text]
    return [*rows, *report.rows]


def _columns(rows: Sequence[tuple[str, Text]]) -> Iterator[str]:
    width = max((len(label) for label, _ in rows), default=0)
    return (f"   {label:{width}} {plain(text)}" for label, text in rows)


def _notes(result: LabResult) -> list[str]:
    return [*([_STOPPED[result.stopped]] if result.stopped else []), *result.notes]
