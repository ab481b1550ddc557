"""Asks GitHub whether it knows something about a commit that no event has told."""

from dataclasses import dataclass, replace

from bot.ci.actions.listings import runs_of_commit
from bot.ci.actions.payloads import SYSTEM
from bot.history import commit_statuses, runs
from bot.history.tables import IssueRow
from bot.models.checks import CheckDecision
from bot.models.runs import Outcome, RunRef
from bot.service.checks.facts import counts_for_the_check
from bot.service.context import Project
from bot.service.ingest.targets import known_target
from bot.service.quarantine.label import read_label
from bot.service.verdicts.assess import AssessedCommit


@dataclass(frozen=True)
class Unheard:
    """What GitHub knows about a commit, and no event has told us."""

    is_news: bool
    to_fetch: list[RunRef]
    """The runs whose stored copies are missing or behind."""


async def store_unheard(project: Project, sha: str) -> Unheard:
    """Store the commit's runs and statuses that we lack, so that the check waits for them."""
    later_runs = await _store_runs(project, sha)
    statuses = await _store_statuses(project, sha)
    return Unheard(bool(later_runs) or statuses.is_news, [*later_runs, *statuses.to_fetch])


async def has_an_ended_quarantine(
    project: Project, decision: CheckDecision, commit: AssessedCommit
) -> bool:
    """Read the label of each quarantine that a pass would rest on, and say whether any changed."""
    rows: dict[int, IssueRow] = {}
    for key in decision.let_through.keys() & commit.assessments.keys():
        if commit.assessments[key].quarantined and (row := commit.issues.get(key)) and row.number:
            rows[row.number] = row
    github = project.github.issues
    changed = [await read_label(project, row, await github.get(n)) for n, row in rows.items()]
    return any(changed)


async def _store_runs(project: Project, sha: str) -> list[RunRef]:
    """Store the runs that we lack as pending, so that maintenance follows them up if need be."""
    listed = [
        run
        for run in await runs_of_commit(project.github, sha)
        if counts_for_the_check(project, run)
    ]
    async with project.db.read() as session:
        rows = await runs.runs_of_commit(session, project.repo.id, sha, limit=None)
    known = {row.key: row.attempt for row in rows if row.system == SYSTEM}
    later = [run for run in listed if run.attempt > known.get(run.id, 0)]
    for run in later:
        unread = run if run.outcome is Outcome.SKIPPED else replace(run, outcome=Outcome.PENDING)
        target = await known_target(project, run)
        async with project.db.write(lock=project.lock) as session:
            await runs.save_run(session, project.repo, unread, target)
    return [run.ref for run in later]


async def _store_statuses(project: Project, sha: str) -> Unheard:
    """Store the statuses that differ from ours, and name the builds that should be fetched."""
    repo = project.repo.id
    latest = {each.context: each for each in await project.github.pulls.statuses(sha)}
    is_news, to_fetch = False, []
    async with project.db.write() as session:
        known = {
            row.context: row.outcome for row in await commit_statuses.of_commit(session, repo, sha)
        }
        builds = {row.run.ref for row in await runs.runs_of_commit(session, repo, sha, limit=None)}
        for context, status in latest.items():
            ref, was = project.claim(status), known.get(context)
            if was is not status.outcome:
                is_news = True
                await commit_statuses.save_status(
                    session, repo, status, locator=ref.locator if ref else None
                )
            if ref and (ref not in builds or was not in (None, status.outcome)):
                to_fetch.append(ref)
    return Unheard(is_news, list(dict.fromkeys(to_fetch)))
