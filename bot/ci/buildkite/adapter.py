"""Buildkite behind the CI protocol: a build is a run, and a retry or rebuild an attempt."""

import re
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from http import HTTPStatus
from urllib.parse import quote

import aiohttp
from cachetools import LRUCache
from pydantic import RootModel

from bot.ci.addresses import segments_under
from bot.ci.buildkite.artifacts import Artifacts
from bot.ci.buildkite.builds import ATTEMPTS_PER_BUILD, PAGE_SIZE, Build, job_path, run_of
from bot.ci.buildkite.past import MAX_PAGES, Listing
from bot.ci.buildkite.visibility import without_private_commands
from bot.ci.protocol import Granularity, Leads, PartlyListedError, in_one_chunk
from bot.ci.server import Query, Server
from bot.models.errors import NotFoundError, RefusedError
from bot.models.repos import BeforeWrite, Repo, refuse_write
from bot.models.runs import PASSED_OR_FAILED, Job, JobNotes, Outcome, PastRun, Run, RunRef, Status
from bot.models.text import counted
from bot.triage.privacy.stored import storable_run

# Links to this site are parsed, but never fetched.
_SITE = "https://buildkite.com"
_BUILD_LINK = re.compile(r"([a-z0-9_-]+)/([a-z0-9_-]+)/builds/([1-9][0-9]{0,8})")
# A token has 50 calls a minute. A backfill leaves half: 5 to other tools, and these to live builds.
_CALLS_KEPT_FOR_LIVE_BUILDS = 20
# Retries wait until this many fit under the rate limit, so that they usually start together.
_RETRIES_AT_ONCE = 10
_CACHED_REBUILDS = 1000
# Each repository's backfill has one listing under way.
_CACHED_LISTINGS = 100


@dataclass(frozen=True)
class _Address:
    pipeline: str
    number: int
    sha: str

    @property
    def ref(self) -> RunRef:
        return RunRef(system=Buildkite.name, locator=f"{self.pipeline}/{self.number}/{self.sha}")

    @property
    def path(self) -> str:
        return f"pipelines/{self.pipeline}/builds/{self.number}"


