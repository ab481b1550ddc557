"""The summary with which a backfill ends, as plain text."""

from collections.abc import Callable, Iterator

from bot.models.lessons import Lessons, Offender, Ranking
from bot.models.text import counted, plain
from bot.render import naming
from bot.render.controls import one_line

_HOUR_SECONDS = 3600


def summary(repo: str, lessons: Lessons) -> str:
    return "\n".join(map(one_line, _lines(repo, lessons)))


def _lines(repo: str, lessons: Lessons) -> Iterator[str]:
    span = f"{repo} since {lessons.since.date()}"
    if lessons.runs:
        jobs = f"{counted(lessons.jobs, 'job')}, of which {lessons.failed_jobs:,} failed"
        yield f"{span}: {counted(lessons.runs, 'run')} with {jobs}."
        yield from _section("Worst flakes", lessons.flakes, _cost)
        yield from _section("Findings hidden in green jobs", lessons.hidden, _age)
        repeats = f"{counted(lessons.repeated_jobs, 'job')} ran again"
        yield from ("", f"Lost to reruns: {_hours(lessons.repeated_seconds)} ({repeats}).")
    else:
        yield f"{span}: no finished runs of a tracked branch or a pull request."
    if lessons.missing_logs:
        yield f"Missing, expired or unreadable: {counted(lessons.missing_logs, 'log')}."
    if lessons.unread_runs:
        yield f"{counted(lessons.unread_runs, 'run')} could not be fetched."
    for problem in lessons.problems:
        yield f"Some runs could not be listed: {problem}"


def _section(heading: str, ranking: Ranking, facts: Callable[[Offender], str]) -> Iterator[str]:
    yield ""
    yield heading if ranking.total else f"{heading}: none."
    for place, each in enumerate(ranking.worst, 1):
        yield f"  {place}. {plain(naming.name(each.finding))}"
        yield f"     {facts(each)} ({each.finding.fingerprint})"
    if more := ranking.total - len(ranking.worst):
        yield f"  And {more:,} more."


def _cost(flake: Offender) -> str:
    return f"failed {counted(flake.jobs, 'job')}, which took {_hours(flake.seconds)}"


def _age(finding: Offender) -> str:
    return f"in {counted(finding.jobs, 'green job')}, first on {finding.first_at.date()}"


def _hours(seconds: int) -> str:
    return f"{seconds / _HOUR_SECONDS:,.1f} job-hours"
