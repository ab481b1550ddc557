"""The CI system: it runs each commit's jobs on its runners, in simulated time."""

import heapq
import itertools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial

from benchmarks.simulation import faults
from benchmarks.simulation.world import START, Change, Commit, Strike, World
from bot.models.repos import Pull, PullState, Repo
from bot.models.runs import Job, Outcome, Run, RunRef, Trigger
from bot.models.verdicts import Verdict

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
    """Of the jobs that failed, by name."""
    hours: float


@dataclass(eq=False)
class Trial:
    """All that happened to one commit."""

    commit: Commit
    attempts: list[Attempt] = field(default_factory=list)
    looked_at: datetime | None = None
    """When its author came back, to push again, merge or close."""
    verdicts: Mapping[str, Verdict] | None = None
    """What its author was then told, by fingerprint, if the policy tells anything."""

    @property
    def green(self) -> bool:
        return not self.attempts[-1].strikes


class Policy:
    """Hears of what happens, as webhooks would tell it. This one never reruns."""

    async def pull_changed(self, pull: Pull) -> None: ...

    async def run_started(self, run: Run) -> None: ...

    async def run_ended(self, run: Run) -> None: ...

    async def verdicts(self, pull: Pull) -> Mapping[str, Verdict] | None:
        return None


class Farm:
    def __init__(self, world: World) -> None:
        self.world, self.now = world, START
        self.trials: dict[str, Trial] = {}
        """By commit, oldest first."""
        self.pulls: dict[int, Pull] = {}
        self.heads: dict[int | None, str] = {}
        """Each pull request's latest commit, and under None that of main."""
        self._policy = Policy()
        self._events: list[tuple[datetime, int, Callable[[], Awaitable[None]]]] = []
        self._serial = itertools.count()
        self._free_at = {
            pool: [(START, f"{pool}-{index:02}") for index in range(world.scenario.runners_a_pool)]
            for pool in world.scenario.pools
        }

    async def play(self, policy: Policy) -> None:
        self._policy = policy
        for change in self.world.changes:
            for push in change.pushes:
                self._at(push.at, partial(self._push, change, push))
            self._at(change.closed_at, partial(self._close, change))
        while self._events and self._events[0][0] < self.world.end:
            self.now, _, happen = heapq.heappop(self._events)
            await happen()

    def rerun_failed_jobs(self, sha: str) -> None:
        trial = self.trials[sha]
        if trial.green or trial.attempts[-1].ended_at > self.now:
            raise ValueError("Only a run that has ended red can be rerun")
        self._start(trial, list(trial.attempts[-1].strikes))

    def run(self, sha: str) -> Run:
        """As it stands now. An attempt's jobs are listed once it has ended."""
        trial = self.trials[sha]
        commit, last = trial.commit, trial.attempts[-1]
        outcome = Outcome.PASSED if trial.green else Outcome.FAILED
        return Run(
            ref=RunRef(system=SYSTEM, locator=sha),
            id=sha,
            attempt=len(trial.attempts),
            is_rerun=len(trial.attempts) > 1,
            workflow="ci.yml",
            url=f"{REPO.url}/actions/runs/{sha}",
            trigger=Trigger.PULL if commit.pull else Trigger.BRANCH,
            sha=sha,
            branch=f"change-{commit.pull}" if commit.pull else REPO.default_branch,
            pull=commit.pull,
            outcome=Outcome.PENDING if last.ended_at > self.now else outcome,
            created_at=commit.at,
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
        )
        await self._policy.pull_changed(pull)
        await self._test(push, faults.JOBS)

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
            await self._test(change.merge, self.world.scenario.jobs_on_main)

    async def _look(self, change: Change) -> None:
        """A push that is replaced before its first attempt ends is never looked at."""
        trial = self.trials.get(self.heads.get(change.number, ""))
        if trial and trial.attempts[0].ended_at <= self.now:
            trial.looked_at = self.now
            if trial.commit.own or not trial.green:  # no score asks about the others
                trial.verdicts = await self._policy.verdicts(self.pulls[change.number])

    async def _test(self, commit: Commit, jobs: Sequence[str]) -> None:
        self.heads[commit.pull] = commit.sha
        trial = self.trials[commit.sha] = Trial(commit)
        self._start(trial, jobs)
        await self._policy.run_started(self.run(commit.sha))

    def _start(self, trial: Trial, names: Sequence[str]) -> None:
        """Each job queues for the runner of its pool that is free first."""
        world, sha, number = self.world, trial.commit.sha, len(trial.attempts) + 1
        held, (shortest, longest) = world.faults_in(trial.commit), world.scenario.job_minutes
        jobs, strikes, minutes, last_end = [], {}, 0.0, self.now
        for name in names:
            pool = next((p for p in world.scenario.pools if p in name), world.scenario.pools[0])
            free_at, runner = heapq.heappop(self._free_at[pool])
            took = shortest + (longest - shortest) * world.chance("time", sha, name)
            began = max(self.now, free_at)
            ended = began + timedelta(minutes=took)
            heapq.heappush(self._free_at[pool], (ended, runner))
            minutes, last_end = minutes + took, max(last_end, ended)
            strike = world.strike(held, sha, name, number)
            if world.is_out(pool, began):
                strike = Strike(machine=faults.LOST_GPU)
            if strike.fails:
                strikes[name] = strike
            key = f"{number}-{faults.JOBS.index(name)}"
            jobs.append(
                Job(
                    id=key,
                    name=name,
                    attempt=number,
                    outcome=Outcome.FAILED if strike.fails else Outcome.PASSED,
                    url=f"{REPO.url}/actions/runs/{sha}/job/{key}",
                    started_at=began,
                    ended_at=ended,
                    runner=runner,
                    pool=pool,
                )
            )
        trial.attempts.append(Attempt(self.now, last_end, tuple(jobs), strikes, minutes / 60))
        self._at(last_end, lambda: self._policy.run_ended(self.run(sha)))

    def _at(self, moment: datetime, happen: Callable[[], Awaitable[None]]) -> None:
        heapq.heappush(self._events, (moment, next(self._serial), happen))
