"""Lists the commits on either side of one."""

from pydantic import AliasPath, AwareDatetime, Field

from bot.github.connection import Connection
from bot.github.payloads import Shape


class ListedCommit(Shape):
    sha: str
    at: AwareDatetime | None = Field(
        None, validation_alias=AliasPath("commit", "committer", "date")
    )


async def ancestors(api: Connection, ref: str) -> list[ListedCommit]:
    """Return a commit and one page of those before it, newest first."""
    return await api.get("/commits{?sha,per_page}", ListedCommit.many, sha=ref)


async def successors(api: Connection, sha: str, branch: str) -> list[ListedCommit]:
    """Return one page of the commits that a branch has gained since `sha`, oldest first."""
    route = "/compare/{base}...{head}{?per_page}"
    return await api.get(route, ListedCommit.under("commits"), base=sha, head=branch)
