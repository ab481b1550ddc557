"""Builds the `Reading` of a parsed job. Every string that leaves the reader is redacted here."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from bot.logs.causes import Cause, CauseRanker
from bot.logs.fingerprints import fingerprint, is_vague, parts_of, without_parameters
from bot.logs.job import MAX_FAILED, MAX_PASSED, ParsedJob
from bot.logs.joining import widened
from bot.logs.keeping import MAX_GRAVE
from bot.logs.lazy import regex
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.programs import finished_programs, programs_with
from bot.logs.records import LoggedError, TestExecution
from bot.logs.reproduce import Reproduction, reproduce
from bot.logs.secrets import redact, safe
from bot.logs.symbols import demangled, folded
from bot.logs.unrun import left_tests_unrun
from bot.models.findings import (
    GPU_TOOLS,
    FailedTest,
    Finding,
    Kind,
    Parts,
    Reading,
    Role,
    Site,
    TestOutcome,
)

MAX_CAUSES = MAX_FAILED + MAX_GRAVE
"""This is a cause for each failed test that is kept. Past it, the least important are dropped."""
MAX_OTHERS = 20
"""At most this many consequences are kept, and as many findings that are noise."""
MAX_MERGED = 100
"""The outer errors of this many of a cause's tests are kept."""
MAX_FINISHED = 500
"""This many programs that ran to their end are named. The list is stored for each job."""
MAX_SCOPES = 16
MAX_NAME = 500
MAX_TITLE = 120
MAX_ADVICE = 2000
NAMES_PER_SEARCH = 500
MAX_EXCERPT_LINES = 26
MAX_EXCERPT_WIDTH = 240

_WORKSPACE = regex(r"(?:^/__w|/_?work|^[A-Z]:/a)/([^/]++)/\1/")
_ADVICE = {
    Kind.CRASH: "A debugger's backtrace or an AddressSanitizer build shows where it died.",
    Kind.TIMEOUT: "Compare with its usual time: a hang points to a deadlock, a near miss to a slow"
    " machine or a limit that is too tight.",
    Kind.TEST_FAILURE: "Run the test alone, and check both the code and the expectation.",
    Kind.BUILD: "Fix the first error: later ones often follow from it.",
    Kind.DEPENDENCY: "Check that the job installs it, in a version that fits the other pins.",
    Kind.CHECK: "Run the same check locally and commit its fixes.",
    Kind.COLLECTIVE: "Look for an earlier error on another rank. NCCL_DEBUG=INFO shows more.",
    Kind.GPU_OOM: "Check what the test allocates, and whether other processes share the GPU.",
    Kind.GPU_UNAVAILABLE: "The job could not use the GPU. If another machine fails too, check the"
    " job's image and its access to the device.",
    Kind.INFRASTRUCTURE: "The machine or the network failed, so a rerun may pass.",
    Kind.UNKNOWN: "Warpwatch does not know this kind of failure. A signature can teach it.",
}


def build_reading(job: ParsedJob, *, failed: bool | None, ends_early: bool) -> Reading:
    return reading_of(job, CauseRanker(job, failed=failed), ends_early=ends_early)


