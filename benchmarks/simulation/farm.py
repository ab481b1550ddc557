"""The CI system: it runs each commit's jobs on its runners, in simulated time."""

import heapq
import itertools
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial

from benchmarks.simulation import project
from benchmarks.simulation.changes import DAY, HOUR, START, Change, Commit
from benchmarks.simulation.findings import LOST_GPU
from benchmarks.simulation.project import CI, GATE, NIGHTLY, TOLERATED
from benchmarks.simulation.world import Strike, World, run_id
from bot.models.repos import Pull, PullState, Repo
from bot.models.runs import Job, Outcome, Run, RunRef, Trigger
from bot.models.verdicts import Verdict

NIGHTLY_AT = 2 * HOUR
GATE_TAKES = timedelta(seconds=10)  # It runs on a hosted machine, which never fails or queues.
SYSTEM = "simulated"
REPO = Repo(
    id=1,
    installation=1,
    name="acme/kernels",
    default_branch="main",
    private=False,
    url="https://github.com/acme/kernels",
)


@dataclass(frozen=True)
class Attempt:
    started_at: datetime
    ended_at: datetime
    jobs: tuple[Job, ...]
    strikes: Mapping[str, Strike]
    """Of the jobs that failed, by name, but for the gate."""
    hours: float
    not_rerun: Mapping[str, Strike] = field(default_factory=dict)
    """Of the jobs whose failure in an earlier attempt still stands."""

    @property
    def failing(self) -> Mapping[str, Strike]:
        return {**self.not_rerun, **self.strikes}

    @property
    def red(self) -> bool:
        return any(job != TOLERATED for job in self.failing)


@dataclass(eq=False)
class Trial:
    """All that happened to one run of a workflow on a commit."""

    id: str
    commit: Commit
    workflow: str = CI
    attempts: list[Attempt] = field(default_factory=list)
    looked_at: datetime | None = None
    """When its author came back, to push again, merge or close."""
    verdicts: Mapping[str, Verdict] | None = None
    """What its author was then told, by fingerprint, if the policy tells anything."""
    headline: str = ""
    """The first line that the comment then had."""

    @property
    def green(self) -> bool:
        return not self.attempts[-1].red

    def executions(self, name: str) -> list[Job]:
        jobs = (job for each in self.attempts for job in each.jobs)
        return [job for job in jobs if job.name == name and job.outcome is not Outcome.SKIPPED]


class Policy:
    """Hears of what happens, as webhooks would tell it. This one never reruns."""

    async def day_began(self) -> None: ...

    async def pull_changed(self, pull: Pull) -> None: ...

    async def run_started(self, run: Run) -> None: ...

    async def run_ended(self, run: Run) -> None: ...

    async def verdicts(self, pull: Pull) -> Mapping[str, Verdict] | None:
        return None

    def headline(self, pull: Pull) -> str:
        return ""


