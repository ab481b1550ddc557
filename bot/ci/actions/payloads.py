"""Parses the runs and jobs of GitHub Actions. Bad input is a `ValueError`."""

import re
from collections.abc import Sequence
from datetime import datetime

from pydantic import AwareDatetime

from bot.ci.branches import COPY_BRANCH, QUEUE_BRANCH
from bot.github.payloads import GHOST, Identified, Redacted, Shape, UserShape
from bot.logs.secrets import redact
from bot.models.repos import Repo
from bot.models.runs import RED, Job, Outcome, Run, RunRef, Steps, Trigger

SYSTEM = "actions"

# Any other conclusion (skipped, neutral, action_required) is no evidence either way.
_OUTCOMES = {
    "success": Outcome.PASSED,
    "failure": Outcome.FAILED,
    "timed_out": Outcome.FAILED,
    "startup_failure": Outcome.FAILED,
    "cancelled": Outcome.CANCELLED,
    "stale": Outcome.CANCELLED,
}
_TRIGGERS = {
    "push": Trigger.BRANCH,
    "schedule": Trigger.BRANCH,
    "pull_request": Trigger.PULL,
    "pull_request_target": Trigger.PULL,
    "pull_request_review": Trigger.PULL,
    "merge_group": Trigger.MERGE_QUEUE,
    "workflow_dispatch": Trigger.DISPATCH,
    "repository_dispatch": Trigger.DISPATCH,
}
_CHECK_RUN = re.compile(r"/check-runs/([0-9]+)$")


class _Progress(Shape):
    status: str | None = None
    conclusion: str | None = None

    @property
    def outcome(self) -> Outcome:
        if self.status != "completed" or self.conclusion is None:
            return Outcome.PENDING
        return _OUTCOMES.get(self.conclusion, Outcome.SKIPPED)


class _Step(_Progress):
    name: str | None = None


class _HeadRepo(Identified):
    owner: UserShape | None = None


class _Side(Shape):
    ref: str | None = None
    sha: str | None = None
    repo: Identified | None = None


class _LinkedPull(Shape):
    number: int
    head: _Side = _Side()
    base: _Side


class WorkflowShape(Shape):
    name: Redacted | None = None


class _OfWorkflow(Shape):
    workflow_name: Redacted | None = None


class RunShape(_Progress):
    id: int
    workflow_id: int | None = None
    run_attempt: int = 1
    triggering_actor: UserShape | None = None
    name: Redacted | None = None
    display_title: Redacted | None = None
    path: Redacted | None = None
    html_url: str
    event: str
    head_sha: str
    head_branch: str | None = None
    head_repository: _HeadRepo | None = None
    pull_requests: list[_LinkedPull | None] | None = None
    created_at: AwareDatetime
    run_started_at: AwareDatetime | None = None
    updated_at: AwareDatetime | None = None

    @property
    def changed_at(self) -> datetime:
        return max(filter(None, (self.created_at, self.run_started_at, self.updated_at)))

    @property
    def may_have_run_name(self) -> bool:
        """A workflow's `run-name` becomes both the name and the title of its runs.

        See https://github.com/actions/runner/issues/4141.
        """
        return self.name == self.display_title

    def value(self, repo: Repo, workflow: str | None = None) -> Run:
        """Convert to a run. `workflow` is the workflow's own name, if that is known."""
        file = self.path.partition("@")[0].rpartition("/")[2] if self.path else None
        trigger, pull = self._origin(repo)
        return Run(
            ref=run_ref(self.id),
            id=str(self.id),
            attempt=self.run_attempt,
            is_rerun=self.run_attempt > 1,
            started_by=self.triggering_actor.login if self.triggering_actor else None,
            workflow=workflow or self.name or file or "",
            workflow_file=file,
            title=self.display_title or "",
            url=self.html_url,
            trigger=trigger,
            event=self.event,
            sha=self.head_sha,
            branch=self.head_branch or "",
            fork=self._fork(repo),
            pull=pull,
            builds_head=trigger is Trigger.PULL and self.event == "push",
            awaits_approval=self.conclusion == "action_required",
            outcome=self.outcome,
            created_at=self.created_at,
            started_at=self.run_started_at or self.created_at,
        )

    def _fork(self, repo: Repo) -> str | None:
        head = self.head_repository
        if head is None:  # The fork has been deleted.
            return GHOST if self.event.startswith("pull_request") else None
        if head.id == repo.id:
            return None
        return head.owner.login if head.owner else GHOST

    def _origin(self, repo: Repo) -> tuple[Trigger, int | None]:
        trigger = _TRIGGERS.get(self.event, Trigger.OTHER)
        branch = self.head_branch or ""
        if trigger is Trigger.PULL:
            return trigger, self._linked_pull(repo)
        if trigger is Trigger.MERGE_QUEUE and (queued := QUEUE_BRANCH.fullmatch(branch)):
            return trigger, int(queued[1])
        if trigger is Trigger.BRANCH and self._fork(repo) is not None:
            return Trigger.OTHER, None
        if self.event == "push" and (copy := COPY_BRANCH.fullmatch(branch)):
            return Trigger.PULL, int(copy[1])
        return trigger, None

    def _linked_pull(self, repo: Repo) -> int | None:
        """Pick the run's pull request. GitHub lists any with this branch or commit, in any fork."""
        source = self.head_repository
        ours = [
            pull
            for pull in self.pull_requests or ()
            if pull is not None
            and pull.base.repo == Identified(id=repo.id)
            and pull.head.ref in (None, self.head_branch)
            and (pull.head.repo is None or (source and source.id == pull.head.repo.id))
        ]
        best = max(ours, key=lambda pull: pull.head.sha == self.head_sha, default=None)
        return best.number if best else None


