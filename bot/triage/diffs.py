"""What a pull request's changed files say about a cause. They never excuse it."""

import re

from bot.models.digests import digest, file_of
from bot.models.findings import Finding, Kind
from bot.models.paths import base_name, same_file
from bot.models.patterns import matches_any
from bot.models.verdict_facts import VerdictFacts

_PROSE = ("*.md", "*.rst", "*.adoc", "*.markdown")
_PICTURES = tuple(f"doc*/*.{ending}" for ending in ("png", "jpg", "jpeg", "gif", "svg"))
_NOTICES = ("readme", "readme.txt", "license", "license.txt", "notice", "authors", "citation.cff")
_TEST_DATA = ("test*/*", "*/test*/*")
_DOCUMENTATION_WORD = re.compile(
    r"(?<![a-z])(?:docs?|doctests?|documentation|doxygen|sphinx|readme)(?![a-z])", re.IGNORECASE
)


def file_name_digest(finding: Finding) -> str | None:
    """Return a digest of the name of a finding's file, which even a withheld finding has."""
    if finding.derived:
        return finding.derived.file_name
    return finding.file and digest(base_name(finding.file))


def logged_files(facts: VerdictFacts) -> set[str]:
    """Return the faulting files and the failed test's, as the logs spell them or as digests."""
    findings = [facts.finding_in(hit) for hit in facts.hits]
    logged = {site.file for finding in findings for site in finding.sites}
    logged |= {each.file for each in findings if each.file}
    logged |= {file_of(each.test) for each in findings if each.test and "::" in each.test}
    logged |= {name for each in findings if each.derived for name in each.derived.other_file_names}
    return logged


def edited_file(facts: VerdictFacts) -> str | None:
    """Return a changed file that is the faulting file or the failed test's, if there is one."""
    logged = logged_files(facts)
    names = {base_name(file) for file in logged}
    alike = [path for path in facts.changed_files or () if base_name(path) in names]
    edited = [path for path in alike if any(same_file(file, path) for file in logged)]
    if any(facts.finding_in(hit).derived for hit in facts.hits):  # Only the name can be compared.
        edited += [path for path in facts.changed_files or () if digest(base_name(path)) in logged]
    return min(edited, default=None)


def edits_only_documentation(facts: VerdictFacts) -> bool:
    """Say whether the change edits only documentation, and the cause is about something else."""
    finding = facts.finding
    if not facts.changed_files or finding.kind is Kind.CHECK:
        return False
    if not all(map(_is_documentation, facts.changed_files)) or edited_file(facts):
        return False
    subjects = [finding.test or "", finding.file or "", *(hit.name for hit in facts.hits)]
    return not any(_is_documentation(each) or _names_documentation(each) for each in subjects)


def _is_documentation(path: str) -> bool:
    is_text = matches_any(path, (*_PROSE, *_PICTURES)) or base_name(path).lower() in _NOTICES
    return is_text and not matches_any(path, _TEST_DATA)


def _names_documentation(name: str) -> bool:
    return _DOCUMENTATION_WORD.search(name) is not None
