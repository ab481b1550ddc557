"""The `Warpwatch` check: its title, its summary and its annotations."""

from dataclasses import replace
from functools import partial

from bot.models.checks import Annotation, CheckOutput, CheckView
from bot.models.comment import Basis, CommentEntry
from bot.models.runs import Outcome
from bot.models.text import counted, plain, shortened
from bot.models.verdicts import Verdict
from bot.render import annotations, comment, templating
from bot.render.controls import one_line

MAX_LINES = 50  # GitHub takes as many annotations in one request.
MAX_TITLE = 140  # This is the limit of a commit status's description.


def output(view: CheckView, digest: str) -> CheckOutput:
    notes = (_annotation(view, entry) for entry in view.entries[:MAX_LINES])
    return CheckOutput(
        sha=view.sha,
        outcome=view.decision.outcome,
        digest=digest,
        title=title(view),
        summary=templating.fitted(partial(_summary, view), MAX_LINES),
        url=view.url,
        annotations=tuple(filter(None, notes)),
    )


def without_evidence(view: CheckView) -> str:
    """Render all that a person acts on. Fresher evidence is worth no new check run."""
    entries = (entry.without_evidence() for entry in view.entries)
    return title(view) + _summary(replace(view, entries=tuple(entries)), MAX_LINES)


def title(view: CheckView) -> str:
    decision = view.decision
    if decision.outcome is Outcome.PASSED:
        known = counted(len(decision.let_through), "known failure")
        return f"Passed, with {known} let through" if decision.let_through else "Passed"
    opening = "Waiting" if decision.outcome is Outcome.PENDING else "Blocked"
    first = next((entry for entry in view.entries if _blocks(view, entry)), None)
    why = f"{comment.label(first)}: {annotations.title(first.finding)}" if first else None
    return shortened(one_line(f"{opening}. {why or plain(decision.reasons[0])}"), MAX_TITLE)


def standing(view: CheckView, entry: CommentEntry) -> str:
    """Say what a cause means for the merge."""
    if why := view.decision.let_through.get(entry.finding.fingerprint):
        if _blocks(view, entry):
            return _BLOCKS
        passed = view.decision.outcome is Outcome.PASSED
        return f"Let through: {why}." if passed else f"It would not block by itself: {why}."
    if not _blocks(view, entry):
        has_failed = "need not pass" if entry.fails_jobs else "passed"
        return f"It does not block, as its jobs {has_failed}."
    return _BLOCKS_ALL_THE_SAME.get(entry.judgement.verdict, _BLOCKS)


_BLOCKS = "It blocks the merge."
_BLOCKS_ALL_THE_SAME = {
    Verdict.FLAKY: "It blocks: a flake is let through only under quarantine, once it has passed.",
    Verdict.INFRASTRUCTURE: "It blocks until a rerun passes, as the change was not fully tested.",
    Verdict.BROKEN_BASE: "It blocks until a run shows that the base commit has it too.",
    Verdict.WIDESPREAD: "It blocks until a rerun passes, or a run shows that the base has it too.",
}


def _blocks(view: CheckView, entry: CommentEntry) -> bool:
    findings = (entry.finding, *entry.same_error)
    return any(each.fingerprint in view.decision.blocking for each in findings)


def _summary(view: CheckView, lines: int) -> str:
    entries = sorted(view.entries, key=lambda entry: not _blocks(view, entry))
    return templating.render(
        "check.md.j2",
        view=view,
        reasons=view.decision.reasons[: lines + 1],
        entries=entries[:lines],
        label=comment.label,
        standing=standing,
    )


def _annotation(view: CheckView, entry: CommentEntry) -> Annotation | None:
    """Annotate the faulting line, or the kernel's. A test's own line did not fault."""
    place = entry.source.place
    if place is None or place.line is None or place.basis is Basis.TEST:
        return None
    is_a_warning = entry.finding.kind.is_defect and entry.judgement.verdict.blames
    return Annotation(
        path=place.path,
        line=place.line,
        level="failure" if _blocks(view, entry) else "warning" if is_a_warning else "notice",
        title=annotations.title(entry.finding),
        message=annotations.message(
            entry.finding, opening=f"{comment.label(entry)}. {standing(view, entry)}"
        ),
    )
