"""One test's run under the four sanitizer tools."""

from dataclasses import dataclass

from bot.models.findings import Finding


@dataclass(frozen=True, kw_only=True)
class SanitizerResult:
    findings: tuple[Finding, ...] = ()
    """Its worst few causes."""
    problem: str | None = None
    """A sentence on why the test went unchecked. With neither this nor findings, it is clean."""


@dataclass(frozen=True, kw_only=True)
class SanitizerRun:
    test: str
    sha: str
    pull: int | None = None
    url: str
    """The run's page, or the workflow's until the run is known."""
    result: SanitizerResult | None = None
    """None while it is going."""
