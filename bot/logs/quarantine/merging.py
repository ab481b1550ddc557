"""Reads each section of a log that holds retries of `warpwatch run`, and joins the readings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bot.logs.failures import NOT_RUN
from bot.logs.findings import build_reading
from bot.logs.job import ParsedJob
from bot.logs.joining import passed_in_any, union, widened, with_coverage_of
from bot.logs.parsing import parse_into
from bot.logs.quarantine.commands import parse_command, rank_command
from bot.logs.quarantine.sections import MAX_SECTIONS, Sections, Summary
from bot.logs.records import Step
from bot.logs.runners.pytest import section_names
from bot.logs.signatures.custom import CustomSignatures
from bot.models.findings import FailedTest, Finding, Kind, Reading, Role, TestOutcome


@dataclass(frozen=True)
class Retried:
    """A log up to the end of one `warpwatch run`."""

    reading: Reading
    status: int | None
    """This is None if the log ends first."""


def read_runs(
    job: ParsedJob, sections: Sections, custom: CustomSignatures
) -> tuple[list[Retried], ParsedJob]:
    """Read on from a failed command. Also return the part of the log below the last summary."""
    runs = []
    while sections.stopped_at:
        first = build_reading(job, failed=True, ends_early=False)
        summary, retries, line = Summary(), [], job.step.last + 1
        while (command := sections.next_retry(summary)) is not None:
            line += sections.skipped
            retry = parse_command(command, sections.retry(), custom, after=job, first_line=line)
            line = retry.step.last + 1
            status = retry.step.exit_code or 0 if sections.stopped_at is None else sections.status
            retries.append(rank_command(retry, status or int(retry.cancelled))[0])
        reading = _with_retries(first, retries, summary)
        is_listed = job.lists_passed
        runs.append(
            Retried(reading if is_listed else replace(reading, passed=frozenset()), summary.status)
        )
        job = _continued(job, line + sections.skipped, summary.status)
        job = parse_into(job, sections.until_retries(), custom)
    if sections.is_full:
        job.mark_unread(f"Only {MAX_SECTIONS:,} sections of `warpwatch run` were read apart.")
    return runs, job


def _continued(above: ParsedJob, line: int, status: int | None) -> ParsedJob:
    """Begin the part of a log that follows a summary, in the same step."""
    job, step = ParsedJob(lists_passed=above.lists_passed), above.step
    job.began, job.empty, job.passed_on = above.began, False, status
    job.secrets, job.environment = above.secrets, above.environment
    job.commit, job.merge, job.merged_as = above.commit, above.merge, above.merged_as
    job.step = Step(step.name, step.script, first=line, body=line, did_work=step.did_work)
    job.step.hidden_gpus, job.step.sends_sigkill = step.hidden_gpus, step.sends_sigkill
    job.steps, job.echoes = [job.step], above.echoes.continued()
    return job


def _with_retries(first: Reading, retries: Sequence[Reading], summary: Summary) -> Reading:
    """Add to a failed command's reading what its retries showed, and what was forgiven."""
    forgiven = summary.forgiven if summary.status is not None else {}
    first = _without_held_back(first, retries) if summary.all_ran else first
    findings = [
        replace(each, forgiven=True, passed_on_retry=forgiven[each.fingerprint])
        if each.role is Role.CAUSE and each.fingerprint in forgiven
        else each
        for each in _distinct([*first.findings, *(c for each in retries for c in each.causes)])
    ]
    every = (first, *retries)
    causes = [each for each in findings if each.role is Role.CAUSE]
    standing = {name for each in causes if not each.passed_on_retry for name in each.failed_tests}
    tests = _distinct_tests(test for each in every for test in each.tests)
    passed = passed_in_any(retries)
    passed |= section_names(passed) & tests.keys()
    passed |= {name for each in causes if each.passed_on_retry for name in each.failed_tests}
    passed = (passed | (first.passed - tests.keys())) - standing
    # A failure that the summary does not name may be of an earlier command in the same step.
    is_its_own = {each.fingerprint for each in first.causes} <= {*forgiven, *summary.standing}
    all_ran = summary.all_ran and summary.status is not None and is_its_own
    counted = every if all_ran else [first]
    is_unsure = summary.in_doubt or summary.status is None
    return replace(
        first,
        findings=tuple(findings),
        tests=tuple(
            replace(test, outcome=TestOutcome.FLAKY) if name in passed and not test.victim else test
            for name, test in tests.items()
        ),
        passed=passed | (first.passed & _flaky(first)),
        programs=union(each.programs for each in counted),
        # A retry repeats commands, but that of a whole script may get further than its first run.
        test_commands=max(each.test_commands for each in counted),
        ends_early=summary.status is None,
        tests_left_unrun=is_unsure or (not all_ran and any(e.tests_left_unrun for e in every)),
        partial=any(each.partial for each in every),
        read_in_part=any(each.read_in_part for each in every),
        notes=union(each.notes for each in every),
    )


