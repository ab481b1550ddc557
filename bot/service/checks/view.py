"""Builds what the check shows."""

from dataclasses import replace

from bot.models.checks import CheckDecision, CheckView
from bot.models.privacy import SYSTEMS_WITH_PRIVATE_LOGS
from bot.models.repos import Pull
from bot.models.runs import Outcome
from bot.service.comment.view import cause_entries, most_public, statuses_of_jobs
from bot.service.context import Project
from bot.service.verdicts.assess import AssessedCommit
from bot.triage.comment import importance
from bot.triage.privacy.views import for_the_public


async def build_check(
    project: Project, pull: Pull, sha: str, decision: CheckDecision, commit: AssessedCommit
) -> CheckView:
    """Build the check, without its permalinks.

    It never quotes a private log, because a check run cannot be deleted if its repository turns
    public.
    """
    view = CheckView(sha=sha, decision=decision, url=f"{project.repo.url}/pull/{pull.number}")
    withheld = SYSTEMS_WITH_PRIVATE_LOGS
    if decision.outcome is not Outcome.PENDING:
        runs = {run.id: run for run in commit.runs if run.sha == sha}
        jobs = [job for job in commit.jobs if job.run in runs]
        entries = cause_entries(commit, statuses_of_jobs(project, list(runs.values()), jobs))
        public = [await most_public(project, each, sha, withheld) for each in entries]
        view = replace(view, entries=tuple(sorted(public, key=importance)))
    return for_the_public(view, withheld)
