"""A pull request's page. It is built by the code that builds the comment, so the two agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.history import pulls
from bot.history.dashboard.decisions import DecisionLine, of_pull
from bot.history.dashboard.pulls import PullCause, Push, causes_of_push, earlier_pushes, pull_cause
from bot.history.dashboard.reruns import RerunLine
from bot.history.health.scope import Scope
from bot.history.tables import CheckRow, RunRow
from bot.history.verdicts import CommitKey
from bot.models.comment import CommentEntry, CommentView
from bot.models.experiments import Experiment
from bot.models.facts import JobAttempt
from bot.models.repos import PullState
from bot.models.runs import Outcome, Trigger
from bot.models.text import Link, Text
from bot.render import comment
from bot.service.comment.view import comment_on, latest_runs
from bot.service.context import Project
from bot.service.verdicts.assess import as_stored
from bot.triage.privacy.views import for_the_public

MAX_CAUSES = 100  # A log can have 10,000, and the worst come first.


@dataclass(frozen=True, kw_only=True)
class PullRun:
    workflow: str
    attempt: int
    """On Jenkins this is the build's number, which later pushes raise too."""
    was_rerun: bool
    outcome: Outcome
    url: str
    in_merge_queue: bool


@dataclass(frozen=True, kw_only=True)
class PullPage:
    number: int
    url: str
    author: str
    state: PullState
    base: str
    sha: str
    headline: Text = ()
    """The comment's first line. It is empty if no run is stored, or a cause has no verdict."""
    summary: Text = ()
    causes: list[PullCause]
    """The causes that the comment lists, in its order."""
    more_causes: int
    other_causes: list[PullCause]
    """The head's causes that the comment leaves out, such as those that a rerun has cleared."""
    other_systems: list[Link]
    """The failures on CI systems that we do not read."""
    runs: list[PullRun]
    """Each workflow's latest run of the head."""
    check: Outcome | None
    merge_queue_check: Outcome | None
    """The check on the commit that a merge queue last tried for this head."""
    experiments: tuple[Experiment, ...]
    decisions: list[DecisionLine]
    reruns: list[RerunLine]
    earlier_pushes: list[Push]


async def pull_page(scope: Scope, project: Project, number: int) -> PullPage | None:
    session, repo = scope.session, scope.repo
    if (pull := await pulls.get_pull(session, repo.id, number)) is None:
        return None
    commit = await as_stored(session, CommitKey(repo.id, pull.head_sha, pull=number))
    view: CommentView | None = None
    if all(key in commit.assessments for job in commit.jobs for key in job.causes):
        # The headline is finished text, so it must be worded from what the public may see.
        view = for_the_public(await comment_on(session, project, pull, commit), scope.withheld)
    if view and not (commit.runs or view.entries or view.statuses):
        view = None  # The runs may have been pruned, so it would be untrue that none has ended.
    entries = view.entries if view else ()
    listed = {each.fingerprint for entry in entries for each in (entry.finding, *entry.same_error)}
    rest = await causes_of_push(scope, number, pull.head_sha, besides=listed)
    causes, others = ([_cause(entry) for entry in entries], rest) if view else (rest, [])
    check = await session.get(CheckRow, (repo.id, pull.head_sha))
    trials = [run for run in commit.runs if run.run.trigger is Trigger.MERGE_QUEUE]
    queue_check = await session.get(CheckRow, (repo.id, trials[-1].sha)) if trials else None
    decided = await of_pull(scope, number)
    return PullPage(
        number=number,
        url=f"{repo.url}/pull/{number}",
        author=pull.author,
        state=pull.state,
        base=pull.base,
        sha=pull.head_sha,
        headline=comment.headline(view) if view else (),
        summary=comment.summary(view) if view else (),
        causes=causes[:MAX_CAUSES],
        more_causes=len(causes[MAX_CAUSES:]),
        other_causes=others[:MAX_CAUSES],
        other_systems=[
            Link(s.context, s.target_url or "") for s in (view.statuses if view else ())
        ],
        runs=[_run(row, commit.jobs_of(row)) for row in latest_runs(commit.runs)],
        check=check.outcome if check else None,
        merge_queue_check=queue_check.outcome if queue_check else None,
        experiments=view.experiments if view else (),
        decisions=decided.decisions,
        reruns=decided.reruns,
        earlier_pushes=await earlier_pushes(scope, number, pull.head_sha),
    )


def _run(row: RunRow, jobs: Sequence[JobAttempt]) -> PullRun:
    return PullRun(
        workflow=row.run.workflow,
        attempt=row.attempt,
        was_rerun=any(job.attempt < row.attempt for job in jobs),
        outcome=row.outcome,
        url=row.run.url,
        in_merge_queue=row.run.trigger is Trigger.MERGE_QUEUE,
    )


def _cause(entry: CommentEntry) -> PullCause:
    return replace(
        pull_cause(entry.finding, entry.judgement, entry.jobs),
        fingerprint=entry.finding.fingerprint if entry.has_a_history else None,
        same_error=entry.same_error,
        bystander=entry.bystander,
        issue=entry.issue,
    )