class Farm:
    def __init__(self, world: World) -> None:
        self.world, self.now = world, START
        self.trials: dict[str, Trial] = {}
        """By run, oldest first."""
        self.pulls: dict[int, Pull] = {}
        self._latest: dict[tuple[str, int | None], Trial] = {}
        """By workflow and pull request, which is None for main."""
        self._policy = Policy()
        self._events: list[tuple[datetime, int, Callable[[], Awaitable[None]]]] = []
        self._serial = itertools.count()
        self._free_at = {
            pool: [(START, f"{pool}-{index:02}") for index in range(world.scenario.runners_a_pool)]
            for pool in world.scenario.pools
        }

    async def play(self, policy: Policy) -> None:
        self._policy = policy
        self._at(START, partial(self._test_main, self.world.graph.main[0]))
        for day in range((self.world.end - START).days):
            self._at(START + day * DAY, policy.day_began)
            self._at(START + day * DAY + NIGHTLY_AT, self._test_nightly)
        for change in self.world.changes:
            for push in change.pushes:
                self._at(push.at, partial(self._push, change, push))
            self._at(change.closed_at, partial(self._close, change))
        while self._events and self._events[0][0] < self.world.end:
            self.now, _, happen = heapq.heappop(self._events)
            await happen()

    def change(self, number: int) -> Change:
        return self.world.changes[number - 1]

    def is_latest(self, run: Run) -> bool:
        trial = self.trials[run.id]
        return self._latest[trial.workflow, trial.commit.pull] is trial

    def rerun_failed_jobs(self, run: Run, *, only: str | None = None) -> None:
        """As on GitHub, that is one job, or else all that failed, even a tolerated one."""
        trial = self.trials[run.id]
        last = trial.attempts[-1]
        if not last.failing or last.ended_at > self.now:
            raise ValueError("Only a run that has ended with a failed job can be rerun")
        self._start(trial, [only] if only else list(last.failing))

    def run(self, run: str) -> Run:
        """As it stands now. An attempt's jobs are listed once it has ended."""
        trial = self.trials[run]
        commit, last = trial.commit, trial.attempts[-1]
        outcome = Outcome.PASSED if trial.green else Outcome.FAILED
        branch, fork = REPO.default_branch, None
        if commit.copied:
            branch = f"pull-request/{commit.pull}"
        elif commit.pull:
            change = self.change(commit.pull)
            branch, fork = change.branch, change.author if change.fork else None
        return Run(
            ref=RunRef(system=SYSTEM, locator=run),
            id=run,
            attempt=len(trial.attempts),
            is_rerun=len(trial.attempts) > 1,
            workflow=trial.workflow,
            workflow_file=f"{trial.workflow.lower()}.yml",
            url=f"{REPO.url}/actions/runs/{run}",
            trigger=Trigger.PULL if commit.pull else Trigger.BRANCH,
            sha=commit.sha,
            branch=branch,
            fork=fork,
            pull=None if fork else commit.pull,  # GitHub names no pull request on a fork's run.
            builds_head=commit.copied,
            outcome=Outcome.PENDING if last.ended_at > self.now else outcome,
            created_at=trial.attempts[0].started_at,
            started_at=last.started_at,
            jobs=tuple(job for a in trial.attempts if a.ended_at <= self.now for job in a.jobs),
        )

    async def _push(self, change: Change, push: Commit) -> None:
        await self._look(change)
        pull = self.pulls[change.number] = Pull(
            number=change.number,
            author=change.author,
            head_sha=push.sha,
            base=REPO.default_branch,
            state=PullState.OPEN,
            updated_at=self.now,
            base_sha=self.world.graph.tip(self.now).sha,
            branch=None if change.fork else change.branch,
            fork=change.fork,
        )
        await self._policy.pull_changed(pull)
        await self._test(Trial(run_id(push), push), project.JOBS)

    async def _close(self, change: Change) -> None:
        await self._look(change)
        pull = self.pulls[change.number] = replace(
            self.pulls[change.number],
            state=PullState.MERGED if change.merge else PullState.CLOSED,
            merge_sha=change.merge.sha if change.merge else None,
            updated_at=self.now,
        )
        await self._policy.pull_changed(pull)
        if change.merge:
            await self._test_main(change.merge)

    async def _look(self, change: Change) -> None:
        """A push that is replaced before its first attempt ends is never looked at."""
        trial = self._latest.get((CI, change.number))
        if trial and trial.attempts[0].ended_at <= self.now:
            pull = self.pulls[change.number]
            trial.looked_at, trial.headline = self.now, self._policy.headline(pull)
            if trial.commit.own or not trial.green:  # no score asks about the others
                trial.verdicts = await self._policy.verdicts(pull)

    async def _test_main(self, commit: Commit) -> None:
        await self._test(Trial(run_id(commit), commit), self.world.scenario.jobs_on_main)

    async def _test_nightly(self) -> None:
        """It has the jobs that must pass in CI, under the same names, and no gate."""
        trial = Trial(f"nightly-{self.now:%F}", self.world.graph.tip(self.now), NIGHTLY)
        await self._test(trial, [j for j in self.world.scenario.jobs_on_main if j != TOLERATED])

    async def _test(self, trial: Trial, jobs: Sequence[str]) -> None:
        self.trials[trial.id] = self._latest[trial.workflow, trial.commit.pull] = trial
        self._start(trial, jobs)
        await self._policy.run_started(self.run(trial.id))

    def _start(self, trial: Trial, names: Sequence[str]) -> None:
        """Each job queues for the runner of its pool that is free first."""
        world = self.world
        held, layout = world.faults_in(trial.commit, trial.workflow), world.layout(trial.commit.sha)
        shortest, longest = world.scenario.job_minutes
        strikes: dict[str, Strike] = {}
        jobs, minutes, last_end = [], 0.0, self.now
        before = trial.attempts[-1].failing if trial.attempts else {}
        not_rerun = {name: strike for name, strike in before.items() if name not in names}
        for name in names:
            if self._is_skipped(name, failed={*strikes, *not_rerun}):
                jobs.append(_job(trial, name, Outcome.SKIPPED))
                continue
            pool = next((p for p in world.scenario.pools if p in name), world.scenario.pools[0])
            free_at, runner = heapq.heappop(self._free_at[pool])
            took = shortest + (longest - shortest) * world.chance("time", trial.id, name)
            took /= len(project.jobs_of(project.CONFIGURATIONS[name]))
            began = max(self.now, free_at)
            ended = began + timedelta(minutes=took)
            heapq.heappush(self._free_at[pool], (ended, runner))
            minutes, last_end = minutes + took, max(last_end, ended)
            execution = len(trial.executions(name)) + 1
            strike = world.strike(held, trial.id, name, execution, layout=layout)
            if world.is_out(pool, began):
                strike = Strike(machine=LOST_GPU)
            if strike.fails:
                strikes[name] = strike
            jobs.append(_job(trial, name, outcome_of(strike.fails), (began, ended), (pool, runner)))
        attempt = Attempt(self.now, last_end, tuple(jobs), strikes, minutes / 60, not_rerun)
        if trial.workflow == CI:
            span = (last_end + GATE_TAKES, last_end + 2 * GATE_TAKES)
            gate = _job(
                trial, GATE, outcome_of(attempt.red), span, ("hosted", f"hosted-{trial.id}")
            )
            attempt = replace(attempt, ended_at=span[1], jobs=(*jobs, gate))
        trial.attempts.append(attempt)
        self._await_end(trial)

    def _is_skipped(self, job: str, *, failed: Collection[str]) -> bool:
        """No job here needs another."""
        return False

    def _await_end(self, trial: Trial) -> None:
        self._at(trial.attempts[-1].ended_at, lambda: self._policy.run_ended(self.run(trial.id)))

    def _at(self, moment: datetime, happen: Callable[[], Awaitable[None]]) -> None:
        heapq.heappush(self._events, (moment, next(self._serial), happen))


def outcome_of(failed: bool) -> Outcome:
    return Outcome.FAILED if failed else Outcome.PASSED


def _job(
    trial: Trial,
    name: str,
    outcome: Outcome,
    span: tuple[datetime | None, datetime | None] = (None, None),
    machine: tuple[str | None, str | None] = (None, None),
) -> Job:
    """A job of the attempt that is starting. `machine` is its pool and its runner."""
    attempt = len(trial.attempts) + 1
    key = f"{attempt}-{(*project.JOBS, GATE).index(name)}"
    return Job(
        id=key,
        name=name,
        attempt=attempt,
        outcome=outcome,
        url=f"{REPO.url}/actions/runs/{trial.id}/job/{key}",
        started_at=span[0],
        ended_at=span[1],
        pool=machine[0],
        runner=machine[1],
    )
