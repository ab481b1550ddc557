"""Builds what a pull request's comment should say, from the stored facts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncSession

from bot.ci.job_reader import without_log
from bot.history import commit_statuses, decisions, experiments, reruns
from bot.history.tables import RerunRow, RunRow, StatusRow
from bot.models.comment import CommentEntry, CommentView, Configurations
from bot.models.decisions import GIVEN_UP, Decision
from bot.models.facts import JobAttempt, LogState
from bot.models.repos import IssueState, Pull
from bot.models.runs import RED, Outcome
from bot.models.text import Code
from bot.models.verdicts import NEVER_STARTED, UNREADABLE_BUILD, Judgement, Verdict
from bot.service.context import Project
from bot.service.experiments.offers import issues_to_verify
from bot.service.privacy.logs import with_repo_files
from bot.service.privacy.posts import withheld_from_posts
from bot.service.verdicts.assess import AssessedCommit, assess_pull
from bot.triage import comment
from bot.triage.experiments.runs import can_sanitize
from bot.triage.families import configurations
from bot.triage.job_status import JobStatus, job_statuses
from bot.triage.privacy.views import for_the_public


async def build_comment(project: Project, pull: Pull, *, explain: bool = False) -> CommentView:
    """Assess a pull request and build its comment, leaving out the permalinks, which cost calls."""
    view = await whole_comment(project, pull, explain=explain)
    withheld = await withheld_from_posts(project)
    entries = [await most_public(project, entry, view.sha, withheld) for entry in view.entries]
    return for_the_public(replace(view, entries=tuple(entries)), withheld)


async def whole_comment(project: Project, pull: Pull, *, explain: bool) -> CommentView:
    """Build the comment with all that private logs show, which only Slack may be given."""
    commit = await assess_pull(project, pull)
    async with project.db.read() as session:
        return replace(await comment_on(session, project, pull, commit), explain=explain)


async def comment_on(
    session: AsyncSession, project: Project, pull: Pull, commit: AssessedCommit
) -> CommentView:
    """Build the comment from a head's assessments. The dashboard shows the same."""
    latest = latest_runs(commit.runs)
    intents = await reruns.intents(session, [row.id for row in latest]) if latest else []
    decided = await _rerun_decisions(session, latest, intents)
    statuses = await commit_statuses.unread_failures(session, project.repo.id, pull.head_sha)
    tried = await experiments.of_pull(session, project.repo, pull.number, pull.head_sha)
    to_verify = await issues_to_verify(session, project, pull, tried)
    current = statuses_of_jobs(project, commit.runs, commit.jobs)
    warnings = [key for key, each in commit.assessments.items() if comment.outlasts_a_pass(each)]
    # A build can post a status for each of its jobs, but its problem is shown only once.
    builds = {row.locator: row for row in reversed(statuses) if row.problem}
    unreadable = [_unreadable(row) for row in builds.values()]
    failed_alone = list(filter(None, (_no_job_failed(row, commit.jobs_of(row)) for row in latest)))
    going = _unended(latest, intents)
    probed = {fingerprint for intent in going for fingerprint in intent.probes or ()}
    entries = cause_entries(commit, current, also=warnings, probed=probed)
    entries = comment.worth_showing([*entries, *unreadable, *failed_alone])
    job_counts = comment.job_counts(current)
    is_over = all(row.outcome is not Outcome.PENDING for row in commit.runs)
    return CommentView(
        pull=pull.number,
        sha=pull.head_sha,
        base=pull.base,
        job_counts=replace(job_counts, failed=job_counts.failed + len(unreadable)),
        runs_failed_alone=len(failed_alone),
        runs_unfinished=not is_over,
        awaiting_approval=tuple(row.run.workflow for row in latest if row.run.awaits_approval),
        entries=tuple(entries),
        reruns=decided,
        jobs_being_rerun=sum(len(each.jobs or each.run.jobs) for each in going),
        statuses=tuple(row.status for row in statuses if not row.problem),
        experiments=tried,
        to_verify=to_verify,
        can_sanitize=can_sanitize(project.config),
        can_reproduce=project.config.experiments.workflow is not None,
        has_a_check=project.config.check.enabled,
        config_error=project.config_state.error,
        worth_a_comment=any(each.result for each in tried)
        or bool(to_verify and job_counts.passed and is_over)
        or comment.worth_a_comment(entries, current),
        dashboard=project.dashboard,
    )


def cause_entries(
    commit: AssessedCommit,
    current: Sequence[JobStatus],
    *,
    also: Sequence[str] = (),
    probed: Set[str] = frozenset(),
) -> list[CommentEntry]:
    """Make an entry for each cause that a commit's jobs show now, and for those in `also`."""
    showing = comment.jobs_by_cause(current)
    passed = [
        each.job for each in current if each.job.outcome is Outcome.PASSED and not each.running
    ]
    causes = (commit.assessments[key] for key in dict.fromkeys([*showing, *also]))
    return [
        replace(_entry(commit, keys, showing, passed), being_probed=not probed.isdisjoint(keys))
        for keys in comment.group_by_error(causes)
    ]


