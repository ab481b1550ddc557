"""A job's test reports, from among its artifacts."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import quote

import aiohttp
from pydantic import BaseModel, RootModel
from yarl import URL

from bot import http
from bot.ci.buildkite.builds import PAGE_SIZE, job_path
from bot.ci.protocol import MAX_REPORT_BYTES, CutShortError
from bot.ci.server import CALL_TIMEOUT, Server
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.reading.formats import Refusal, format_of, is_named_as_other, may_hold_reports

# Each file takes one of Buildkite's 50 calls a minute.
MAX_REPORTS = 8
_MAX_PAGES = 3
# A bucket may send us on to its region or its cache. More redirects are taken for a loop.
_MAX_REDIRECTS = 3

_XML = re.compile(r"(?i)\.(?:xml|trx)(?:\.\w+)?\Z")
_RESULTS = re.compile(r"(?i)unit|(?<!la)test|report|result|sanitizer|check")
_COVERAGE = re.compile(r"(?i)(?:coverage|cobertura|jacoco)[^/]*\Z")


class _Artifact(BaseModel):
    id: str
    job_id: str | None = None
    state: str = "finished"
    path: str | None = None
    filename: str | None = None
    file_size: int | None = None

    @property
    def name(self) -> str:
        return self.path or self.filename or ""

    @property
    def is_small(self) -> bool:
        return (self.file_size or 0) <= MAX_REPORT_BYTES

    @property
    def may_be_a_report(self) -> bool:
        """Whether it is XML, or a small archive that is named for tests."""
        name = self.name
        if not may_hold_reports(name) or is_named_as_other(name):
            return False
        if _COVERAGE.search(name) and not _RESULTS.search(name.rpartition("/")[2]):
            return False
        return bool(_XML.search(name) or (self.is_small and _RESULTS.search(name)))


@dataclass(frozen=True)
class Artifacts:
    server: Server
    session: aiohttp.ClientSession

    async def reports(self, build: str, job: str) -> AsyncIterator[bytes]:
        """Yield each report of a job, given the build's path. Raise at the end if any was left."""
        try:
            listed, is_whole = await self._list(build, job)
        except RefusedError:  # The token may lack `read_artifacts`, which `doctor` reports.
            return
        wanted = [each for each in listed if each.may_be_a_report]
        ready = [each for each in wanted if each.state == "finished" and each.is_small]
        # A failure's message and output make its report larger than those of passing tests.
        ready.sort(key=lambda each: (not _RESULTS.search(each.name), -(each.file_size or 0)))
        del ready[MAX_REPORTS:]
        is_whole &= len(ready) == len(wanted)
        self.server.limit.require(len(ready))
        for artifact in ready:
            try:
                report = await self._download(job_path(build, job), artifact)
            except RefusedError:
                is_whole = False
                continue
            kind = format_of(artifact.name, report[: http.CHUNK_BYTES])
            if not isinstance(kind, Refusal) or kind.may_hold_results:
                yield report
        if any(each.state == "new" for each in wanted):
            raise UnavailableError("One of the job's test reports is still being uploaded.")
        if not is_whole:
            raise CutShortError("Some of the job's test reports were not read.")

    async def _list(self, build: str, job: str) -> tuple[list[_Artifact], bool]:
        """Return the artifacts of this attempt of the job, and whether those are all of them."""
        try:
            listed, is_whole = await self._pages(f"{job_path(build, job)}/artifacts")
        except NotFoundError:
            listed, is_whole = await self._pages(f"{build}/artifacts")
            return [each for each in listed if each.job_id == job], is_whole
        return [each for each in listed if each.job_id in (job, None)], is_whole

    async def _pages(self, path: str) -> tuple[list[_Artifact], bool]:
        listed: dict[str, _Artifact] = {}
        for number in range(1, _MAX_PAGES + 1):
            query = {"page": number, "per_page": PAGE_SIZE}
            page = (await self.server.get(path, RootModel[list[_Artifact]], query)).root
            listed |= {each.id: each for each in page}
            if len(page) != PAGE_SIZE:
                return list(listed.values()), True
        return list(listed.values()), False

    async def _download(self, of_job: str, artifact: _Artifact) -> bytes:
        """Fetch a file from its storage, which gets no token. No error may quote the signed URL."""
        path = f"{of_job}/artifacts/{quote(artifact.id, safe='')}/download"
        location = await self.server.location(path)
        with http.network_errors(lambda error: f"Buildkite's storage failed ({error.__name__})."):
            url = URL(location, encoded=True)  # Quoting it again would break its signature.
            for _ in range(1 + _MAX_REDIRECTS):
                # A job can give its artifact any address. With HTTPS and a certificate that we
                # trust, that cannot be a plain service on our own network.
                if url.scheme not in ("https", URL(self.server.url).scheme):
                    break
                async with self.session.get(
                    url, allow_redirects=False, timeout=CALL_TIMEOUT
                ) as response:
                    if response.status == HTTPStatus.OK:
                        return await http.read_body(response, too_large="The report is too large.")
                    if response.status >= HTTPStatus.BAD_REQUEST:
                        message = f"Buildkite's storage answered {response.status}."
                        raise http.status_error(response.status, message)
                    url = url.join(URL(response.headers.get("Location", ""), encoded=True))
        raise RefusedError("Buildkite's storage is not at an address that we follow.")
