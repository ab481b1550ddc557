"""Jenkins behind the CI protocol: a build is an attempt, and a stage is a job."""

from base64 import b64encode
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from urllib.parse import unquote

import aiohttp

from bot.ci.branches import trigger_of
from bot.ci.jenkins import console
from bot.ci.jenkins.builds import (
    BUILD_TREE,
    JOB_TREE,
    QUEUE_TREE,
    Build,
    ListedBuild,
    Project,
    Queue,
    from_millis,
)
from bot.ci.jenkins.jobs import (
    ABORTED,
    PIPELINE_JOB,
    TIMED_OUT,
    has_pipeline_job,
    jobs_of,
    node_of,
    pipeline_job,
)
from bot.ci.jenkins.junit import REPORT_TREE, JUnitReport, failures_as_xml
from bot.ci.jenkins.links import PULL_JOB, Address, parse_link, parse_locator
from bot.ci.jenkins.past import PastBuilds
from bot.ci.jenkins.plugins import read_stage_log, read_stages
from bot.ci.protocol import CutShortError, Granularity, Leads, PartlyListedError, in_one_chunk
from bot.ci.server import Server
from bot.models.errors import NotFoundError, RefusedError
from bot.models.repos import BeforeWrite, Repo, refuse_write
from bot.models.runs import Job, JobNotes, Outcome, PastRun, Run, RunRef, Status, Trigger
from bot.triage.privacy.stored import storable_run

# An interrupted step says why in its last lines.
_LOG_TAIL_BYTES = 4096
# Looking into an earlier failed build of a commit costs two calls, and few commits have more.
_MAX_EARLIER_BUILDS = 10