class JobShape(_Progress):
    id: int
    run_id: int
    run_attempt: int = 1
    name: Redacted
    html_url: str | None = None
    started_at: AwareDatetime | None = None
    completed_at: AwareDatetime | None = None
    runner_name: Redacted | None = None
    labels: list[Redacted] | None = None
    steps: list[_Step] | None = None
    check_run_url: str | None = None

    def value(self) -> Job:
        steps = self.steps or []
        unfinished = any(step.status != "completed" for step in steps)
        stopped = self.outcome in RED
        results = {step.conclusion for step in steps}
        ran_through = self.conclusion == "failure" and not unfinished and "cancelled" not in results
        check_run = _CHECK_RUN.search(self.check_run_url or "")
        return Job(
            id=str(self.id),
            name=self.name,
            attempt=self.run_attempt,
            outcome=self.outcome,
            url=self.html_url or "",
            started_at=self.started_at,
            ended_at=self.completed_at,
            runner=self.runner_name or None,
            pool=",".join(sorted(self.labels or ())) or None,
            cut_short=(stopped and unfinished) or (self.outcome is Outcome.FAILED and not steps),
            step_failed=ran_through and "failure" in results,
            steps=_failed_and_skipped(steps),
            check_run=check_run[1] if check_run else None,
        )


def _failed_and_skipped(steps: Sequence[_Step]) -> Steps | None:
    """Return those steps from the first failure on, without actions' own skipped clean-up."""
    results = [step.conclusion for step in steps]
    later = steps[results.index("failure") :] if "failure" in results else steps
    failed = [step.name or "" for step in later if step.conclusion == "failure"]
    skipped = [step.name or "" for step in later if step.conclusion == "skipped"]
    skipped = [name for name in skipped if not name.startswith("Post ")]
    if not (failed or skipped):
        return None
    return Steps(failed=tuple(map(redact, failed)), skipped=tuple(map(redact, skipped)))


def run_ref(run_id: int | str) -> RunRef:
    return RunRef(system=SYSTEM, locator=str(run_id))


def parse_run(repo: Repo, workflow_run: object, workflow: object = None) -> Run:
    """Parse a payload's `workflow_run` and `workflow` into a run that has no jobs."""
    shape = RunShape.one(workflow_run)
    return shape.value(repo, WorkflowShape.one(workflow or {}).name)


def parse_job(workflow_job: object) -> tuple[RunRef, Job]:
    """Parse a payload's `workflow_job`. Only `Actions.fetch` can tell if it was carried over."""
    shape = JobShape.one(workflow_job)
    return run_ref(shape.run_id), shape.value()


def parse_workflow_name(workflow_job: object) -> str | None:
    return _OfWorkflow.one(workflow_job).workflow_name
