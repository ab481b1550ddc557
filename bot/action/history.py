"""The steps around `sync` that hand its history from run to run: restore, pack and tidy."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from bot.action import history_file, runner
from bot.action.artifacts import Copies, Copy
from bot.action.history_file import FILE, MAX_BYTES, UnusableError
from bot.cli import with_token
from bot.github.app import GitHubToken
from bot.history.database import sync_url
from bot.http import new_session
from bot.models.errors import NotFoundError, RefusedError, ServiceError
from bot.models.repos import Repo
from bot.settings import TokenSettings

MAX_DOWNLOADS = 3  # If this many copies are damaged, older ones are of little use.


def main(step: str) -> int:
    name = os.environ.get("GITHUB_REPOSITORY", "")
    settings = with_token.load_settings(name)
    with_token.run({"restore": restore, "pack": pack, "tidy": tidy}[step](settings, name))
    return 0


async def restore(settings: TokenSettings, name: str) -> None:
    """Fetch the newest good copy. An outage raises, so that no pass replaces it with a new one."""
    tried: list[str] = []
    said = "There is no history to restore, so this pass learns from past runs."
    async with _copies(settings, name) as copies:
        async for copy in copies.newest_first():
            tried.append(str(copy.id))
            if await _restore(copies, copy, _database(settings)):
                said = f"Restored the history of {copy.created_at:%Y-%m-%d %H:%M} UTC."
                break
            if len(tried) == MAX_DOWNLOADS:
                break
    print(said)
    runner.set_outputs(tried=" ".join(tried), public=str(not copies.repo.private).lower())


async def pack(settings: TokenSettings, name: str) -> None:
    """Write the file to upload, unless the pass has made no history."""
    database = _database(settings)
    if not await asyncio.to_thread(database.exists):
        return
    packed = database.parent / "upload" / FILE
    withheld = settings.unpublished
    is_public = runner.given("public") == "true"
    if note := await history_file.pack(database, packed, withheld=withheld, is_public=is_public):
        runner.warn(note)
    runner.set_outputs(file=packed)


async def tidy(settings: TokenSettings, name: str) -> None:
    """Delete our older copies, once the next pass is sure to find the new one."""
    uploaded = runner.given("uploaded")
    try:
        async with _copies(settings, name) as copies:
            ours = [str(copy.id) async for copy in copies.newest_first()]
            if uploaded not in ours:
                runner.warn(
                    "The next pass may not restore this history. Only that of a run on the default "
                    "branch is trusted, and only with one of the triggers of Warpwatch's workflow."
                )
                return
            # The copy that was restored may be beyond the first page.
            for old in {*ours[ours.index(uploaded) + 1 :], *runner.given("tried").split()}:
                await copies.api.delete("/actions/artifacts/{id}", id=old)
    except ServiceError as error:
        runner.warn(f"An older copy of the history could not be deleted: {error}")


def _database(settings: TokenSettings) -> Path:
    return Path(sync_url(settings.database_url.get_secret_value()).database or FILE)


@asynccontextmanager
async def _copies(settings: TokenSettings, name: str) -> AsyncIterator[Copies]:
    async def allow(_: Repo) -> None:
        """Observe mode keeps its history too."""

    token, api_url = settings.github_token.get_secret_value(), settings.github_api_url
    async with new_session(settings) as session:
        github = GitHubToken(session, token=token, api_url=api_url, before_write=allow)
        try:
            repo = await github.find_repo(name)
        except RefusedError as error:
            raise RefusedError(f"The token cannot read {name}: {error}") from None
        yield Copies(github.repo(repo).api, repo, with_token.own_workflow(settings, name))


async def _restore(copies: Copies, copy: Copy, database: Path) -> bool:
    try:
        with tempfile.TemporaryFile(dir=database.parent) as zipped:
            async for chunk in copies.api.download("/actions/artifacts/{id}/zip", id=copy.id):
                zipped.write(chunk)
                if zipped.tell() > MAX_BYTES:
                    raise UnusableError("it is too large")
            await history_file.unpack(zipped, database)
    except NotFoundError:  # It has just expired.
        return False
    except UnusableError as error:
        runner.warn(f"The history in artifact {copy.id} cannot be used: {error}.")
        return False
    return True