def reading_of(job: ParsedJob, ranker: CauseRanker, *, ends_early: bool) -> Reading:
    causes = ranker.causes
    if len(causes) > MAX_CAUSES:
        job.mark_unread(f"Only {MAX_CAUSES:,} of {len(causes):,} causes are listed.")
    noise = (seen for seen in job.errors.values() if seen.strength is Strength.NOISE)
    findings: dict[str, Finding] = {}
    twins: dict[str, list[Finding]] = {}
    for finding in (
        *(_finding(cause, Role.CAUSE, programs_with(cause, job)) for cause in causes[:MAX_CAUSES]),
        *_others(ranker.consequences, Role.CONSEQUENCE),
        *(_finding(cause, Role.NOISE) for cause in ranker.recovered[:MAX_OTHERS]),
        *_others(noise, Role.NOISE),
    ):
        known = findings.setdefault(finding.fingerprint, finding)
        if known is not finding and known.role is finding.role:
            twins.setdefault(finding.fingerprint, []).append(finding)
    findings |= {key: widened(findings[key], others) for key, others in twins.items()}
    is_cut = ends_early or job.read_in_part or len(job.passed) >= MAX_PASSED
    merged = job.merged_as and (job.commit or "").startswith(job.merged_as)
    seeds = (cause.process.seed for cause in causes if cause.process)
    step = ranker.steps[0].name if ranker.steps else None
    finished = finished_programs(job, causes)[:MAX_FINISHED]
    return Reading(
        findings=tuple(findings.values()),
        tests=_failed_tests(ranker.failed_tests, causes),
        passed=frozenset(
            _safe_names(_passed(job, ranker.failed_tests)) if job.lists_passed else ()
        ),
        finished_files=frozenset(_safe_names(job.listings.finished_files)),
        listed_by=job.listings.whole if job.lists_passed and not is_cut else (),
        programs=tuple(safe(name, MAX_TITLE) for name in finished),
        test_commands=sum(not (p.outer_test or p.first_iteration) for p in job.listings.processes),
        seed=next((seed for seed in seeds if seed is not None), job.seed),
        failed_step=_optional(step, MAX_TITLE),
        commit=job.commit,
        merge=job.merge if merged else None,
        environment=job.environment.result(),
        tools=tuple(job.tools),
        possible_tools=_possible_tools(job, findings.values()),
        did_work=any(step.did_work for step in job.steps) or any(map(_is_work, causes)),
        ends_early=ends_early,
        tests_left_unrun=left_tests_unrun(job, ranker, ends_early=ends_early),
        partial=bool(job.notes),
        read_in_part=job.read_in_part,
        notes=tuple(job.notes),
    )


def _possible_tools(job: ParsedJob, findings: Iterable[Finding]) -> tuple[str, ...]:
    """Take a clean run that names no tool to be of one that reports elsewhere in the log.

    That cannot be racecheck, whose summary is its own.
    """
    has_reported = any(
        each.role is Role.CAUSE and each.tool in GPU_TOOLS and each.tool != "racecheck"
        for each in findings
    )
    return () if has_reported else tuple(job.possible_tools)


def parts_of_cause(cause: Cause, test: TestExecution | None) -> Parts:
    """Give the parts of the fingerprint that a cause has if this test is the first to show it."""
    return parts_of(_as_a_cause(cause.match), test.name if test else None)


def _as_a_cause(match: ErrorMatch) -> ErrorMatch:
    if match.kind is Kind.GPU_FATAL and ("error", "Assert") in match.identity:
        return replace(match, kind=Kind.DEVICE_ASSERT, title="Device assert")  # Its text is lost.
    return match


def _finding(cause: Cause, role: Role, programs: Iterable[str] = ()) -> Finding:
    match, test = cause.match, cause.test
    test_name = test.name if test else None
    is_cause = role is Role.CAUSE
    fatal = match.kind is Kind.GPU_FATAL
    match = _as_a_cause(match) if is_cause else match
    parts = parts_of(match, test_name if is_cause or cause.failed else None)
    if not is_cause:
        parts = (*parts, ("role", role.value))
    again = reproduce(cause, match) if is_cause else Reproduction()
    advice = match.advice or (_ADVICE.get(match.kind) if is_cause else None)
    others = {each.name for each in cause.failed} - {test_name}
    asynchronous = is_cause and fatal and test and not test.worker
    return Finding(
        role=role,
        kind=match.kind,
        fingerprint=fingerprint(parts),
        parts=parts,
        outer_parts=tuple(dict.fromkeys(_outer_parts(cause, match))),
        vague=is_vague(parts),
        title=safe(folded(demangled(redact(match.title))), MAX_TITLE),
        function=_optional(match.function, MAX_NAME),
        scope=()
        if match.file
        else tuple(safe(name, MAX_NAME) for name in match.scope[:MAX_SCOPES]),
        file=_path(match.file) if match.file else None,
        line=match.line,
        test=_optional(test_name, MAX_NAME),
        error=_optional(match.error, MAX_TITLE),
        count=cause.count,
        log_line=cause.line or None,
        excerpt=_excerpt(match.excerpt) if match.excerpt else None,
        advice=_optional(advice, MAX_ADVICE),
        reproduce=again.command,
        reproduce_note=again.note,
        invocation=again.invocation,
        programs=tuple(safe(name, MAX_TITLE) for name in programs),
        sites=tuple(sorted({Site(_path(site.file), site.line) for site in cause.sites})),
        tool=match.tool,
        library=_optional(match.library, MAX_TITLE),
        suspect=_optional(test.previous, MAX_NAME) if test and asynchronous else None,
        victims=len({each.name for each in cause.victims}),
        other_tests=len(others) + cause.passing_tests,
        failed_tests=tuple(sorted(set(_safe_names(_failed_by(cause) if is_cause else [])))),
        runner=test.runner.name if test and test_name else None,
        passed_on_retry=bool(cause.failed) and all(each.passed_in for each in cause.failed),
        order_dependent=any(each.passed_in_other_order for each in cause.failed),
    )


