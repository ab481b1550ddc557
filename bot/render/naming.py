"""What to call a finding, and where to say that it is."""

from bot.models.comment import Source
from bot.models.findings import Finding, Kind, Role
from bot.models.text import Code, Text


def name(finding: Finding) -> Text:
    """Its title, with its function or test as code. The test is added if nothing else is named."""
    for subject in filter(None, (finding.function, finding.test)):
        before, found, after = finding.title.rpartition(f" {subject}")
        if found and not after[:1].isalnum():
            return (f"{before} ", Code(subject), after)
    if finding.test and not any_test_would_do(finding):
        joint = ", from " if " in " in finding.title else " in "
        return (finding.title, joint, Code(finding.test))
    return (finding.title,)


def any_test_would_do(finding: Finding) -> bool:
    """Noise, or an outside library's own error, shows in whichever test happens to run first."""
    in_a_library = finding.library is not None and finding.kind is Kind.API_ERROR
    return in_a_library or finding.role is Role.NOISE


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
