"""Reads a command's saved output with its exit status, which the output itself does not show."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from bot.logs.reader import read_log
from bot.models.exit_statuses import shell_status, step_ending
from bot.models.findings import Reading, Role

_MAX_SIGNAL = 64


def read_failed(
    chunks: Iterable[bytes], status: int, read: Callable[..., Reading] = read_log
) -> Reading:
    """End the output as GitHub Actions ends a failed step, so that the causes are the job's."""
    if status >= -_MAX_SIGNAL:  # A lower status is one of Windows', and names no signal.
        status = shell_status(status)
    lines = 0

    def with_ending() -> Iterator[bytes]:
        nonlocal lines
        last = b"\n"
        for last in filter(None, chunks):
            lines += last.count(b"\n") or last.count(b"\r")
            yield last
        if not last.endswith((b"\n", b"\r")):
            lines += 1
            yield b"\n"
        yield step_ending(status)

    reading = read(with_ending(), failed=True)
    findings = (
        replace(each, log_line=None) if (each.log_line or 0) > lines else each
        for each in reading.findings
    )
    return replace(reading, findings=tuple(findings))


def as_green(reading: Reading) -> Reading:
    """List a failure that passed on a retry or was forgiven as noise, unless it is a defect."""
    findings = (
        replace(each, role=Role.NOISE)
        if (each.passed_on_retry or each.forgiven) and not each.kind.is_defect
        else each
        for each in reading.findings
    )
    return replace(reading, findings=tuple(sorted(findings, key=lambda f: f.role is Role.NOISE)))
