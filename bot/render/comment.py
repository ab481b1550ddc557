"""The comment on a pull request. People read it in e-mail and on phones, so the advice is first."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from bot.logs.matches import UNKNOWN
from bot.models import checks
from bot.models.comment import CommentEntry, CommentView
from bot.models.decisions import Choice
from bot.models.experiments import ExperimentKind
from bot.models.findings import Finding
from bot.models.text import Code, Link, Text, commit, counted, listed
from bot.models.verdicts import NEVER_STARTED, NextStep, Verdict
from bot.render import experiments, markers, naming, templating

IN_FULL = 3
MAX_LINES = 40
MAX_MARKERS = 200
MAX_NOTES = 4
MAX_OTHER_TESTS = 3
MAX_STATUSES = 10


def render(view: CommentView) -> str:
    return templating.fitted(partial(_render, view), MAX_LINES)


def without_evidence(view: CommentView) -> str:
    """Render all that a person acts on. Fresher evidence for the same advice is worth no edit."""
    if view.explain:
        return render(view)
    entries = (entry.without_evidence() for entry in view.entries)
    return render(replace(view, entries=tuple(entries)))


def advice(view: CommentView) -> str:
    """Sum up what the comment tells its reader to do, whatever the number of jobs that say so."""
    verdicts = sorted({entry.judgement.verdict for entry in view.entries})
    return repr((headline(view), verdicts, view.reruns))


def shown_in_full(view: CommentView) -> list[CommentEntry]:
    """Choose the entries to show in full. An excused cause gets one line, except in `explain`."""
    return [
        entry
        for entry in view.entries
        if view.explain or (_is_pressing(entry) and not entry.judgement.verdict.excuses)
    ][:IN_FULL]


def headline(view: CommentView) -> Text:
    pressing = [entry for entry in view.entries if _is_pressing(entry)]
    rerunning = any(decision.choice is Choice.MADE for _, decision in view.reruns)
    blamed = next((entry for entry in pressing if entry.judgement.verdict.blames), None)
    failing = [entry for entry in pressing if entry.fails_jobs]
    if blamed and (blamed.fails_jobs or blamed.finding.kind.is_defect or not failing):
        return _what_to_do_about(blamed, view)
    if found := _what_experiments_found(view):
        return found
    if failing and rerunning:
        return ("Nothing to do yet: ", *_what_is_rerun(view), " being rerun.")
    if failing:
        return _what_else_to_do(view, failing)
    if view.awaiting_approval:
        return ("Wait for a maintainer to approve ", Code(view.awaiting_approval[0]), ".")
    if view.job_counts.running or view.runs_unfinished or not view.job_counts.total:
        return ("Nothing to fix so far.",)
    if view.statuses:
        return ("Check ", Code(view.statuses[0].context), ", which failed on another CI system.")
    if view.job_counts.cancelled:
        return ("No job failed, but some were cancelled.",)
    return ("Nothing to fix.",)


def _what_is_rerun(view: CommentView) -> Text:
    """Say what is being rerun, with its verb. That may be fewer jobs than have failed."""
    count, failed = view.jobs_being_rerun, view.job_counts.failed
    if not 0 < count < failed:
        return ("the failed job is" if failed == 1 else "the failed jobs are",)
    return (f"{count:,} of the {failed:,} failed jobs {'is' if count == 1 else 'are'}",)


def needs_its_author(view: CommentView) -> bool:
    """Say whether a failure that matters has no excuse, or an experiment has found a problem."""
    return (
        any(_is_pressing(entry) and not entry.judgement.verdict.excuses for entry in view.entries)
        or bool(_what_experiments_found(view))
        or bool(view.statuses)
    )


def summary(view: CommentView) -> Text:
    job_counts, sha = view.job_counts, commit(view.sha)
    if not job_counts.total:
        alone = view.runs_failed_alone
        return ("No job ran on ", sha, ".") if alone else ("No job has ended on ", sha, " yet.")
    if job_counts.passed == job_counts.total and not (
        view.runs_unfinished or view.runs_failed_alone
    ):
        passed = "The one job" if job_counts.total == 1 else f"All {job_counts.total:,} jobs"
        return (f"{passed} passed on ", sha, ".")
    count, verb = (
        (job_counts.failed, "failed") if job_counts.failed else (job_counts.passed, "passed")
    )
    rest = [
        counted(number, one, many)
        for number, one, many in (
            (job_counts.running, "is still going", "are still going"),
            (job_counts.cancelled, "was cancelled", "were cancelled"),
            (view.runs_failed_alone, "run failed by itself", "runs failed by themselves"),
        )
        if number
    ]
    more = f"; {' and '.join(rest)}" if rest else ""
    return (f"{count:,} of {counted(job_counts.total, 'job')} {verb} on ", sha, f"{more}.")


def label(entry: CommentEntry) -> str:
    return verdict_label(entry.finding, entry.judgement.verdict)


def verdict_label(finding: Finding, verdict: Verdict) -> str:
    """Return a verdict's label, which never makes a defect sound harmless."""
    if verdict is Verdict.FLAKY and finding.kind.is_defect:
        return "Known intermittent bug"
    return _LABELS[verdict]


