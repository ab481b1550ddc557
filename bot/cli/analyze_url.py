"""Reads the jobs behind the URL of a GitHub Actions run or job, for `analyze`."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from bot.ci.actions import Actions, run_ref
from bot.ci.actions.payloads import JobShape
from bot.cli.progress import Progress
from bot.config import Config
from bot.github.app import API_URL, GitHubToken
from bot.github.connection import Connection
from bot.http import new_session
from bot.models.errors import NotFoundError, ServiceError
from bot.models.findings import Kind, Reading
from bot.models.repos import Repo
from bot.models.runs import Job, JobNotes, Outcome, Run
from bot.reading.child import MAX_READS, ReadError, Readers, no_log
from bot.render.analysis import Entry

_RUN_URL = re.compile(
    r"https?://(?P<host>[^/@]+)/(?P<repo>[\w.-]+/[\w.-]+)/actions/runs/(?P<run>\d{1,20})"
    r"(?:/attempts/(?P<attempt>\d{1,4}))?(?:/jobs?/(?P<job>\d{1,20}))?/?(?:[?#].*)?",
    re.ASCII | re.IGNORECASE,
)


def read_url(url: str, config: Config | None, progress: Progress) -> list[Entry]:
    """An entry for each job. The URL is only parsed: every request goes to `GITHUB_API_URL`."""
    try:
        return asyncio.run(_read_url(url, config or Config(), progress))
    except (ReadError, ServiceError) as error:
        return [Entry(url, error=str(error))]


async def _read_url(url: str, config: Config, progress: Progress) -> list[Entry]:
    api_url = os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or API_URL
    token = os.environ.get("GITHUB_TOKEN", "").strip()
    target = _RUN_URL.fullmatch(url)
    if not target:
        raise ReadError("expected a URL like https://github.com/OWNER/REPO/actions/runs/N[/job/N]")
    if api_url == API_URL and target["host"].lower().removeprefix("www.") != "github.com":
        raise ReadError(f"set GITHUB_API_URL to the API of {target['host']}")
    if not token or not token.isprintable():
        raise ReadError("set GITHUB_TOKEN: GitHub gives logs only to a token, even public ones")
    async with new_session() as session, Readers() as readers:
        github = GitHubToken(session, token=token, api_url=api_url)
        actions = Actions(github)
        with progress.task(f"Listing the jobs of run {target['run']}"):
            repo = await github.find_repo(target["repo"])
            run = await actions.fetch(repo, run_ref(target["run"]))
        reader = _JobReader(actions, repo, run, readers, config, progress)
        if target["job"]:
            return [await reader.entry(await _one_job(github.repo(repo).api, run, target["job"]))]
        jobs = _jobs_as_of(run, int(target["attempt"] or run.attempt), config)
        slots = asyncio.Semaphore(MAX_READS)

        async def in_turn(job: Job) -> Entry:
            async with slots:
                return await reader.entry(job)

        return await asyncio.gather(*map(in_turn, jobs))


async def _one_job(api: Connection, run: Run, job_id: str) -> Job:
    job = next((job for job in run.jobs if job.id == job_id), None)
    if job is None:  # a run leaves out the jobs that were only carried into a later attempt
        job = (await api.get("/actions/jobs/{job}", JobShape.one, job=job_id)).value()
    if job.outcome is Outcome.PENDING:
        raise ReadError("the job has not ended, and GitHub gives no log until it has")
    return job


def _jobs_as_of(run: Run, attempt: int, config: Config) -> list[Job]:
    """Each job's last execution. Two jobs of one attempt may share a name."""
    if not 1 <= attempt <= run.attempt:
        raise ReadError(f"the run has no attempt {attempt}")
    jobs = [job for job in run.jobs if job.attempt <= attempt and not config.ignores(job.name)]
    last = {job.name: job.attempt for job in jobs}
    jobs = [j for j in jobs if j.attempt == last[j.name] and j.outcome is not Outcome.SKIPPED]
    if all(job.outcome is Outcome.PENDING for job in jobs):
        raise ReadError("no job of the run has ended with a log")
    return jobs


@dataclass(frozen=True)
class _JobReader:
    actions: Actions
    repo: Repo
    run: Run
    readers: Readers
    config: Config
    progress: Progress

    async def entry(self, job: Job) -> Entry:
        try:
            with self.progress.task(job.name) as count:
                return Entry(job.name, await self._read(job, count), url=job.url)
        except (ReadError, ServiceError) as error:
            return Entry(job.name, error=str(error), url=job.url)

    async def _read(self, job: Job, count: Callable[[bytes], bytes]) -> Reading:
        if job.outcome is Outcome.PENDING:
            return Reading(partial=True, notes=("The job has not ended, so it was not read.",))
        notes = JobNotes()
        if job.outcome is not Outcome.PASSED:
            notes = await self.actions.notes(self.repo, self.run.ref, job)
        log = (count(chunk) async for chunk in self.actions.log(self.repo, self.run.ref, job))
        with suppress(NotFoundError):
            return await self._scan(log, job, notes)
        if job.outcome is not Outcome.PASSED and not notes.failed:
            return Reading(notes=("The job was stopped before it left a log.",))
        reading = await self._scan(no_log(), job, notes)  # a lost runner leaves only annotations
        if all(cause.kind is Kind.UNKNOWN for cause in reading.causes):
            raise ReadError("GitHub has no log for the job; it may have expired")
        return replace(reading, notes=("GitHub has no log for the job, only annotations.",))

    async def _scan(self, log: AsyncIterator[bytes], job: Job, notes: JobNotes) -> Reading:
        # A job that was only cancelled may have failed by then, or not.
        failed = False if job.outcome is Outcome.PASSED else notes.failed or None
        return await self.readers.read(
            log, signatures=self.config.signatures, failed=failed, trailer=notes.lines
        )
