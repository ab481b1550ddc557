"""Decides which clues are causes, which are their echoes, and which tests are victims."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from bot.logs.clues import PRECEDENCE, Clue, Strength
from bot.logs.fingerprints import family
from bot.logs.job import Case, Job, Process, Sighting, Step
from bot.logs.steps import best_of, failed_steps, loose_cause, shows_failure
from bot.models.findings import Kind, Site, TestOutcome

_MENTIONS_GPU = re.compile(r"cuda|\bhip|cublas|cudnn|nccl|gpu|Accelerator", re.IGNORECASE)
_ECHOES_OF_POISON = frozenset({Kind.GPU_FATAL, Kind.GPU_ERROR, Kind.COLLECTIVE, Kind.API_ERROR})
# These explain a test's failure even if the test only printed them.
_TELLING = _ECHOES_OF_POISON | {Kind.DEVICE_ASSERT, Kind.GPU_OOM, Kind.CRASH}
# These end the test that was running, and say little else.
_ONE_A_TEST = frozenset({Kind.GPU_FATAL, Kind.CRASH, Kind.TIMEOUT})
_BARE = {
    TestOutcome.CRASHED: Clue(kind=Kind.CRASH, title="Crash", by_test=True),
    TestOutcome.TIMEOUT: Clue(kind=Kind.TIMEOUT, title="Timeout", by_test=True),
    TestOutcome.FAILED: Clue(
        kind=Kind.TEST_FAILURE,
        title="Test failure",
        by_test=True,
        advice="The log does not show the test's output. Run it alone to see why it fails.",
    ),
}


@dataclass(eq=False)
class Cause:
    """A clue that stands, with the tests that it failed."""

    clue: Clue
    line: int
    process: Process | None = None
    case: Case | None = None
    """The first test to hit it."""
    count: int = 0
    failed: list[Case] = field(default_factory=list)
    victims: list[Case] = field(default_factory=list)
    passing_tests: int = 0
    sites: set[Site] = field(default_factory=set)

    @property
    def recovered(self) -> bool:
        return bool(self.failed) and all(case.recovered for case in self.failed)


class Inquiry:
    """Weighs all of a job's clues, once its log has ended."""

    def __init__(self, job: Job, *, failed: bool | None) -> None:
        self.job = job
        self.steps = [] if failed is False else failed_steps(job, known=bool(failed))
        self.failed = bool(failed) or (failed is None and shows_failure(job, self.steps))
        self.echoes: list[Sighting] = []
        self.cases = list(job.cases)
        self._causes: dict[tuple[str, ...], Cause] = {}
        self._counted: dict[Sighting, Cause] = {}
        self._poisoned: dict[tuple[Process, str], Cause] = {}
        self._loose = {step: loose_cause(step, failed=self.failed) for step in self.steps}
        for case in job.cases:
            self._weigh_test(case)
        self._weigh_the_rest()

    @property
    def causes(self) -> list[Cause]:
        def importance(cause: Cause) -> tuple[bool, bool, int, int]:
            kind = cause.clue.kind
            return cause.recovered, kind.is_machine, PRECEDENCE[kind], cause.line

        return sorted(self._causes.values(), key=importance)

    def _weigh_test(self, case: Case) -> None:
        proofs = [s for s in case.sightings.values() if s.clue.strength is Strength.PROOF]
        causes = [self._accept(seen, case) for seen in proofs]
        if case.has_failed_child:
            return
        best = best_of(seen for seen in case.sightings.values() if _explains(seen, case))
        if not self._counts(case, best):
            return
        place = (case.process.origin or case.process, case.worker)
        poison = self._poisoned.get(place)
        if poison and not proofs and _is_victim(case, best, poison):
            poison.victims.append(case)
            return
        if not causes or (best and best.clue.poisons and not any(c.clue.poisons for c in causes)):
            causes.append(self._explain(case, best))
        for cause in causes:
            if cause.clue.poisons:
                self._poisoned.setdefault(place, cause)
            self._add_echoes(cause, case.sightings.values())

    def _counts(self, case: Case, best: Sighting | None) -> bool:
        """A step that passed has allowed its tests to fail, unless a retry is why it passed."""
        defect = case.outcome is TestOutcome.CRASHED or bool(best and best.clue.kind.is_defect)
        return case.process.step in self._loose or case.passed_too or defect

    def _explain(self, case: Case, best: Sighting | None) -> Cause:
        fault = case.process.fault
        loose = self._loose.get(case.process.step)
        if best is None and loose and _fills_in(loose, case):
            best = loose
        if fault and best and best.clue.kind in _ECHOES_OF_POISON and not case.worker:
            best = fault
        if best is not None:
            return self._accept(best, case)
        owner = case.process.owner
        clue = case.failure or (owner.failure if owner else None)
        if clue is None or (clue.kind is Kind.TEST_FAILURE and case.outcome is TestOutcome.TIMEOUT):
            clue = _BARE[case.outcome or TestOutcome.FAILED]
        return self._accept(Sighting(clue, case.process, case.line, case.line), case)

    def _weigh_the_rest(self) -> None:
        job = self.job
        everywhere = [job.anywhere, *(step.loose for step in job.steps)]
        for seen in (seen for kept in everywhere for seen in kept.values()):
            if seen.clue.strength is Strength.PROOF and seen not in self._counted:
                self._accept(seen).passing_tests += seen.other_tests
        final = best_of(s for s in job.anywhere.values() if s.clue.strength is Strength.FINAL)
        for step, loose in self._loose.items():
            if loose and loose not in self._counted and self._adds_to_the_story(loose, final):
                cause = self._accept(self._blame_running_test(loose, step))
                self._add_echoes(cause, step.loose.values())
        if final and self.steps:
            hung_by = (Kind.COLLECTIVE, Kind.TIMEOUT, Kind.GPU_FATAL)
            if final.clue.kind.is_machine or not any(c.clue.kind in hung_by for c in self.causes):
                self._accept(self._blame_running_test(final, self.steps[0]))
        if self.failed and not self._explained():
            self._accept_unknown()

    def _explained(self) -> bool:
        return any(not cause.recovered for cause in self._causes.values())

    def _adds_to_the_story(self, loose: Sighting, final: Sighting | None) -> bool:
        """Beside other causes, most errors outside a test are their echo or mere chatter."""
        clue, step = loose.clue, loose.process.step
        standing = [cause for cause in self._causes.values() if not cause.recovered]
        if not standing and not final and not self.job.cancelled:
            return True
        if clue.strength is Strength.ECHO:
            return False
        if clue.kind is Kind.BUILD:
            return loose.progress == step.progress and all(
                cause.line < loose.first for cause in standing
            )
        kinds = {cause.clue.kind for cause in standing}
        if all(kind.is_machine for kind in kinds) and not final and not clue.kind.is_machine:
            return bool(standing) and loose.progress == step.progress
        grave = clue.kind.is_defect or clue.kind is Kind.COLLECTIVE
        return grave and all(PRECEDENCE[kind] > PRECEDENCE[Kind.TIMEOUT] for kind in kinds)

    def _blame_running_test(self, seen: Sighting, step: Step) -> Sighting:
        case = seen.case or step.running
        if case is None or seen.clue.kind.is_machine:
            return seen
        seen.case = case
        if case.outcome is None and seen.clue.kind in _ONE_A_TEST:
            timed_out = seen.clue.kind is Kind.TIMEOUT
            case.outcome = TestOutcome.TIMEOUT if timed_out else TestOutcome.CRASHED
            self.cases.append(case)
        return seen

    def _accept_unknown(self) -> None:
        clue = Clue(kind=Kind.UNKNOWN, title="Failure with no cause in the log")
        self._causes[(clue.key,)] = Cause(clue, 0, count=1)

    def _accept(self, seen: Sighting, failed: Case | None = None) -> Cause:
        cause = self._counted.get(seen)
        if cause is None:
            clue, case = seen.clue, failed or seen.case
            fresh = Cause(clue, seen.first, seen.process, case)
            cause = self._counted[seen] = self._causes.setdefault(_same_bug(clue, case), fresh)
            cause.count += seen.count
            cause.sites |= seen.sites
        if failed is not None and failed not in cause.failed[-1:]:
            cause.failed.append(failed)
        return cause

    def _add_echoes(self, cause: Cause, sightings: Iterable[Sighting]) -> None:
        for seen in sightings:
            if seen in self._counted or not cause.clue.poisons:
                continue
            if seen.clue.kind in _ECHOES_OF_POISON:
                self.echoes.append(seen)
            if cause.clue.kind is Kind.DEVICE_ASSERT and seen.clue.kind is Kind.GPU_FATAL:
                cause.clue = replace(cause.clue, error=cause.clue.error or seen.clue.error)


