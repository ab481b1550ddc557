"""What reading the log of a job gives, when its tests ran under `warpwatch run`."""

from dataclasses import replace

from benchmarks.simulation import project
from benchmarks.simulation.farm import Trial
from benchmarks.simulation.logs import Readers
from benchmarks.simulation.merging.farm import RetryingFarm
from benchmarks.simulation.merging.retries import END_THEIR_PROCESS
from bot.models.findings import FailedTest, Reading, TestOutcome


class RetryReaders(Readers):
    """pytest names no test program, so `Reading.programs` stays empty."""

    def __init__(self, farm: RetryingFarm) -> None:
        super().__init__(farm)
        self._retried = farm.retried

    def reading(self, trial: Trial, number: int, job: str) -> Reading:
        reading = super().reading(trial, number, job)
        retried = self._retried.get((trial.id, number, job))
        causes = retried.strike.causes if retried else reading.causes
        stopped = any(each.kind in END_THEIR_PROCESS for each in causes)
        if retried is None:
            is_cut = stopped or any(not each.kind.is_from_a_run for each in causes)
            if stopped:
                reading = replace(reading, passed=frozenset(), listed_by=())
            return replace(reading, tests_left_unrun=is_cut)
        failed = {test: each.passed_on_retry for each in causes for test in each.failed_tests}
        standing = {test for test, has_passed in failed.items() if not has_passed}
        ran = self._tests_of(job, self._farm.world.layout(trial.commit.sha))
        return replace(
            reading,
            findings=tuple(sorted(causes, key=lambda each: each.forgiven)),
            tests=tuple(
                FailedTest(test, TestOutcome.FAILED if test in standing else TestOutcome.FLAKY)
                for test in failed
            ),
            passed=(ran if retried.all_ran else frozenset(failed)) - standing,
            listed_by=() if stopped else (project.RUNNER,),
            tests_left_unrun=not retried.all_ran,
        )
