"""One test's run under the four sanitizer tools."""

from dataclasses import dataclass

from bot.models.findings import Finding


@dataclass(frozen=True, kw_only=True)
class SanitizerResult:
    findings: tuple[Finding, ...] = ()
    """The worst few causes that the sanitizers found."""
    problem: str | None = None
    """A sentence on why the test was not checked. With no problem and no findings, it is clean."""


@dataclass(frozen=True, kw_only=True)
class SanitizerRun:
    test: str
    sha: str
    pull: int | None = None
    url: str
    """The run's page, or the workflow's until the run is known."""
    result: SanitizerResult | None = None
    """The result, or None until the run has ended."""
