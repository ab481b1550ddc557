"""Asks GitHub, just before the check passes, whether it knows something that no event has told."""

from dataclasses import replace

from bot.ci.actions.payloads import SYSTEM
from bot.ci.actions.polling import runs_on_commit
from bot.history import repos, runs
from bot.history.tables import IssueRow
from bot.models.checks import CheckDecision, CheckFacts
from bot.models.runs import Outcome
from bot.service.checks.facts import counts
from bot.service.context import Project
from bot.service.ingest.targets import known_target
from bot.service.quarantine.label import read_label
from bot.service.verdicts.assess import AssessedCommit


async def has_later_news(
    project: Project, sha: str, facts: CheckFacts, decision: CheckDecision, commit: AssessedCommit
) -> bool:
    """Store whatever the facts lack, and say whether there was any."""
    return (
        await _has_other_runs(project, sha, facts)
        or await _has_other_statuses(project, sha, facts)
        or await _has_an_ended_quarantine(project, decision, commit)
    )


async def _has_other_runs(project: Project, sha: str, facts: CheckFacts) -> bool:
    """Such a run is stored as pending. If its events are lost, maintenance then asks for it."""
    ours = (run for each in facts.workflows for run in each.runs)
    known = {each.run.id: each.run.attempt for each in ours if each.run.ref.system == SYSTEM}
    listed = await runs_on_commit(project.github, sha)
    others = [run for run in listed if counts(project, run) and run.attempt > known.get(run.id, 0)]
    for run in others:
        unread = run if run.outcome is Outcome.SKIPPED else replace(run, outcome=Outcome.PENDING)
        target = await known_target(project, run)
        async with project.db.write(lock=project.lock) as session:
            await runs.save_run(session, project.repo, unread, target)
    return bool(others)


async def _has_other_statuses(project: Project, sha: str, facts: CheckFacts) -> bool:
    known = {each.status.context: each.status.outcome for each in facts.statuses}
    latest = {each.context: each for each in await project.github.pulls.statuses(sha)}
    others = [each for context, each in latest.items() if known.get(context) is not each.outcome]
    async with project.db.write() as session:
        for status in others:
            ref = project.claim(status)
            await repos.save_status(
                session, project.repo.id, status, locator=ref.locator if ref else None
            )
    return bool(others)


async def _has_an_ended_quarantine(
    project: Project, decision: CheckDecision, commit: AssessedCommit
) -> bool:
    held = (
        key
        for key in decision.let_through
        if key in commit.assessments and commit.assessments[key].quarantined
    )
    rows: dict[int | None, IssueRow] = {
        row.number: row for key in held if (row := commit.issues.get(key))
    }
    changed = [
        await read_label(project, row, await project.github.issues.get(number))
        for number, row in rows.items()
        if number
    ]
    return any(changed)
