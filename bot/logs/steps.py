"""Decides which step failed the job, and which error outside its tests is the reason."""

from collections.abc import Iterable
from dataclasses import replace

from bot.logs import failures
from bot.logs.explanations import ends_a_server
from bot.logs.general import fallback
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.matches import PRECEDENCE, ErrorMatch, Strength
from bot.logs.records import LoggedError, Process, Step
from bot.models.findings import Kind

MAX_LINES_TO_END = 400
"""A step that printed more lines than this after a machine's error has survived the error."""
MAX_FAILURE_SPAN = 3000
"""The errors of one failure can lie this many lines apart, as when eight ranks each report it."""
MAX_MESSAGE_SPAN = 25
"""Errors within this many lines of each other are one tool's messages about one event."""

_EXIT_THE_PROCESS = frozenset({Kind.GPU_ERROR, Kind.GPU_OOM})
"""A check macro exits on these kinds, which leaves its test with no result."""
_LINTER = regex(
    r"\b(lint\w*|pre-commit|clang-(?:format|tidy)|ruff|flake8|pylint|mypy|pyright|black|isort"
    r"|sphinx-build|mkdocs|doxygen|doc-builder"
    r"|codespell|shellcheck|eslint|prettier|clippy|fmt|spotless\w*|check[_-]?(?:[Ss]tyle|[Ff]ormat)"
    r"|format[_:-]check)\b"
)


def failed_steps(job: ParsedJob, *, known: bool) -> list[Step]:
    """List the steps whose errors count, led by the one that failed the job, if it failed."""
    if job.succeeded and not known:
        return []
    failing = [step for step in job.steps if step.failed_at]
    main = [step for step in failing if not step.cleanup] or failing
    # Only clean-up follows a real failure, so a step followed by more work was allowed to fail.
    last_work = max((step.first for step in job.steps if step.did_work), default=0)
    real = [step for step in main if step.did_work or step.first > last_work]
    if real:
        lead = max(real, key=lambda step: (step.did_work, step.exit_code is not None, _size(step)))
        producers = [step for step in job.steps if step.script and step.first < lead.first]
        if _only_misses_files(lead):
            return [*producers[-1:], lead]
        return [lead, *(step for step in real if step is not lead)]
    if main and (known or _failed_for_good(job, main[-1])):
        return main[-1:]
    if job.began and job.ended and not known:
        return []
    steps = [step for step in job.steps if not step.cleanup]
    return steps[-1:] if job.began else steps[::-1]


def _failed_for_good(job: ParsedJob, step: Step) -> bool:
    """Whether the step failed the job. A failed download was optional if tests passed after it."""
    cause = step_level_cause(step, failed=False)
    if cause is None:
        return fallback.unknown_cause(step).kind is Kind.CHECK
    optional = cause.kind.is_machine or cause.kind is Kind.DEPENDENCY
    return not (optional and any(each.step.first > step.first for each in job.passed.values()))


def merge_annotations(job: ParsedJob, annotations: ParsedJob) -> None:
    """Take from a job's annotations only what its log could not have said."""
    step = (failed_steps(job, known=True) or job.steps)[0]
    job.cancelled |= annotations.cancelled and step.exit_code is None
    no_errors = not step.errors and not job.failed_tests
    for seen in (*annotations.errors.values(), *annotations.step.errors.values()):
        strength = seen.strength
        seen.first = seen.last = step.failed_at or step.last
        seen.progress, seen.process.step = step.progress, step
        if strength is Strength.CI_REPORTED:
            job.errors.setdefault(seen.match.key, seen)
        elif strength is Strength.FATAL or (no_errors and strength is Strength.ERROR):
            step.errors.setdefault(seen.match.key, seen)
    if annotations.step.failed_at:
        step.failed_at = step.failed_at or step.last


def best_of(errors: Iterable[LoggedError]) -> LoggedError | None:
    """Choose the error that best explains the others. Ties go to the most exact, then the first."""

    options = list(errors)
    machine = [seen for seen in options if seen.kind.is_machine]
    others = [seen for seen in options if not seen.kind.is_machine]
    code = [seen for seen in others if seen.strength is not Strength.SECONDARY]
    outweighed = {seen for seen in machine if any(_outweighs(other, seen) for other in code)}
    if any(seen.kind is not Kind.UNKNOWN for seen in others):
        outweighed |= {seen for seen in machine if seen.strength is Strength.SECONDARY}
    return min((seen for seen in options if seen not in outweighed), key=_rank, default=None)


def _rank(seen: LoggedError) -> tuple[int, int, bool, bool, int]:
    unplaced = seen.kind is Kind.CRASH and seen.match.function is None
    return seen.strength, PRECEDENCE[seen.kind], not seen.match.tool, unplaced, seen.first


