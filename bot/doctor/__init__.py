"""The checks behind `warpwatch doctor`, none of which changes anything."""

import stat
from collections.abc import AsyncIterator

from yarl import URL

from bot import settings
from bot.doctor import config, database, github, services
from bot.doctor.results import CheckResult, failed, ok, warning
from bot.http import new_session


async def check_all() -> AsyncIterator[CheckResult]:
    """Run every check. A failure skips only the checks that depend on it."""
    path = settings.env_file()
    try:
        loaded = settings.load(settings.Settings)
    except settings.UnusableFileError:
        raise
    except settings.SettingsError as error:
        fix = f"Set it in the environment or in {path}. `warpwatch setup` registers a new App."
        for problem in str(error).splitlines():
            yield failed("Settings", problem, fix)
        try:
            storage = settings.load(settings.StorageSettings)
        except settings.SettingsError:
            return
        yield await database.check(storage)
        return
    yield ok("Settings", "Complete, with a key that can sign.")
    for private in filter(None, (path, loaded.github_private_key_path)):
        if private.is_file() and private.stat().st_mode & stat.S_IROTH:
            yield warning("Settings", f"Anyone can read {private}.", f"Run `chmod 600 {private}`.")
    if proxy := loaded.proxy_for(URL(loaded.github_api_url)):
        yield ok("Settings", f"Calls to GitHub go through the proxy at {proxy.origin()}.")
    yield config.check_mode(loaded.warpwatch_mode)
    yield await database.check(loaded)
    async with new_session(loaded) as session:
        async for result in github.check(loaded, session):
            yield result
        async for result in services.check(loaded, session):
            yield result
