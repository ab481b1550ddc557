"""Issues and comments, and what people do to them."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from bot.demo.github.clock import stamp
from bot.demo.github.repo_base import RepoBase
from bot.demo.github.webhooks import Json
from bot.demo.github.world import MAINTAINER


@dataclass(kw_only=True, eq=False, repr=False)
class RepoWithThreads(RepoBase):
    """A repository that holds issues and pull requests by number, and their comments by id."""

    threads: dict[int, Thread] = field(default_factory=dict)
    comments: dict[int, FakeComment] = field(default_factory=dict)


@dataclass(kw_only=True, eq=False)
class FakeComment:
    thread: Thread = field(repr=False)
    id: int
    author: str
    body: str
    created_at: datetime
    updated_at: datetime
    through_the_api: bool = False
    """Warpwatch posted it, under whichever login its token has."""
    reacted: list[tuple[str, str]] = field(default_factory=list)
    """The login and the content of each reaction."""
    earlier: list[str] = field(default_factory=list, repr=False)
    """The comment's body before each edit."""

    @property
    def reactions(self) -> list[str]:
        return [content for _, content in self.reacted]

    async def edit(self, body: str) -> None:
        changes = self.rewrite(body)
        await self.thread.repo.send("issue_comment", self.event("edited") | changes, self.author)

    async def delete(self) -> None:
        self.thread.comments.remove(self)
        del self.thread.repo.comments[self.id]
        await self.thread.repo.send("issue_comment", self.event("deleted"))

    def rewrite(self, body: str) -> Json:
        """Edit without sending a webhook, and return the `changes` for its payload."""
        self.earlier.append(self.body)
        self.body, self.updated_at = body, self.thread.repo.world.clock.tick()
        return {"changes": {"body": {"from": self.earlier[-1]}}}

    def event(self, action: str) -> Json:
        return {"action": action, "issue": self.thread.issue_json(), "comment": self.json()}

    def json(self) -> Json:
        repo = self.thread.repo
        ours = self.author == repo.world.app.login
        return {
            "id": self.id,
            "url": f"{repo.api_url}/issues/comments/{self.id}",
            "html_url": f"{self.thread.url}#issuecomment-{self.id}",
            "issue_url": f"{repo.api_url}/issues/{self.thread.number}",
            "body": self.body,
            "user": repo.world.user(self.author),
            # Private members of an organisation show as this too.
            "author_association": "CONTRIBUTOR",
            "performed_via_github_app": repo.world.app_json() if ours else None,
            "created_at": stamp(self.created_at),
            "updated_at": stamp(self.updated_at),
        }


