"""Comments on pull requests and issues."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from pydantic import AliasChoices, AwareDatetime, Field

from bot.github.connection import Connection, ignore
from bot.github.markers import ANY_MARKER, has_marker
from bot.github.payloads import Authored, CommentShape, stamp
from bot.models.repos import Comment

Reaction = Literal["+1", "confused"]
"""How we answer a command that we obeyed, and one that we did not."""

_ON_THREAD = "/issues/{number}/comments{?per_page}"
_ALL = "/issues/comments{?since,sort,direction,per_page}"


class _Reaction(Authored):
    content: str = "+1"


class DatedComment(CommentShape):
    created_at: AwareDatetime | None = None
    updated_at: AwareDatetime | None = None


class ListedComment(CommentShape):
    """An entry of the repository's list of comments."""

    created_at: AwareDatetime
    updated_at: AwareDatetime
    thread_url: str = Field(
        pattern=r"/[0-9]+(#[^/]*)?$", validation_alias=AliasChoices("issue_url", "html_url")
    )

    @property
    def number(self) -> int:
        return int(self.thread_url.rpartition("/")[2].partition("#")[0])


@dataclass(frozen=True)
class Comments:
    _api: Connection
    _login: Callable[[], Awaitable[str]]

    async def marked(self, number: int, marker: str) -> list[Comment]:
        """Return our comments with `marker`, oldest first. Anyone else's marker does not count."""
        login = await self._login()
        return [
            comment.value()
            async for page in self._api.pages(_ON_THREAD, CommentShape.many, number=number)
            for comment in page
            if comment.author == login and has_marker(comment.body, marker)
        ]

    async def unedited_by_people(self, number: int, *, since: datetime) -> list[DatedComment]:
        """Return people's comments since then that still say what their authors first wrote."""
        return [
            comment
            for comment in await self._api.collect(_ON_THREAD, DatedComment.many, number=number)
            if comment.created_at and since <= comment.created_at == comment.updated_at
            if comment.author and not comment.author.endswith("[bot]")
        ]

    async def updated_since(self, since: datetime) -> list[ListedComment]:
        """Return the comments on all issues and pull requests that are new or edited."""
        return await self._api.collect(
            _ALL, ListedComment.many, since=stamp(since), sort="updated", direction="asc"
        )

    def newest_first(self) -> AsyncIterator[list[ListedComment]]:
        return self._api.pages(_ALL, ListedComment.many, sort="updated", direction="desc")

    async def on_thread(self, number: int) -> list[ListedComment]:
        return await self._api.collect(_ON_THREAD, ListedComment.many, number=number)

    async def is_by_a_person(self, comment: CommentShape) -> bool:
        """Say whether a person wrote a comment. With a person's token, ours have that login too."""
        if comment.author.endswith("[bot]"):
            return False
        return not (has_marker(comment.body, ANY_MARKER) and comment.author == await self._login())

    async def create(self, number: int, body: str) -> Comment:
        """Post a comment. After an `UnavailableError`, look with `marked` before retrying."""
        comment = await self._api.write(
            "POST", "/issues/{number}/comments", {"body": body}, CommentShape.one, number=number
        )
        return comment.value()

    async def edit(self, comment_id: int, body: str) -> None:
        """Replace a comment's body. Raise `NotFoundError` if somebody has deleted the comment."""
        route = "/issues/comments/{id}"
        await self._api.write("PATCH", route, {"body": body}, ignore, id=comment_id)

    async def has_our_reaction(self, comment_id: int) -> bool:
        """Say whether our login has given a comment one of the reactions that answer a command."""
        route = "/issues/comments/{id}/reactions{?per_page}"
        reactions = await self._api.collect(route, _Reaction.many, id=comment_id)
        answers = (each for each in reactions if each.content in get_args(Reaction))
        return await self._login() in {each.author for each in answers}

    async def react(self, comment_id: int, content: Reaction) -> None:
        """Add a reaction to a comment. Adding it again changes nothing."""
        route = "/issues/comments/{id}/reactions"
        await self._api.write("POST", route, {"content": content}, ignore, id=comment_id)
