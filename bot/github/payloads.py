"""Parses GitHub's JSON. Only fields that we use are required, and bad input is a `ValueError`."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AliasPath, AwareDatetime, BaseModel, ConfigDict, Field

from bot.logs.secrets import redact
from bot.models.repos import Comment, Issue, IssueState, Pull, PullState, Repo
from bot.models.runs import Outcome, Status
from bot.triage.experiments.claims import claimed_fixes

GHOST = "ghost"
"""GitHub's name for a deleted account."""

Redacted = Annotated[str, AfterValidator(redact)]
"""Free text with its secrets removed. That happens here because the queue stores parsed events."""

_STATUS_OUTCOMES = {
    "pending": Outcome.PENDING,
    "success": Outcome.PASSED,
    "failure": Outcome.FAILED,
    "error": Outcome.FAILED,
}


class Shape(BaseModel):
    """The part of one of GitHub's objects that we read."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, defer_build=True)

    @classmethod
    def one(cls, data: object) -> Self:
        return cls.model_validate(data)

    @classmethod
    def many(cls, data: object) -> list[Self]:
        if not isinstance(data, list):
            raise ValueError("a list was expected")
        return [cls.one(entry) for entry in data]

    @classmethod
    def under(cls, key: str) -> Callable[[object], list[Self]]:
        """Return a parser for a list that comes under `key` in an object."""
        return lambda data: cls.many(data.get(key) if isinstance(data, dict) else None)


class UserShape(Shape):
    login: str
    type: str = "User"


class Authored(Shape):
    author: str = Field(default=GHOST, validation_alias=AliasPath("user", "login"))


class RepoShape(Shape):
    id: int
    full_name: str = Field(pattern=r"^[\w.-]+/[\w.-]+$")
    default_branch: str
    private: bool = True
    html_url: str

    def value(self, installation: int) -> Repo:
        return Repo(
            id=self.id,
            installation=installation,
            name=self.full_name,
            default_branch=self.default_branch,
            private=self.private,
            url=self.html_url,
        )


class _Label(Shape):
    name: Redacted = ""


class PullShape(Authored):
    number: int
    state: Literal["open", "closed"]
    head_sha: str = Field(validation_alias=AliasPath("head", "sha"))
    base_ref: str = Field(validation_alias=AliasPath("base", "ref"))
    base_sha: str | None = Field(None, validation_alias=AliasPath("base", "sha"))
    head_ref: str | None = Field(None, validation_alias=AliasPath("head", "ref"))
    # The head's repository is null once a fork has been deleted.
    head_repo: int | None = Field(None, validation_alias=AliasPath("head", "repo", "id"))
    base_repo: int | None = Field(None, validation_alias=AliasPath("base", "repo", "id"))
    created_at: AwareDatetime | None = None
    updated_at: AwareDatetime | None = None
    closed_at: AwareDatetime | None = None
    # A pull request in a list has `merged_at`, but not `merged`.
    merged: bool | None = None
    merged_at: AwareDatetime | None = None
    merge_commit_sha: str | None = None
    draft: bool | None = None
    labels: list[_Label] | None = None
    title: str | None = None
    body: str | None = None
    html_url: str | None = None

    def was_open(self, at: datetime) -> bool:
        return (self.created_at or at) <= at <= (self.closed_at or at)

    def value(self) -> Pull:
        merged = bool(self.merged or self.merged_at)
        fork = self.head_repo != self.base_repo
        return Pull(
            number=self.number,
            author=self.author,
            head_sha=self.head_sha,
            base=self.base_ref,
            state=PullState.MERGED if merged else PullState(self.state),
            updated_at=self.updated_at,
            closed_at=self.closed_at,
            # Before the merge, this field names a trial merge.
            merge_sha=self.merge_commit_sha if merged else None,
            base_sha=self.base_sha,
            branch=None if fork else self.head_ref,
            fork=fork,
            draft=bool(self.draft),
            labels=tuple(label.name for label in self.labels or ()),
            fixes=self._fixes(),
        )

    def _fixes(self) -> tuple[int, ...]:
        """Skip a closed pull request, as most listed ones are, since its claims are never used."""
        if self.state == "closed":
            return ()
        repo_url = (self.html_url or "").rpartition("/pull/")[0]
        return claimed_fixes(f"{self.title}\n\n{self.body}", repo_url)


class IssueShape(Authored):
    number: int
    # The webhook for a deleted or transferred issue may leave the state out.
    state: Literal["open", "closed"] = "open"
    state_reason: str | None = None
    title: str = ""
    body: str | None = None
    created_at: AwareDatetime | None = None
    updated_at: AwareDatetime | None = None
    closed_at: AwareDatetime | None = None
    pull_request: object = None
    labels: list[_Label] | None = None

    def value(self) -> Issue:
        if self.state == "open":
            state = IssueState.OPEN
        elif self.state_reason in ("not_planned", "duplicate"):
            state = IssueState.DISMISSED
        else:
            state = IssueState.COMPLETED
        return Issue(
            number=self.number,
            state=state,
            title=self.title,
            body=self.body or "",
            created_at=self.created_at,
            updated_at=self.updated_at,
            closed_at=self.closed_at,
            is_pull=self.pull_request is not None,
            is_reopened=self.state_reason == "reopened",
            author=self.author,
            labels=tuple(label.name for label in self.labels or ()),
        )


class CommentShape(Authored):
    id: int
    body: str | None = None

    def value(self) -> Comment:
        return Comment(id=self.id, body=self.body or "")


class Identified(Shape):
    id: int


class _RepoEvent(Shape):
    repository: RepoShape
    installation: Identified


class _StatusEvent(Shape):
    sha: str
    context: Redacted
    state: Literal["pending", "success", "failure", "error"]
    target_url: Redacted | None = None
    description: Redacted | None = None
    created_at: AwareDatetime


def stamp(moment: datetime) -> str:
    """Write a time as GitHub's filters take it."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_repo(event: object) -> Repo:
    """Parse the `repository` and `installation` of a whole webhook payload."""
    shape = _RepoEvent.one(event)
    return shape.repository.value(shape.installation.id)


def parse_pull(pull_request: object) -> Pull:
    """Parse a payload's `pull_request`."""
    return PullShape.one(pull_request).value()


def parse_issue(issue: object) -> Issue:
    """Parse a payload's `issue`."""
    return IssueShape.one(issue).value()


def parse_status(event: object) -> Status:
    """Parse a whole `status` payload."""
    shape = _StatusEvent.one(event)
    return Status(
        sha=shape.sha,
        context=shape.context,
        outcome=_STATUS_OUTCOMES[shape.state],
        target_url=shape.target_url,
        description=shape.description or "",
        at=shape.created_at,
    )