class Buildkite:
    name = "buildkite"
    granularity = Granularity.ANY_JOBS
    obeys_aliases = False
    reruns_for = timedelta.max
    can_resend = True
    lists_by_date = True

    def __init__(
        self,
        session: aiohttp.ClientSession,
        *,
        api_url: str,
        token: str,
        org: str,
        repos: Collection[str],
        clock: Callable[[], float] = time.monotonic,
        withholds: bool = False,
        before_write: BeforeWrite = refuse_write,
    ) -> None:
        """With `withholds`, a public repository's runs are fit for a history that is public too."""
        self._withholds = withholds
        self._before_write = before_write
        self._org = org.lower()
        self._repos = {name.lower() for name in repos}
        self._first_builds: LRUCache[_Address, int] = LRUCache(_CACHED_REBUILDS)
        self._server = Server(
            session,
            name="Buildkite",
            url=f"{api_url.rstrip('/')}/v2/organizations/{quote(self._org, safe='')}",
            authorization=f"Bearer {token}",
            clock=clock,
        )
        self._artifacts = Artifacts(self._server, session)
        self._listings: LRUCache[tuple[int, datetime, datetime], Listing] = LRUCache(
            _CACHED_LISTINGS
        )

    def claim(self, repo: Repo, status: Status) -> RunRef | None:
        segments = segments_under(_SITE, status.target_url) or []
        link = _BUILD_LINK.fullmatch("/".join(segments[:4]).lower())
        if not link or link[1] != self._org or repo.name.lower() not in self._repos:
            return None
        return _Address(link[2], int(link[3]), status.sha).ref

    async def fetch(self, repo: Repo, ref: RunRef) -> Run | None:
        address = self._locate(repo, ref)
        build = without_private_commands(await self._build(repo, address), repo)
        url = f"{_SITE}/{self._org}/{address.pipeline}/builds/{address.number}"
        first = await self._first_build(address, build)
        run = run_of(build, repo, ref, pipeline=address.pipeline, first=first, url=url)
        return storable_run(run) if self._withholds and not repo.private else run

    async def log(self, repo: Repo, ref: RunRef, job: Job) -> AsyncIterator[bytes]:
        path = job_path(self._locate(repo, ref).path, job.id)
        async for chunk in self._server.stream(f"{path}/log.txt"):
            yield chunk

    async def notes(self, repo: Repo, ref: RunRef, job: Job) -> JobNotes:
        return JobNotes(
            lines=(job.detail,) if job.detail else (),
            failed=job.outcome is Outcome.FAILED,
            cut_short=job.cut_short,
        )

    async def reports(
        self, repo: Repo, ref: RunRef, job: Job
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        async for report in self._artifacts.reports(self._locate(repo, ref).path, job.id):
            yield in_one_chunk(report)

    async def has_newer(self, repo: Repo, run: Run) -> bool:
        address = self._locate(repo, run.ref)
        branches = [run.branch, f"{run.fork}:{run.branch}"] if run.fork else [run.branch]
        later = await self._later_builds(address, {"branch[]": branches})
        return any(build.head(repo) == (run.fork, run.branch) for build in later)

    async def rerun(self, repo: Repo, run: Run, jobs: Sequence[Job] | None) -> None:
        """Retry the jobs or rebuild. It is safe to repeat, since it skips what is already done."""
        await self._before_write(repo)
        address = self._locate(repo, run.ref)
        self._server.limit.require(1 + min(len(jobs or ()), _RETRIES_AT_ONCE))
        build = await self._build(repo, address)
        if jobs is not None:
            retried = {job.id for job in build.jobs if job.was_retried}
            await self._retry(address, [job for job in jobs if job.id not in retried])
        elif not await self._was_rebuilt(address):
            await self._server.send("PUT", f"{address.path}/rebuild")

    async def was_rerun(self, repo: Repo, run: Run) -> bool:
        address = self._locate(repo, run.ref)
        build = await self._build(repo, address)
        return build.attempt > run.attempt % ATTEMPTS_PER_BUILD or await self._was_rebuilt(address)

    async def past_runs(
        self, repo: Repo, *, since: datetime, until: datetime, leads: Leads | None = None
    ) -> Sequence[PastRun]:
        """List the tracked branches' builds. The rate limit leaves no room for pull requests'."""
        if repo.name.lower() not in self._repos:
            return ()

        def wants(build: Build) -> bool:
            fork, branch = build.head(repo)
            tracked = branch == repo.default_branch or bool(leads and leads.may_track(branch))
            ours = build.repository == repo.name.lower() and fork is None
            return ours and tracked and build.outcome in PASSED_OR_FAILED

        async def fetch(query: Query) -> list[Build]:
            self.require_spare_calls()
            return await self._list("builds", query)

        key = (repo.id, since, until)
        listing = self._listings.setdefault(key, Listing(since, until))
        await listing.finish(fetch, wants)
        self._listings.pop(key, None)  # A later backfill must see the retries since.
        runs = [
            PastRun(
                ref=_Address(build.pipeline.slug, build.number, build.commit).ref,
                created_at=build.created_at,
                version=" ".join([build.state, *(job.id for job in build.runnable_jobs)]),
            )
            for build in listing.builds
            if build.pipeline.slug
        ]
        if not listing.is_whole:
            many = f"Buildkite lists over {MAX_PAGES * PAGE_SIZE:,} builds in a few days."
            raise PartlyListedError(RefusedError(many), runs)
        return runs

    def require_spare_calls(self) -> None:
        """Raise `ThrottledError` once half of the rate limit is used, which pauses a backfill."""
        self._server.limit.require(_CALLS_KEPT_FOR_LIVE_BUILDS + 1)

    def _locate(self, repo: Repo, ref: RunRef) -> _Address:
        if repo.name.lower() not in self._repos:
            raise RefusedError("This repository is not among those that may use Buildkite.")
        pipeline, number, sha = ref.locator.split("/", 2)
        return _Address(pipeline, int(number), sha)

    async def _build(self, repo: Repo, address: _Address) -> Build:
        """Fetch a build, and refuse it if it is of another repository or commit than its status."""
        build = await self._server.get(address.path, Build, {"include_retried_jobs": "true"})
        if build.repository not in (None, repo.name.lower()):
            raise RefusedError("The status links to a Buildkite build of another repository.")
        if build.commit != address.sha:
            raise RefusedError("The status links to a Buildkite build of another commit.")
        return build

    async def _first_build(self, address: _Address, build: Build) -> int:
        """Return the number of the original build in a chain of rebuilds of one commit."""
        if build.rebuilt_from is None or build.rebuilt_from >= address.number:
            return address.number
        if address not in self._first_builds:
            before = replace(address, number=build.rebuilt_from)
            try:
                original = await self._server.get(before.path, Build, {"exclude_jobs": "true"})
            except NotFoundError:
                return address.number
            same = original.commit == address.sha
            first = await self._first_build(before, original) if same else address.number
            self._first_builds[address] = first
        return self._first_builds[address]

    async def _list(self, path: str, query: Query) -> list[Build]:
        """Return one page of builds, newest first."""
        query = {**query, "exclude_jobs": "true", "per_page": PAGE_SIZE}
        return (await self._server.get(path, RootModel[list[Build]], query)).root

    async def _later_builds(self, address: _Address, query: Query) -> list[Build]:
        builds = await self._list(f"pipelines/{address.pipeline}/builds", query)
        return [build for build in builds if build.number > address.number]

    async def _was_rebuilt(self, address: _Address) -> bool:
        later = await self._later_builds(address, {"commit": address.sha})
        return any(build.rebuilt_from == address.number for build in later)

    async def _retry(self, address: _Address, jobs: Sequence[Job]) -> None:
        refusals = []
        for job in jobs:
            try:
                await self._server.send("PUT", f"{job_path(address.path, job.id)}/retry")
            except RefusedError as error:
                # One step may forbid retries. Any other refusal would apply to the other jobs too.
                if error.status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY):
                    raise
                refusals.append(error.status)
        if refusals:
            message = f"Buildkite would not retry {len(refusals)} of {counted(len(jobs), 'job')}."
            raise RefusedError(message, status=refusals[0])
