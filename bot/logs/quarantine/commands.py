"""Reads one command's output as if it were a step of its own in a GitHub Actions job."""

from collections.abc import Iterable

from bot.logs import more_passes, own_faults
from bot.logs.causes import CauseRanker
from bot.logs.findings import reading_of
from bot.logs.general.output import Output
from bot.logs.job import ParsedJob
from bot.logs.parsing import parse_into
from bot.logs.records import Step
from bot.logs.shell.echoes import Echoes
from bot.logs.signatures.custom import CustomSignatures
from bot.models.findings import Reading


def parse_command(
    line: str,
    section: Iterable[bytes],
    custom: CustomSignatures,
    *,
    after: ParsedJob | None = None,
    first_line: int = 1,
) -> ParsedJob:
    """Parse the output of a command line. `after` is the part of the log above it, if any."""
    job = ParsedJob()
    job.began, job.secrets = True, after.secrets if after else set()
    job.begin_step(Step(f"Run {line}", script=True, first=first_line, body=first_line))
    header = Output(f"{line}\nshell: bash\n".encode(errors="replace"), first=1, end=3)
    job.echoes = Echoes(first_line - 1, header)
    own_faults.read_script(job.step, header)
    return parse_into(job, section, custom, more_rules=more_passes.RULES)


def rank_command(job: ParsedJob, status: int) -> tuple[Reading, CauseRanker]:
    """Give a command's reading. A failed test counts even if the command hid it from its status."""
    failed = None if job.failed_tests and not status else bool(status)
    ranker = CauseRanker(job, failed=failed)
    reading = reading_of(job, ranker, ends_early=False)
    return more_passes.with_timed_tests(reading, job.listings.processes), ranker
