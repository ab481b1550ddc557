"""Turns webhook payloads into work. An ignored event gives None; a bad one raises `ValueError`."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import AliasPath, AwareDatetime, BaseModel, Field, ValidationError

from bot.ci.actions import parse_job, parse_run, parse_workflow_name
from bot.ci.branches import trigger_of
from bot.github.payloads import (
    Identified,
    IssueShape,
    Shape,
    UserShape,
    parse_issue,
    parse_pull,
    parse_repo,
    parse_status,
)
from bot.models import checks
from bot.models.config import Mode
from bot.models.quarantine import LABEL
from bot.service.checks.events import CheckRerequested, MergeGroupSeen, PermissionsAccepted
from bot.service.commands.dispatch import redacted
from bot.service.commands.from_comments import CommentSeen
from bot.service.ingest.events import JobEnded, PullSeen, RunSeen, StatusSeen
from bot.service.ingest.installations import InstallationChanged, RepoChanged
from bot.service.issues.sync import IssueChanged
from bot.service.work import Event, Work
from bot.triage.commands.from_comments import parse_comment

Payload = dict[str, Any]


class _Named(Identified):
    full_name: str


class _Installation(Shape):
    installation: Identified
    repositories: list[_Named] | None = None
    repositories_added: tuple[_Named, ...] = ()
    repositories_removed: tuple[_Named, ...] = ()


class _Comment(Identified):
    body: str | None = None
    user: UserShape | None = None
    created_at: AwareDatetime | None = None


class _Updated(Shape):
    updated_at: AwareDatetime | None = None


class _Labelled(Shape):
    label: str = Field(default="", validation_alias=AliasPath("label", "name"))


class _OnCommit(Shape):
    head_sha: str


class _MergeGroup(_OnCommit):
    head_ref: str


class _Action(BaseModel):
    action: str | None = None


def is_plainly_ignored(event: str, body: bytes) -> bool:
    """Spot an ignored event, as most are, in a fifth of the time that parsing its payload takes."""
    try:
        return (event, _Action.model_validate_json(body).action) not in PARSERS
    except ValidationError:
        return False


def work_for(
    event: str, payload: Payload, mode: Mode = Mode.ACTIVE, guid: str | None = None
) -> Work | None:
    action = payload.get("action")
    parser = PARSERS.get((event, action if isinstance(action, str) else None))
    work = parser(payload) if parser else None
    if isinstance(work, Event):
        return replace(work, observed=mode is Mode.OBSERVE, guid=guid)
    return work


def _run(payload: Payload) -> Work:
    repo = parse_repo(payload)
    run = parse_run(repo, payload.get("workflow_run"), payload.get("workflow"))
    return RunSeen(repo=repo, run=run, at=_Updated.one(payload.get("workflow_run")).updated_at)


def _job(payload: Payload) -> Work:
    ref, job = parse_job(payload.get("workflow_job"))
    workflow = parse_workflow_name(payload.get("workflow_job"))
    return JobEnded(repo=parse_repo(payload), ref=ref, job=job, workflow=workflow)


def _status(payload: Payload) -> Work | None:
    repo, status = parse_repo(payload), parse_status(payload)
    return None if status.context == checks.NAME else StatusSeen(repo=repo, status=status)


def _pull(payload: Payload) -> Work:
    return PullSeen(repo=parse_repo(payload), pull=parse_pull(payload.get("pull_request")))


def _issue(payload: Payload) -> Work:
    return IssueChanged(repo=parse_repo(payload), number=parse_issue(payload.get("issue")).number)


def _issue_label(payload: Payload) -> Work | None:
    return _issue(payload) if _Labelled.one(payload).label.lower() == LABEL else None


def _comment(payload: Payload) -> Work | None:
    """Keep only a comment's commands. A long comment parses too slowly to run on the event loop."""
    comment = _Comment.one(payload.get("comment"))
    author = comment.user
    if author is None or author.type == "Bot" or author.login.endswith("[bot]"):
        return None
    if not (commands := parse_comment(comment.body or "")):
        return None
    thread = IssueShape.one(payload.get("issue"))
    return CommentSeen(
        repo=parse_repo(payload),
        comment=comment.id,
        number=thread.number,
        is_pull=thread.pull_request is not None,
        by=author.login,
        at=comment.created_at or datetime.now(UTC),
        commands=tuple(map(redacted, commands)),
    )


def _merge_group(payload: Payload) -> Work | None:
    group = _MergeGroup.one(payload.get("merge_group"))
    _, pull = trigger_of(group.head_ref.removeprefix("refs/heads/"))
    repo, dequeued = parse_repo(payload), payload.get("action") == "destroyed"
    if pull is None:
        return None
    return MergeGroupSeen(repo=repo, sha=group.head_sha, pull=pull, dequeued=dequeued)


def _rerequested(payload: Payload) -> Work:
    """GitHub sends this only to the App whose check it is."""
    check = _OnCommit.one(payload.get("check_run") or payload.get("check_suite"))
    return CheckRerequested(repo=parse_repo(payload), sha=check.head_sha)


def _permissions_accepted(payload: Payload) -> Work:
    return PermissionsAccepted(installation=_Installation.one(payload).installation.id)


def _repo(payload: Payload) -> Work:
    return RepoChanged(repo=parse_repo(payload))


def _installed(payload: Payload) -> Work:
    event = _Installation.one(payload)
    names = tuple(repo.full_name for repo in event.repositories or ())
    return InstallationChanged(installation=event.installation.id, added=names or None)


def _uninstalled(payload: Payload) -> Work:
    return InstallationChanged(
        installation=_Installation.one(payload).installation.id, removed=None
    )


def _repos_chosen(payload: Payload) -> Work:
    event = _Installation.one(payload)
    return InstallationChanged(
        installation=event.installation.id,
        added=tuple(repo.full_name for repo in event.repositories_added),
        removed=tuple(repo.id for repo in event.repositories_removed),
    )


def _repo_deleted(payload: Payload) -> Work:
    repo = parse_repo(payload)
    return InstallationChanged(installation=repo.installation, removed=(repo.id,))


_TABLE: tuple[tuple[str, tuple[str | None, ...], Callable[[Payload], Work | None]], ...] = (
    ("workflow_run", ("requested", "in_progress", "completed"), _run),
    ("workflow_job", ("completed",), _job),
    ("status", (None,), _status),
    ("pull_request", ("opened", "synchronize", "reopened", "closed", "edited"), _pull),
    # A new label needs no event, since GitHub is asked before each comment and rerun.
    ("pull_request", ("ready_for_review", "converted_to_draft", "unlabeled"), _pull),
    ("issues", ("closed", "reopened", "deleted", "transferred"), _issue),
    ("issues", ("labeled", "unlabeled"), _issue_label),
    ("issue_comment", ("created",), _comment),
    ("merge_group", ("checks_requested", "destroyed"), _merge_group),
    ("check_run", ("rerequested",), _rerequested),
    ("check_suite", ("rerequested",), _rerequested),
    ("installation", ("new_permissions_accepted",), _permissions_accepted),
    ("repository", ("renamed", "transferred", "edited", "privatized", "publicized"), _repo),
    ("repository", ("deleted",), _repo_deleted),
    ("installation", ("created", "unsuspend"), _installed),
    ("installation", ("deleted", "suspend"), _uninstalled),
    ("installation_repositories", ("added", "removed"), _repos_chosen),
)
PARSERS = {(event, action): parser for event, actions, parser in _TABLE for action in actions}
