"""Masks a secret that the log assigns to a variable, since other lines can hold it unlabelled."""

from bot.logs import secrets
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Block, Line
from bot.logs.scanner import rule

MAX_SECRETS = 20
"""Each secret costs one more pass over the rest of the log."""

_NAMES = ("TOKEN", "PASSWORD", "SECRET", "_PASS", "API_KEY", "ACCESS_KEY")


_NAMED = regex("(?i)" + "|".join(_NAMES))
_EXPLAINED = regex(rf"where ('[^']++') = .*?'(\w*(?:{'|'.join(_NAMES)}))'")
"""pytest explains a value in this form: `where 'abc' = getenv('API_TOKEN')`."""


@rule(*(f"{name}=" for name in _NAMES), *(f"{name.lower()} = '" for name in _NAMES))
def assignment(job: ParsedJob, line: Line) -> bool:
    learn(job, line)
    return False


def learn(job: ParsedJob, line: Line) -> bool:
    """Mask the secrets that a line assigns, and say whether any of them is new."""
    if "=" not in line.text or not _NAMED.search(line.text):
        return False
    explained = _EXPLAINED.search(line.text)
    text = f"{explained[2]}={explained[1]}" if explained else line.text
    new = {value.encode() for value in secrets.generated_in(text)} - job.secrets
    if not new or len(job.secrets) >= MAX_SECRETS:
        return False
    job.secrets |= new
    mask(job, line.block)
    mask(job, line.block.after)
    return True


def mask(job: ParsedJob, block: Block | None) -> None:
    """Put as many stars in each known secret's place, so that no offset moves."""
    if block is not None:
        for secret in sorted(job.secrets, key=len, reverse=True):
            block.data = block.data.replace(secret, b"*" * len(secret))
