"""What belongs in a pull request's comment, and whether it is worth creating."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from bot.models.comment import CommentEntry, JobCounts
from bot.models.findings import Kind
from bot.models.runs import Outcome
from bot.models.verdicts import Assessment, NextStep, Verdict
from bot.triage.job_status import JobStatus, plainly_did_no_work
from bot.triage.symptoms import specific_symptom


def jobs_by_cause(current: Iterable[JobStatus]) -> dict[str, list[JobStatus]]:
    """Group jobs by cause, leading causes first. A bystander gate counts only for its defects."""
    ranked = [
        (rank, fingerprint, each)
        for each in current
        for rank, (fingerprint, finding) in enumerate(each.job.causes.items())
        if not (each.is_gate and each.bystander and not finding.kind.is_defect)
    ]
    found: dict[str, list[JobStatus]] = {}
    # The first to fail stays first, so that later failures do not change the headline.
    for _, fingerprint, each in sorted(ranked, key=lambda row: (row[0], row[2].job.at)):
        found.setdefault(fingerprint, []).append(each)
    return found


def group_by_error(assessments: Iterable[Assessment]) -> list[list[str]]:
    """Group the fingerprints that one error has in different jobs, if their advice is the same."""
    groups = defaultdict(list)
    for each in assessments:
        error = specific_symptom(each.finding) or each.finding.fingerprint
        judgement = each.judgement
        groups[error, judgement.verdict, judgement.next_step].append(each.finding.fingerprint)
    return list(groups.values())


def job_counts(current: Iterable[JobStatus]) -> JobCounts:
    """Count the jobs by outcome. A job that is being rerun counts as failed until it ends."""
    counts = Counter(
        Outcome.PENDING if each.running and not each.failed else each.job.outcome
        for each in current
    )
    return JobCounts(
        passed=counts[Outcome.PASSED],
        failed=counts[Outcome.FAILED],
        cancelled=counts[Outcome.CANCELLED],
        running=counts[Outcome.PENDING],
    )


def outlasts_a_pass(assessment: Assessment) -> bool:
    """Say whether a cause is still shown after a pass: it flipped here, or depends on order."""
    return assessment.judgement.verdict is Verdict.INTERMITTENT or assessment.passed_in_other_order


def worth_showing(entries: Iterable[CommentEntry]) -> list[CommentEntry]:
    """Sort the entries to show. One that fails no job is kept only as a defect or a warning."""
    shown = [
        entry
        for entry in entries
        if entry.fails_jobs
        or entry.judgement.verdict is Verdict.INTERMITTENT
        or (entry.jobs and entry.finding.kind.is_defect)
        or (entry.finding.order_dependent and entry.judgement.verdict.blames)
    ]
    return sorted(shown, key=importance)


def worth_a_comment(entries: Sequence[CommentEntry], current: Iterable[JobStatus]) -> bool:
    lone_gates = {each.job.id for each in current if each.is_gate and not each.bystander}
    return any(_calls_for_a_comment(entry, lone_gates) for entry in entries)


def _calls_for_a_comment(entry: CommentEntry, lone_gates: set[int]) -> bool:
    kind, verdict = entry.finding.kind, entry.judgement.verdict
    if kind.is_defect and verdict.blames:
        return True
    if entry.bystander or kind is Kind.CHECK:
        return False
    if kind is Kind.UNKNOWN:
        return any(job.id in lone_gates or not plainly_did_no_work(job) for job in entry.jobs)
    return entry.fails_jobs or verdict is Verdict.INTERMITTENT


def importance(entry: CommentEntry) -> tuple[bool, int, bool, bool, bool]:
    kind, verdict = entry.finding.kind, entry.judgement.verdict
    aside = entry.bystander and not (kind.is_defect and verdict.blames)
    in_doubt = entry.judgement.next_step is not NextStep.FIX
    return aside, list(Verdict).index(verdict), kind is Kind.CHECK, in_doubt, not kind.is_defect