def _without_held_back(first: Reading, retries: Sequence[Reading]) -> Reading:
    """Drop the complaint that CTest could not start some tests, once they have all passed."""
    passed = passed_in_any(retries)
    kept = (
        each
        for each in first.findings
        if NOT_RUN not in each.parts or not passed.issuperset(each.failed_tests)
    )
    return replace(first, findings=tuple(kept))


def merged(runs: Sequence[Retried], rest: Reading, *, failed: bool | None) -> Reading:
    """Join what came before each summary to the rest of the log."""
    if failed is None:
        failed = bool(rest.causes) or any(run.status != 0 for run in runs)
    parts = [run.reading if failed else _in_a_green_job(run.reading) for run in runs]
    standing = [each for each in parts if any(not cause.forgiven for cause in each.causes)]
    if standing and runs[-1].status != 0:
        # The rest shows only the status that `warpwatch run` passed on.
        known = tuple(each for each in rest.findings if each.kind is not Kind.UNKNOWN)
        has_own = any(each.role is Role.CAUSE for each in known)
        is_unrun = rest.tests_left_unrun and (has_own or rest.ends_early)
        rest = replace(rest, findings=known, tests_left_unrun=is_unrun)
    every = (*parts, rest)
    findings = _distinct(finding for each in every for finding in each.findings)
    tests = _distinct_tests(test for each in every for test in each.tests)
    failing = {test.name for each in every for test in each.tests if test.name not in each.passed}
    testing = [e for e in every if e.passed or e.tests or e.finished_files or e.programs] or [rest]
    seeds = (each.seed for each in (*standing, *every))
    return replace(
        with_coverage_of(rest, every),
        findings=tuple(sorted(findings, key=lambda f: (list(Role).index(f.role), f.forgiven))),
        tests=tuple(tests.values()),
        passed=passed_in_any(every) - failing,
        listed_by=tuple(n for n in testing[0].listed_by if all(n in e.listed_by for e in testing)),
        test_commands=sum(each.test_commands for each in every),
        seed=next((seed for seed in seeds if seed is not None), None),
        failed_step=standing[0].failed_step if standing and failed else rest.failed_step,
        tools=union(each.tools for each in every),
        possible_tools=union(each.possible_tools for each in every),
        did_work=any(each.did_work for each in every),
    )


def _in_a_green_job(reading: Reading) -> Reading:
    """Keep what was forgiven, and what counts in any green job: a defect or a flake."""
    findings = tuple(
        each
        for each in reading.findings
        if each.role is not Role.CAUSE
        or each.forgiven
        or each.kind.is_defect
        or each.passed_on_retry
    )
    return replace(reading, findings=findings)


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    """Keep the first finding of each fingerprint, with the tests that the later ones failed."""
    first: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda each: each.role is not Role.CAUSE):
        known = first.setdefault(finding.fingerprint, finding)
        if known is not finding and known.role is finding.role:
            first[finding.fingerprint] = widened(known, [finding])
    return list(first.values())


def _distinct_tests(tests: Iterable[FailedTest]) -> dict[str, FailedTest]:
    """List each test once. It is a victim, or flaky, only if it was so every time."""
    by_name: dict[str, FailedTest] = {}
    for test in tests:
        known = by_name.setdefault(test.name, test)
        if (known.victim or known.outcome is TestOutcome.FLAKY) and not test.victim:
            by_name[test.name] = test
    return by_name


def _flaky(reading: Reading) -> set[str]:
    return {test.name for test in reading.tests if test.outcome is TestOutcome.FLAKY}
