"""Works out which job uploaded an artifact. GitHub does not say, and a guess could misblame."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence

from pydantic import AwareDatetime

from bot.ci.protocol import MAX_REPORT_BYTES
from bot.github.connection import Connection
from bot.github.payloads import Shape
from bot.models.errors import RefusedError
from bot.models.runs import Job, Outcome, Run, RunRef

_WORD = re.compile(r"[a-z]+|[0-9]+")


class Artifact(Shape):
    id: int
    name: str
    size_in_bytes: int
    expired: bool = False
    created_at: AwareDatetime | None = None

    @property
    def is_readable(self) -> bool:
        return not self.expired and self.size_in_bytes <= MAX_REPORT_BYTES

    def made_during(self, job: Job) -> bool:
        if self.created_at is None or job.started_at is None or job.outcome is Outcome.SKIPPED:
            return False
        return job.started_at <= self.created_at <= (job.ended_at or self.created_at)

    def uploader(self, jobs: Sequence[Job]) -> Job | None:
        """Return the only job running at the upload, else the one that the artifact's name fits."""
        running = [job for job in jobs if self.made_during(job)]
        if len(running) > 1:
            named = [job for job in running if _words(job.name) <= _words(self.name)]
            running = [
                job for job in named if all(_words(job.name) >= _words(n.name) for n in named)
            ]
        return running[0] if len(running) == 1 else None


class Uploads:
    """A run's artifacts, listed once for all those of its `jobs` that have ended."""

    def __init__(self, jobs: Sequence[Job] = ()) -> None:
        self._jobs = jobs
        self._artifacts: list[Artifact] | None = None
        self._listing = asyncio.Lock()

    def covers(self, job: Job) -> bool:
        return any(each.id == job.id and each.outcome is not Outcome.PENDING for each in self._jobs)

    async def of_job(
        self, job: Job, api: Connection, ref: RunRef, fetch: Callable[[], Awaitable[Run]]
    ) -> list[Artifact]:
        """Return the readable artifacts that are certainly the job's."""
        async with self._listing:
            if self._artifacts is None:
                self._artifacts = await _list_artifacts(api, ref)
        candidates = [e for e in self._artifacts if e.is_readable and e.made_during(job)]
        jobs = (await fetch()).jobs if candidates and not self._jobs else self._jobs
        return [each for each in candidates if (by := each.uploader(jobs)) and by.id == job.id]


async def _list_artifacts(api: Connection, ref: RunRef) -> list[Artifact]:
    route = "/actions/runs/{run}/artifacts{?per_page}"
    try:
        return await api.collect(route, Artifact.under("artifacts"), run=ref.locator)
    except RefusedError:
        return []


def _words(name: str) -> set[str]:
    """Return a name's words, without the `caller / ` that a reusable workflow's job has."""
    return set(_WORD.findall(name.rpartition(" / ")[2].lower()))
