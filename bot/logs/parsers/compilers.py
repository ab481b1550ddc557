"""Errors of gcc, clang, hipcc, nvcc, MSVC, gfortran, javac, Cython, rustc and CMake."""

import re
from dataclasses import replace

from bot.logs.fingerprints import masked
from bot.logs.job import ParsedJob
from bot.logs.lazy import regex
from bot.logs.lines import Line
from bot.logs.matches import ErrorMatch, Strength
from bot.logs.mentions import only_mentions
from bot.logs.scanner import rule
from bot.logs.secrets import cut, redact
from bot.logs.symbols import folded
from bot.models.findings import Kind
from bot.models.paths import base_name

MAX_CMAKE_MESSAGE = 80
MAX_QUOTED = 20
"""One diagnostic has at most this many lines of quoted source and notes."""

_FILE = r"(?:^|(?<=[\s>]))((?:[A-Za-z]:[\\/](?:Program Files[^\\/]*+[\\/][^:(]*?)?)?[^\s:(]++)"
_SOURCE = regex(
    r"\.(?:c|cc|[ch](?:pp|xx|\+\+)|h|hh|cuh?|hip|in[lc]|[it]pp|tcc|def|mm?|java|scala|kt"
    r"|[fF]\d*|ptx|proto|metal|cl|swift|[sSCH]|ii|cs|td|kernel|[ic]xx)$|/include/|/c\+\+/"
)
_CONFIGURE_CHECK = regex(r"(?:^|/)(?:conftest|testfile)\.c|/CMake(?:Tmp|Scratch)/")
"""A configure step compiles these programs only to learn whether they compile."""
_DIAGNOSTIC = regex(
    _FILE + r"(?::(\d{1,9})(?::\d++)?|\((\d{1,9})(?:,\d++)?\) ?): ++"
    r"(?:fatal |catastrophic |internal (?:compiler )?)?[Ee]rror(?: #?[A-Z]*+\d++(?:-D)?)? ?: (.+)"
)
_INTERNAL = regex(r": ++internal (?:compiler )?error|\bC1001: |: Internal Compiler Error")
_COMPILER_CRASHED = (
    "The compiler itself failed on this line, which may be valid code. Try another version of the"
    " compiler, or write the line another way."
)
_MAVEN = regex(r"\[ERROR\] +(\S+\.(?:java|scala|kt)):\[?(\d{1,9})(),?\d*\]?:? (?:error: )?(.+)")
_CMAKE = regex(r"CMake Error(?: at (\S.*?):(\d{1,9})(?: \((\w+)\))?| in (\S+))?:(.*)")
_CMAKE_SECONDARY = regex(
    r"execute_process failed|Child return code|step for \S+ failed|(?i:download)|Failed to clone"
    r"|not set, after EnableLanguage|[Tt]ests? failed"
    r"|return(?:ed)? (?:code|value)|exit(?:ed with)? code"
)
_CMAKE_TRIAL = regex(r"not able to compile a simple test|compiler identification source")
_TRIAL_ERROR = regex(r"\b(?:error|fatal)\b ?+(?:\w++)?\s*+: |: cannot find |undefined reference")
_CMAKE_MISSING = regex(r"Could NOT find|Could not find a (?:package )?configuration file")


@rule(
    ": error",
    ": fatal error",
    "):  error",
    "):  fatal error",
    ": catastrophic error",
    "internal compiler error",
    ": internal error",
    ": Error: ",
    "[ERROR] ",
)
def diagnostic(job: ParsedJob, line: Line) -> bool:
    found = _MAVEN.match(line.text) or _DIAGNOSTIC.search(line.text)
    if (
        not found
        or not _SOURCE.search(found[1].replace("\\", "/"))
        or only_mentions(job, line, warnings_count=True)
    ):
        return False
    if _CONFIGURE_CHECK.search(found[1]):
        return True
    message = re.sub(r" \[[A-Z]:\\[^]]*\]$", "", found[4])
    quoted = [each for each in line.following(2) if each.indented and "error" not in each.text]
    internal = bool(_INTERNAL.search(line.text, found.start(), found.start(4) + 30))
    label = "internal compiler error" if internal else "error"
    excerpt = [f"{label}: {message}", *(f"  {each.text}" for each in quoted[:1])]
    match = _describe(found[1], int(found[2] or found[3]), message, excerpt)
    if internal:
        title = f"Internal compiler error: {folded(message)}"
        match = replace(match, title=title, advice=_COMPILER_CRASHED)
    _record(job, line, match)
    return True


