"""Which fingerprints are one bug. They have the same bug key, and share an issue."""

import hashlib
import json
import re
from dataclasses import replace
from enum import StrEnum

from bot.logs.fingerprints import without_parameters
from bot.models.facts import Sighting
from bot.models.findings import Finding, Kind
from bot.models.paths import base_name
from bot.triage.families import family
from bot.triage.symptoms import is_mismatch, specific_symptom, symptom

_UNITTEST = re.compile(r"\w+ \(([\w.]+?)\.[A-Z_][\w.]*\)")
# Other names with a dot, such as `scan.cpp` or `unit.scan`, are whole files or programs.
_IN_A_SUITE = re.compile(r"(.*\w(?=::)|(?:.*[./])?[A-Z][\w/]*)(?:::|\.)\w+")
_DOTTED = re.compile(r"(.+)\..+")
_SHARED_CHECKS = re.compile(r"util|helper|common|fixture|compar|assert|matcher", re.IGNORECASE)


class GroupedBy(StrEnum):
    ERROR = "error"
    """The error is specific, so it is the same bug in any test and at any later time."""
    TEST_FILE = "test-file"
    """The error says little, so a later one in another test may be another bug."""
    WANDERING = "wandering"
    JOB = "job"


def bug_key(finding: Finding) -> str:
    """Return the key that a finding has until its history shows that it needs another."""
    if finding.derived:
        return finding.derived.bug_key
    if error := specific_symptom(finding):
        return _key(GroupedBy.ERROR, error)
    if finding.kind is Kind.UNKNOWN and (words := dict(finding.parts).get("reason")):
        return _key(GroupedBy.ERROR, finding.kind, words)
    if symptom(finding) is None:
        return _key(GroupedBy.ERROR, finding.fingerprint)
    error = finding.kind if is_mismatch(finding) else symptom(finding)
    return _key(GroupedBy.TEST_FILE, error, test_file(finding))


def wandering_key(finding: Finding, job: str) -> str:
    return _key(GroupedBy.WANDERING, symptom(finding), family(job))


def job_key(sighting: Sighting) -> str:
    """Return the key of a job's failures that have no known cause."""
    return _key(GroupedBy.JOB, sighting.workflow, sighting.job)


def grouped_by(key: str) -> GroupedBy:
    return GroupedBy(key.partition(":")[0])


def test_file(finding: Finding) -> str:
    """Return the file of a finding's test, or its suite where the log shows no such file."""
    test = without_parameters(finding.test or "")
    file, separator, _ = test.partition("::")
    if (separator and "." in file) or " :: " in test:  # The second is how lit names a file.
        return file if "." in file else test
    if module := _UNITTEST.fullmatch(test):
        return module[1]
    if is_mismatch(finding) and finding.file and not _SHARED_CHECKS.search(base_name(finding.file)):
        return "/".join(finding.file.split("/")[-2:])  # The folders above differ between jobs.
    in_a_suite = (_DOTTED if finding.runner == "gtest" else _IN_A_SUITE).fullmatch(test)
    return in_a_suite[1] if in_a_suite else test


def at_its_test(finding: Finding) -> Finding:
    """Place a mismatch in its test's file, and not in the helper that compared the values."""
    file, separator, _ = (finding.test or "").partition("::")
    is_elsewhere = separator and "." in file and base_name(finding.file or "") != base_name(file)
    if is_elsewhere and is_mismatch(finding):
        return replace(finding, file=file, line=None)
    return finding


def _key(how: GroupedBy, *parts: str | None) -> str:
    return f"{how}:{hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]}"
