"""The report of `warpwatch scan`, worded once for a terminal and for Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from bot.models.backfill import RankedFailure
from bot.models.runs import Outcome
from bot.models.scan import BrokenNow, ScanReport
from bot.models.text import Code, Link, Piece, Text, counted, job_hours, plain, some_of
from bot.models.verdicts import Verdict
from bot.render import markdown, naming
from bot.render.backfill import totals
from bot.render.comment import verdict_label
from bot.render.terminal import Style, paint

MAX_SHOWN = 10
MAX_JOBS_NAMED = 3

# On a branch, the other verdicts only say that the failure is the branch's own.
_TELLING = (Verdict.FLAKY, Verdict.INFRASTRUCTURE, Verdict.MUTED)


@dataclass(frozen=True)
class _Item:
    failure: RankedFailure
    facts: Text
    url: str


@dataclass(frozen=True)
class _Section:
    heading: str
    lead: Text
    items: Sequence[_Item] = ()
    total: int = 0

    @property
    def rest(self) -> str | None:
        more = self.total - len(self.items[:MAX_SHOWN])
        return f"And {more:,} more." if more > 0 else None


def render_text(report: ScanReport, *, colour: bool = False) -> str:
    lines = [(f"{report.repo.name}, {_days(report)}: {totals(report.summary)}", Style.BOLD)]
    lines += [(warning, Style.YELLOW) for warning in gaps(report)]
    for section in _sections(report):
        lines += [("", Style.PLAIN), (section.heading, Style.BOLD)]
        lines += [(f"  {plain(section.lead)}", Style.PLAIN)] if section.lead else []
        for place, item in enumerate(section.items[:MAX_SHOWN], 1):
            finding = item.failure.finding
            lines += [
                (f"{place:3}. {plain(naming.name(finding))}", Style.RED),
                (f"     {plain(item.facts)}", Style.PLAIN),
                (f"     {finding.fingerprint}  {item.url}", Style.DIM),
            ]
        lines += [(f"  {section.rest}", Style.PLAIN)] if section.rest else []
    if notes := list(_notes(report)):
        lines += [("", Style.PLAIN), *((note, Style.DIM) for note in notes)]
    return "\n".join(paint(text, style, colour) for text, style in lines)


def render_markdown(report: ScanReport) -> str:
    blocks = [
        f"## CI health of {markdown.link(report.repo.name, report.repo.url)}",
        markdown.escape(f"In the {_days(report)}: {totals(report.summary)}"),
        *(f"> {markdown.escape(warning)}" for warning in gaps(report)),
    ]
    for section in _sections(report):
        items = (
            f"{place}. {markdown.text(naming.name(item.failure.finding))}\\\n"
            f"    {markdown.text(item.facts)} {markdown.link('Log', item.url)},"
            f" {markdown.code(item.failure.finding.fingerprint)}"
            for place, item in enumerate(section.items[:MAX_SHOWN], 1)
        )
        body = (markdown.text(section.lead), "\n".join(items), section.rest)
        blocks += [f"### {section.heading}", *filter(None, body)]
    return "\n\n".join([*blocks, *map(markdown.escape, _notes(report))])


def gaps(report: ScanReport) -> Iterator[str]:
    """Say what the report does not cover."""
    coverage = report.coverage
    if report.stopped:
        yield f"The scan was cut short. {report.stopped} Run it again to go on from here."
        span = f"from {_moment(coverage.read_from)} to {_moment(coverage.until)} UTC"
        if coverage.read_from >= coverage.until:
            yield "It covered no span in full. The figures count only the runs read so far."
        elif coverage.read_from > coverage.since:
            yield f"It covered the runs {span}. Others count only if they have been read."
        else:
            yield f"It covered the runs {span}."
    for problem in coverage.problems:
        yield f"Some runs could not be listed: {problem}"
    if coverage.unread:
        yield f"{counted(coverage.unread, 'run')} could not be fetched."


def _days(report: ScanReport) -> str:
    days = "last day" if report.days == 1 else f"last {report.days} days"
    return f"part of the {days}" if report.stopped else days


def _sections(report: ScanReport) -> list[_Section]:
    summary = report.summary
    if not summary.runs:
        return []
    broken = [_Item(e.failure, _where_broken(e), e.jobs[0].url) for e in report.broken]
    flakes = [
        _Item(each, (*_if_muted(each), *_cost(each)), each.url) for each in summary.flakes.worst
    ]
    hidden = [
        _Item(each, (*_if_muted(each), *_age(each)), each.url) for each in summary.hidden.worst
    ]
    no_flakes = "None found. A flake shows once it has come and gone on the same code."
    return [
        _Section("Broken now", _latest_runs(report), broken, len(broken)),
        _Section("Flakes, by cost", () if flakes else (no_flakes,), flakes, summary.flakes.total),
        _Section(
            "Findings hidden in green jobs",
            () if hidden else _nothing_hidden(summary.green_logs),
            hidden,
            summary.hidden.total,
        ),
        _Section("Time lost", (_time_lost(report),)),
    ]


def _latest_runs(report: ScanReport) -> Text:
    runs = report.latest_runs
    red = [run for run in runs if run.broken]
    if not runs:
        return ("No finished run of a tracked branch was read.",)
    if not red:
        branches = _some([*map(Code, dict.fromkeys(run.branch for run in runs))])
        if any(run.outcome is not Outcome.PASSED for run in runs):
            return ("Nothing. No job that must pass is failing on ", *branches, ".")
        read = " that was read" if report.stopped else ""
        return (f"Nothing. The latest run of each workflow{read} passed on ", *branches, ".")
    names = _some([Link(f"{run.workflow} on {run.branch}", run.url) for run in red])
    unexplained = "" if report.broken else " No cause is known."
    if all(run.outcome is Outcome.FAILED for run in red):
        return ("The latest run failed: ", *names, f".{unexplained}")
    return ("A job has failed or hung, and has not passed since: ", *names, f".{unexplained}")


def _where_broken(broken: BrokenNow) -> Text:
    failure, verdict = broken.failure, broken.jobs[0].verdict
    text: Text = (f"{verdict_label(failure.finding, verdict)}. ",) if verdict in _TELLING else ()
    for branch, jobs in groupby(broken.jobs, key=lambda job: job.branch):
        names = _some([*map(Code, dict.fromkeys(job.job for job in jobs))])
        text += ("Fails ", *names, " on ", Code(branch), ". ")
    return (*text, f"Seen in {counted(failure.jobs, 'job')} {_dates(failure)}.")


def _if_muted(failure: RankedFailure) -> Text:
    return ("Muted. ",) if failure.muted else ()


def _cost(flake: RankedFailure) -> Text:
    cost = f"{job_hours(flake.job_hours)} in {counted(flake.jobs, 'job')}"
    if not (flake.rate and flake.rate.runs):
        return (f"{cost}, last on {flake.last_day}.",)
    share = flake.rate.hits / flake.rate.runs
    percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
    rate = f"{flake.rate.hits:,} of {counted(flake.rate.runs, 'run')} ({percent})"
    return (f"{cost}. Struck {rate}, last on {flake.last_day}.",)


def _age(finding: RankedFailure) -> Text:
    return (f"In {counted(finding.jobs, 'green job')} {_dates(finding)}.",)


def _nothing_hidden(logs: int) -> Text:
    if logs:
        return (f"None in the logs of {counted(logs, 'green job')}.",)
    key = Code("read_passing_jobs")
    return ("No green job was read. Sanitizer jobs are, if their names match ", key, ".")


def _time_lost(report: ScanReport) -> str:
    summary = report.summary
    failed = f"Failed jobs took {job_hours(summary.failed_seconds / 3600)}."
    if not summary.repeated_jobs:
        return f"{failed} No job was rerun."
    again = f"{counted(summary.repeated_jobs, 'job')} ran again"
    return f"{failed} Reruns took {job_hours(summary.repeated_seconds / 3600)} ({again})."


def _notes(report: ScanReport) -> Iterator[str]:
    if report.summary.missing_logs:
        yield f"Missing, expired or unreadable: {counted(report.summary.missing_logs, 'log')}."
    if report.config_error:
        yield f"The config file was not used: {report.config_error}"
    if not report.summary.runs:
        yield "Look further back with --days. Jenkins and Buildkite need settings of their own."


def _some(pieces: Sequence[Piece]) -> Text:
    return some_of(pieces, most=MAX_JOBS_NAMED)


def _dates(failure: RankedFailure) -> str:
    first, last = failure.first_day, failure.last_day
    return f"on {first}" if first == last else f"from {first} to {last}"


def _moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M}"
