"""The summary with which a backfill ends, as plain text."""

from collections.abc import Callable, Iterator

from bot.models.backfill import BackfillSummary, RankedFailure, TopFailures
from bot.models.text import counted, job_hours, plain
from bot.render import naming
from bot.render.controls import one_line


def render(repo: str, summary: BackfillSummary) -> str:
    return "\n".join(map(one_line, _lines(repo, summary)))


def totals(summary: BackfillSummary) -> str:
    if not summary.runs:
        return "no finished runs of a tracked branch or a pull request."
    jobs = f"{counted(summary.jobs, 'job')}, of which {summary.failed_jobs:,} failed"
    return f"{counted(summary.runs, 'run')} with {jobs}."


def _lines(repo: str, summary: BackfillSummary) -> Iterator[str]:
    yield f"{repo} since {summary.since.date()}: {totals(summary)}"
    if summary.runs:
        yield from _section("Worst flakes", summary.flakes, _cost)
        yield from _section("Findings hidden in green jobs", summary.hidden, _age)
        repeats = f"{counted(summary.repeated_jobs, 'job')} ran again"
        yield from (
            "",
            f"Lost to reruns: {job_hours(summary.repeated_seconds / 3600)} ({repeats}).",
        )
    if summary.missing_logs:
        yield f"Missing, expired or unreadable: {counted(summary.missing_logs, 'log')}."
    if summary.unread_runs:
        yield f"{counted(summary.unread_runs, 'run')} could not be fetched."
    for problem in summary.problems:
        yield f"Some runs could not be listed: {problem}"


def _section(
    heading: str, ranking: TopFailures, facts: Callable[[RankedFailure], str]
) -> Iterator[str]:
    yield ""
    yield heading if ranking.total else f"{heading}: none."
    for place, each in enumerate(ranking.worst, 1):
        yield f"  {place}. {plain(naming.name(each.finding))}"
        yield f"     {facts(each)} ({each.finding.fingerprint})"
    if more := ranking.total - len(ranking.worst):
        yield f"  And {more:,} more."


def _cost(flake: RankedFailure) -> str:
    return f"failed {counted(flake.jobs, 'job')}, which took {job_hours(flake.job_hours)}"


def _age(finding: RankedFailure) -> str:
    return f"in {counted(finding.jobs, 'green job')}, first on {finding.first_day}"
