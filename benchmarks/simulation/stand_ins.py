"""What Warpwatch sees of the simulated project: its CI system, its logs and its GitHub.

They give only what the real ones would: results, findings, pull requests, comments and issues.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from http import HTTPStatus

from benchmarks.simulation.farm import SYSTEM, Farm
from bot.ci.job_reader import without_log
from bot.ci.protocol import Granularity
from bot.github.code import Ancestry, Comparison
from bot.models.errors import NotFoundError
from bot.models.findings import Kind, Reading
from bot.models.repos import Comment, Issue, IssueState, Pull, Repo
from bot.models.runs import Job, JobNotes, Outcome, Run, RunRef


@dataclass(frozen=True)
class System:
    """It reruns as GitHub Actions does. A log is only the name of its execution."""

    farm: Farm
    name = SYSTEM
    granularity = Granularity.ONE_OR_FAILED
    can_resend = True

    async def fetch(self, repo: Repo, ref: RunRef) -> Run:
        return self.farm.run(ref.locator)

    async def log(self, repo: Repo, ref: RunRef, job: Job) -> AsyncIterator[bytes]:
        strike = self.farm.trials[ref.locator].attempts[job.attempt - 1].strikes.get(job.name)
        if strike and not strike.has_log:
            raise NotFoundError("The job left no log", status=HTTPStatus.GONE)
        yield f"{ref.locator}|{job.attempt}|{job.name}".encode()

    async def notes(self, repo: Repo, ref: RunRef, job: Job) -> JobNotes:
        return JobNotes(failed=job.outcome is Outcome.FAILED)

    async def reports(self, repo: Repo, ref: RunRef, job: Job) -> AsyncIterator[bytes]:
        none: tuple[bytes, ...] = ()
        for report in none:
            yield report

    async def has_newer(self, repo: Repo, run: Run) -> bool:
        return self.farm.heads[run.pull] != run.sha

    async def rerun(self, repo: Repo, run: Run, jobs: Sequence[Job] | None) -> None:
        self.farm.rerun_failed_jobs(run.sha)

    async def was_rerun(self, repo: Repo, run: Run) -> bool:
        return len(self.farm.trials[run.sha].attempts) > run.attempt


class Readers:
    """They read every log rightly: the readers' own accuracy has its own benchmark."""

    def __init__(self, farm: Farm) -> None:
        self._farm = farm
        self._suite = frozenset(
            f.test for each in farm.world.faults for f in each.findings if f.test
        )
        self._no_log = without_log()

    async def read(self, chunks: AsyncIterator[bytes], **options: object) -> Reading:
        log = b"".join([chunk async for chunk in chunks]).decode()
        if not log:
            return self._no_log
        sha, attempt, job = log.split("|")
        strike = self._farm.trials[sha].attempts[int(attempt) - 1].strikes.get(job)
        if strike and strike.machine:
            return Reading(findings=(strike.machine,))
        causes = {
            each: None for fault in (strike.faults if strike else ()) for each in fault.findings
        }
        ran_through = all(cause.kind is Kind.TEST_FAILURE for cause in causes)
        passed = self._suite - {cause.test for cause in causes} if ran_through else frozenset()
        return Reading(findings=tuple(causes), passed=passed, did_work=True)


@dataclass
class Ticket:
    """An issue, and when it was opened, closed and reopened."""

    issue: Issue
    states: list[tuple[datetime, IssueState]]


@dataclass(frozen=True)
class Issues:
    farm: Farm
    tickets: list[Ticket] = field(default_factory=list)

    async def get(self, number: int) -> Issue:
        return self.tickets[number - 1].issue

    async def ours(self, marker: str = "") -> list[Issue]:
        return [each.issue for each in reversed(self.tickets) if marker in each.issue.body]

    async def create(self, title: str, body: str, labels: Sequence[str] = ()) -> Issue:
        issue = Issue(number=len(self.tickets) + 1, state=IssueState.OPEN, title=title, body=body)
        self.tickets.append(Ticket(issue, [(self.farm.now, issue.state)]))
        return issue

    async def edit(self, number: int, *, body: str) -> Issue:
        ticket = self.tickets[number - 1]
        ticket.issue = replace(ticket.issue, body=body)
        return ticket.issue

    async def close(self, number: int) -> Issue:
        return self._move(number, IssueState.COMPLETED)

    async def reopen(self, number: int) -> Issue:
        return self._move(number, IssueState.OPEN)

    def _move(self, number: int, state: IssueState) -> Issue:
        ticket = self.tickets[number - 1]
        ticket.issue = replace(ticket.issue, state=state)
        ticket.states.append((self.farm.now, state))
        return ticket.issue


@dataclass(frozen=True)
class Comments:
    bodies: dict[int, str] = field(default_factory=dict)
    """Each pull request's one comment, whose id is that pull request's number."""

    async def marked(self, number: int, marker: str) -> list[Comment]:
        return [Comment(id=number, body=self.bodies[number])] if number in self.bodies else []

    async def create(self, number: int, body: str) -> Comment:
        self.bodies[number] = body
        return Comment(id=number, body=body)

    async def edit(self, comment_id: int, body: str) -> None:
        self.bodies[comment_id] = body


@dataclass(frozen=True)
class Pulls:
    farm: Farm

    async def get(self, number: int) -> Pull:
        return self.farm.pulls[number]

    async def files(self, number: int) -> frozenset[str]:
        return frozenset({"src/kernel.cu"})


@dataclass(frozen=True)
class Code:
    farm: Farm

    async def paths(self, sha: str) -> tuple[str, ...]:
        return ()

    async def compare(self, base: str, head: str) -> Comparison:
        ahead = self.farm.trials[head].commit.at > self.farm.trials[base].commit.at
        return Comparison(status=Ancestry.AHEAD if ahead else Ancestry.DIVERGED, total_commits=1)


class GitHub:
    """The App, and its client for the one repository."""

    def __init__(self, farm: Farm) -> None:
        self.issues, self.pulls, self.code = Issues(farm), Pulls(farm), Code(farm)
        self.comments = Comments()

    def repo(self, repo: Repo) -> "GitHub":
        return self
