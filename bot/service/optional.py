"""Asks GitHub for evidence that we can do without, so that its failure holds nothing up.

Comparisons, diffs and trees are costly, and GitHub can fail or hang on one every time. Whoever gets
None here must carry on as if the answer were the one that excuses nothing.
"""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog

from bot.http import within
from bot.models.errors import NotFoundError, RefusedError, TooSlowError, UnavailableError
from bot.service.context import Project
from bot.service.retries import twice

T = TypeVar("T")

# One assessment can make dozens of comparisons. Once this many have hung, the rest would too.
MAX_HANGS_OF_A_KIND = 2

log = structlog.get_logger()


async def optional(
    project: Project, kind: str, subject: str, fetch: Callable[[], Awaitable[T]], *, seconds: float
) -> T | None:
    """Return what `fetch` gives within `seconds`, or None. Only a rate limit raises."""
    key = (project.repo.id, kind, subject)
    if key in project.ctx.hung or project.hangs[kind] >= MAX_HANGS_OF_A_KIND:
        project.missed.add(kind)
        return None
    try:
        async with within(seconds, f"the {kind}"):
            return await twice(fetch)
    except NotFoundError:
        return None
    except (RefusedError, UnavailableError) as error:
        project.missed.add(kind)
        if isinstance(error, TooSlowError):
            project.ctx.hung[key] = True
            project.hangs[kind] += 1
        log.warning("evidence not fetched", repo=project.repo.name, what=kind, reason=str(error))
        return None