class Thread:
    """The base of issues and pull requests, which share one series of numbers and take comments."""

    _page = "issues"
    webhook = "issues"

    def __init__(self, repo: RepoWithThreads, *, author: str, title: str, body: str) -> None:
        self.repo = repo
        self.id = repo.world.new_id()
        self.number = len(repo.threads) + 1
        self.author = author
        self.author_deleted = False
        self.title = title
        self.body = body
        self.labels: list[str] = []
        self.timeline: list[Json] = []
        """The events that changed its labels or its state, oldest first."""
        self.state = "open"
        self.state_reason: str | None = None
        self.created_at = self.updated_at = repo.world.clock.tick()
        self.closed_at: datetime | None = None
        self.comments: list[FakeComment] = []
        self.deleted = False
        self.moved_to: Thread | None = None
        repo.threads[self.number] = self

    def __repr__(self) -> str:
        return f"<#{self.number} {self.state}: {self.title}>"

    @property
    def url(self) -> str:
        return f"{self.repo.url}/{self._page}/{self.number}"

    @property
    def bot_comments(self) -> list[FakeComment]:
        login = self.repo.world.app.login
        return [each for each in self.comments if each.through_the_api or each.author == login]

    async def say(self, login: str, text: str) -> FakeComment:
        comment = self.add_comment(login, text)
        await self.repo.send("issue_comment", comment.event("created"), login)
        return comment

    def add_comment(self, login: str, text: str) -> FakeComment:
        """Add a comment without sending a webhook."""
        world = self.repo.world
        self.updated_at = now = world.clock.tick()
        comment = FakeComment(
            thread=self, id=world.new_id(), author=login, body=text, created_at=now, updated_at=now
        )
        self.comments.append(comment)
        self.repo.comments[comment.id] = comment
        return comment

    def set_label(self, name: str, *, on: bool, by: str) -> Json | None:
        """Put a label on or take it off, with no webhook. Return its payload if that changed it."""
        if (name in self.labels) == on:
            return None
        world, action = self.repo.world, "labeled" if on else "unlabeled"
        (self.labels.append if on else self.labels.remove)(name)
        self.updated_at, label = world.clock.tick(), {"label": {"name": name}}
        when = {"id": world.new_id(), "created_at": stamp(self.updated_at)}
        self.timeline.append({"event": action, "actor": world.user(by)} | when | label)
        return self.event(action) | label

    async def toggle_label(self, name: str, *, by: str = MAINTAINER) -> None:
        """Put a label on, or take it off if it is there."""
        if event := self.set_label(name, on=name not in self.labels, by=by):
            await self.repo.send(self.webhook, event, by)

    def event(self, action: str) -> Json:
        return {"action": action, "issue": self.issue_json()}

    def set_state(self, state: str, reason: str | None = None) -> None:
        """Open or close the thread without sending a webhook."""
        self.updated_at = self.repo.world.clock.tick()
        self.state, self.state_reason = state, reason
        self.closed_at = self.updated_at if state == "closed" else None
        event = {"id": self.repo.world.new_id(), "created_at": stamp(self.updated_at)}
        self.timeline.append(event | {"event": "closed" if self.closed_at else "reopened"})

    def common_json(self) -> Json:
        return {
            "id": self.id,
            "number": self.number,
            "html_url": self.url,
            "state": self.state,
            "title": self.title,
            "body": self.body or None,
            "user": None if self.author_deleted else self.repo.world.user(self.author),
            "labels": [{"name": name} for name in self.labels],
            "created_at": stamp(self.created_at),
            "updated_at": stamp(self.updated_at),
            "closed_at": stamp(self.closed_at),
        }

    def issue_json(self) -> Json:
        return self.common_json() | {
            "url": f"{self.repo.api_url}/issues/{self.number}",
            "repository_url": self.repo.api_url,
            "state_reason": self.state_reason,
            "comments": len(self.comments),
        }


class FakeIssue(Thread):
    async def close(self, reason: str = "completed", *, by: str = MAINTAINER) -> None:
        """Close the issue as `completed`, `not_planned` or `duplicate`."""
        self.set_state("closed", reason)
        await self.repo.send("issues", self.event("closed"), by)

    async def reopen(self, *, by: str = MAINTAINER) -> None:
        self.set_state("open", "reopened")
        await self.repo.send("issues", self.event("reopened"), by)

    async def edit(self, *, title: str | None = None, body: str | None = None) -> None:
        changes = self.rewrite(title, body)
        await self.repo.send("issues", self.event("edited") | changes)

    async def delete(self) -> None:
        self.deleted = True
        await self.repo.send("issues", self.event("deleted"))

    async def transfer(self, to: RepoWithThreads) -> FakeIssue:
        self.moved_to = moved = FakeIssue(to, author=self.author, title=self.title, body=self.body)
        changes = {"new_issue": moved.issue_json(), "new_repository": to.json()}
        await self.repo.send("issues", self.event("transferred") | {"changes": changes})
        return moved

    def rewrite(self, title: str | None, body: str | None) -> Json:
        """Edit without sending a webhook, and return the `changes` for its payload."""
        changes = {}
        if title is not None:
            changes["title"], self.title = {"from": self.title}, title
        if body is not None:
            changes["body"], self.body = {"from": self.body}, body
        self.updated_at = self.repo.world.clock.tick()
        return {"changes": changes}
