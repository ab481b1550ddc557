"""Lists the commits before or after one, and finds the last that changed a file."""

from pydantic import AliasPath, AwareDatetime, Field

from bot.github.connection import Connection
from bot.github.paging import PAGE_SIZE
from bot.github.payloads import Shape


class ListedCommit(Shape):
    sha: str
    author: str | None = Field(None, validation_alias=AliasPath("author", "login"))
    """It is None if the commit's e-mail address belongs to no account."""
    at: AwareDatetime | None = Field(
        None, validation_alias=AliasPath("commit", "committer", "date")
    )


async def ancestors(api: Connection, ref: str, *, count: int = PAGE_SIZE) -> list[ListedCommit]:
    """Return a commit and those before it, newest first, up to `count` in all."""
    return await api.get("/commits{?sha,per_page}", ListedCommit.many, sha=ref, per_page=count)


async def successors(api: Connection, sha: str, branch: str) -> list[ListedCommit]:
    """Return one page of the commits that a branch has gained since `sha`, oldest first."""
    route = "/compare/{base}...{head}{?per_page}"
    return await api.get(route, ListedCommit.under("commits"), base=sha, head=branch)


async def last_to_change(api: Connection, path: str) -> ListedCommit | None:
    """Return the default branch's newest commit that changed a file."""
    listed = await api.get("/commits{?path,per_page}", ListedCommit.many, path=path, per_page=1)
    return next(iter(listed), None)
