"""Decides whether a rerun is worth the GPU time, for each attempt of a run."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.config import Config
from bot.models.decisions import Choice, Decision
from bot.models.facts import JobAttempt, LogState
from bot.models.findings import Kind
from bot.models.privacy import any_private_to
from bot.models.record import Advice
from bot.models.text import Code, Piece, Text, counted, from_log
from bot.models.verdicts import Assessment, NextStep, Verdict
from bot.triage.holds import DRAFT
from bot.triage.privacy.findings import public_finding

# Stored decisions have these words, by which `once_overtaken` knows them.
_IS_FAILING = " is failing; the rerun waits until a job passes there"


@dataclass(frozen=True, kw_only=True)
class FailedCause:
    """A cause in the attempt's failed jobs, bystanders aside."""

    assessment: Assessment
    jobs: tuple[JobAttempt, ...]
    has_open_issue: bool = False
    probed: bool = False
    """A rerun on a tracked branch has already probed this cause."""

    @property
    def verdict(self) -> Verdict:
        return self.assessment.judgement.verdict


@dataclass(frozen=True, kw_only=True)
class RerunFacts:
    causes: tuple[FailedCause, ...]
    on_pull: bool = True
    first: bool = True
    cancelled: bool = False
    outdated: str | None = None
    """The reason, if any, why the attempt's result no longer matters."""
    held: Text = ()
    """The reason, if any, why its pull request gets no automatic rerun for now."""
    sick_pool: str | None = None
    only_job: str | None = None
    """The one job to rerun, since the other failed jobs need not pass. `causes` are its own."""
    reruns_of_commit: int = 0
    reruns_today: int = 0


def decide_rerun(attempt: RerunFacts, config: Config) -> Decision:
    advice, reason = advise(attempt, config)
    choices = {Advice.RERUN: Choice.MADE, Advice.WAIT: Choice.WAITING}
    return Decision(choices.get(advice, Choice.WITHHELD), reason)


def advise(attempt: RerunFacts, config: Config) -> tuple[Advice, Text]:
    for advice, rule in OBSTACLES:
        if reason := rule(attempt, config):
            return advice, reason
    why = _why_it_may_help(attempt)
    if attempt.only_job:
        why = (Code(attempt.only_job), " alone, as no other failed job must pass. There, ", *why)
    return Advice.RERUN, why


def once_overtaken(reason: Text) -> Text:
    """Reword the reason for a wait that has ended without our rerun, so that it stays true."""
    past: dict[Piece, Piece] = {
        _IS_FAILING: " was failing",
        DRAFT[0]: "the pull request was a draft",
    }
    return tuple(past.get(piece, piece) for piece in reason)


def probed_causes(attempt: RerunFacts) -> list[FailedCause]:
    """Return the causes that a rerun would probe, as opposed to those expected to pass."""
    expected_to_pass = (Verdict.INFRASTRUCTURE, Verdict.FLAKY)
    return [cause for cause in attempt.causes if cause.verdict not in expected_to_pass]


def _pointless(attempt: RerunFacts, config: Config) -> Text:
    if attempt.outdated:
        return (attempt.outdated,)
    if attempt.cancelled:
        return ("the run was cancelled",)
    if not attempt.causes:
        return ("only jobs that need not pass failed",)
    return ()


def _read_in_part(attempt: RerunFacts, config: Config) -> Text:
    for job in (job for cause in attempt.causes for job in cause.jobs):
        if job.summary.read_in_part:
            return ("part of the output of ", Code(job.name), " went unread, and may hold a fault")
    return ()


def _would_fail_again(attempt: RerunFacts, config: Config) -> Text:
    for cause in probed_causes(attempt):
        if not (attempt.first and config.rerun.probe and _worth_a_probe(cause, attempt)):
            return _why_it_blocks_a_rerun(cause)
    return ()


def _turned_off(attempt: RerunFacts, config: Config) -> Text:
    return () if config.rerun.auto else (Code("rerun.auto"), " is off")


