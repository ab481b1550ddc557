"""Which jobs a person's `rerun` means, and whether it is likely to help."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.models.commands import Rerun, RerunScope
from bot.models.findings import Finding
from bot.models.patterns import matches_any
from bot.models.runs import RED, Job, Outcome, Run
from bot.models.text import Code, Text, counted, some_of
from bot.models.verdicts import Verdict

MAX_NAMES = 5


@dataclass(frozen=True)
class Selection:
    jobs: tuple[Job, ...] | None = ()
    """The jobs to rerun. It is None for the whole run, and empty if there is nothing to rerun."""
    objection: Text = ()
    """A clause that says why the selected jobs cannot be rerun together."""


def matching(command: Rerun, run: Run) -> tuple[Job, ...]:
    """Return the jobs that the glob matches. An exact name wins, even if it holds a `*`."""
    jobs, glob = run.latest_jobs, command.glob or "*"
    exact = tuple(job for job in jobs if job.name.lower() == glob.lower())
    return exact or tuple(job for job in jobs if matches_any(job.name, [glob]))


def select(command: Rerun, run: Run, *, any_jobs: bool, only_whole: bool) -> Selection:
    """Choose the jobs of an ended run. A glob selects its failed matches, or else one job."""
    if command.scope is RerunScope.ALL:
        return Selection(None)
    red = tuple(job for job in run.latest_jobs if job.outcome in RED)
    if command.scope is RerunScope.FAILED:
        ended_badly = run.outcome in RED
        return Selection(None if ended_badly and (only_whole or not red) else red)
    named = matching(command, run)
    chosen = tuple(job for job in named if job in red) or named
    failed = {job for job in red if job.outcome is Outcome.FAILED}
    all_the_failed = bool(red) and failed <= set(chosen) <= set(red)
    if not chosen:
        return Selection()
    if only_whole:
        whole = ("its CI system can only rerun a whole build, so leave the glob out",)
        return Selection(None) if all_the_failed else Selection(objection=whole)
    if len(chosen) == 1 or all_the_failed or (any_jobs and chosen[0] in red):
        return Selection(chosen)
    return Selection(
        objection=(
            f"the glob matches {counted(len(chosen), 'job')} (",
            *some_names(chosen),
            "), but only one job, or all the failed ones, can be rerun at a time",
        )
    )


def was_served(command: Rerun, run: Run, *, since: int) -> bool:
    """Say whether the jobs that a command means have been rerun after the attempt `since`."""
    if run.attempt <= since:
        return False
    if command.scope is RerunScope.GLOB:
        return any(job.attempt > since for job in matching(command, run))
    only_red = command.scope is RerunScope.FAILED
    return all(job.attempt > since for job in run.latest_jobs if job.outcome in RED or not only_red)


def some_names(jobs: Sequence[Job]) -> Text:
    return some_of([Code(job.name) for job in jobs], most=MAX_NAMES)


def will_fail_again(finding: Finding, verdict: Verdict, *, ever_flipped: bool) -> bool:
    """Say whether a finding is a defect or a build error that has never been seen to flip."""
    steady = not ever_flipped and verdict not in (
        Verdict.FLAKY,
        Verdict.INTERMITTENT,
        Verdict.INFRASTRUCTURE,
    )
    return steady and (finding.kind.is_defect or finding.kind.is_build)
