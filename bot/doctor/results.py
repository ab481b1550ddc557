"""What a check found."""

from dataclasses import dataclass
from enum import StrEnum


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Result:
    health: Health
    subject: str
    found: str
    mend: str = ""


def ok(subject: str, found: str) -> Result:
    return Result(Health.OK, subject, found)


def warning(subject: str, found: str, mend: str) -> Result:
    return Result(Health.WARNING, subject, found, mend)


def failed(subject: str, found: str, mend: str) -> Result:
    return Result(Health.FAILED, subject, found, mend)