def _outweighs(code: LoggedError, machine: LoggedError) -> bool:
    """Whether the code's error beats the machine's. In doubt it does, to avoid a needless rerun."""
    kind, gpu = code.kind, machine.kind is Kind.GPU_UNAVAILABLE
    # No machine trips an assert, and only a GPU's own fault can look like a bad access.
    if kind in (Kind.BUILD, Kind.DEVICE_ASSERT) or (kind is Kind.GPU_FATAL and not gpu):
        return True
    if machine.strength is Strength.FATAL:
        return False
    if code.first > machine.first:  # The job went on, and then failed in another way.
        return not (gpu and (machine.raised or kind in (Kind.CRASH, Kind.COLLECTIVE)))
    return kind.is_defect or machine.first - code.last <= MAX_LINES_TO_END  # Clean-up may cause it.


def step_level_cause(step: Step, *, failed: bool) -> LoggedError | None:
    """Choose the error outside any test that best explains why the step failed."""
    end = step.failed_at or step.last
    errors = [seen for seen in step.errors.values() if seen.strength is not Strength.SANITIZER]
    live = [seen for seen in errors if _is_unresolved(seen, step, end)]
    secondary = best_of(seen for seen in live if seen.strength is Strength.SECONDARY)
    best = _last_failure([seen for seen in live if seen.strength is not Strength.SECONDARY])
    if best and secondary and secondary.match.child_failed and ends_a_server(best):
        best = _with_client_error(best, secondary)
    if best and best.kind.is_machine and best.strength is Strength.ERROR:
        # A check had already failed, so the machine's error is from clean-up.
        best = best_of(s for s in live if s.match.assertion and s.last < best.first) or best
    elif best and secondary and best.kind is Kind.TEST_FAILURE:
        if secondary.kind is Kind.BUILD and secondary.last > best.last:
            return replace(best, match=replace(best.match, kind=Kind.BUILD))  # A build script died.
        if secondary.kind is Kind.DEPENDENCY and secondary.last > best.last + MAX_MESSAGE_SPAN:
            return secondary
    if best or (secondary and secondary.kind is not Kind.UNKNOWN and not secondary.kind.is_machine):
        return best or secondary
    survived = best_of(filter(_may_fail_a_script, errors)) if failed or not step.name else None
    return survived or _named_check(step) or secondary


def _may_fail_a_script(seen: LoggedError) -> bool:
    """Whether a script that runs all of its programs could fail at the end for this error."""
    exits = seen.test is not None and seen.kind in _EXIT_THE_PROCESS
    return seen.strength is Strength.ERROR and (_is_serious(seen.kind) or exits)


def _last_failure(errors: list[LoggedError]) -> LoggedError | None:
    """Find the errors that belong with the last one, and return the one that explains the rest."""
    if not errors:
        return None
    last = max(errors, key=lambda seen: seen.last)
    near = [seen for seen in errors if seen.last >= last.last - MAX_FAILURE_SPAN]
    if last.match.child_failed and (deaths := list(filter(ends_a_server, errors))):
        reason = _last_failure(deaths)
        return reason and _with_client_error(reason, last)

    def belongs(seen: LoggedError) -> bool:
        kind = seen.kind
        if kind.is_machine or _is_serious(kind) or kind is Kind.CHECK:
            return True
        distance = last.last - seen.last
        if last.kind.is_machine:
            return distance <= MAX_LINES_TO_END
        return distance <= MAX_MESSAGE_SPAN or PRECEDENCE[kind] < PRECEDENCE[Kind.DEPENDENCY]

    best = best_of(filter(belongs, near))
    if best and best.kind is Kind.COLLECTIVE:
        began = min(seen.first for seen in near if seen.kind is Kind.COLLECTIVE)
        return best_of(s for s in near if s.match.ends_rank and s.first < began) or best
    return best


def _with_client_error(reason: LoggedError, client: LoggedError) -> LoggedError:
    """Note that a client's error only followed from the one that ended its server."""
    if reason.match.outer is None:
        reason.match = replace(reason.match, outer=failures.uncaught(client.match))
    return reason


def _is_unresolved(seen: LoggedError, step: Step, end: int) -> bool:
    match, near = seen.match, end - seen.last <= MAX_LINES_TO_END
    if seen.first > end + MAX_MESSAGE_SPAN and step.exit_code is not None:
        return False  # The error comes from clean-up after the failure.
    if match.strength is Strength.FATAL:
        return seen.progress == step.progress or near
    if seen.progress < step.progress:
        return False
    often_survived = match.strength is Strength.SECONDARY and match.kind is not Kind.BUILD
    return near or not (match.kind.is_machine or often_survived)


def _named_check(step: Step) -> LoggedError | None:
    """Blame the linter, whatever its output's format, if the step runs nothing else."""
    found = _LINTER.search(step.name or "")
    if not found or step.exit_code is None or step.did_work or "install" in (step.name or ""):
        return None
    match = ErrorMatch(
        kind=Kind.CHECK, title=f"Failed check: {found[1]}", identity=(("tool", found[1]),)
    )
    return LoggedError(match, Process(step), step.failed_at, step.failed_at, progress=step.progress)


def _is_serious(kind: Kind) -> bool:
    return kind.is_defect or kind is Kind.BUILD


def _size(step: Step) -> int:
    return step.last - step.first


def _only_misses_files(step: Step) -> bool:
    """Whether the step is an upload that found no files, which an earlier step should have made."""
    signature = ("signature", "no-artifacts")
    return any(signature in seen.match.identity for seen in step.errors.values())
