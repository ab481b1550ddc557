"""The pages. Each is one query, answered as HTML or, under `/api`, as JSON."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime

from aiohttp import web

from bot.config import Config
from bot.history.dashboard import decisions, failed_tests, fingerprints, overview, pools, record
from bot.history.dashboard.repositories import Installed
from bot.history.health import broken, failures
from bot.history.health.scope import scope_of
from bot.models.config import Mode, shared_repo_name
from bot.service.config.files import config_in_force
from bot.service.context import Project
from bot.triage.privacy.views import for_the_public
from bot.web.dashboard.access import Visit, visible, visiting
from bot.web.dashboard.json import as_dict, as_json
from bot.web.dashboard.pulls import pull_page
from bot.web.dashboard.query import parse_query
from bot.web.dashboard.responses import (
    NOT_FOUND,
    ProblemError,
    handling_problems,
    html_response,
    json_response,
    wants_json,
)
from bot.web.keys import CONTEXT

SCHEMA = 1

_FINGERPRINT = re.compile(r"[a-z0-9-]{1,64}")

Load = Callable[[web.Request, Visit], Awaitable[object]]

routes = web.RouteTableDef()


@dataclass(frozen=True, kw_only=True)
class Repository:
    name: str
    url: str
    private: bool
    mode: Mode | None
    """The repository's mode, or None until its config file has been looked for."""
    observed_everywhere: bool
    """The operator has set `WARPWATCH_MODE=observe`."""
    config_repository: str | None
    """The owner's `.github` repository, if the config file is from there."""
    config_error: str | None
    latest_activity: datetime | None


@dataclass(frozen=True, kw_only=True)
class ListedRepository(Repository):
    broken_branches: list[str]


def _config(installed: Installed) -> Config:
    return config_in_force(installed.config, installed.repo)


def _repository(request: web.Request, installed: Installed) -> Repository:
    state, everywhere = installed.config, request.app[CONTEXT].mode is Mode.OBSERVE
    configured = None if state.is_unread else _config(installed).mode
    return Repository(
        name=installed.repo.name,
        url=installed.repo.url,
        private=installed.repo.private,
        mode=Mode.OBSERVE if everywhere else configured,
        observed_everywhere=everywhere,
        config_repository=shared_repo_name(installed.repo) if state.uses_shared_file else None,
        config_error=state.error,
        latest_activity=installed.latest_activity,
    )


@routes.get("/")
@routes.get("/api/repos")
@handling_problems
async def repositories(request: web.Request) -> web.Response:
    paging = parse_query(request).paging
    found = await visible(request, limit=paging.offset + paging.limit)
    page = paging.of([await _listed(request, each) for each in found[paging.offset :]])
    if wants_json(request):
        return json_response({"schema": SCHEMA, "repositories": page})
    return await html_response(
        request, "repositories", {"repositories": page, **_location(request)}
    )


async def _listed(request: web.Request, installed: Installed) -> ListedRepository:
    async with request.app[CONTEXT].db.read() as session:
        scope = await scope_of(session, installed.repo, days=1)
        health = await broken.branch_health(scope, _config(installed))
    shared = vars(_repository(request, installed))
    return ListedRepository(**shared, broken_branches=health.broken_branches)


def _page(path: str, template: str) -> Callable[[Load], Load]:
    def register(load: Load) -> Load:
        @routes.get("/repos/{owner}/{repo}" + path)
        @routes.get("/api/repos/{owner}/{repo}" + path)
        @handling_problems
        async def show(request: web.Request) -> web.Response:
            async with visiting(request) as visit:
                data = for_the_public(await load(request, visit), visit.withheld)
                if data is None:
                    raise ProblemError(404, NOT_FOUND)
            span = {"first_day": visit.scope.first_day, "last_day": visit.scope.now.date()}
            shared = {"repository": _repository(request, visit.installed), **span}
            if wants_json(request):
                return json_response({"schema": SCHEMA, **shared, **as_json(data)})
            values = shared | as_dict(data) | _location(request)
            return await html_response(request, template, values)

        return load

    return register


def _location(request: web.Request) -> dict[str, object]:
    """Return what a page needs to link to itself with another filter or page number."""
    query = parse_query(request)
    asked = query.model_dump(exclude_defaults=True)
    return {"path": request.rel_url.raw_path, "query": query, "asked": asked}


@_page("", "overview")
async def _overview(_request: web.Request, visit: Visit) -> object:
    return await overview.overview(visit.scope, _config(visit.installed), visit.query.paging)


@_page("/fingerprints", "failures")
async def _failures(_request: web.Request, visit: Visit) -> object:
    return await failures.ranking(visit.scope, visit.query.show, visit.query.paging)


@_page("/fingerprints/{fingerprint}", "fingerprint")
async def _fingerprint(request: web.Request, visit: Visit) -> object:
    name = request.match_info["fingerprint"].lower()
    if not _FINGERPRINT.fullmatch(name):
        return None
    return await fingerprints.fingerprint(visit.scope, name, visit.query.paging)


@_page("/pulls/{number:[0-9]{1,9}}", "pull")
async def _pull(request: web.Request, visit: Visit) -> object:
    installed = visit.installed
    project = Project(
        ctx=request.app[CONTEXT],
        repo=installed.repo,
        config=_config(installed),
        config_state=installed.config,
    )
    return await pull_page(visit.scope, project, int(request.match_info["number"]))


@_page("/tests", "tests")
async def _tests(_request: web.Request, visit: Visit) -> object:
    return await failed_tests.search(visit.scope, visit.query.q, visit.query.paging)


@_page("/tests/history", "test")
async def _test(_request: web.Request, visit: Visit) -> object:
    if not visit.query.name:
        raise ProblemError(400, "Bad value for name: give the test's whole name.")
    return await failed_tests.history(visit.scope, visit.query.name, visit.query.paging)


@_page("/pools", "pools")
async def _pools(_request: web.Request, visit: Visit) -> object:
    return await pools.pools(visit.scope, visit.query.paging)


@_page("/pools/{kind:pool|runner}-of/{fault:[0-9]{1,18}}", "machines")
async def _machines(request: web.Request, visit: Visit) -> object:
    fault, paging = int(request.match_info["fault"]), visit.query.paging
    if request.match_info["kind"] == "pool":
        return await pools.machines_page(visit.scope, "pool", fault, paging)
    return await pools.machines_page(visit.scope, "runner", fault, paging)


@_page("/record", "record")
async def _record(_request: web.Request, visit: Visit) -> object:
    return await record.record(visit.scope)


@_page(f"/record/{{listing:{'|'.join(record.Listing)}}}", "record_list")
async def _record_list(request: web.Request, visit: Visit) -> object:
    listing = record.Listing(request.match_info["listing"])
    return await record.one_list(visit.scope, listing, visit.query.paging)


@_page("/decisions", "decisions")
async def _decisions(_request: web.Request, visit: Visit) -> object:
    query = visit.query
    return await decisions.decisions(visit.scope, query.subject, query.choice, query.paging)
