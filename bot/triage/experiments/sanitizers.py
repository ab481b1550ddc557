"""What the log of a `sanitize` run shows."""

from collections.abc import Sequence

from bot.models.experiments import ExperimentResult
from bot.models.findings import GPU_TOOLS, Finding, Kind, Reading
from bot.models.runs import Outcome, Run
from bot.triage.experiments.results import MAX_FINDINGS, why_stopped


def conclude(run: Run, readings: Sequence[Reading]) -> ExperimentResult:
    """Sum up a run. It is clean only if it passed and every tool's result is in its log."""
    causes = [cause for reading in readings for cause in reading.causes]
    # Once memcheck has named a bad access, the other tools only see the error that it leads to.
    faults = [cause for cause in causes if cause.kind.from_sanitizer] or [
        cause for cause in causes if cause.kind.is_defect or cause.kind is Kind.TEST_FAILURE
    ]
    if faults:
        return ExperimentResult(findings=tuple(faults[:MAX_FINDINGS]))
    return ExperimentResult(problem=why_stopped(run, causes) or _why_unchecked(run, readings))


def is_more_exact(found: Finding, bug: Finding) -> bool:
    """Say whether a sanitizer's finding explains a plainer failure of the same test."""
    same_test = bug.test is not None and found.test in (bug.test, *bug.failed_tests)
    is_a_fault = found.kind.from_sanitizer and found.kind not in (Kind.LEAK, Kind.API_ERROR)
    return same_test and is_a_fault and not bug.kind.from_sanitizer


def _why_unchecked(run: Run, readings: Sequence[Reading]) -> str | None:
    ran = {tool for reading in readings for tool in reading.tools}
    if not ran:
        return (
            "No tool checked it. Give the test's whole name, with no wildcards, "
            "and see the run's log."
        )
    if missing := [tool for tool in GPU_TOOLS if tool not in ran]:
        return f"Its log shows no result from {', '.join(missing)}."
    if run.outcome is not Outcome.PASSED or any(reading.partial for reading in readings):
        return "A tool did not finish its check; see the run's log."
    return None
