"""Which faults each commit holds, and where they strike: the planted truth.

It follows from the seed alone, so every policy meets the same pushes, merges and strikes. Nobody
reruns a job by hand or marks a finding, which leaves Warpwatch to learn everything by itself.
As on GitHub, a push is tested merged with main as it then stood, and so is each rerun of it.
A copied branch is tested as it is, with the faults that main had at its cut.
"""

import hashlib
import itertools
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from random import Random

from benchmarks.simulation import faults, findings, project
from benchmarks.simulation.changes import (
    DAY,
    DAYS,
    HOUR,
    PATIENCE,
    START,
    Change,
    Commit,
    open_pulls,
)
from benchmarks.simulation.faults import Fault, Shape
from benchmarks.simulation.graph import Graph
from bot.models.findings import Finding, Kind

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
WANDERING_FAULTS = 4  # One for five flakes, lasting as long: shared GPUs often run short.
NIGHTLY_FAULT_EVERY = 7 * DAY  # No pull request runs these settings, so they break often.
UPSTREAM_FAULT_EVERY = 10 * DAY  # The tolerated job is then red about a third of the time.
UNHURRIED_SPELL = (1, 7)  # These two block nobody, so they stay for this many days.
PLOT_EVERY = 15 * DAY  # Real plots are far rarer, but a month must hold some to measure.
PLOTTERS = 2  # A flake needs two authors.
PLOTS_WITH_OUTAGES = 0.5  # In these, the second pushes print machine faults.
# The next three are shares of the steady real faults that mimic nothing, while they are possible.
WIDENS_MAIN = 0.25  # People work on what is broken, and some make it worse.
WIDENS_A_FLAKE = 0.05  # Fragile code breaks more than its share.
ECHOES_THE_NIGHTLY = 0.05  # A change turns on in CI the path that only the nightly took.
EDITS_FAULTING_FILE = 0.5  # Other faults show in a caller, or in a test that was left alone.


@dataclass(frozen=True, kw_only=True)
class Scenario:
    pulls_a_day: int = 30
    pools: tuple[str, ...] = project.ARCHES
    runners_a_pool: int = 48
    job_minutes: tuple[int, int] = (10, 50)
    """Shards divide this time between them."""
    jobs_on_main: tuple[str, ...] = project.JOBS
    jobs_a_flake: int = 1
    outage: tuple[timedelta, timedelta] | None = None
    """From when until when the first pool loses its GPUs."""


SCENARIOS = {
    "standard": Scenario(),
    # Fewer and shorter jobs, which keep its one runner busy for over half of the day.
    "one-runner": Scenario(pulls_a_day=4, pools=("gpu",), runners_a_pool=1, job_minutes=(1, 5)),
    "no-gpu-on-main": Scenario(jobs_on_main=project.BUILDS),
    "pool-outage": Scenario(outage=(20 * DAY, 20 * DAY + 12 * HOUR)),
    "wide-flakes": Scenario(jobs_a_flake=4),
}


