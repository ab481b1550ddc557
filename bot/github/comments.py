"""Comments on pull requests and issues."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime

from bot.github.connection import Connection, ignore
from bot.github.payloads import Authored, CommentShape
from bot.models.repos import Comment

Reaction = Literal["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"]


class DatedComment(CommentShape):
    created_at: AwareDatetime | None = None
    updated_at: AwareDatetime | None = None


@dataclass(frozen=True)
class Comments:
    _api: Connection
    _login: Callable[[], Awaitable[str]]

    async def marked(self, number: int, marker: str) -> list[Comment]:
        """Return our comments with `marker`, oldest first. Anyone else's marker does not count."""
        login = await self._login()
        route = "/issues/{number}/comments{?per_page}"
        return [
            comment.value()
            async for page in self._api.pages(route, CommentShape.many, number=number)
            for comment in page
            if comment.author == login and marker in (comment.body or "")
        ]

    async def unedited_by_people(self, number: int, *, since: datetime) -> list[DatedComment]:
        """Return people's comments since then that still say what their authors first wrote."""
        route = "/issues/{number}/comments{?per_page}"
        return [
            comment
            for comment in await self._api.collect(route, DatedComment.many, number=number)
            if comment.created_at and since <= comment.created_at == comment.updated_at
            if comment.author and not comment.author.endswith("[bot]")
        ]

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
        route = "/issues/comments/{id}/reactions{?per_page}"
        reactions = await self._api.collect(route, Authored.many, id=comment_id)
        return await self._login() in {reaction.author for reaction in reactions}

    async def react(self, comment_id: int, content: Reaction) -> None:
        """Add a reaction to a comment. Adding it again changes nothing."""
        route = "/issues/comments/{id}/reactions"
        await self._api.write("POST", route, {"content": content}, ignore, id=comment_id)
