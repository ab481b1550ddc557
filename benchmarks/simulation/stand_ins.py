"""What Warpwatch sees of the simulated project: its CI system and its GitHub.

They give only what the real ones would: results, commits, pull requests, comments and issues.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from http import HTTPStatus

from benchmarks.simulation import project
from benchmarks.simulation.changes import MEMBERS
from benchmarks.simulation.farm import REPO, SYSTEM, Farm
from benchmarks.simulation.graph import Ancestors
from bot.ci.actions.listings import RunPage
from bot.ci.protocol import Granularity
from bot.github.code import Ancestry, Comparison
from bot.github.repo import Permission
from bot.models.checks import CheckOutput
from bot.models.errors import NotFoundError
from bot.models.quarantine import Labelling
from bot.models.repos import Comment, Issue, IssueState, Pull, PullState, Repo
from bot.models.runs import Job, JobNotes, Outcome, Run, RunRef, Status

LOGIN = "warpwatch[bot]"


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
        return not self.farm.is_latest(run)

    async def rerun(self, repo: Repo, run: Run, jobs: Sequence[Job] | None) -> None:
        self.farm.rerun_failed_jobs(run, only=jobs[0].name if jobs and len(jobs) == 1 else None)

    async def was_rerun(self, repo: Repo, run: Run) -> bool:
        return len(self.farm.trials[run.id].attempts) > run.attempt


@dataclass
class Ticket:
    """An issue, and when it was opened, closed and reopened."""

    issue: Issue
    states: list[tuple[datetime, IssueState]]
    first_body: str = ""
    """A duplicate loses its markers when it is merged, and still counts as an issue."""
    labellings: dict[str, Labelling] = field(default_factory=dict)


@dataclass(frozen=True)
class Issues:
    farm: Farm
    tickets: list[Ticket] = field(default_factory=list)
    label_events: list[int] = field(default_factory=list)
    """The issue's number, for each time that a label was put on or taken off."""

    async def get(self, number: int) -> Issue:
        return self.tickets[number - 1].issue

    async def ours(self, marker: str = "") -> list[Issue]:
        return [each.issue for each in reversed(self.tickets) if marker in each.issue.body]

    async def open_by_others(self, *, limit: int) -> list[Issue]:
        return []

    async def create(self, title: str, body: str, labels: Sequence[str] = ()) -> Issue:
        number = len(self.tickets) + 1
        issue = Issue(number=number, state=IssueState.OPEN, title=title, body=body, author=LOGIN)
        self.tickets.append(Ticket(issue, [(self.farm.now, issue.state)], body))
        return issue

    async def edit(self, number: int, *, body: str, title: str | None = None) -> Issue:
        ticket = self.tickets[number - 1]
        ticket.issue = replace(ticket.issue, body=body, title=title or ticket.issue.title)
        return ticket.issue

    async def close(self, number: int, *, as_duplicate: bool = False) -> Issue:
        return self._move(number, IssueState.DISMISSED if as_duplicate else IssueState.COMPLETED)

    async def reopen(self, number: int) -> Issue:
        return self._move(number, IssueState.OPEN)

    async def add_label(self, number: int, label: str) -> None:
        ticket = self.tickets[number - 1]
        ticket.issue = replace(ticket.issue, labels=(*ticket.issue.labels, label))
        self.label_events.append(number)
        ticket.labellings[label] = Labelling(id=len(self.label_events), by=LOGIN, at=self.farm.now)

    async def remove_label(self, number: int, label: str) -> None:
        ticket = self.tickets[number - 1]
        ticket.issue = replace(ticket.issue, labels=tuple({*ticket.issue.labels} - {label}))
        self.label_events.append(number)

    async def labelling(self, number: int, label: str) -> Labelling | None:
        return self.tickets[number - 1].labellings.get(label)

    def _move(self, number: int, state: IssueState) -> Issue:
        ticket = self.tickets[number - 1]
        ticket.issue = replace(ticket.issue, state=state)
        ticket.states.append((self.farm.now, state))
        return ticket.issue


