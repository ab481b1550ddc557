"""Which tests and programs still have a bug, and which are mended."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from bot.logs.fingerprints import method_named_once, without_parameters
from bot.models.facts import JobAttempt, Sighting
from bot.models.findings import Finding
from bot.models.issues import AffectedTest, Mended
from bot.models.runs import Outcome
from bot.triage.issues.closing import STEADY_CLEAN_RUNS
from bot.triage.passes import failed_tests, is_absent

MAX_AFFECTED_TESTS = 200
MAX_PARAMETERS = 5  # These few stand for a test's failing parameters when a pass is looked for.


def shown_by(finding: Finding, seen: Sighting) -> Iterator[AffectedTest]:
    """Yield the programs and the tests of one finding. A test is named without its parameters."""
    bare = AffectedTest(
        name="",
        fingerprint=finding.fingerprint,
        branch=seen.branch,
        workflow=seen.workflow,
        job=seen.job,
        position=seen.position,
        private_to=finding.private_to,
    )
    own_test = failed_tests(finding)[:1] if len(finding.programs) == 1 else ()
    for program in finding.programs:
        yield replace(bare, name=program, is_program=True, cases=own_test)
    cases = defaultdict(list)
    for test in () if finding.test_is_incidental and finding.programs else failed_tests(finding):
        cases[without_parameters(method_named_once(test))].append(test)
    for name, tests in cases.items():
        yield replace(bare, name=name, cases=tuple(tests[:MAX_PARAMETERS]))


def with_sightings(
    known: Iterable[AffectedTest], seen: Iterable[tuple[Sighting, Finding]]
) -> list[AffectedTest]:
    """Add what some sightings show. Adding one a second time changes nothing."""
    tests = {each.key: each for each in known}
    for sighting, finding in sorted(seen, key=lambda pair: (pair[0].position, pair[0].url)):
        for new in shown_by(finding, sighting):
            if (old := tests.get(new.key)) is None:
                tests[new.key] = new
            elif new.position > old.position:
                is_back = old.mended is not None and new.position > old.mended.position
                came_back_at = sighting.run_at if is_back else old.came_back_at
                tests[new.key] = replace(new, repeated=True, came_back_at=came_back_at)
            elif new.position < old.position:
                tests[new.key] = replace(old, repeated=True)
    kept = sorted(tests.values(), key=lambda each: each.mended is not None)[:MAX_AFFECTED_TESTS]
    return sorted(kept, key=lambda each: each.key)


def mended(
    test: AffectedTest, later: Sequence[JobAttempt], finding: Finding, bug: Collection[str]
) -> Mended | None:
    """Say where a test was first clean, given its job's later attempts and the bug's fingerprints.

    One clean run is enough only for a test that had failed run after run.
    """
    clean = [job for job in later if job.position > test.position]
    clean = [job for job in clean if _is_clean(test, job, finding, bug)]
    if test.came_back_at or len(clean) < (1 if test.repeated else STEADY_CLEAN_RUNS):
        return None
    return Mended(sha=clean[0].sha, url=clean[0].url, position=clean[0].position)


def _is_clean(test: AffectedTest, job: JobAttempt, finding: Finding, bug: Collection[str]) -> bool:
    still = [cause for key, cause in job.causes.items() if key in bug]
    if test.is_program:
        # A finding lists every program that has it, so one that ran and is not listed is clean.
        named = [cause.programs for cause in still]
        if not all(named) or any(test.name in programs for programs in named):
            return False
        if job.summary.programs:
            no_test = replace(finding, fingerprint="", test=None, failed_tests=())
            ran_clean = is_absent(no_test, replace(job, outcome=Outcome.PASSED))
            blameless = job.outcome is Outcome.PASSED or finding.kind.from_sanitizer or bool(still)
            return test.name in job.summary.programs and ran_clean and blameless
        if still and not test.cases:
            return False
    elif not all(cause.failed_tests for cause in still):
        return False  # A report in a test that passes names only the first test to reach it.
    first = test.cases[0] if test.cases else None
    if still and not all(case in job.passed for case in test.cases):
        return False
    return is_absent(replace(finding, fingerprint="", test=first, failed_tests=test.cases), job)
