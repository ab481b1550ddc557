"""What `scan`, `explain` and `sync` share: the token, the history's place and the repository."""

import logging
import os
import re
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar

import platformdirs
from pydantic import SecretStr
from yarl import URL

from bot.cli import startup
from bot.cli.exit_codes import CANNOT_RUN
from bot.models.errors import NotFoundError, RefusedError
from bot.models.repos import Repo
from bot.service.context import Context
from bot.service.repos import save_named
from bot.service.retries import patiently
from bot.service.wiring import open_context
from bot.settings import TokenSettings

T = TypeVar("T")

# Each part becomes a folder's name, so it may not be made of dots alone.
REPO_NAME = r"[\w.-]*[\w-][\w.-]*/[\w.-]*[\w-][\w.-]*"
MAX_NAME_LENGTH = 140  # GitHub allows 39 characters for an owner, and 100 for a repository.


def load_settings(name: str) -> TokenSettings:
    """Load the settings for a command about the repository `name`, and set up the logs.

    Only a file that `WARPWATCH_ENV_FILE` names is read. A `.env` in this folder may belong to the
    code under test, and could send the token to another host.
    """
    if len(name) > MAX_NAME_LENGTH or not re.fullmatch(REPO_NAME, name, re.ASCII):
        problem = f"{name[:MAX_NAME_LENGTH]!r} is not a repository's name: write it as OWNER/REPO."
        startup.fail(problem, status=CANNOT_RUN)
    settings = startup.load_settings(TokenSettings, file=bool(os.environ.get("WARPWATCH_ENV_FILE")))
    startup.configure_logs(logging.CRITICAL)
    if "database_url" in settings.model_fields_set:
        return settings
    try:
        url = _cached_history(settings.github_api_url, name)
    except OSError as error:
        startup.fail(f"Set DATABASE_URL: no cache folder can be made: {error}", status=CANNOT_RUN)
    return settings.model_copy(update={"database_url": SecretStr(url)})


def run(main: Coroutine[Any, Any, T]) -> T:
    return startup.run(main, status=CANNOT_RUN)


@asynccontextmanager
async def open_history(
    settings: TokenSettings, name: str, *, writes: bool
) -> AsyncIterator[Context]:
    """Open the database and the clients. Without `writes`, the clients refuse every write."""
    async with open_context(settings, is_live=writes) as ctx:
        yield replace(ctx, own_workflow=own_workflow(settings, name))


async def find_repo(ctx: Context, name: str) -> Repo:
    """Look the repository up and store it, with a plain reason if that is refused."""
    try:
        return await patiently(partial(save_named, ctx.db, ctx.github, name))
    except NotFoundError:
        raise RefusedError(f"{name}: no such repository, or GITHUB_TOKEN cannot read it.") from None
    except RefusedError as error:
        if error.status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise
        raise RefusedError(f"GitHub refused the token in GITHUB_TOKEN. {error}") from None


def _cached_history(api_url: str, name: str) -> str:
    """Give each repository a file of its own, in a folder that only this user can read."""
    cache = platformdirs.user_cache_path("warpwatch")
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    host = re.sub(r"[^\w.-]", "_", URL(api_url).raw_authority)
    path = cache / host / f"{name.lower()}.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    return f"sqlite:///{path}"


def own_workflow(settings: TokenSettings, name: str) -> str | None:
    """Return the file name of the workflow that runs us, if it is in the repository `name`."""
    repo, _, file = (settings.github_workflow_ref or "").partition("/.github/workflows/")
    return file.partition("@")[0] if repo.lower() == name.lower() else None