@dataclass(frozen=True)
class Comments:
    bodies: dict[int, str] = field(default_factory=dict)
    """Each pull request's one comment, whose id is that pull request's number."""
    reactions: dict[int, str] = field(default_factory=dict)

    async def marked(self, number: int, marker: str) -> list[Comment]:
        return [Comment(id=number, body=self.bodies[number])] if number in self.bodies else []

    async def create(self, number: int, body: str) -> Comment:
        self.bodies[number] = body
        return Comment(id=number, body=body)

    async def edit(self, comment_id: int, body: str) -> None:
        self.bodies[comment_id] = body

    async def react(self, comment_id: int, reaction: str) -> None:
        self.reactions[comment_id] = reaction


@dataclass(frozen=True)
class Pulls:
    farm: Farm

    async def get(self, number: int) -> Pull:
        return self.farm.pulls[number]

    async def for_branch(
        self, owner: str, branch: str, sha: str, *, at: datetime | None = None
    ) -> Pull | None:
        pulls = self.farm.pulls
        return next((pulls[n] for n in pulls if self.farm.change(n).branch == branch), None)

    async def files(self, number: int) -> frozenset[str]:
        return frozenset(self.farm.change(number).files)

    async def statuses(self, sha: str) -> list[Status]:
        """The project's CI posts no commit status."""
        return []

    async def has_merged(self, author: str) -> bool:
        pulls = self.farm.pulls.values()
        return any(each.author == author and each.state is PullState.MERGED for each in pulls)


@dataclass(frozen=True)
class Code:
    farm: Farm

    async def paths(self, sha: str) -> tuple[str, ...]:
        return (*project.SOURCE_FILES, *project.TEST_FILES, *project.DOC_FILES)

    async def source(self, path: str, sha: str) -> str | None:
        return None

    async def owners(self, path: str) -> tuple[str, ...]:
        return ()

    async def compare(self, base: str, head: str) -> Comparison:
        old, new = self._find(base), self._find(head)
        ahead, behind = new.count_beyond(old), old.count_beyond(new)
        if ahead:
            status = Ancestry.DIVERGED if behind else Ancestry.AHEAD
        else:
            status = Ancestry.BEHIND if behind else Ancestry.IDENTICAL
        merge_base = {"sha": self.farm.world.graph.merge_base(old, new)}
        return Comparison.one(
            {"status": status, "total_commits": ahead, "merge_base_commit": merge_base}
        )

    def _find(self, ref: str) -> Ancestors:
        graph = self.farm.world.graph
        found = graph.commits.get(
            graph.tip(self.farm.now).sha if ref == REPO.default_branch else ref
        )
        if found is None or found.made_at > self.farm.now:
            raise NotFoundError(f"No commit is named {ref}", status=HTTPStatus.NOT_FOUND)
        return found


@dataclass(frozen=True)
class Checks:
    farm: Farm
    written: dict[str, list[tuple[datetime, CheckOutput]]] = field(default_factory=dict)
    """By commit, all that the check has ever said, and when."""

    async def are_allowed(self) -> bool:
        return True

    async def write(self, check: CheckOutput, *, afresh: bool = False) -> None:
        self.written.setdefault(check.sha, []).append((self.farm.now, check))


class Api:
    """The check asks it for Actions runs whose events were lost, and here none is ever lost."""

    async def pages(self, route: str, parse: object, **values: object) -> AsyncIterator[RunPage]:
        yield RunPage(workflow_runs=[])


class GitHub:
    """The App, and its client for the one repository."""

    def __init__(self, farm: Farm) -> None:
        self.issues, self.pulls, self.code = Issues(farm), Pulls(farm), Code(farm)
        self.comments, self.check_runs, self.api = Comments(), Checks(farm), Api()

    def repo(self, repo: Repo) -> "GitHub":
        return self

    def checks(self, repo: Repo) -> Checks:
        return self.check_runs

    async def login(self) -> str:
        return LOGIN

    async def permission(self, login: str) -> Permission:
        return Permission.WRITE if login in MEMBERS else Permission.READ