def _explains(seen: Sighting, case: Case) -> bool:
    """A test that prints `connection reset` and then fails its own check has not been excused."""
    clue, failure = seen.clue, case.failure
    if failure is None or failure.kind is not Kind.TEST_FAILURE:
        if clue.kind.is_machine and clue.strength is Strength.FIRM:
            return seen.raised or case.outcome is TestOutcome.FAILED
        died = case.outcome is not TestOutcome.FAILED
        return not (died and PRECEDENCE[clue.kind] > PRECEDENCE[Kind.TIMEOUT])
    if clue.kind is Kind.TEST_FAILURE or (clue.strength is Strength.ECHO and not seen.raised):
        return False
    if clue.kind is Kind.INFRASTRUCTURE and failure.assertion:
        return False
    sure = clue.strength is Strength.SURE and not (clue.kind.is_machine and failure.assertion)
    return seen.raised or sure or clue.kind in _TELLING


def _fills_in(loose: Sighting, case: Case) -> bool:
    """Whether an error outside any test explains a test whose own message is missing or cut."""
    clue, failure = loose.clue, case.failure
    if clue.kind.is_machine and not loose.raised:
        return False
    if failure is None or failure.title.endswith("..."):
        return clue.strength is not Strength.ECHO and (loose.raised or clue.kind in _TELLING)
    if failure.kind is Kind.CRASH:
        return clue.kind.is_defect and clue.strength is not Strength.ECHO
    return False


def _is_victim(case: Case, best: Sighting | None, poison: Cause) -> bool:
    if any(each.name == case.name for each in poison.failed):
        return False
    if best is not None:
        return best.clue.kind in _ECHOES_OF_POISON or best.clue.kind is Kind.CRASH
    message = case.failure.excerpt or "" if case.failure else ""
    return not message or message.endswith("...") or bool(_MENTIONS_GPU.search(message))


def _same_bug(clue: Clue, case: Case | None) -> tuple[str, ...]:
    """Equal for sightings that are one cause within a log, such as 500 tests out of memory."""
    if clue.kind is Kind.GPU_OOM or clue.kind is Kind.COLLECTIVE:
        return (clue.kind,)
    apart = clue.kind in _ONE_A_TEST or clue.one_a_test or not clue.identity
    test = family(case.name) if case and clue.by_test and apart else ""
    return clue.kind, repr(clue.identity), test