def _over_budget(attempt: RerunFacts, config: Config) -> Text:
    budget = config.rerun
    jobs = {
        job.id
        for cause in attempt.causes
        if not (cause.verdict is Verdict.INFRASTRUCTURE or cause.assessment.finding.kind.is_machine)
        for job in cause.jobs
    }
    if len(jobs) > budget.max_failed_jobs:
        return (f"{counted(len(jobs), 'job')} failed, more than ", Code("rerun.max_failed_jobs"))
    if attempt.reruns_of_commit >= budget.per_commit:
        return (f"this commit has used its {counted(budget.per_commit, 'automatic rerun')}",)
    if attempt.reruns_today >= budget.per_day:
        return (f"the day's budget of {counted(budget.per_day, 'rerun')} is spent",)
    return ()


def _held(attempt: RerunFacts, config: Config) -> Text:
    return attempt.held


def _would_hide_a_bug(attempt: RerunFacts, config: Config) -> Text:
    for cause in attempt.causes:
        flaky_defect = cause.verdict is Verdict.FLAKY and cause.assessment.finding.kind.is_defect
        if flaky_defect and not cause.has_open_issue:
            return ("no open issue tracks ", _name(cause), ", so a rerun would hide a bug")
    return ()


def _pool_is_sick(attempt: RerunFacts, config: Config) -> Text:
    if attempt.sick_pool is None:
        return ()
    return (
        "pool ",
        from_log(attempt.sick_pool, any_private_to(j for c in attempt.causes for j in c.jobs)),
        _IS_FAILING,
    )


OBSTACLES: tuple[tuple[Advice, Callable[[RerunFacts, Config], Text]], ...] = (
    (Advice.MOOT, _pointless),
    (Advice.HELD, _read_in_part),
    (Advice.AGAINST, _would_fail_again),
    (Advice.HELD, _turned_off),
    (Advice.HELD, _over_budget),
    (Advice.HELD, _held),
    (Advice.WAIT, _would_hide_a_bug),
    (Advice.WAIT, _pool_is_sick),
)


def _worth_a_probe(cause: FailedCause, attempt: RerunFacts) -> bool:
    assessment = cause.assessment
    verdict, kind = cause.verdict, assessment.finding.kind
    if verdict is Verdict.UNKNOWN:
        return all(map(_log_is_lost, cause.jobs))
    if kind.is_build or kind is Kind.CHECK or verdict not in (Verdict.NEW, Verdict.WIDESPREAD):
        return False
    if not attempt.on_pull:
        return assessment.failures == 1 and not cause.probed
    if assessment.judgement.next_step not in (NextStep.LOOK, NextStep.RERUN):
        return False
    # A pass would hide a defect, unless an issue tracks it and it is probably not this change's.
    is_tracked = verdict is Verdict.WIDESPREAD and cause.has_open_issue and not assessment.steady
    would_hide_it = kind.is_defect and not is_tracked
    may_be_a_flake = assessment.failures == 1 and assessment.seen_elsewhere and not would_hide_it
    return may_be_a_flake or (assessment.only_documentation and verdict is Verdict.NEW)


def _log_is_lost(job: JobAttempt) -> bool:
    return job.log is LogState.MISSING or (job.log is LogState.READ and job.summary.ends_early)


def _why_it_blocks_a_rerun(cause: FailedCause) -> Text:
    match cause.verdict:
        case Verdict.UNKNOWN:
            return ("nothing shows why ", Code(cause.jobs[0].name), " failed")
        case Verdict.INTERMITTENT:
            return ("a rerun would hide ", _name(cause), ", which this change may have brought")
        case _:  # This stays true if news of the base moves the blame.
            return (_name(cause), " would probably fail again")


def _why_it_may_help(attempt: RerunFacts) -> Text:
    if probes := probed_causes(attempt):
        if probes[0].verdict is Verdict.UNKNOWN:
            return (Code(probes[0].jobs[0].name), " left no whole log, so it gets one more try")
        return ("once, to learn whether ", _name(probes[0]), " is flaky")
    verdicts = {cause.verdict for cause in attempt.causes}
    if verdicts == {Verdict.INFRASTRUCTURE}:
        return ("only the machine or the network failed",)
    if verdicts == {Verdict.FLAKY}:
        return ("each failure is known to come and go",)
    return ("each failure is a machine fault or is known to come and go",)


def _name(cause: FailedCause) -> Piece:
    finding = cause.assessment.finding
    name = finding.function or finding.test or finding.title
    if finding.private_to is None:
        return Code(name)
    public = public_finding(finding)
    return from_log(name, finding.private_to, Code(public.function or public.test or public.title))
