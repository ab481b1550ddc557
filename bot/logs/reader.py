"""Reads one job's log, once and in bounded memory, into findings and test results."""

from collections.abc import Iterable, Iterator, Sequence

from bot.logs.findings import build_reading
from bot.logs.job import ParsedJob
from bot.logs.lines import pieces
from bot.logs.parsing import parse_into
from bot.logs.quarantine.sections import Sections
from bot.logs.scanner import Rule
from bot.logs.signatures.custom import CustomSignatures
from bot.logs.steps import merge_annotations
from bot.models.findings import Reading
from bot.models.signatures import CustomSignature

MAX_LOG_BYTES = 8 * 1024**3
"""This is eight times the largest log that Buildkite keeps."""


class _LimitedLog:
    """A log's pieces, up to the most that is read."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self.notes: list[str] = []
        """Why some of the log went unread, once it has ended."""
        self.pieces = pieces(self._within_limit(chunks))

    def _within_limit(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        left = MAX_LOG_BYTES
        for chunk in chunks:
            yield chunk[:left]
            left -= len(chunk)
            if left < 0:
                self.notes.append(f"Only the log's first {MAX_LOG_BYTES:,} bytes were read.")
                return


def read_log(
    chunks: Iterable[bytes],
    *,
    signatures: Sequence[CustomSignature] = (),
    failed: bool | None = None,
    trailer: Sequence[str] = (),
    list_passed: bool = True,
) -> Reading:
    """Read a log whose chunks may be cut anywhere.

    `failed` is what the CI system says of the job; None infers it from the log. `trailer` is
    the job's annotations or exit status, read as the log's last lines. Without `list_passed`,
    the passing tests are left out, which saves redacting their names.
    """
    custom, log = CustomSignatures(signatures), _LimitedLog(chunks)
    sections = Sections(log.pieces)
    job = parse_into(ParsedJob(lists_passed=list_passed), sections.until_retries(), custom)
    if sections.stopped_at is None:
        return _finish(job, log, custom, failed=failed, trailer=trailer)
    from bot.logs.quarantine import merging  # Few logs need it, and start-up counts.

    runs, job = merging.read_runs(job, sections, custom)
    rest = _finish(job, log, custom, failed=failed, trailer=trailer)
    return merging.merged(runs, rest, failed=failed)


def parse_log(
    chunks: Iterable[bytes],
    custom: CustomSignatures,
    *,
    list_passed: bool = False,
    more_rules: Sequence[Rule] = (),
) -> ParsedJob:
    """Parse a whole log as one section, and choose no causes yet."""
    log = _LimitedLog(chunks)
    job = parse_into(ParsedJob(lists_passed=list_passed), log.pieces, custom, more_rules=more_rules)
    for note in log.notes:
        job.mark_unread(note)
    return job


def _finish(
    job: ParsedJob,
    log: _LimitedLog,
    custom: CustomSignatures,
    *,
    failed: bool | None,
    trailer: Sequence[str],
) -> Reading:
    for note in log.notes:
        job.mark_unread(note)
    cut = (job.began and failed is not False) or job.ends_in_a_test
    stopped = job.ended or any(step.failed_at for step in job.steps)
    ends_early = job.empty or (not stopped and cut)
    if trailer:
        # Annotations are parsed apart, because they repeat the log's errors without their context.
        annotations = parse_log(["\n".join(trailer).encode(errors="replace")], custom)
        if job.empty:
            job = annotations
        else:
            merge_annotations(job, annotations)
    return build_reading(job, failed=failed, ends_early=ends_early)
