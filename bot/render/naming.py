"""What to call a finding, and where to say that it is."""

from bot.models.findings import Finding
from bot.models.reports import Source
from bot.models.text import Code, Text


def name(finding: Finding) -> Text:
    """Its title, with its function or test as code. The test is added if nothing else is named."""
    for subject in filter(None, (finding.function, finding.test)):
        before, found, after = finding.title.rpartition(f" {subject}")
        if found and not after[:1].isalnum():
            return (f"{before} ", Code(subject), after)
    if finding.test:
        joint = ", from " if " in " in finding.title else " in "
        return (finding.title, joint, Code(finding.test))
    return (finding.title,)


def in_sentence(finding: Finding) -> Text:
    """Its name with a small first letter, unless that begins an acronym or a symbol."""
    first, *rest = name(finding)
    word = str(first).split(" ")[0]
    if isinstance(first, str) and word.replace("-", "").isalpha() and word[1:].islower():
        first = first[0].lower() + first[1:]
    return (first, *rest)


def location(finding: Finding, source: Source) -> Text:
    if source.link:
        return (source.link,)
    if finding.file is None:
        return ()
    return (Code(f"{finding.file}:{finding.line}" if finding.line else finding.file),)
