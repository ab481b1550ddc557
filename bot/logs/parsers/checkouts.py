"""Reads which commit a job checked out, and which two commits that one merges."""

from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.scanner import rule
from bot.models.findings import TrialMerge

_COMMIT = regex(r"\b[0-9a-f]{40}\b")
_MERGED = regex(
    r"HEAD is now at (?P<commit>[0-9a-f]{7,40})(?:\.{3})?"
    r" Merge (?P<head>[0-9a-f]{40}) into (?P<base>[0-9a-f]{40})$"
)
_MERGING = regex(
    r"Merging \S++ commit (?P<base>[0-9a-f]{40}) into PR head commit (?P<head>[0-9a-f]{40})$"
)
_MERGE_RESULT = regex(r"Merge succeeded, producing ([0-9a-f]{40})$")


@rule("log -1 --format", "Checking out Revision ", "git checkout -f ")
def checkout(job: ParsedJob, line: Line) -> bool:
    """Read the commit of the first checkout, since later checkouts only fetch tools."""
    if job.commit is None:
        if line.text.startswith("[command]") and "%H" in line.text:
            line = next(line.following(1), line)
        elif not line.text.startswith(("Checking out Revision ", "$ git checkout -f ")):
            return False
        found = _COMMIT.search(line.text)
        job.commit = found[0] if found else None
    return False


@rule("HEAD is now at ", " into PR head commit ", "Merge succeeded, producing ")
def trial_merge(job: ParsedJob, line: Line) -> bool:
    """Read the last merge above the first checkout's commit. A reused workspace shows others."""
    if job.commit is not None:
        return False
    if found := _MERGED.match(line.text) or _MERGING.match(line.text):
        job.merge = TrialMerge(head=found["head"], base=found["base"])
        job.merged_as = found.groupdict().get("commit")
    elif found := _MERGE_RESULT.match(line.text):
        job.merged_as = found[1]
    return False
