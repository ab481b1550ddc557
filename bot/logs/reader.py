"""Reads one job's log, once and in bounded memory, into findings and test results."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from bot.logs.findings import build_reading
from bot.logs.job import ParsedJob
from bot.logs.lines import blocks
from bot.logs.parsers import ERROR_RULES, STRUCTURE_RULES
from bot.logs.scanner import Literals, Rule, Scanner
from bot.logs.signatures.custom import CustomSignatures
from bot.logs.steps import merge_annotations
from bot.models.findings import Reading
from bot.models.signatures import CustomSignature

MAX_LOG_BYTES = 8 * 1024**3
"""Eight times the largest log that Buildkite keeps."""

_BLANK = b" \t\n\0\xef\xbb\xbf"


def read_log(
    chunks: Iterable[bytes],
    *,
    signatures: Sequence[CustomSignature] = (),
    failed: bool | None = None,
    trailer: Sequence[str] = (),
) -> Reading:
    """Read a log whose chunks may be cut anywhere.

    `failed` is what the CI system says of the job; None infers it from the log. `trailer` is
    the job's annotations or exit status, read as the log's last lines.
    """
    reader = _Reader(signatures)
    reader.read(chunks)
    return reader.finish(failed=failed, trailer=trailer)


class _Reader:
    """One pass over one stream."""

    def __init__(self, signatures: Sequence[CustomSignature] = ()) -> None:
        self.job = ParsedJob()
        self._signatures = signatures
        self._custom = CustomSignatures(signatures)
        self._scanner = Scanner(_rules(self._custom.rule), _literals())
        self._next_line = 1
        self._empty = True
        self._binary_lead = 0
        """Blocks that are not text, less those that are."""

    def read(self, chunks: Iterable[bytes]) -> None:
        for block in blocks(self._within_limit(chunks)):
            hits = [(end, len(STRUCTURE_RULES)) for end in self._custom.hits(block.data)]
            self._scanner.scan(self.job, block, hits)
            self._empty = self._empty and not block.data.strip(_BLANK)
            self._binary_lead += 1 if block.is_binary else -1
            if block.after is None:
                self._next_line = block.next_number + (not block.data.endswith(b"\n"))

    def finish(self, *, failed: bool | None = None, trailer: Sequence[str] = ()) -> Reading:
        job = self.job
        if self._binary_lead > 0:
            job.mark_partial("The log is not text.")
        in_a_test = any(each.current in each.running.values() for each in job.processes.values())
        job.end_step(self._next_line - 1)
        cut = (job.began and failed is not False) or in_a_test
        stopped = job.ended or any(step.failed_at for step in job.steps)
        ends_early = self._empty or (not stopped and cut)
        if trailer:
            # Read apart, because annotations repeat the log's errors without their context.
            annotations = _Reader(self._signatures)
            annotations.read(["\n".join(trailer).encode(errors="replace")])
            annotations.job.end_step(annotations._next_line - 1)
            if self._empty:
                job = annotations.job
            else:
                merge_annotations(job, annotations.job)
        return build_reading(job, failed=failed, ends_early=ends_early)

    def _within_limit(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        left = MAX_LOG_BYTES
        for chunk in chunks:
            yield chunk[:left]
            left -= len(chunk)
            if left < 0:
                self.job.mark_partial(f"Only the log's first {MAX_LOG_BYTES:,} bytes were read.")
                return


def _rules(custom: Rule) -> list[Rule]:
    """A repository's signatures overrule ours, but cannot hide where a test or step begins."""
    return [*STRUCTURE_RULES, custom, *ERROR_RULES]


@cache
def _literals() -> Literals:
    return Literals(_rules(CustomSignatures(()).rule))
