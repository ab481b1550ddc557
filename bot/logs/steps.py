"""Which step failed the job, and which of the errors outside its tests is the reason."""

from collections.abc import Iterable

from bot.logs.clues import PRECEDENCE, Strength
from bot.logs.job import Job, Sighting, Step
from bot.models.findings import Kind

NEAR_THE_END = 400
"""Lines. A step that printed more after a machine's error has survived it."""
ONE_FAILURE = 3000
"""Lines. The errors of one failure can lie this far apart, as when eight ranks each report it."""
ONE_MESSAGE = 25
"""Lines. Errors this close are one tool's account of one event."""

_STRENGTHS = {strength: rank for rank, strength in enumerate(Strength)}


def failed_steps(job: Job, *, known: bool) -> list[Step]:
    """The steps whose errors count, the one that failed the job first. None for a green job."""
    failing = [step for step in job.steps if step.failed_at]
    main = [step for step in failing if not step.cleanup] or failing
    # After a real failure only clean-up runs, so an error before more work was allowed to fail.
    last_work = max((step.first for step in job.steps if step.did_work), default=0)
    real = [step for step in main if step.did_work or step.first > last_work]
    if job.succeeded and not known:
        return []
    if real:
        lead = max(real, key=lambda step: (step.did_work, step.exit_code is not None, _size(step)))
        if lead.exit_code is None and not lead.did_work and _only_misses_files(lead):
            return [lead, *[s for s in job.steps if s.first < lead.first and s.did_work][-1:]]
        return [lead, *(step for step in real if step is not lead and step.did_work)]
    final = any(seen.clue.strength is Strength.FINAL for seen in job.anywhere.values())
    if job.began and job.ended and not (known or final or job.cancelled):
        return []
    if known and main and not final:
        return main[-1:]
    steps = [step for step in job.steps if not step.cleanup]
    return steps[-1:] if job.began else steps[::-1]


def adopt(job: Job, annotations: Job) -> None:
    """Take from a job's annotations only what its log could not have said."""
    job.cancelled |= annotations.cancelled
    step = (failed_steps(job, known=True) or job.steps)[0]
    bare = not step.loose and not job.cases
    for seen in (*annotations.anywhere.values(), *annotations.step.loose.values()):
        strength = seen.clue.strength
        seen.first = seen.last = step.failed_at or step.last
        seen.progress, seen.process.step = step.progress, step
        if strength is Strength.FINAL:
            job.anywhere.setdefault(seen.clue.key, seen)
        elif strength is Strength.SURE or (bare and strength is Strength.FIRM):
            step.loose.setdefault(seen.clue.key, seen)
    if annotations.step.failed_at:
        step.failed_at = step.failed_at or step.last


def shows_failure(job: Job, steps: list[Step]) -> bool:
    return not job.cancelled and any(step.failed_at for step in steps)


def best_of(sightings: Iterable[Sighting]) -> Sighting | None:
    """The one that best explains the others; of equals, the most exact, then the first."""

    def rank(seen: Sighting) -> tuple[int, int, bool, bool, int]:
        clue = seen.clue
        strength = _STRENGTHS[clue.strength]
        return strength, PRECEDENCE[clue.kind], not clue.tool, not _placed(seen), seen.first

    return min(sightings, key=rank, default=None)


def loose_cause(step: Step, *, failed: bool) -> Sighting | None:
    end = step.failed_at or step.last
    clues = [
        seen
        for seen in step.loose.values()
        if seen.clue.strength is not Strength.PROOF and seen.first <= end + ONE_MESSAGE
    ]
    live = [seen for seen in clues if _still_stands(seen, step, end)]
    firm = [seen for seen in live if seen.clue.strength is not Strength.ECHO]
    if firm:
        return _last_failure(firm)
    # A script may run every program before it fails for one of them.
    survived = (s for s in clues if s.clue.strength is Strength.FIRM and _is_grave(s.clue.kind))
    echo = best_of(live)
    if echo is None or echo.clue.kind is Kind.UNKNOWN:
        return (best_of(survived) if failed or not step.name else None) or echo
    return echo


def _last_failure(firm: list[Sighting]) -> Sighting | None:
    last = max(firm, key=lambda seen: seen.last)
    near = [seen for seen in firm if seen.last >= last.last - ONE_FAILURE]
    code = [seen for seen in near if not seen.clue.kind.is_machine]
    if last.clue.kind.is_machine:
        # The step outlived earlier, lesser errors. It cannot have outlived a compile error.
        near = [s for s in near if s not in code or _is_grave(s.clue.kind) or _beside(s, last)]
    if any(seen.clue.kind is Kind.BUILD for seen in code):
        return best_of(code)
    latest_code = max((seen.first for seen in code), default=0)
    near = [
        seen
        for seen in near
        if not seen.clue.kind.is_machine
        or seen.clue.strength is Strength.SURE
        or seen.last > latest_code
    ]
    if not _is_grave(last.clue.kind) and not last.clue.kind.is_machine:
        near = [s for s in near if PRECEDENCE[s.clue.kind] < _LESSER or _beside(s, last)] or near
    return best_of(near)


_LESSER = PRECEDENCE[Kind.DEPENDENCY]


def _still_stands(seen: Sighting, step: Step, end: int) -> bool:
    if seen.clue.strength is Strength.SURE:
        return seen.progress == step.progress or end - seen.last <= NEAR_THE_END
    if seen.progress < step.progress:
        return False
    return not seen.clue.kind.is_machine or end - seen.last <= NEAR_THE_END


def _is_grave(kind: Kind) -> bool:
    return kind.is_defect or kind is Kind.BUILD


def _beside(seen: Sighting, last: Sighting) -> bool:
    return last.last - seen.last <= ONE_MESSAGE or seen.clue.kind is last.clue.kind is Kind.CHECK


def _placed(seen: Sighting) -> bool:
    """A crash with a backtrace says more than the shell's line about it."""
    return seen.clue.kind is not Kind.CRASH or seen.clue.function is not None


def _size(step: Step) -> int:
    return step.last - step.first


def _only_misses_files(step: Step) -> bool:
    """An upload that finds nothing fails for the step that should have made it."""
    return any(
        seen.clue.identity == (("signature", "no-artifacts"),) for seen in step.loose.values()
    )
