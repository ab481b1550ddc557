"""Which attempt gives each job's current status on a commit, and which jobs must pass."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from bot.config import SUMMARY_JOBS, Config
from bot.models.facts import JobAttempt, LogState
from bot.models.findings import Kind
from bot.models.patterns import matches_any
from bot.models.runs import PASSED_OR_FAILED, RED, Outcome

_GATE = re.compile(r"(?<![a-z])(?:gate|ci)$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class JobStatus:
    """How one job stands on a commit."""

    job: JobAttempt
    """The job's latest attempt with a result, if it has one, so causes stay during a rerun."""
    running: bool
    bystander: bool
    is_gate: bool

    @property
    def failed(self) -> bool:
        return self.job.outcome is Outcome.FAILED and not self.job.in_progress

    @property
    def fails_the_run(self) -> bool:
        return self.failed and not self.bystander


def has_ended(run: Outcome, jobs: Iterable[JobAttempt]) -> bool:
    """Say whether a run has ended and all the logs that we want of it are read."""
    return run is not Outcome.PENDING and not any(job.in_progress for job in jobs)


def job_statuses(attempts: Iterable[JobAttempt], config: Config) -> list[JobStatus]:
    """Return the status of each job of a workflow that ran or is running, unless it is ignored."""
    by_name = defaultdict(list)
    for attempt in attempts:
        if attempt.outcome is not Outcome.SKIPPED:
            by_name[attempt.name].append(attempt)
    latest = [(job, _is_running(jobs)) for jobs in by_name.values() for job in _latest_result(jobs)]
    red = [job for job, _ in latest if job.outcome in RED]
    gates = {job.id for job in red if _is_gate(job, red, config)}
    another_is_to_blame = any(job.id not in gates for job in red)
    return [
        JobStatus(
            job=job,
            running=running,
            bystander=job.outcome is Outcome.CANCELLED
            or job.soft_failed
            or job.tolerated
            or config.is_optional(job.name)
            or (job.id in gates and another_is_to_blame),
            is_gate=job.id in gates,
        )
        for job, running in sorted(latest, key=lambda pair: (pair[0].name, pair[0].url))
        if not config.ignores(job.name)
    ]


def shown_to_be_tolerated(
    run: Outcome, current: Sequence[JobStatus], config: Config
) -> dict[str, bool]:
    """Say, for each failed job about which this run proves it, whether the run tolerates it."""
    jobs = [each.job for each in current]
    failed = [each.job for each in current if each.job.outcome is Outcome.FAILED]
    if run is Outcome.PASSED:
        return {job.name: True for job in failed}
    gates = [job for job in jobs if _is_a_gate_that_passed(job, jobs, config)]
    if any(each.is_gate and each.failed for each in current):
        gates = []
    shown = {job.name: True for job in failed if any(_sums_up(g, job, jobs) for g in gates)}
    suspects = _suspects(current)
    if run is Outcome.FAILED and len(suspects) == 1:
        shown.setdefault(suspects[0].name, False)
    return shown


def tolerated_jobs(
    run: Outcome, current: Sequence[JobStatus], config: Config, *, learned: Collection[str]
) -> set[int]:
    """Return the failed jobs that need not pass. `learned` are those that a branch tolerates."""
    shown = shown_to_be_tolerated(run, current, config)
    failed = [each.job for each in current if each.job.outcome is Outcome.FAILED]
    suspects = {job.name for job in _suspects(current)}
    if run is Outcome.FAILED and suspects <= set(learned):  # One of them must have failed the run.
        learned = ()
    return {job.id for job in failed if shown.get(job.name, job.name in learned)}


def plainly_did_no_work(job: JobAttempt) -> bool:
    """Say whether a job's whole log shows no build, test or GPU work, as in a label check."""
    whole = job.log is LogState.READ and not (job.summary.ends_early or job.summary.partial)
    return whole and not job.summary.did_work


def _suspects(current: Iterable[JobStatus]) -> list[JobAttempt]:
    """Return the jobs that could have turned their run red."""
    return [each.job for each in current if each.job.outcome in RED and not each.is_gate]


def _is_gate(job: JobAttempt, red: Sequence[JobAttempt], config: Config) -> bool:
    """Say whether a job only reports the results of others."""
    if _is_named_gate(job, config):
        return True
    if not (plainly_did_no_work(job) and _has_no_known_cause(job)):
        return False
    return any(other.at <= job.started_at and other.at < job.at for other in red)


def _is_named_gate(job: JobAttempt, config: Config) -> bool:
    if not config.is_gate(job.name):
        return False
    # The default globs also match real jobs, such as `tests-aggregate`.
    plain = _has_no_known_cause(job) and not job.summary.did_work
    return config.names_its_gates or (plain and (job.outcome in RED or plainly_did_no_work(job)))


def _is_a_gate_that_passed(job: JobAttempt, jobs: Sequence[JobAttempt], config: Config) -> bool:
    """Say whether a job that passed is surely a gate.

    Its log is seldom read, so a name such as `gpu-gate` is not enough to show that.
    """
    if job.outcome is not Outcome.PASSED or not _is_named_gate(job, config):
        return False
    if config.names_its_gates or matches_any(job.name, SUMMARY_JOBS):
        return True
    is_last = all(other.at <= job.at for other in jobs)
    return is_last and _GATE.search(job.name) is not None


def _sums_up(gate: JobAttempt, failed: JobAttempt, jobs: Sequence[JobAttempt]) -> bool:
    """Say whether a gate came at the end of its run, unlike one that lets the run begin."""
    passed = [job for job in jobs if job.outcome is Outcome.PASSED and job is not gate]
    earlier = sum(job.at <= gate.started_at for job in passed)
    came_late = failed.started_at < gate.started_at and earlier > len(passed) / 2
    return gate.attempt >= failed.attempt and (failed.at <= gate.started_at or came_late)


def _has_no_known_cause(job: JobAttempt) -> bool:
    return all(cause.kind is Kind.UNKNOWN for cause in job.causes.values())


def _latest_result(attempts: Sequence[JobAttempt]) -> list[JobAttempt]:
    """Return the latest attempt with a result. There are several if jobs share a name."""
    decided = [
        each for each in attempts if each.outcome in PASSED_OR_FAILED and not each.in_progress
    ]
    last = max(each.order for each in decided or attempts)
    return [each for each in attempts if each.order == last]


def _is_running(attempts: Sequence[JobAttempt]) -> bool:
    last = max(each.order for each in attempts)
    return any(each.in_progress for each in attempts if each.order == last)
