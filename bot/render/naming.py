"""What to call a finding, and where to say that it is."""

from typing import TYPE_CHECKING

from bot.models.findings import Finding
from bot.models.text import Code, Text, counted, listed

if TYPE_CHECKING:  # The comment's models would add a tenth to the start-up of `analyze`.
    from bot.models.comment import Source

MAX_PROGRAMS = 30
"""A fault in a shared library can reach every program, and the JSON lists them all."""


def name(finding: Finding) -> Text:
    """Return the title with its function or test as code. If it names neither, add the test."""
    kind, _, message = finding.title.partition(": ")
    if kind in ("Failed assertion", "Unexpected pass") and message and finding.test:
        return (f"{kind} in ", Code(finding.test), f": {message.rstrip('.')}")
    for subject in filter(None, (finding.function, finding.test)):
        before, found, after = finding.title.rpartition(f" {subject}")
        if found and not after[:1].isalnum():
            return (f"{before} ", Code(subject), after)
    if finding.test and not finding.test_is_incidental:
        joint = ", from " if " in " in finding.title else " in "
        return (finding.title.removesuffix("."), joint, Code(finding.test))
    return (finding.title,)


def in_sentence(finding: Finding) -> Text:
    """Return the name with a lower-case first letter, unless it starts an acronym or a symbol."""
    first, *rest = name(finding)
    word = str(first).split(" ")[0]
    if isinstance(first, str) and word.replace("-", "").isalpha() and word[1:].islower():
        first = first[0].lower() + first[1:]
    return (first, *rest)


def programs(finding: Finding) -> Text:
    """List the programs that show a finding, if there are several. The command names the first."""
    shown, rest = finding.programs[:MAX_PROGRAMS], finding.programs[MAX_PROGRAMS:]
    more = [counted(len(rest), "other")] if rest else []
    return listed([*map(Code, shown), *more]) if len(shown) > 1 else ()


def location(finding: Finding, source: "Source | None" = None) -> Text:
    """Return the place that the log reports, which a kernel's definition or test is not."""
    if source and source.link and source.basis == "report":
        return (source.link,)
    if finding.file is None:
        return ()
    return (Code(f"{finding.file}:{finding.line}" if finding.line else finding.file),)


def located(finding: Finding) -> Text:
    """Name a finding, followed by its file and line if they are known."""
    where = location(finding)
    return (*name(finding), *((" at ", *where) if where else ()))