_LABELS = {
    Verdict.NEW: "New",
    Verdict.INTERMITTENT: "Intermittent",
    Verdict.UNKNOWN: "Cause unknown",
    Verdict.BROKEN_BASE: "Broken on the base",
    Verdict.WIDESPREAD: "Failing elsewhere too",
    Verdict.FLAKY: "Known flaky",
    Verdict.INFRASTRUCTURE: "Machine fault",
    Verdict.MUTED: "Muted",
}


def _render(view: CommentView, max_lines: int) -> str:
    in_full = shown_in_full(view)
    rest = [entry for entry in view.entries if all(entry is not each for each in in_full)]
    lines = rest[:max_lines]
    excused = [e for e in lines if e.judgement.verdict.excuses and not e.bystander]
    sure = all(entry.judgement.confirmed for entry in excused)
    return templating.render(
        "comment.md.j2",
        view=view,
        headline=headline(view),
        summary=summary(view),
        page=_to_the_dashboard(view, "See it on the dashboard", f"/pulls/{view.pull}"),
        history=partial(_history, view),
        label=label,
        other_tests=_other_tests,
        untitled=UNKNOWN.title,
        in_full=in_full,
        sections={
            "Also": [e for e in lines if e not in excused and not e.bystander],
            "Not this change" if sure else "Probably not this change": excused,
            "In jobs that need not pass": [entry for entry in lines if entry.bystander],
        },
        statuses=view.statuses[: min(MAX_STATUSES, max_lines + 1)],
        reruns=view.reruns[: max_lines + 1],
        left_out=len(rest) - len(lines),
        noise=_noise(in_full),
        notes=_notes(view),
        markers=[markers.REPORT, *islice(_finding_markers(view), MAX_MARKERS)],
    )


def _to_the_dashboard(view: CommentView, label: str, path: str) -> Text:
    return (" ", Link(label, view.dashboard + path), ".") if view.dashboard else ()


def _history(view: CommentView, entry: CommentEntry) -> Text:
    path = f"/fingerprints/{entry.finding.fingerprint}"
    return _to_the_dashboard(view, "Its history", path) if entry.has_a_history else ()


def _finding_markers(view: CommentView) -> Iterator[str]:
    for entry in view.entries:
        for finding in (entry.finding, *entry.same_error):
            yield markers.finding(finding.fingerprint, entry.judgement.verdict)


def _other_tests(entry: CommentEntry) -> Text:
    tests = [Code(each.test) for each in entry.same_error if each.test]
    return listed([*tests[:MAX_OTHER_TESTS], "others"] if tests[MAX_OTHER_TESTS:] else tests)


def _is_pressing(entry: CommentEntry) -> bool:
    return not entry.bystander or (entry.finding.kind.is_defect and entry.judgement.verdict.blames)


def _what_experiments_found(view: CommentView) -> Text:
    """Advise on a sanitizer's finding that nothing excuses, or on a fix that does not work.

    What `reproduce` finds is the failure that it ran, seen more exactly. So it counts only if
    that failure is blamed on this change.
    """
    verdicts = {
        finding.fingerprint: entry.judgement.verdict
        for entry in view.entries
        for finding in (entry.finding, *entry.same_error)
    }
    excused = {key for key, verdict in verdicts.items() if verdict.excuses}
    blamed = {key for key, verdict in verdicts.items() if verdict.blames}
    for each in view.experiments:
        if each.result and (each.kind is ExperimentKind.SANITIZE or each.fingerprint in blamed):
            faults = (fault for fault in each.result.findings if fault.fingerprint not in excused)
            if fault := next(faults, None):
                return ("Look at the ", *naming.in_sentence(fault), ": the sanitizer run found it.")
    return next(filter(None, map(experiments.not_fixed, view.experiments)), ())


