"""The two commits that a checkout merged."""

import pytest

from bot.models.findings import TrialMerge
from tests.logs.reading import read

HEAD, BASE, MERGED, OTHER = (digit * 40 for digit in "abcd")
MERGE = TrialMerge(head=HEAD, base=BASE)
AT_MERGE = f"HEAD is now at {MERGED[:7]} Merge {HEAD} into {BASE}\n"
MERGING = (
    f"Merging remotes/origin/main commit {BASE} into PR head commit {HEAD}\n"
    f" > git checkout -f {HEAD} # timeout=10\nMerge succeeded, producing {MERGED}\n"
)


def shows(commit):
    return f"[command]/usr/bin/git log -1 --format=%H\n{commit}\n"


CHECKOUTS = {
    "Actions": (AT_MERGE + shows(MERGED), MERGE),
    "Jenkins": (f"{MERGING}Checking out Revision {MERGED} (PR-7)\n", MERGE),
    "a branch": (f"HEAD is now at {OTHER[:7]} Merge pull request #7\n{shows(OTHER)}", None),
    "a reused workspace": (f"{AT_MERGE}HEAD is now at {OTHER[:7]} Fix\n{shows(OTHER)}", None),
    "a second checkout": (shows(OTHER) + AT_MERGE + shows(MERGED), None),
    "a later merge": (
        f"{AT_MERGE}{shows(MERGED)}HEAD is now at {OTHER[:7]} Merge {OTHER} into {BASE}\n",
        MERGE,
    ),
    "no commit": (AT_MERGE, None),
}


@pytest.mark.parametrize(("log", "merge"), CHECKOUTS.values(), ids=CHECKOUTS)
def test_the_merge_is_that_of_the_first_checkout(log, merge):
    assert read(log).merge == merge