@rule("Error compiling Cython file")
def cython(job: ParsedJob, line: Line) -> bool:
    """Read a Cython error, whose file and line come after the quoted source."""
    for each in line.following(MAX_QUOTED):
        if found := re.match(r"(\S+\.(?:pyx|pxd|pxi)):(\d{1,9}):\d+: (.+)", each.text):
            _record(job, line, _describe(found[1], int(found[2]), found[3], [f"error: {found[3]}"]))
            break
    return True


@rule("--> ")
def arrow(job: ParsedJob, line: Line) -> bool:
    """Read an error of rustc, Clippy or Ruff from the `--> FILE:LINE` under its message."""
    place = re.match(r"--> (\S+\.(?:rs|pyi?)):(\d{1,9}):\d", line.text)
    above = (line.above or line).text if place else ""
    found = re.match(r"(?:error(?:\[E\d+\])?:|([A-Z]{1,5}\d{3,4})) (.+)", above)
    if not place or not found:
        return False
    if found[1] or any("clippy" in each.text for each in line.following(MAX_QUOTED)):
        match = ErrorMatch(
            kind=Kind.CHECK,
            title=f"Lint error: {found[2]}",
            identity=(("file", base_name(place[1])), ("message", masked(found[2]))),
            file=place[1],
            line=int(place[2]),
            excerpt=above,
        )
        job.record(line, match)
    else:
        _record(job, line, _describe(place[1], int(place[2]), found[2], [f"error: {found[2]}"]))
    return True


def _record(job: ParsedJob, line: Line, match: ErrorMatch) -> None:
    job.step.did_work = True
    job.record(line, match)


def _describe(file: str, number: int, message: str, excerpt: list[str]) -> ErrorMatch:
    message = redact(message)
    plain = re.sub('[‘’`"]', "'", folded(message, 0))  # noqa: RUF001
    return ErrorMatch(
        kind=Kind.BUILD,
        title=f"Compile error: {folded(message)}",
        identity=(("file", base_name(file)), ("message", masked(plain))),
        file=file,
        line=number,
        excerpt="\n".join(excerpt),
    )


@rule("CMake Error")
def cmake(job: ParsedJob, line: Line) -> bool:
    found = _CMAKE.search(line.text)
    if not found or only_mentions(job, line):
        return False
    body = [found[5].strip()] if found[5].strip() else []
    for each in line.following(0 if body else MAX_CMAKE_MESSAGE):
        if each.text and not each.indented and (body or each.text.startswith(("--", "CMake"))):
            break
        body += [each.text] if each.text else []
    text = " ".join(body)
    missing = _CMAKE_MISSING.match(text)
    match = ErrorMatch(
        kind=Kind.BUILD,
        title=f"CMake error: {text}" if text else "CMake error",
        identity=(("message", masked(cut(text, 100))),),
        strength=Strength.SECONDARY if _CMAKE_SECONDARY.search(text) else Strength.ERROR,
        file=found[1] or found[4],
        line=int(found[2]) if found[2] else None,
        excerpt="\n".join(body[:8]) or line.text,
        advice="Install the package, or point CMAKE_PREFIX_PATH at it." if missing else None,
    )
    trial = body if _CMAKE_TRIAL.search(text) else []
    if reason := next(filter(_TRIAL_ERROR.search, trial), None):
        match = replace(
            match,
            title=f"Compiler that fails CMake's test: {reason}",
            identity=(*match.identity, ("reason", masked(reason))),
            excerpt="\n".join([*body[:3], reason]),
        )
    job.record(line, match)
    return True
