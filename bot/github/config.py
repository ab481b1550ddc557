"""Reads config files, and finds out who last changed one."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from http import HTTPStatus

from bot.config import CONFIG_PATH
from bot.github.app import GitHub
from bot.github.commits import ListedCommit, last_to_change
from bot.github.payloads import GHOST, PullShape, RepoShape
from bot.github.repo import RepoClient
from bot.models.config import Change, shared_repo_name
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.repos import PullState, Repo

_NOT_GRANTED = "not accessible by integration"


@dataclass(frozen=True)
class SharedRepo:
    """The `.github` repository of a repository's owner, as that repository's installation sees it.

    An installation's token reads any public repository, even one that the App is not installed on.
    """

    _github: GitHub
    _user: Repo

    @property
    def client(self) -> RepoClient:
        """A client for calls that need only the name, since it has the other repository's id."""
        return self._github.repo(replace(self._user, name=shared_repo_name(self._user)))

    async def config(self) -> bytes | None:
        """Return the config file, or None if there is none that the App may read."""
        try:
            return await self.client.code.file(CONFIG_PATH)
        except RefusedError as error:
            if _is_out_of_reach(error):
                return None
            raise

    async def describe(self) -> Repo | None:
        """Return the repository as it is now, or None if there is none that the App may see."""
        try:
            return (await self.client.api.get("", RepoShape.one)).value(self._user.installation)
        except RefusedError as error:
            if _is_out_of_reach(error):
                return None
            raise


async def last_change(client: RepoClient) -> Change:
    """Find the commit that last changed the config file, and its pull request if it had one."""
    if commit := await _last_commit(client):
        return await _merge_of(client, commit.sha) or Change(sha=commit.sha, author=commit.author)
    with suppress(RefusedError):  # The tip is only a guess, so its author is not blamed.
        tip = await client.branches.tip(client.repo.default_branch)
        return await _merge_of(client, tip) or Change()
    return Change()


async def changed_at(client: RepoClient) -> datetime | None:
    """Return when the config file's last change was committed, if GitHub says."""
    with suppress(UnavailableError):
        if commit := await _last_commit(client):
            return commit.at
    return None


async def _last_commit(client: RepoClient) -> ListedCommit | None:
    with suppress(RefusedError):
        return await last_to_change(client.api, CONFIG_PATH)
    return None


async def _merge_of(client: RepoClient, sha: str) -> Change | None:
    """Find the pull request that merged a commit, provided that it changed the config file."""
    shapes: list[PullShape] = []
    with suppress(RefusedError):
        shapes = await client.api.get("/commits/{sha}/pulls{?per_page}", PullShape.many, sha=sha)
    for pull in (shape.value() for shape in shapes):
        if pull.state is not PullState.MERGED or pull.base != client.repo.default_branch:
            continue
        with suppress(RefusedError, UnavailableError):  # A large change's files cannot be listed.
            if CONFIG_PATH in await client.pulls.files(pull.number):
                author = None if pull.author == GHOST else pull.author
                return Change(sha=sha, author=author, pull=pull.number)
    return None


def _is_out_of_reach(error: RefusedError) -> bool:
    is_forbidden = error.status == HTTPStatus.FORBIDDEN and _NOT_GRANTED in str(error)
    return is_forbidden or isinstance(error, NotFoundError)
