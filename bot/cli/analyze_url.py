"""Reads the jobs behind the URL of a GitHub Actions run or job, for `analyze`."""

import asyncio
import os
import re
from dataclasses import replace

from bot import settings
from bot.ci.actions import Actions, run_ref
from bot.ci.actions.payloads import JobShape
from bot.ci.job_reader import JobReader, is_explained
from bot.cli.progress import Progress
from bot.cli.urls import REPO_URL, host_mismatch
from bot.config import Config
from bot.github.app import API_URL, GitHubToken
from bot.github.connection import Connection
from bot.http import new_session
from bot.models.errors import ServiceError
from bot.models.facts import LogState
from bot.models.findings import Reading
from bot.models.runs import Job, Outcome, Run
from bot.proxies import ProxySettings
from bot.reading.child import MAX_READS, Readers
from bot.reading.errors import ReadError
from bot.render.analysis import Entry

_RUN_URL = re.compile(
    REPO_URL + r"/actions/runs/(?P<run>\d{1,20})"
    r"(?:/attempts/(?P<attempt>\d{1,4}))?(?:/jobs?/(?P<job>\d{1,20}))?/?(?:[?#].*)?",
    re.ASCII | re.IGNORECASE,
)


def read_url(url: str, config: Config | None, progress: Progress) -> list[Entry]:
    """Return an entry for each job. The URL is only parsed: requests go to `GITHUB_API_URL`."""
    try:
        return asyncio.run(_read_url(url, config or Config(), progress))
    except (ReadError, ServiceError) as error:
        return [Entry(url, error=str(error))]


def _proxies() -> ProxySettings:
    """Read the environment alone: a `.env` here may belong to the code that is being tested."""
    try:
        return settings.load(ProxySettings, file=False)
    except settings.SettingsError as error:
        raise ReadError(str(error)) from None


async def _read_url(url: str, config: Config, progress: Progress) -> list[Entry]:
    api_url = os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or API_URL
    token = os.environ.get("GITHUB_TOKEN", "").strip()
    target = _RUN_URL.fullmatch(url)
    if not target:
        raise ReadError("expected a URL like https://github.com/OWNER/REPO/actions/runs/N[/job/N]")
    if problem := host_mismatch(target["host"], api_url):
        raise ReadError(problem)
    if not token or not token.isprintable():
        raise ReadError("set GITHUB_TOKEN: GitHub gives logs only to a token, even public ones")
    async with new_session(_proxies()) as session, Readers() as readers:
        github = GitHubToken(session, token=token, api_url=api_url)
        actions = Actions(github)
        with progress.task(f"Listing the jobs of run {target['run']}"):
            repo = await github.find_repo(target["repo"])
            run = await actions.fetch(repo, run_ref(target["run"]))
        if target["job"]:
            jobs = [await _one_job(github.repo(repo).api, run, target["job"])]
        else:
            jobs = _jobs_as_of(run, int(target["attempt"] or run.attempt), config)
        reader = JobReader(actions, readers, repo, run.ref, config.signatures)
        slots = asyncio.Semaphore(MAX_READS)

        async def entry(job: Job) -> Entry:
            try:
                async with slots:
                    return Entry(job.name, await _read_job(reader, job, progress), url=job.url)
            except (ReadError, ServiceError) as error:
                return Entry(job.name, error=str(error), url=job.url)

        return await asyncio.gather(*map(entry, jobs))


async def _one_job(api: Connection, run: Run, job_id: str) -> Job:
    job = next((job for job in run.jobs if job.id == job_id), None)
    if job is None:  # A run omits the jobs that were only carried over into a later attempt.
        job = (await api.get("/actions/jobs/{job}", JobShape.one, job=job_id)).value()
    if job.outcome is Outcome.PENDING:
        raise ReadError("the job has not ended, and GitHub gives no log until it has")
    return job


def _jobs_as_of(run: Run, attempt: int, config: Config) -> list[Job]:
    """Return each job's latest attempt up to `attempt`. Jobs in one attempt may share a name."""
    if not 1 <= attempt <= run.attempt:
        raise ReadError(f"the run has no attempt {attempt}")
    jobs = [job for job in run.jobs if job.attempt <= attempt and not config.ignores(job.name)]
    last = {job.name: job.attempt for job in jobs}
    jobs = [j for j in jobs if j.attempt == last[j.name] and j.outcome is not Outcome.SKIPPED]
    if all(job.outcome is Outcome.PENDING for job in jobs):
        raise ReadError("no job of the run has ended with a log")
    return jobs


async def _read_job(reader: JobReader, job: Job, progress: Progress) -> Reading:
    if job.outcome is Outcome.PENDING:
        return Reading(partial=True, notes=("The job has not ended, so it was not read.",))
    with progress.task(job.name) as task:
        read = await reader.read(job, watch=lambda log: (task.count(chunk) async for chunk in log))
    if read.error and not (read.log is LogState.READ and is_explained(read.reading)):
        raise read.error
    if read.log is LogState.READ:
        return read.reading
    if job.outcome is not Outcome.PASSED and not read.failed:
        return Reading(notes=("The job was stopped before it left a log.",))
    if not is_explained(read.reading):
        raise ReadError("GitHub has no log for the job; it may have expired")
    return replace(read.reading, notes=("GitHub has no log for the job, only annotations.",))