@dataclass(frozen=True)
class Strike:
    """What befalls one execution of a job."""

    faults: tuple[Fault, ...] = ()
    causes: tuple[Finding, ...] = ()
    """What those faults show in this job."""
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
        self.changes = list(open_pulls(Random(f"{seed} pulls"), a_day=scenario.pulls_a_day))
        self.faults: list[Fault] = []
        self._spared: set[Change] = set()
        """Main's history rests on these merges, so no real fault may delay or stop them."""
        plots = self._plant_plots(Random(f"{seed} plots"))
        self._plant_flakes(Random(f"{seed} flakes"))
        self._plant_wandering_faults(Random(f"{seed} wandering"))
        self._plant_unhurried_faults(Random(f"{seed} unhurried"))
        self._plant_clashes(Random(f"{seed} clashes"))
        self._plant_real_faults(Random(f"{seed} faults"), plots)
        self._reach_main = [fault for fault in self.faults if fault.merged_at]
        for fault in self._reach_main:
            if fault.shape is not Shape.UPSTREAM:  # It takes a merge to mend main.
                merge = self._next_merged(fault.mended_at or START)
                fault.mended_at = merge.closed_at if merge else datetime.max.replace(tzinfo=UTC)
        self.graph = Graph(self.changes)

    def chance(self, *about: object) -> float:
        """A random number that is the same whenever, and under whichever policy, it is drawn."""
        key = hashlib.blake2b(repr((self.seed, about)).encode(), digest_size=6).digest()
        return int.from_bytes(key) / 2**48

    def faults_in(self, commit: Commit, workflow: str = project.CI) -> list[Fault]:
        base_at = commit.base_at
        from_main = (
            each
            for each in self._reach_main
            if each.is_on_main(commit.at if each.shape is Shape.UPSTREAM else base_at)
        )
        return [*commit.own, *(each for each in from_main if each.shows_in(workflow))]

    def layout(self, sha: str) -> int:
        """How this commit's tests are split into shards."""
        return int(self.chance("layout", sha) * project.LAYOUTS)

    def strike(self, held: list[Fault], run: str, job: str, attempt: int, *, layout: int) -> Strike:
        """`held` are the faults in that run's commit."""
        key = (run, job, attempt)
        if self.chance("machine", key) < MACHINE_FAULTS:
            which = int(self.chance("which", key) * len(findings.MACHINE_FAULTS))
            has_log = self.chance("log", key) >= NO_LOG
            return Strike(machine=findings.MACHINE_FAULTS[which], has_log=has_log)
        configuration = project.CONFIGURATIONS[job]
        shown = {
            fault: causes
            for fault in held
            if configuration in fault.jobs
            and self.chance(fault.name, run, configuration, attempt) < fault.rate
            and (causes := self._shown(fault, run, job, attempt, layout))
        }
        return Strike(tuple(shown), findings.merged(itertools.chain(*shown.values())))

    def is_out(self, pool: str, at: datetime) -> bool:
        outage = self.scenario.outage
        if outage is None or pool != self.scenario.pools[0]:
            return False
        return outage[0] <= at - START < outage[1]

    def _shown(self, fault: Fault, run: str, job: str, attempt: int, layout: int) -> list[Finding]:
        candidates = fault.findings
        if fault.wanders:
            where = self.chance("test", fault.name, run, project.CONFIGURATIONS[job], attempt)
            candidates = (candidates[int(where * len(candidates))],)
        shown = []
        for each in candidates:
            if not each.failed_tests:
                shown.append(each)
            elif ran := [
                test for test in each.failed_tests if project.runs_test(job, test, layout)
            ]:
                shown.append(findings.in_tests(each, ran))
        return shown

    def _plant_plots(self, random: Random) -> dict[Fault, datetime]:
        """Give each forged flake, and the time by which its strangers have printed it."""
        plots = {}
        for index, at in enumerate(_one_in_each(PLOT_EVERY, random)):
            forged = faults.forged_flake(f"plot {index}", random)
            outage = faults.forged_outage(f"outage {index}")
            later = outage if random.random() < PLOTS_WITH_OUTAGES else forged
            free = (c for c in self.changes if c.pushes[0].at >= at and _may_bring_a_fault(c))
            for change in itertools.islice(free, PLOTTERS):
                change.author, change.fork, change.merge = f"newcomer-{change.number}", True, None
                change.pushes[0].own.append(forged)
                change.pushes[1].own.append(later)
                plots[forged] = change.pushes[0].at + PATIENCE
            self.faults.append(forged)
        return plots

    def _plant_flakes(self, random: Random) -> None:
        """Each comes with a pull request, where it can strike too, unless it was always there."""
        for index in range(FLAKES):
            flake = faults.flake(f"flake {index}", random, jobs=self.scenario.jobs_a_flake)
            if change := self._arrive_as_a_flake(flake, random):
                _edit_faulting_file(change, flake, random)
                for push in change.pushes:
                    push.own.append(flake)

    def _plant_wandering_faults(self, random: Random) -> None:
        """Each is a suite slowly outgrowing a limit, so no pull request is to blame for it."""
        kinds = list(itertools.product((Kind.GPU_OOM, Kind.TIMEOUT), project.TEST_FAMILIES))
        for index, (kind, jobs) in enumerate(random.sample(kinds, WANDERING_FAULTS)):
            fault = faults.wandering(f"wandering {index}", random, kind=kind, jobs=jobs)
            self._arrive_as_a_flake(fault, random)

    def _arrive_as_a_flake(self, fault: Fault, random: Random) -> Change | None:
        arrives = START + random.uniform(-FLAKE_LASTS[0], DAYS - FLAKE_LASTS[0]) * DAY
        return self._arrive(fault, arrives, lasts=random.uniform(*FLAKE_LASTS) * DAY)

    def _plant_unhurried_faults(self, random: Random) -> None:
        for index, at in enumerate(_one_in_each(NIGHTLY_FAULT_EVERY, random)):
            fault = faults.nightly_fault(f"nightly {index}", random)
            self._arrive(fault, at, lasts=random.uniform(*UNHURRIED_SPELL) * DAY)
        for index, at in enumerate(_one_in_each(UPSTREAM_FAULT_EVERY, random)):
            fault = faults.upstream_fault(f"upstream {index}", random)
            fault.merged_at, fault.mended_at = at, at + random.uniform(*UNHURRIED_SPELL) * DAY
            self.faults.append(fault)

    def _plant_clashes(self, random: Random) -> None:
        for index in range(round(DAYS * DAY / CLASH_EVERY)):
            at = START + random.random() * DAYS * DAY
            fault = faults.steady_fault(f"clash {index}", random)
            self._arrive(fault, at, lasts=_spell(fault, random))

    def _arrive(self, fault: Fault, at: datetime, *, lasts: timedelta) -> Change | None:
        """Put a fault on main with the next merge, and give that merge's pull request."""
        change = self._next_merged(at) if at > START else None
        if change:
            self._spared.add(change)
        fault.merged_at = change.closed_at if change else at
        fault.mended_at = fault.merged_at + lasts
        self.faults.append(fault)
        return change

    def _plant_real_faults(self, random: Random, plots: dict[Fault, datetime]) -> None:
        spotless = [c for c in self.changes if _may_bring_a_fault(c) and c not in self._spared]
        faulty = random.sample(spotless, round(REAL_FAULTS * len(self.changes)))
        for change in sorted(faulty, key=lambda each: each.number):
            first, second = change.pushes
            fault = self._real_fault(f"fault {change.number}", first, random, plots)
            self.faults.append(fault)
            first.own.append(fault)
            _edit_faulting_file(change, fault, random)
            change.delay_second_push(PATIENCE)
            if fault.steady:
                mended = random.random() < MENDED_BY_SECOND_PUSH
                merged = random.random() < MERGED_THOUGH_RED
            else:  # its author acts on it if it shows, and otherwise never knows
                mended, merged = self._shows(fault, first), not self._shows(fault, second)
            if not mended:
                second.own.append(fault)
                if merged:
                    fault.merged_at = change.closed_at
                    fault.mended_at = change.closed_at + _spell(fault, random)
                else:
                    change.merge = None

    def _real_fault(
        self, name: str, push: Commit, random: Random, plots: dict[Fault, datetime]
    ) -> Fault:
        """The first plain steady fault after a plot has its fingerprint, and uses the plot up."""
        live = [each for each in self.faults if each.is_on_main(push.base_at)]
        flakes = [each for each in live if each.is_flake]
        any_flakes = flakes or [each for each in self.faults if each.is_flake]
        fault = faults.real_fault(name, random, flakes=any_flakes)
        if fault.model or not fault.steady:
            return fault
        if forged := next((each for each, at in plots.items() if at <= push.at), None):
            del plots[forged]
            return faults.sharing(name, forged, Shape.ACCOMPLICE)
        broken = [each for each in live if each.is_real and each.steady]
        for share, models in ((WIDENS_MAIN, broken), (WIDENS_A_FLAKE, flakes)):
            if random.random() < share and (wider := faults.widening(name, models, random)):
                return wider
        nightly = [each for each in live if each.shape is Shape.NIGHTLY_ONLY]
        if nightly and random.random() < ECHOES_THE_NIGHTLY:
            return faults.sharing(name, random.choice(nightly), Shape.ECHO)
        return fault

    def _shows(self, fault: Fault, push: Commit) -> bool:
        run, layout = run_id(push), self.layout(push.sha)
        jobs = (job for each in fault.jobs for job in project.jobs_of(each))
        return any(self.strike([fault], run, job, 1, layout=layout).faults for job in jobs)

    def _next_merged(self, at: datetime) -> Change | None:
        """The next merge that edits code."""
        later = (c for c in self.changes if c.merge and c.closed_at >= at and not c.docs_only)
        return min(later, key=lambda change: change.closed_at, default=None)


def run_id(commit: Commit) -> str:
    """The id of a commit's run of CI."""
    return f"ci-{commit.sha[:16]}"


def _may_bring_a_fault(change: Change) -> bool:
    return change.innocent and not change.docs_only


def _edit_faulting_file(change: Change, fault: Fault, random: Random) -> None:
    if random.random() < EDITS_FAULTING_FILE and (file := fault.findings[0].file):
        change.files.add(file)


def _one_in_each(period: timedelta, random: Random) -> list[datetime]:
    return [START + (index + random.random()) * period for index in range(DAYS * DAY // period)]


def _spell(fault: Fault, random: Random) -> timedelta:
    return random.uniform(*(STEADY_SPELL if fault.steady else INTERMITTENT_SPELL)) * HOUR