class Jenkins:
    name = "jenkins"
    granularity = Granularity.WHOLE_RUN
    obeys_aliases = True
    reruns_for = timedelta.max
    can_resend = False
    lists_by_date = False

    def __init__(
        self,
        session: aiohttp.ClientSession,
        *,
        url: str,
        user: str | None = None,
        token: str | None = None,
        repos: Collection[str],
        withholds: bool = False,
        before_write: BeforeWrite = refuse_write,
    ) -> None:
        """With `withholds`, a public repository's runs are fit for a history that is public too."""
        self._withholds = withholds
        self._before_write = before_write
        # Jenkins never answers 401, so every request has the token. An API token needs no crumb.
        basic = (
            f"Basic {b64encode(f'{user}:{token}'.encode()).decode()}" if user and token else None
        )
        self.server = Server(session, name="Jenkins", url=url, authorization=basic)
        self._repos = {name.lower() for name in repos}

    def claim(self, repo: Repo, status: Status) -> RunRef | None:
        address = parse_link(self.server.url, status.target_url)
        if address is None or repo.name.lower() not in self._repos:
            return None
        if address.number is None and status.outcome is not Outcome.PENDING:
            return None
        return self._ref(address, status.sha)

    async def fetch(self, repo: Repo, ref: RunRef) -> Run | None:
        address, sha = self._locate(repo, ref)
        if address.number is None:
            return None
        build = await self._build(repo, address, sha)
        workflow, branch, trigger, pull = _run_target(address, build, repo, sha)
        url = f"{self.server.url}/{address.path}/"
        stages = await read_stages(self.server, address, building=build.building)
        jobs = jobs_of(build, stages, url=url)
        green = build.ending.outcome is Outcome.PASSED and not has_pipeline_job(jobs)
        if green and await self._follows_pipeline_failure(repo, address, build, sha):
            # Without a pass, the earlier failure would stand for good.
            jobs += (pipeline_job(build, url=url),)
        run = Run(
            ref=ref,
            id=f"{'/'.join(address.names)}@{sha}",
            attempt=build.number,
            is_rerun=build.is_rerun,
            workflow=workflow,
            title=build.full_display_name,
            url=url,
            trigger=trigger,
            sha=sha,
            branch=branch,
            pull=pull,
            builds_head=trigger is Trigger.PULL and not _builds_merge(address),
            merges_again=trigger is Trigger.PULL and _builds_merge(address),
            outcome=build.ending.outcome,
            created_at=from_millis(build.timestamp),
            started_at=from_millis(build.timestamp),
            jobs=jobs,
        )
        return storable_run(run) if self._withholds and not repo.private else run

    async def log(self, repo: Repo, ref: RunRef, job: Job) -> AsyncIterator[bytes]:
        address, node = self._build_of(repo, ref, job), node_of(job)
        chunks: AsyncIterator[bytes]
        if node == PIPELINE_JOB:
            chunks = console.plain(self.server, address)
        else:
            chunks = read_stage_log(self.server, address, node, job.outcome)
        async for chunk in chunks:
            yield chunk

    async def notes(self, repo: Repo, ref: RunRef, job: Job) -> JobNotes:
        detail = job.detail
        if detail == ABORTED:
            detail = TIMED_OUT if TIMED_OUT.encode() in await self._tail(repo, ref, job) else None
        if detail:
            return JobNotes(lines=(detail,), failed=True, cut_short=True)
        return JobNotes(failed=job.outcome is Outcome.FAILED)

    async def reports(
        self, repo: Repo, ref: RunRef, job: Job
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        path = f"{self._build_of(repo, ref, job).path}/testReport/api/json"
        try:
            report = await self.server.get(path, JUnitReport, {"tree": REPORT_TREE})
        except NotFoundError:
            return
        if xml := failures_as_xml(report, job):
            yield in_one_chunk(xml)

    async def has_newer(self, repo: Repo, run: Run) -> bool:
        address, _ = self._locate(repo, run.ref)
        queued, later = await self._later_builds(address, run.attempt)
        return queued or bool(later)

    async def rerun(self, repo: Repo, run: Run, jobs: Sequence[Job] | None) -> None:
        await self._before_write(repo)
        address, sha = self._locate(repo, run.ref)
        await self._build(repo, address, sha)
        # `JOB/build` would test the branch's current head instead of this commit.
        await self.server.send("POST", f"{address.path}/replay/rebuild")

    async def was_rerun(self, repo: Repo, run: Run) -> bool:
        address, sha = self._locate(repo, run.ref)
        queued, later = await self._later_builds(address, run.attempt)
        return queued or any(sha in build.heads or not build.heads for build in later)

    async def past_runs(
        self, repo: Repo, *, since: datetime, until: datetime, leads: Leads | None = None
    ) -> Sequence[PastRun]:
        if repo.name.lower() not in self._repos:
            return ()
        search = PastBuilds(self.server, repo, leads, since=since, until=until)
        runs = [
            PastRun(ref=self._ref(address, sha), created_at=at)
            for at, address, sha in await search.find()
        ]
        if search.problem:
            raise PartlyListedError(search.problem, runs)
        return runs

    def _ref(self, address: Address, sha: str) -> RunRef:
        return RunRef(system=self.name, locator=f"{address.path}@{sha}")

    def _locate(self, repo: Repo, ref: RunRef) -> tuple[Address, str]:
        if repo.name.lower() not in self._repos:
            raise RefusedError("This repository is not among those that may use Jenkins.")
        address, sha = parse_locator(ref.locator)
        if address is None:
            raise NotFoundError("That is not a Jenkins build.")
        return address, sha

    def _build_of(self, repo: Repo, ref: RunRef, job: Job) -> Address:
        """Return the build that ran the job, which may be earlier than the one that `ref` names."""
        if not node_of(job):
            raise NotFoundError("That is not a job of a Jenkins build.")
        return replace(self._locate(repo, ref)[0], number=job.attempt)

    async def _build(self, repo: Repo, address: Address, sha: str) -> Build:
        """Fetch a build, and refuse it if it is of another repository or commit than its status."""
        build = await self.server.get(f"{address.path}/api/json", Build, {"tree": BUILD_TREE})
        name = repo.name.lower()
        # A build that fails early may have cloned only a shared library, so ask its project too.
        doubtful = build.repositories and name not in build.repositories
        if doubtful and not (await self._project(address)).is_about(repo.url):
            raise RefusedError("The status links to a Jenkins build of another repository.")
        if (commits := build.commits(address, name)) and sha not in commits:
            raise RefusedError("The status links to a Jenkins build of another commit.")
        return build

    async def _follows_pipeline_failure(
        self, repo: Repo, address: Address, build: Build, sha: str
    ) -> bool:
        """Say whether an earlier build of the commit failed, or may have, outside any stage."""
        if build.number == 1:
            return False
        try:
            project = await self._project(address)
        except RefusedError:
            return True
        earlier = project.builds_before(build.number, sha)
        if project.ends_before_reaching(build.number - 1):  # Only a backfill goes so far back.
            earlier = []
            with suppress(RefusedError):
                earlier = [await self._build(repo, replace(address, number=build.number - 1), sha)]
        if build.is_rerun and not earlier:  # Jenkins has discarded the build that it repeats.
            return True
        red = [each.number for each in earlier if each.result != "SUCCESS"]
        for number in red[:_MAX_EARLIER_BUILDS]:
            before = replace(address, number=number)
            with suppress(RefusedError):  # That build is of another commit.
                failed = await self._build(repo, before, sha)
                stages = await read_stages(self.server, before)
                if has_pipeline_job(jobs_of(failed, stages, url="")):
                    return True
        return False

    async def _project(self, address: Address) -> Project:
        return await self.server.get(f"{address.job_path}/api/json", Project, {"tree": JOB_TREE})

    async def _later_builds(self, address: Address, number: int) -> tuple[bool, list[ListedBuild]]:
        """Return whether the job has a build queued, and its builds after `number`."""
        # Read the queue first, or a build that starts between the two requests would be missed.
        queued = await self._queued(address)
        project = await self._project(address)
        return queued or project.in_queue, project.builds_after(number)

    async def _queued(self, address: Address) -> bool:
        """Say whether the queue holds the job. A pipeline's own `inQueue` is not reliable."""
        try:
            queue = await self.server.get("queue/api/json", Queue, {"tree": QUEUE_TREE})
        except RefusedError:
            return False
        waiting = [parse_link(self.server.url, item.job_url) for item in queue.items]
        return Address(address.names, None) in waiting

    async def _tail(self, repo: Repo, ref: RunRef, job: Job) -> bytes:
        tail = b""
        with suppress(NotFoundError, CutShortError):
            async for chunk in self.log(repo, ref, job):
                tail = (tail + chunk)[-_LOG_TAIL_BYTES:]
        return tail


def _run_target(
    address: Address, build: Build, repo: Repo, sha: str
) -> tuple[str, str, Trigger, int | None]:
    """Return the build's workflow, branch, trigger and pull request."""
    *folders, last = address.names
    project = "/".join(folders) or last
    if pull := PULL_JOB.fullmatch(last):
        # The head and the merge are different code, so one passing does not make the other flaky.
        return f"{project} (head)" if pull[2] else project, last, Trigger.PULL, int(pull[1])
    checkouts = build.checkouts(repo.name.lower())
    if folders and (build.is_multibranch or not checkouts):
        return project, unquote(last), *trigger_of(unquote(last))
    # This is not a multibranch project, so the job is not named after a branch.
    project, branch = "/".join(address.names), checkouts.get(sha)
    return (project, branch, *trigger_of(branch)) if branch else (project, "", Trigger.OTHER, None)


def _builds_merge(address: Address) -> bool:
    """Say whether the job is `PR-N` or `PR-N-merge`, which merges the head with its base."""
    pull = PULL_JOB.fullmatch(address.names[-1])
    return pull is not None and not pull[2]
