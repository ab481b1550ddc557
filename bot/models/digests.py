"""Digests, which stand for a private log's names in a history that is public.

The rules only compare such names, and equal names have equal digests.
"""

import hashlib
import re
from collections.abc import Iterable

MARK = "§"
_IN_A_TEST = re.compile(rf"\[({MARK}[0-9a-f]{{12}})({MARK}[0-9a-f]{{12}})?\]$")


def digest(text: str) -> str:
    return MARK + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def file_of(test: str) -> str:
    return test.partition("::")[0]


def hashed_test(test: str, bare: str) -> str:
    """Return a test's `bare` name, followed by digests for whatever that leaves out."""
    if test == bare:
        return test
    has_its_file = "::" not in test or file_of(test) == file_of(bare)
    return f"{bare}[{digest(test)}{'' if has_its_file else digest(file_of(test))}]"


def digests_of(test: str) -> tuple[str, str]:
    """Return the digests of a test's name and of its file, whether or not the name is hashed."""
    if found := _IN_A_TEST.search(test):
        return found[1], found[2] or (digest(file_of(test)) if "::" in test else found[1])
    return digest(test), digest(file_of(test))


def other_tests(tests: Iterable[str], known: Iterable[str]) -> set[str]:
    """Return the tests that are not among the known ones. Either may have hashed names."""
    digests = {digests_of(test)[0] for test in known}
    return {test for test in tests if digests_of(test)[0] not in digests}
