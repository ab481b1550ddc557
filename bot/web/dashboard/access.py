"""Which repositories a visitor may see. Every page, plot and JSON answer begins here."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import structlog
from aiohttp import web

from bot.history.dashboard.repositories import Installed, find_installed, installed
from bot.history.health.scope import Scope, scope_of
from bot.models.errors import ServiceError
from bot.models.repos import Repo
from bot.service.privacy.posts import withheld_now
from bot.web.dashboard.local import is_local
from bot.web.dashboard.query import PageQuery, parse_query
from bot.web.dashboard.responses import NOT_FOUND, ProblemError, moved_to
from bot.web.dashboard.site import SITE, viewer
from bot.web.keys import CONTEXT

log = structlog.get_logger()

CHECKS_AT_ONCE = 8
# Anyone on GitHub can sign in, and a list costs a call for each private repository. Lists stop
# asking at this share of an installation's hourly limit, which leaves the rest for its work.
QUOTA_RESERVE = 0.5

_NAME = re.compile(r"[\w.-]+/[\w.-]+", re.ASCII)


@dataclass(frozen=True)
class Visit:
    installed: Installed
    query: PageQuery
    scope: Scope
    withheld: frozenset[str]
    """The CI systems whose private logs are withheld, even those whose runs are all pruned."""


@asynccontextmanager
async def visiting(request: web.Request) -> AsyncIterator[Visit]:
    """Open a repository for a visitor. Unknown and forbidden repositories give the same 404."""
    ctx, name = request.app[CONTEXT], "{owner}/{repo}".format_map(request.match_info)
    async with ctx.db.read() as session:
        ours = await find_installed(session, name) if _NAME.fullmatch(name) else None
    if ours is None or not await _may_read(request, ours.repo, viewer(request)):
        raise ProblemError(404, NOT_FOUND)
    if ours.repo.name.lower() != name.lower():
        raise moved_to(request, _with_name(request.rel_url.raw_path, ours.repo.name))
    try:
        withheld = frozenset() if _is_the_scanner(request) else await withheld_now(ctx, ours.repo)
    except ServiceError:
        withheld = ctx.unpublished
    try:
        query = parse_query(request)
        async with ctx.db.read() as session:
            scope = await scope_of(session, ours.repo, days=query.days, withheld=withheld)
            yield Visit(ours, query, scope, withheld)
    except ProblemError as problem:
        problem.repository = ours.repo.name
        raise


async def visible(request: web.Request, *, limit: int) -> list[Installed]:
    """Return the first `limit` repositories that the visitor may see, ordered by name."""
    ctx, login = request.app[CONTEXT], viewer(request)
    async with ctx.db.read() as session:
        every = await installed(session)
    found: list[Installed] = []
    for start in range(0, len(every), CHECKS_AT_ONCE):
        batch = every[start : start + CHECKS_AT_ONCE]
        answers = await asyncio.gather(*(_may_list(request, each.repo, login) for each in batch))
        found += [each for each, allowed in zip(batch, answers, strict=True) if allowed]
        if len(found) >= limit:
            break
    return found[:limit]


def _with_name(path: str, name: str) -> str:
    """Put a renamed repository's present name in the path of one of its pages."""
    return re.sub(r"/repos/[^/]+/[^/]+", f"/repos/{name}", path, count=1)


def _is_the_scanner(request: web.Request) -> bool:
    """Say whether the visitor is the person whose token read the history, and so may see it all."""
    return request.app[SITE].scanned is not None and is_local(request)


async def _may_list(request: web.Request, repo: Repo, login: str | None) -> bool:
    quota = request.app[CONTEXT].github.quota(repo.installation)
    can_ask = quota is None or quota.remaining > quota.limit * QUOTA_RESERVE
    return await _may_read(request, repo, login if can_ask else None)


async def _may_read(request: web.Request, repo: Repo, login: str | None) -> bool:
    """Check read access. An error counts as no, or it would show that the repository exists."""
    ctx = request.app[CONTEXT]
    if request.app[SITE].scanned not in (None, repo.id):  # The database may be shared.
        return False
    if not repo.private or _is_the_scanner(request):
        return True
    try:
        return login is not None and (await ctx.github.repo(repo).permission(login)).can_read
    except ServiceError as error:
        log.warning("permission not checked", repo=repo.name, problem=str(error))
        return False