def _failed_by(cause: Cause) -> list[str]:
    """Name a cause's failed tests. An error outside any test can end the one that was running."""
    tests = cause.failed or [test for test in [cause.test] if test and test.outcome]
    return [test.name for test in tests]


def _outer_parts(cause: Cause, match: ErrorMatch) -> Iterator[Parts]:
    """Yield what a less exact reading gives, for each test that the cause failed."""
    first = cause.test
    for each in _outer_errors(match, first):
        yield parts_of(each, first.name if first else None)
    if first and first.verdict and (program := first.process.outer_test):
        yield parts_of(match, program.name)
    by_name = {without_parameters(test.name): test for test in cause.failed if test is not first}
    for test in islice(by_name.values(), MAX_MERGED):
        own = test.failure if test.failure and test.failure.outer else replace(match, outer=None)
        yield from (parts_of(each, test.name) for each in _outer_errors(own, test))


def _outer_errors(match: ErrorMatch, test: TestExecution | None) -> Iterator[ErrorMatch]:
    if test and test.verdict and test.verdict is not match:
        yield test.verdict
    if test and test.failure and test.failure.child_failed and test.failure.key != match.key:
        yield test.failure
    while match.outer:
        yield (match := match.outer)


def _others(errors: Iterable[LoggedError], role: Role) -> list[Finding]:
    merged: dict[str, Cause] = {}
    for seen in errors:
        fresh = Cause(seen.match, seen.first, seen.process, seen.test)
        merged.setdefault(seen.match.key, fresh).count += seen.count
    commonest = sorted(merged.values(), key=lambda each: -each.count)[:MAX_OTHERS]
    return [_finding(each, role) for each in commonest]


def _failed_tests(failed_tests: list[TestExecution], causes: list[Cause]) -> tuple[FailedTest, ...]:
    """List each failed test once. It is flaky, or a victim, only if it was so every time."""
    victims = {test for cause in causes for test in cause.victims}
    by_name: dict[str, list[TestExecution]] = {}
    for test in failed_tests:
        by_name.setdefault(safe(test.name, MAX_NAME), []).append(test)
    return tuple(
        FailedTest(
            name,
            TestOutcome.FLAKY
            if all(test.passed_in for test in runs)
            else runs[-1].outcome or TestOutcome.FAILED,
            victim=all(test in victims for test in runs),
        )
        for name, runs in by_name.items()
    )


def _passed(job: ParsedJob, failed_tests: list[TestExecution]) -> list[str]:
    """List the tests that passed, but for those that also failed under other settings."""
    failing = {test.name for test in failed_tests if not test.passed_in}
    return [name for name in job.passed if name not in failing] if failing else list(job.passed)


def _safe_names(names: list[str]) -> Iterator[str]:
    """Redact test names. Few hold a secret, so a whole batch is searched at once for speed."""
    for start in range(0, len(names), NAMES_PER_SEARCH):
        batch = names[start : start + NAMES_PER_SEARCH]
        joined = "\n".join(batch)
        clean = max(map(len, batch)) <= MAX_NAME and safe(joined, len(joined)) == joined
        yield from batch if clean else (safe(name, MAX_NAME) for name in batch)


def _is_work(cause: Cause) -> bool:
    return cause.match.kind not in (Kind.UNKNOWN, Kind.INFRASTRUCTURE, Kind.CHECK, Kind.TIMEOUT)


def _optional(text: str | None, limit: int) -> str | None:
    return safe(text, limit) if text else None


def _path(path: str) -> str:
    """Normalise a path, and make it relative to the repository if it is in GitHub's workspace."""
    path = posixpath.normpath(redact(path).replace("\\", "/"))
    workspace = _WORKSPACE.search(path)
    return safe(path[workspace.end() :] if workspace else path, MAX_NAME)


def _excerpt(text: str) -> str:
    lines = redact(text).split("\n")[:MAX_EXCERPT_LINES]
    return "\n".join(safe(folded(demangled(line)), MAX_EXCERPT_WIDTH) for line in lines).rstrip()
