"""Whether a failure kept some of a run's work from being done, so that the change went untested."""

from collections.abc import Iterator, Set

from bot.config import Config
from bot.models.checks import CheckedWorkflow, CleanRuns
from bot.models.digests import file_of
from bot.models.facts import JobAttempt, LogState
from bot.models.findings import Finding, Kind
from bot.models.runs import RED, Outcome
from bot.models.text import Code, Text, from_log, some_of
from bot.triage.checks.waiting import MAX_NAMED
from bot.triage.families import without_shard
from bot.triage.passes import failed_tests

SHARD_SHARE = 0.5  # Tests move between shards, so a shard counts only if it ran far fewer.

_ENDS_ITS_PROCESS = {
    Kind.CRASH: "a crash",
    Kind.TIMEOUT: "a timeout",
    Kind.GPU_FATAL: "a sticky error",
    Kind.DEVICE_ASSERT: "a sticky error",
}


def why_cut_short(job: JobAttempt, clean: CleanRuns | None) -> Text:
    """Return a clause that says what a failed job left undone, or nothing if it ran through."""
    log = job.summary
    if how := next(filter(None, map(_how_it_stops_a_job, job.causes.values())), None):
        return (f"{how} cut it short",)
    if job.log is not LogState.READ or log.ends_early or log.read_in_part or log.partial:
        return ("its log does not show all that happened",)
    if log.tests_left_unrun:
        return ("some of its tests may not have run",)
    if clean is None:
        return ()
    usual = clean.skipped_steps.get(job.name, ())
    if steps := [Code(step) for step in job.steps.skipped if step not in usual]:
        return ("it skipped ", *some_of(steps, most=MAX_NAMED))
    last = clean.last_pass.get(job.name)
    return _lacks(job, last) if last else ()


def unexplained_steps(job: JobAttempt, clean: CleanRuns | None) -> list[str]:
    """Return the steps that may hide an unknown cause behind a known one in another step."""
    if clean is None or len(job.steps.failed) < 2:
        return []
    return [step for step in job.steps.failed if step not in clean.failed_steps.get(job.name, ())]


def jobs_not_run(workflow: CheckedWorkflow, config: Config) -> list[str]:
    """Return the jobs that a failed run skipped or lacks, and that its clean runs do not."""
    if (clean := workflow.clean) is None:
        return []
    ran = {job.name for job in workflow.jobs if job.outcome is not Outcome.SKIPPED}
    failed_at = min((job.at for job in workflow.jobs if job.outcome in RED), default=None)
    # A path filter skips its job before anything has failed.
    skipped = {
        job.name
        for job in workflow.jobs
        if not (job.name in clean.ever_skipped and failed_at and job.at < failed_at)
    } - clean.skipped_jobs
    return sorted(
        name
        for name in (skipped | clean.jobs) - ran
        if config.requires(name) and not _is_a_gate(name, config)
        # A skipped matrix is listed under its bare name, and a later attempt may have run it.
        if name in clean.jobs or not any(is_of_matrix(each, name) for each in ran)
    )


def _is_a_gate(name: str, config: Config) -> bool:
    """Say whether the config file itself names a job as a gate.

    The default globs also match real jobs, and a skipped job has no log to tell which it is.
    """
    return config.names_its_gates and config.is_gate(name)


def is_of_matrix(job: str, matrix: str) -> bool:
    """Say whether a job is one of a matrix that GitHub listed under its bare name."""
    stem = matrix.partition("${{")[0].rstrip(" (/")
    return bool(stem) and job.startswith((f"{stem} (", f"{stem} / "))


def _how_it_stops_a_job(cause: Finding) -> str | None:
    if cause.kind.is_build:
        return "a build error"
    if cause.forgiven:  # `warpwatch run` has run what it kept from running.
        return None
    return "a sticky error" if cause.victims else _ENDS_ITS_PROCESS.get(cause.kind)


def _lacks(job: JobAttempt, last: JobAttempt) -> Text:
    """Say what the job's last pass ran and this attempt did not, as a script that stops does."""
    if last.log is not LogState.READ:
        return ("the log of its last pass cannot be read, to compare what they ran",)
    failed = {test for cause in job.causes.values() for test in failed_tests(cause)}
    here, there = job.passed.names | failed, last.passed.names
    share = SHARD_SHARE if without_shard(job.name) != job.name.lower() else 1
    lacking = set(last.summary.programs) - set(job.summary.programs)
    if not lacking and len(here) < len(there) * share:
        lacking = set(_suites(there)) - set(_suites(here))
    if not lacking:
        ours, theirs = job.summary.test_commands, last.summary.test_commands
        fewer = f"it ran {ours} of the {theirs} test commands of its last pass"
        return (fewer,) if ours < theirs * share else ()
    if private_to := job.private_to or last.private_to:
        return ("it lacks ", from_log(min(lacking), private_to), ", which its last pass ran")
    names = some_of([Code(each) for each in sorted(lacking)], most=MAX_NAMED)
    return ("it lacks ", *names, ", which its last pass ran")


def _suites(tests: Set[str]) -> Iterator[str]:
    """Yield each test's file or suite. A test that has neither stands for itself."""
    for test in tests:
        is_in_a_file = "::" in test or test.endswith(".py")
        yield file_of(test) if is_in_a_file else test.rpartition(".")[0] or test
