"""Which issues a pull request says that it fixes."""

import pytest

from bot.triage.experiments.claims import claimed_fixes

URL = "https://github.com/acme/gpulib"


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("close #1, Closes #2, CLOSED #3", (1, 2, 3)),
        ("fix #1. fixes: #2. Fixed:#3, fixes #1", (1, 2, 3)),
        ("- **Resolves** GH-1\r\n- resolved ACME/gpulib#2", (1, 2)),
        (f"Fixes {URL}/issues/7#issuecomment-1 and closes [it]({URL}/issues/8)", (7, 8)),
        ("Fixes #1, #2 and #3", (1,)),
        (f"Fixes other/gpulib#1, fixes {URL}2/issues/2, fixes {URL}/pull/3", ()),
        ("Fixes https://example.org/acme/gpulib/issues/1", ()),
        ("See #1, prefixes #2, fixing #3, fixes #4a, fixes\n#5, fixes 6", ()),
        ("<!-- Fixes #1 -->\n`fixes #2`\n```\nfixes #3\n```\nfixes #4\n<!-- fixes #5", (4,)),
    ],
)
def test_closing_keywords(text, numbers):
    assert claimed_fixes(text, URL) == numbers