async def most_public(
    project: Project, entry: CommentEntry, sha: str, withheld: Set[str]
) -> CommentEntry:
    """Show a private log's cause from a public log that has it too, or else find its file."""
    finding = entry.finding
    if withheld.isdisjoint([finding.private_to, *(job.private_to for job in entry.jobs)]):
        return entry
    for job in entry.jobs:
        same = job.causes.get(finding.fingerprint)
        if same and same.private_to not in withheld:
            others = (each for each in entry.jobs if each is not job)
            if finding.private_to in withheld:
                finding = replace(same, advice=finding.advice and same.advice)
            return replace(entry, finding=finding, jobs=(job, *others))
    return replace(entry, finding=(await with_repo_files(project, [finding], sha))[0])


def statuses_of_jobs(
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
    fingerprints: Sequence[str],
    by_cause: Mapping[str, Sequence[JobStatus]],
    passed: Sequence[JobAttempt],
) -> CommentEntry:
    fingerprint, *others = fingerprints
    showing = {each.job.id: each for key in fingerprints for each in by_cause.get(key, ())}.values()
    jobs = [each.job for each in showing]
    runs_hit = {job.run for job in jobs}
    passing = {job.name for job in passed if job.run in runs_hit}
    tracker, assessment = commit.issues.get(fingerprint), commit.assessments[fingerprint]
    finding = assessment.finding
    if finding.kind.is_machine and any(job.summary.read_in_part for job in jobs):
        finding = replace(finding, advice=None)  # The advice for a machine fault is to rerun.
    return CommentEntry(
        finding=finding,
        judgement=assessment.judgement,
        same_error=tuple(commit.assessments[key].finding for key in others),
        steady=assessment.steady,
        only_documentation=assessment.only_documentation,
        jobs=tuple(jobs),
        configurations=configurations({job.name for job in jobs}, passing) if jobs else None,
        bystander=bool(showing) and all(each.bystander for each in showing),
        issue=tracker.number if tracker and tracker.state is not IssueState.GONE else None,
    )


def _unreadable(row: StatusRow) -> CommentEntry:
    """Make the entry for a failed build that could not be read from its CI server."""
    status, reason = row.status, (f"The build could not be read. {row.problem}",)
    judgement = Judgement(Verdict.UNKNOWN, UNREADABLE_BUILD, reason)
    return _without_a_job(status.context, status.target_url or "", status.at, judgement)


def _no_job_failed(run: RunRow, jobs: Sequence[JobAttempt]) -> CommentEntry | None:
    """Make the entry for a run that failed by itself, as one with a bad workflow file does."""
    if run.outcome is not Outcome.FAILED or any(job.outcome in RED for job in jobs):
        return None
    if any(job.outcome is not Outcome.SKIPPED for job in jobs):
        reason = ("The run failed, though none of its jobs did. Its page says why.",)
        judgement = Judgement(Verdict.UNKNOWN, "no-job-failed", reason)
    else:
        reason = ("The run never started, so nothing was tested. Its page says why.",)
        judgement = Judgement(Verdict.UNKNOWN, NEVER_STARTED, reason)
    return _without_a_job(run.run.workflow, run.run.url, run.at, judgement)


def _without_a_job(name: str, url: str, at: datetime, judgement: Judgement) -> CommentEntry:
    job = JobAttempt(
        id=0,
        run=0,
        run_at=at,
        name=name,
        outcome=Outcome.FAILED,
        url=url,
        sha=None,
        at=at,
        log=LogState.UNAVAILABLE,
    )
    return CommentEntry(
        finding=replace(without_log().causes[0], advice=None),  # No signature would help.
        judgement=judgement,
        jobs=(job,),
        configurations=Configurations(failing=(Code(name),)),
    )


def latest_runs(rows: Sequence[RunRow]) -> list[RunRow]:
    return list({(row.system, row.workflow, row.run.trigger): row for row in rows}.values())


def _unended(latest: Sequence[RunRow], intents: Sequence[RerunRow]) -> list[RerunRow]:
    """Return our reruns that are about to start, or are still going."""
    unfinished = {row.id: row.attempt - (row.outcome is Outcome.PENDING) for row in latest}
    return [i for i in intents if i.attempt == unfinished[i.run_id] and i.state not in GIVEN_UP]


async def _rerun_decisions(
    session: AsyncSession, latest: Sequence[RunRow], intents: Sequence[RerunRow]
) -> tuple[tuple[str, Decision], ...]:
    """Return each workflow's latest rerun decision, or during a rerun the one that began it."""
    found = []
    for row in latest:
        attempt = row.attempt
        if row.outcome is Outcome.PENDING and attempt > 1:
            attempt = max((i.attempt for i in intents if i.run_id == row.id), default=0)
        if row.outcome is not Outcome.PASSED and (
            decision := await decisions.rerun_decision(session, row, attempt)
        ):
            found.append((row.run.workflow, decision))
    return tuple(found)
