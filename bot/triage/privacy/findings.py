"""Rebuilds a private log's finding from our own words and the repository's own names.

Nothing is copied unless it is named here, so a new field of `Finding` is private until it is added.
"""

import re
from functools import cache

from bot.logs import gpu_errors
from bot.logs.matches import UNKNOWN
from bot.logs.signatures import built_in
from bot.models.findings import Finding, Kind
from bot.models.paths import base_name
from bot.triage.privacy.names import bare_test, identifier

_KINDS = {
    Kind.INVALID_ACCESS: "Invalid memory access",
    Kind.LEAK: "Memory leak",
    Kind.RACE: "Data race",
    Kind.UNINITIALIZED: "Read of uninitialized memory",
    Kind.BARRIER: "Barrier error",
    Kind.API_ERROR: "GPU API error",
    Kind.DEVICE_ASSERT: "Device assert",
    Kind.GPU_FATAL: "Fatal GPU error",
    Kind.GPU_ERROR: "GPU error",
    Kind.GPU_OOM: "GPU out-of-memory error",
    Kind.COLLECTIVE: "Failed collective operation",
    Kind.HOST_SANITIZER: "Host sanitizer report",
    Kind.CRASH: "Crash",
    Kind.TIMEOUT: "Timeout",
    Kind.TEST_FAILURE: "Test failure",
    Kind.BUILD: "Build error",
    Kind.DEPENDENCY: "Dependency error",
    Kind.CHECK: "Failed check",
    Kind.GPU_UNAVAILABLE: "Unusable GPU",
    Kind.INFRASTRUCTURE: "Machine or network fault",
    Kind.UNKNOWN: UNKNOWN.title,
}
# The parsers' titles begin with these words of ours, which say more than the kind does.
_OPENINGS = re.compile(
    r"(?:Out-of-bounds|Misaligned) (?:write|read|atomic|access)|Use of freed memory"
    r"|Shared-memory race|Failed assert(?:ion)?|Uncaught exception|Unexpected pass|Stack overflow"
    r"|(?:Compile|CMake|Lint) error|Undefined behaviour|Kill by the host"
    r"|(?:Heap|Stack|Global)-buffer-overflow|Heap-use-after-free"
)


def public_finding(finding: Finding) -> Finding:
    function, test = identifier(finding.function), finding.test and bare_test(finding.test)
    error = identifier(finding.error or dict(finding.parts).get("signal"))
    file = finding.repo_file
    file = file if file and base_name(file) == base_name(finding.file or "") else None
    words, advice = _our_words(finding)
    if finding.kind is not Kind.UNKNOWN and not finding.withheld:
        words += (f" {error}" if error else "") + (f" in {function}" if function else "")
    named = {"kind": finding.kind.value, "error": error, "function": function, "test": test}
    return Finding(
        role=finding.role,
        kind=finding.kind,
        fingerprint=finding.fingerprint,
        parts=tuple((name, named[name] or "") for name, _ in finding.parts if named.get(name)),
        vague=finding.vague or finding.kind is Kind.UNKNOWN,
        title=words,
        function=function,
        scope=tuple(filter(None, map(identifier, finding.scope))),
        file=file,
        line=finding.line if file else None,
        test=test,
        error=error,
        count=finding.count,
        log_line=finding.log_line,
        advice=advice,
        tool=finding.tool,
        suspect=finding.suspect and bare_test(finding.suspect),
        victims=finding.victims,
        other_tests=finding.other_tests,
        failed_tests=tuple(dict.fromkeys(map(bare_test, finding.failed_tests))),
        runner=finding.runner,
        forgiven=finding.forgiven,
        passed_on_retry=finding.passed_on_retry,
        order_dependent=finding.order_dependent,
        withheld=True,
    )


def _our_words(finding: Finding) -> tuple[str, str | None]:
    """Return a title and advice that are known not to come from the log."""
    if finding.withheld:
        return finding.title, finding.advice
    if own := dict(finding.parts).get("custom"):  # The repository's config file has these words.
        return own, finding.advice
    titles, known_advice = _built_in()
    advice = finding.advice if finding.advice in known_advice else None
    if finding.kind is Kind.UNKNOWN:
        return _KINDS[finding.kind], None
    if (title := finding.title.partition(": ")[0]) in titles:
        return title, advice
    opening = _OPENINGS.match(finding.title)
    return opening[0] if opening else _KINDS[finding.kind], advice


@cache
def _built_in() -> tuple[set[str], set[str | None]]:
    """Return the titles and the advice that ship with Warpwatch."""
    files = built_in.FOLDER.glob("*.toml")
    signatures = [each for path in files for each in built_in.load(path.stem)]
    advice = {text for each in signatures for text in (each.advice, each.details_advice)}
    return {each.title for each in signatures}, advice | {e.advice for e in gpu_errors.ERRORS}