def _what_to_do_about(entry: CommentEntry, view: CommentView) -> Text:
    """Advise on a cause that nothing excuses, and claim no more than its evidence shows."""
    name, step = naming.in_sentence(entry.finding), entry.judgement.next_step
    if step is NextStep.UPDATE_BRANCH:
        return ("Update your branch: ", Code(view.base), " had the ", *name, " until lately.")
    if entry.only_documentation:
        unlikely = " is unlikely to be yours: you changed only documentation."
        return ("The ", *name, unlikely, *_about_a_rerun(entry, for_a_fix=False))
    if entry.judgement.verdict is Verdict.INTERMITTENT:
        return ("Check the ", *name, " before merging: it comes and goes.")
    verb = "Fix" if step is NextStep.FIX and not entry.being_probed else "Look at"
    if not entry.jobs:
        return (f"{verb} the ", *name, " before merging. It passed only under another seed.")
    if not entry.fails_jobs:
        return (f"{verb} the ", *name, " before merging. Its job is green, but the fault is real.")
    return (f"{verb} the ", *name, ".", *_about_a_rerun(entry, for_a_fix=verb == "Fix"))


def _about_a_rerun(entry: CommentEntry, *, for_a_fix: bool) -> Text:
    kind = entry.finding.kind
    shuffled = bool(entry.jobs) and entry.jobs[0].summary.seed is not None
    if shuffled and kind.is_from_a_run and not kind.from_sanitizer:
        return (" A rerun with another seed may pass, and only hide it.",)
    if entry.being_probed:
        return (" A rerun is checking whether it is flaky.",)
    return (" A rerun will not help.",) if entry.steady and for_a_fix else ()


def _what_else_to_do(view: CommentView, failing: list[CommentEntry]) -> Text:
    verdicts = {entry.judgement.verdict for entry in failing}
    if unknown := next((e for e in failing if e.judgement.verdict is Verdict.UNKNOWN), None):
        job, what = unknown.jobs[0], "it failed, and the cause is unknown"
        if unknown.judgement.rule == NEVER_STARTED:
            what = "it never started"
        elif job.summary.read_in_part:
            what = "it failed, and part of its output went unread"
        return ("Look at ", Code(job.name), f": {what}.")
    if broken := [e.judgement for e in failing if e.judgement.verdict is Verdict.BROKEN_BASE]:
        probably = "" if all(judgement.confirmed for judgement in broken) else "probably "
        if all(judgement.next_step is NextStep.UPDATE_BRANCH for judgement in broken):
            mended = f" was {probably}broken, and now passes."
            return ("Update your branch: ", Code(view.base), mended)
        if view.has_a_check:
            blame = (f"This is {probably}not your change: ", Code(view.base), " has it too. The ")
            return (*blame, Code(checks.NAME), " check says whether you can merge.")
        return ("Wait for a fix on ", Code(view.base), f": this is {probably}not your change.")
    if verdicts == {Verdict.MUTED}:
        return ("Nothing new to fix: only muted findings failed.",)
    if view.job_counts.running or view.runs_unfinished:
        return ("Nothing to fix so far: what has failed is probably not this change.",)
    if any(decision.choice is Choice.WAITING for _, decision in view.reruns):
        return ("Nothing to do yet: this is probably not your change, and a rerun is waiting.",)
    if Verdict.WIDESPREAD in verdicts:
        return ("This is probably not your change: it fails for others too.",)
    return ("This is probably not your change, and a rerun may clear it.",)


def _noise(entries: list[CommentEntry]) -> Finding | None:
    """Return the most repeated harmless report in the logs that the comment links to."""
    floods = [noise for e in entries for job in e.jobs[:1] for noise in job.summary.noise]
    return max((n for n in floods if n.advice and n.count > 1), key=lambda n: n.count, default=None)


def _notes(view: CommentView) -> list[str]:
    jobs = [job for entry in view.entries for job in entry.jobs]
    return list(dict.fromkeys(note for job in jobs for note in job.summary.notes))[:MAX_NOTES]
