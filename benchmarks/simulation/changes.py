"""The pull requests: who opens them and when, what they edit, and which code is tested."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from random import Random

from benchmarks.simulation.faults import Fault
from benchmarks.simulation.project import DOC_FILES, MODULES, SOURCE_FILES, TEST_FILES, digest

START = datetime(2025, 1, 1, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
DAYS = 90
MEMBERS = tuple(f"author-{index}" for index in range(40))
"""They have write access."""
USUAL_PAUSE = 5 * HOUR  # the median, from a push to the next or to the merge
PATIENCE = 3 * HOUR  # people let CI finish before they merge, close, or mend what it found
NEWCOMERS = 0.08  # A company's staff write most of a GPU library, and outsiders this share.
MEMBERS_FORKS = 0.5  # Many projects ask even their members to work from forks.
COPIED = 1 / 3  # A project copies all branches or none. A mix measures both ways of testing.
USUAL_AGE = DAY  # This is the median age of a branch's base when its pull request opens.
AGE_SPREAD = 1.5  # By logarithm, so a tenth are under four hours old and a tenth over a week.
UPDATED = 0.5  # This share of second pushes also merge main, for a conflict or a reviewer.
DOCS_ONLY = 0.08  # CI runs in full on these too, since its required jobs must report.
MOST_MODULES = 4  # A change edits up to this many source files, and half of their tests.


@dataclass(eq=False, kw_only=True)
class Commit:
    """A push to a pull request, or a commit of main."""

    sha: str
    at: datetime
    pull: int | None = None
    cut_at: datetime | None = None
    """A push holds main as it stood then."""
    copied: bool = False
    """It is copied to `pull-request/N` and tested as it is, with no merge."""
    own: list[Fault] = field(default_factory=list)
    """The faults that this pull request brings. Without any, the push is blameless."""

    @property
    def base_at(self) -> datetime:
        """The tested code holds main as it stood then."""
        return self.cut_at if self.cut_at and self.copied else self.at

    @property
    def is_tested_merged(self) -> bool:
        return self.pull is not None and not self.copied

    @property
    def tested_sha(self) -> str:
        return digest(f"{self.sha} merged") if self.is_tested_merged else self.sha


@dataclass(eq=False, kw_only=True)
class Change:
    """A pull request."""

    number: int
    author: str
    fork: bool
    files: set[str]
    pushes: tuple[Commit, Commit]
    closed_at: datetime
    merge: Commit | None

    @property
    def branch(self) -> str:
        return f"change-{self.number}"

    @property
    def docs_only(self) -> bool:
        return self.files <= set(DOC_FILES)

    @property
    def innocent(self) -> bool:
        return not any(push.own for push in self.pushes)

    def delay_second_push(self, by: timedelta) -> None:
        second = self.pushes[1]
        if second.cut_at == second.at:
            second.cut_at = second.at + by
        second.at += by
        self.closed_at += by
        if self.merge:
            self.merge.at = self.closed_at


def open_pulls(random: Random, *, a_day: int) -> Iterator[Change]:
    moments = sorted(START + random.random() * DAYS * DAY for _ in range(a_day * DAYS))
    for number, at in enumerate(moments, start=1):
        again = at + _pause(random)
        closed_at = again + PATIENCE + _pause(random)
        cut_at = max(START, at - USUAL_AGE * math.exp(random.gauss(sigma=AGE_SPREAD)))
        updated_at = again if random.random() < UPDATED else cut_at
        is_new, copied = random.random() < NEWCOMERS, random.random() < COPIED
        first, second = (
            Commit(sha=digest(f"{number} {which}"), at=when, pull=number, cut_at=cut, copied=copied)
            for which, when, cut in (("first", at, cut_at), ("second", again, updated_at))
        )
        yield Change(
            number=number,
            author=f"newcomer-{number}" if is_new else random.choice(MEMBERS),
            fork=is_new or random.random() < MEMBERS_FORKS,
            files=_files(random),
            pushes=(first, second),
            closed_at=closed_at,
            merge=Commit(sha=digest(f"{number} merge"), at=closed_at),
        )


def _files(random: Random) -> set[str]:
    if random.random() < DOCS_ONLY:
        return {random.choice(DOC_FILES)}
    modules = random.sample(range(MODULES), random.randint(1, MOST_MODULES))
    tests = {TEST_FILES[each] for each in modules if random.random() < 0.5}
    return {SOURCE_FILES[each] for each in modules} | tests


def _pause(random: Random) -> timedelta:
    return USUAL_PAUSE * math.exp(random.gauss())
