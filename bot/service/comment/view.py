"""Builds what a pull request's comment should say, from the stored facts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy.ext.asyncio import AsyncSession

from bot.ci.job_reader import without_log
from bot.history import decisions, experiments, repos, reruns
from bot.history.tables import RunRow, StatusRow
from bot.models.comment import CommentEntry, CommentView, Configurations
from bot.models.decisions import Decision
from bot.models.facts import JobAttempt, LogState
from bot.models.repos import IssueState, Pull
from bot.models.runs import Outcome
from bot.models.text import Code
from bot.models.verdicts import Judgement, Verdict
from bot.service.context import Project
from bot.service.verdicts.assess import AssessedCommit, assess_pull
from bot.triage import comment
from bot.triage.families import configurations
from bot.triage.job_status import JobStatus, job_statuses


async def build_comment(project: Project, pull: Pull, *, explain: bool = False) -> CommentView:
    """Assess a pull request and build its comment, leaving out the permalinks, which cost calls."""
    repo, commit = project.repo.id, await assess_pull(project, pull)
    async with project.db.read() as session:
        decided = await _rerun_decisions(session, commit.runs)
        statuses = await repos.unread_failures(session, repo, pull.head_sha)
        sanitizer_runs = await experiments.sanitizer_runs_of_pull(
            session, repo, pull.number, pull.head_sha
        )
    current = _job_statuses(project, commit.runs, commit.jobs)
    showing = comment.jobs_by_cause(current)
    warnings = [key for key, each in commit.assessments.items() if comment.outlasts_a_pass(each)]
    # A build can post a status for each of its jobs, but its problem is shown only once.
    builds = {row.locator: row for row in reversed(statuses) if row.problem}
    unreadable = [_unreadable(row) for row in builds.values()]
    keys = dict.fromkeys([*showing, *warnings])
    entries = [_entry(commit, key, showing.get(key, []), current) for key in keys]
    entries = comment.worth_showing([*entries, *unreadable])
    job_counts = comment.job_counts(current)
    return CommentView(
        sha=pull.head_sha,
        base=pull.base,
        job_counts=replace(job_counts, failed=job_counts.failed + len(unreadable)),
        runs_unfinished=any(row.outcome is Outcome.PENDING for row in commit.runs),
        entries=tuple(entries),
        reruns=decided,
        statuses=tuple(row.status for row in statuses if not row.problem),
        sanitizer_runs=sanitizer_runs,
        can_sanitize=project.config.sanitize.workflow is not None,
        config_error=project.config_error,
        worth_a_comment=any(run.result for run in sanitizer_runs)
        or comment.worth_a_comment(entries, current),
        explain=explain,
        dashboard=project.dashboard,
    )


def _job_statuses(
    project: Project, rows: Sequence[RunRow], commit: Sequence[JobAttempt]
) -> list[JobStatus]:
    """Return each job's status. If a workflow ran twice on one head, the later result counts."""
    workflows = {row.id: (row.system, row.workflow, row.run.trigger) for row in rows}
    grouped = defaultdict(list)
    for job in commit:
        grouped[workflows[job.run]].append(job)
    return [each for key in sorted(grouped) for each in job_statuses(grouped[key], project.config)]


def _entry(
    commit: AssessedCommit,
    fingerprint: str,
    showing: Sequence[JobStatus],
    current: Sequence[JobStatus],
) -> CommentEntry:
    jobs = [each.job for each in showing]
    runs_hit = {job.run for job in jobs}
    passing = {
        each.job.name
        for each in current
        if each.job.outcome is Outcome.PASSED and each.job.run in runs_hit and not each.running
    }
    tracker, assessment = commit.issues.get(fingerprint), commit.assessments[fingerprint]
    finding = assessment.finding
    if finding.kind.is_machine and any(job.summary.read_in_part for job in jobs):
        finding = replace(finding, advice=None)  # The advice for a machine fault is to rerun.
    return CommentEntry(
        finding=finding,
        judgement=assessment.judgement,
        jobs=tuple(jobs),
        configurations=configurations({job.name for job in jobs}, passing) if jobs else None,
        bystander=bool(showing) and all(each.bystander for each in showing),
        issue=tracker.number if tracker and tracker.state is not IssueState.GONE else None,
    )


def _unreadable(row: StatusRow) -> CommentEntry:
    """Make the entry for a failed build that could not be read from its CI server."""
    status = row.status
    job = JobAttempt(
        id=0,
        run=0,
        run_at=status.at,
        name=status.context,
        outcome=Outcome.FAILED,
        url=status.target_url or "",
        sha=status.sha,
        at=status.at,
        log=LogState.UNAVAILABLE,
    )
    return CommentEntry(
        finding=without_log().causes[0],
        judgement=Judgement(
            Verdict.UNKNOWN, "unreadable-build", (f"The build could not be read. {row.problem}",)
        ),
        jobs=(job,),
        configurations=Configurations(failing=(Code(status.context),)),
    )


async def _rerun_decisions(
    session: AsyncSession, rows: Sequence[RunRow]
) -> tuple[tuple[str, Decision], ...]:
    """Return each workflow's latest rerun decision, or during a rerun the one that began it."""
    latest = {(row.system, row.workflow, row.run.trigger): row for row in rows}
    found = []
    for row in latest.values():
        attempt = row.attempt
        if row.outcome is Outcome.PENDING and attempt > 1:
            attempt = max((i.attempt for i in await reruns.intents(session, [row.id])), default=0)
        if row.outcome is not Outcome.PASSED and (
            decision := await decisions.rerun_decision(session, row, attempt)
        ):
            found.append((row.run.workflow, decision))
    return tuple(found)
