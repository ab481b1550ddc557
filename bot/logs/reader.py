"""Reads one job's log, once and in bounded memory, into findings and test results."""

from collections.abc import Iterable, Iterator, Sequence

from bot.logs.findings import build_reading
from bot.logs.job import ParsedJob
from bot.logs.lines import Block, Line, blocks, is_binary
from bot.logs.parsers import assigned_secrets
from bot.logs.rules import ENVIRONMENT_RULES, ERROR_RULES, STRUCTURE_RULES
from bot.logs.scanner import Rule, Scanner
from bot.logs.signatures.custom import CustomSignatures
from bot.logs.steps import merge_annotations
from bot.models.findings import Reading
from bot.models.signatures import CustomSignature

MAX_LOG_BYTES = 8 * 1024**3
"""This is eight times the largest log that Buildkite keeps."""

_BLANK = b" \t\n\0\xef\xbb\xbf"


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
    custom = CustomSignatures(signatures)
    job = parse_log(chunks, custom, list_passed=list_passed)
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


def parse_log(
    chunks: Iterable[bytes],
    custom: CustomSignatures,
    *,
    list_passed: bool = False,
    more_rules: Sequence[Rule] = (),
) -> ParsedJob:
    job = ParsedJob(lists_passed=list_passed)
    # A repository's signatures overrule ours, but cannot hide where a test or step begins.
    first = [*ENVIRONMENT_RULES, *more_rules, *STRUCTURE_RULES]
    scanner = Scanner([*first, custom.rule, *ERROR_RULES])
    last_line = 0
    binary_lead = 0  # This counts binary blocks minus text blocks.
    for block in blocks(_within_limit(chunks, job)):
        assigned_secrets.mask(job, block.after)
        scanner.scan(job, block, [(end, len(first)) for end in custom.hits(block.data)])
        job.empty = job.empty and not block.data.strip(_BLANK)
        binary_lead += 1 if is_binary(block.data) else -1
        if block.after is None:
            last_line = block.number_at(len(block.data)) - block.data.endswith(b"\n")
            _keep_last_output(job, block)
    if binary_lead > 0:
        job.mark_unread("The log is not text.")
    job.ends_in_a_test = any(p.current in p.running.values() for p in job.processes.values())
    job.end_step(last_line)
    if job.keeper.lost_one:
        job.mark_unread("The log has more different errors than are kept.")
    return job


def _keep_last_output(job: ParsedJob, block: Block) -> None:
    if not job.step.cleanup or job.step.failed_at:
        size = len(block.data)
        job.keep_step_output(Line(block, size, size))


def _within_limit(chunks: Iterable[bytes], job: ParsedJob) -> Iterator[bytes]:
    left = MAX_LOG_BYTES
    for chunk in chunks:
        yield chunk[:left]
        left -= len(chunk)
        if left < 0:
            job.mark_unread(f"Only the log's first {MAX_LOG_BYTES:,} bytes were read.")
            return
