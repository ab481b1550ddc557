"""Passes a log, or one section of it, through the rules."""

from collections.abc import Iterable, Sequence

from bot.logs.job import ParsedJob
from bot.logs.lines import Block, Line, is_binary, linked
from bot.logs.parsers import assigned_secrets
from bot.logs.rules import ENVIRONMENT_RULES, ERROR_RULES, STRUCTURE_RULES
from bot.logs.scanner import Rule, Scanner
from bot.logs.signatures.custom import CustomSignatures

_BLANK = b" \t\n\0\xef\xbb\xbf"


def parse_into(
    job: ParsedJob,
    section: Iterable[bytes],
    custom: CustomSignatures,
    *,
    more_rules: Sequence[Rule] = (),
) -> ParsedJob:
    """Read whole lines into a job, numbering them from the first line of its present step."""
    # A repository's signatures overrule ours, but cannot hide where a test or step begins.
    first = [*ENVIRONMENT_RULES, *more_rules, *STRUCTURE_RULES]
    scanner = Scanner([*first, custom.rule, *ERROR_RULES])
    last_line = job.step.first - 1
    binary_lead = 0  # This counts binary blocks minus text blocks.
    for block in linked(section, job.step.first):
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
