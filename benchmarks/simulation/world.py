"""What people do, and which faults each commit holds: the planted truth.

It follows from the seed alone, so every policy meets the same pushes, merges and strikes. Nobody
reruns a job by hand or marks a finding, which leaves Warpwatch to learn everything by itself.
As on GitHub, a push is tested merged with main as it then stood, and so is each rerun of it.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random

from benchmarks.simulation import faults
from benchmarks.simulation.faults import Fault
from bot.models.findings import Finding

START = datetime(2025, 1, 1, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
DAYS = 90
AUTHORS = 40
FLAKES = 20
FLAKE_LASTS = (10, 40)  # days; some are on main from before the first day
MACHINE_FAULTS = 0.01  # of jobs
NO_LOG = 0.1  # of machine faults
REAL_FAULTS = 0.1  # of pull requests
MENDED_BY_SECOND_PUSH = 0.7  # of steady real faults
MERGED_THOUGH_RED = 0.1  # of the others; the rest are closed unmerged
CLASH_EVERY = 20 * DAY  # two changes that were each green break main together
STEADY_SPELL = (1, 8)  # hours until a merge mends main
INTERMITTENT_SPELL = (4, 24)  # it takes longer to notice
USUAL_PAUSE = 5 * HOUR  # the median, from a push to the next or to the merge
PATIENCE = 3 * HOUR  # people let CI finish before they merge, close, or mend what it found


@dataclass(frozen=True, kw_only=True)
class Scenario:
    pulls_a_day: int = 30
    pools: tuple[str, ...] = faults.ARCHES
    runners_a_pool: int = 48
    job_minutes: tuple[int, int] = (10, 50)
    jobs_on_main: tuple[str, ...] = faults.JOBS
    jobs_a_flake: int = 1
    outage: tuple[timedelta, timedelta] | None = None
    """From when until when the first pool loses its GPUs."""


SCENARIOS = {
    "standard": Scenario(),
    # Fewer and shorter jobs, which keep its one runner busy for over half of the day.
    "one-runner": Scenario(pulls_a_day=4, pools=("gpu",), runners_a_pool=1, job_minutes=(1, 5)),
    "no-gpu-on-main": Scenario(jobs_on_main=faults.BUILDS),
    "pool-outage": Scenario(outage=(20 * DAY, 20 * DAY + 12 * HOUR)),
    "wide-flakes": Scenario(jobs_a_flake=4),
}


@dataclass(eq=False, kw_only=True)
class Commit:
    """A push to a pull request, or a merge into main."""

    sha: str
    at: datetime
    pull: int | None = None
    own: list[Fault] = field(default_factory=list)
    """The faults that this pull request brings. Without any, the push is blameless."""


@dataclass(eq=False, kw_only=True)
class Change:
    """A pull request."""

    number: int
    author: str
    pushes: tuple[Commit, Commit]
    closed_at: datetime
    merge: Commit | None


@dataclass(frozen=True)
class Strike:
    """What befalls one execution of a job."""

    faults: tuple[Fault, ...] = ()
    machine: Finding | None = None
    """A machine fault ends the job before it can show any other."""
    has_log: bool = True

    @property
    def fails(self) -> bool:
        return bool(self.faults or self.machine)


class World:
    def __init__(self, seed: int, scenario: Scenario, *, days: int = DAYS) -> None:
        """Fewer `days` are the beginning of the same world."""
        self.seed, self.scenario, self.end = seed, scenario, START + days * DAY
        self.changes = list(self._open_pulls(Random(f"{seed} pulls")))
        self.faults: list[Fault] = []
        self._plant_flakes(Random(f"{seed} flakes"))
        self._plant_real_faults(Random(f"{seed} faults"))
        self._plant_clashes(Random(f"{seed} clashes"))
        self._reach_main = [fault for fault in self.faults if fault.merged_at]
        for fault in self._reach_main:  # it takes a merge to mend main
            merge = self._next_merged(fault.mended_at or START)
            fault.mended_at = merge.closed_at if merge else datetime.max.replace(tzinfo=UTC)

    def chance(self, *about: object) -> float:
        """A random number that is the same whenever, and under whichever policy, it is drawn."""
        key = hashlib.blake2b(repr((self.seed, about)).encode(), digest_size=6).digest()
        return int.from_bytes(key) / 2**48

    def faults_in(self, commit: Commit) -> list[Fault]:
        return [*commit.own, *(each for each in self._reach_main if each.is_on_main(commit.at))]

    def strike(self, held: list[Fault], sha: str, job: str, attempt: int) -> Strike:
        """`held` are the faults in that commit."""
        key = (sha, job, attempt)
        if self.chance("machine", key) < MACHINE_FAULTS:
            which = int(self.chance("which", key) * len(faults.MACHINE_FAULTS))
            has_log = self.chance("log", key) >= NO_LOG
            return Strike(machine=faults.MACHINE_FAULTS[which], has_log=has_log)
        return Strike(
            tuple(
                each
                for each in held
                if job in each.jobs and self.chance(each.name, key) < each.rate
            )
        )

    def is_out(self, pool: str, at: datetime) -> bool:
        outage = self.scenario.outage
        if outage is None or pool != self.scenario.pools[0]:
            return False
        return outage[0] <= at - START < outage[1]

    def _open_pulls(self, random: Random) -> Iterator[Change]:
        count = self.scenario.pulls_a_day * DAYS
        moments = sorted(START + random.random() * DAYS * DAY for _ in range(count))
        for number, at in enumerate(moments, start=1):
            again = at + _pause(random)
            closed_at = again + PATIENCE + _pause(random)
            yield Change(
                number=number,
                author=f"author-{random.randrange(AUTHORS)}",
                pushes=(
                    Commit(sha=faults.digest(f"{number} first"), at=at, pull=number),
                    Commit(sha=faults.digest(f"{number} second"), at=again, pull=number),
                ),
                closed_at=closed_at,
                merge=Commit(sha=faults.digest(f"{number} merge"), at=closed_at),
            )

    def _plant_flakes(self, random: Random) -> None:
        """Each comes with a pull request, where it can strike too, unless it was always there."""
        for index in range(FLAKES):
            flake = faults.flake(f"flake {index}", random, jobs=self.scenario.jobs_a_flake)
            arrives = START + random.uniform(-FLAKE_LASTS[0], DAYS - FLAKE_LASTS[0]) * DAY
            flake.merged_at = arrives
            flake.mended_at = arrives + random.uniform(*FLAKE_LASTS) * DAY
            if arrives > START and (change := self._next_merged(arrives)):
                flake.merged_at = change.closed_at
                for push in change.pushes:
                    push.own.append(flake)
            self.faults.append(flake)

    def _plant_real_faults(self, random: Random) -> None:
        flakes = list(self.faults)
        spotless = [change for change in self.changes if not change.pushes[0].own]
        for change in random.sample(spotless, round(REAL_FAULTS * len(self.changes))):
            first, second = change.pushes
            live = [flake for flake in flakes if flake.is_on_main(first.at)]
            fault = faults.real_fault(f"fault {change.number}", random, flakes=live or flakes)
            self.faults.append(fault)
            first.own.append(fault)
            second.at += PATIENCE
            change.closed_at += PATIENCE
            change.merge = Commit(sha=faults.digest(f"{change.number} merge"), at=change.closed_at)
            if fault.steady:
                mended = random.random() < MENDED_BY_SECOND_PUSH
                merged = random.random() < MERGED_THOUGH_RED
            else:  # its author acts on it if it shows, and otherwise never knows
                mended, merged = self._shows(fault, first), not self._shows(fault, second)
            if not mended:
                second.own.append(fault)
                if merged:
                    _break_main(fault, change, random)
                else:
                    change.merge = None

    def _plant_clashes(self, random: Random) -> None:
        for index in range(round(DAYS * DAY / CLASH_EVERY)):
            if change := self._next_merged(START + random.random() * DAYS * DAY):
                self.faults.append(faults.steady_fault(f"clash {index}", random))
                _break_main(self.faults[-1], change, random)

    def _shows(self, fault: Fault, push: Commit) -> bool:
        return any(self.strike([fault], push.sha, job, 1).faults for job in fault.jobs)

    def _next_merged(self, at: datetime) -> Change | None:
        later = (change for change in self.changes if change.merge and change.closed_at >= at)
        return min(later, key=lambda change: change.closed_at, default=None)


def _break_main(fault: Fault, change: Change, random: Random) -> None:
    spell = random.uniform(*(STEADY_SPELL if fault.steady else INTERMITTENT_SPELL)) * HOUR
    fault.merged_at, fault.mended_at = change.closed_at, change.closed_at + spell


def _pause(random: Random) -> timedelta:
    return USUAL_PAUSE * math.exp(random.gauss())
