"""What a check found."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class CheckResult:
    severity: Severity
    subject: str
    found: str
    fix: str = ""


def ok(subject: str, found: str) -> CheckResult:
    return CheckResult(Severity.OK, subject, found)


def warning(subject: str, found: str, fix: str) -> CheckResult:
    return CheckResult(Severity.WARNING, subject, found, fix)


def failed(subject: str, found: str, fix: str) -> CheckResult:
    return CheckResult(Severity.FAILED, subject, found, fix)
