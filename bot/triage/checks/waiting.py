"""What the check still waits for."""

from collections.abc import Iterator, Sequence

from bot.config import Config
from bot.models.checks import CheckedStatus, CheckFacts
from bot.models.patterns import matches_any
from bot.models.runs import Outcome
from bot.models.text import Code, Text, listed, some_of
from bot.triage.job_status import has_ended

MAX_NAMED = 3
IF_OPTIONAL: Text = (" If it need not pass, add it to ", Code("optional_jobs"), ".")
FOR_CI: Text = ("Runs on this commit are going, or may yet start.",)


def waiting_for(facts: CheckFacts, config: Config) -> list[Text]:
    """Return the reasons to wait. While jobs run they stay the same, which saves edits."""
    runs = [run for each in facts.workflows for run in each.runs]
    jobs = [job for each in facts.workflows for job in each.jobs]
    statuses = counted_statuses(facts, config)
    building = (each.is_read and each.status.outcome is Outcome.PENDING for each in statuses)
    if any(building) or not all(has_ended(run.outcome, jobs) for run in runs):
        return [FOR_CI]
    if not (runs or statuses) and config.check.wait_for != ():
        return [FOR_CI]
    return list(_once_all_has_ended(facts, statuses, config))


def counted_statuses(facts: CheckFacts, config: Config) -> list[CheckedStatus]:
    return [each for each in facts.statuses if config.requires(each.status.context)]


def more_may_start(facts: CheckFacts) -> bool:
    """Say whether nothing tells us what runs, or a later event may start what was skipped."""
    return not facts.is_sure_of_them or _has_skipped(facts)


def _once_all_has_ended(
    facts: CheckFacts, statuses: Sequence[CheckedStatus], config: Config
) -> Iterator[Text]:
    for workflow in facts.workflows:
        begun = [
            r for r in workflow.runs if r.outcome is not Outcome.SKIPPED or r.run.awaits_approval
        ]
        name = Code(workflow.runs[-1].run.workflow)
        if begun and begun[-1].run.awaits_approval:
            yield ("A maintainer must approve the workflow ", name, " before it runs.")
        elif any(run.may_be_rerun for run in workflow.runs):
            yield ("The workflow ", name, " has failed, and may yet be rerun.")
        elif blocked := [j for r in begun[-1:] for j in r.must_be_unblocked if config.requires(j)]:
            jobs = some_of([Code(job) for job in blocked], most=MAX_NAMED)
            yield ("Someone must unblock ", *jobs, ".", *IF_OPTIONAL)
    for status in (each.status for each in statuses if each.status.outcome is Outcome.PENDING):
        yield ("The status ", Code(status.context), " is pending.", *IF_OPTIONAL)
    if missing := _not_started(facts, config):
        why: Text = (", which ran on each recent pull request. If that is wrong here, set ",)
        if config.check.wait_for is not None:
            why = (", named in ",)
        names = listed(map(Code, missing))
        yield ("Nothing has started yet of ", *names, *why, Code("check.wait_for"), ".")
    if facts.is_draft and _has_skipped(facts):
        yield ("Some jobs were skipped, and may run once this is no longer a draft.",)


def _not_started(facts: CheckFacts, config: Config) -> list[str]:
    runs = [run.run for each in facts.workflows for run in each.runs]
    if config.check.wait_for is None:
        return sorted(set(facts.expected) - {run.workflow_key for run in runs})
    names = {name for run in runs for name in (run.workflow, run.workflow_key)}
    names |= {each.status.context for each in facts.statuses}
    return [glob for glob in facts.expected if not any(matches_any(n, (glob,)) for n in names)]


def _has_skipped(facts: CheckFacts) -> bool:
    """Say whether a workflow's latest run, or one of its jobs, was skipped."""
    for workflow in facts.workflows:
        latest = workflow.runs[-1]
        outcomes = [job.outcome for job in workflow.jobs if job.run == latest.id]
        if Outcome.SKIPPED in (latest.outcome, *outcomes):
            return True
    return False
