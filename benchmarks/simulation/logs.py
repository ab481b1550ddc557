"""What reading each simulated job's log gives."""

from collections.abc import AsyncIterator
from dataclasses import replace

from benchmarks.simulation import project
from benchmarks.simulation.farm import Farm, Trial
from benchmarks.simulation.findings import GATE_FAILED
from benchmarks.simulation.world import Strike
from bot.ci.job_reader import without_log
from bot.models.findings import FailedTest, Kind, Reading, TrialMerge


class Readers:
    """They read every log rightly: the readers' own accuracy has its own benchmark."""

    def __init__(self, farm: Farm) -> None:
        self._farm = farm
        findings = (each for fault in farm.world.faults for each in fault.findings)
        self._suite = frozenset(test for each in findings for test in each.failed_tests)
        self._shards: dict[tuple[str, int], frozenset[str]] = {}
        self._no_log = without_log()

    async def read(self, chunks: AsyncIterator[bytes], **options: object) -> Reading:
        log = b"".join([chunk async for chunk in chunks]).decode()
        if not log:
            return self._no_log
        run, attempt, job = log.split("|")
        return self.reading(self._farm.trials[run], int(attempt), job)

    def reading(self, trial: Trial, number: int, job: str) -> Reading:
        attempt, commit = trial.attempts[number - 1], trial.commit
        if job == project.GATE:  # It checks nothing out.
            return Reading(findings=(GATE_FAILED,) if attempt.red else ())
        base = self._farm.world.graph.tip(commit.base_at).sha
        merge = TrialMerge(head=commit.sha, base=base) if commit.is_tested_merged else None
        checkout = Reading(commit=commit.tested_sha, merge=merge)
        strike = attempt.strikes.get(job, Strike())
        if strike.machine:
            return replace(checkout, findings=(strike.machine,))
        failed = {
            test: None
            for each in strike.causes
            if not each.passed_on_retry
            for test in each.failed_tests
        }
        tests = tuple(map(FailedTest, failed))
        reading = replace(checkout, findings=strike.causes, tests=tests, did_work=True)
        stopped = (Kind.BUILD, Kind.CRASH, Kind.GPU_UNAVAILABLE)
        if job in project.BUILDS or any(each.kind in stopped for each in strike.causes):
            return reading
        ran = self._tests_of(job, self._farm.world.layout(commit.sha))
        return replace(reading, passed=ran.difference(failed), listed_by=(project.RUNNER,))

    def _tests_of(self, job: str, layout: int) -> frozenset[str]:
        if project.CONFIGURATIONS[job] not in project.SHARDED:
            return self._suite
        if (job, layout) not in self._shards:
            ran = (test for test in self._suite if project.runs_test(job, test, layout))
            self._shards[job, layout] = frozenset(ran)
        return self._shards[job, layout]
