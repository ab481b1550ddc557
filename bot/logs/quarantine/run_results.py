"""What `warpwatch run` must know of one run: each failure, and the tests that had no fair run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bot.logs.findings import MAX_NAME
from bot.logs.places import Place
from bot.logs.secrets import safe
from bot.models.findings import Finding, Kind, Reading

Key = tuple[str | None, str]
"""What one retry is for: CTest's test if there is one, and a test's name or else a fingerprint."""


@dataclass(frozen=True, kw_only=True)
class Failure:
    """One cause in one test, or outside any."""

    finding: Finding
    fingerprint: str
    """The fingerprint if only this test had failed. The finding's may name an earlier test."""
    place: Place | None
    """Where its test ran. This is None if no one test's pass would show that it has gone."""
    outer: str | None
    """The name of the CTest test that ran this failure's program."""
    line: int
    is_sticky: bool
    is_fatal: bool
    """It explains why its process ended early, or died."""
    has_victims: bool
    fails_again: bool
    """Its test failed at another place too, which the fingerprint does not hold."""
    fails_apart: bool
    """That other failure was an exception, or was in another section of the test."""

    @property
    def needs_earlier_tests(self) -> bool:
        """An earlier test may have caused it, by a wild write or a leak, so it passes alone."""
        return self.is_sticky or self.finding.kind is Kind.GPU_OOM

    @property
    def key(self) -> Key:
        return self.outer, self.place.name if self.place else self.fingerprint

    @property
    def test(self) -> str | None:
        """The test's name as a reading spells it."""
        return safe(self.place.name, MAX_NAME) if self.place else None


@dataclass(kw_only=True)
class Program:
    """What one test program did, or else the command as a whole."""

    outer: str | None = None
    """The name of the CTest test that ran it. This is None for the command as a whole."""
    failures: list[Failure] = field(default_factory=list)
    victims: list[Place] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """The tests that were skipped after a sticky error, as those of a suite whose set-up met it."""
    ended: set[str] = field(default_factory=set)
    """The tests that the output names as having had a fair run."""
    stopped: bool = False
    """It may have had more tests to run."""
    died: bool = False
    """It did not stop of its own accord."""
    finished: bool = False
    """A compiled program printed its totals."""
    announced: int | None = None
    """How many tests its runner said that it had."""
    seed: int | None = None
    has_workers: bool = False
    """Its tests ran in several processes, as under pytest-xdist."""
    names_tests: bool = False
    """The output names the tests that pass too, so their order is known."""

    @property
    def has_gap(self) -> bool:
        """Whether the output shows that some tests may have had no fair run."""
        return self.stopped or bool(self.victims or self.skipped)

    @property
    def blamed(self) -> list[Failure]:
        """The failures that kept other tests from a fair run."""
        last = sorted(self.failures, key=lambda each: (each.is_fatal, each.line))[-1:]
        return [
            each
            for each in self.failures
            if each.has_victims
            or (self.stopped and each in last)
            or (self.skipped and each.is_sticky)
        ]


@dataclass(frozen=True, kw_only=True)
class RunResults:
    reading: Reading
    programs: tuple[Program, ...]
    """If the command is CTest, each of its failed tests. The last one is always the command."""
    announced: Mapping[str | None, int | None]
    """How many tests each program announced, by its CTest test. None stands for the command."""
    skipped_whole: frozenset[str | None]
    """The programs among those that ran no test, as when GoogleTest's environment skips all."""
    shown: frozenset[str]
    """The tests of an outer runner, such as CTest, whose programs' output is shown."""
    unexplained: tuple[str, ...]
    """The titles of errors that no failure accounts for, since a failed test outranked them."""
    other_deaths: Mapping[str, str]
    """The title of each crash or exception that may be another program's, by its key."""
    errors: frozenset[str]
    """The keys of all the errors outside any test."""
    ran_tests: bool
    pytest_died: bool
    """pytest began and gave no totals, and it named no test."""

    @property
    def failures(self) -> list[Failure]:
        return [failure for program in self.programs for failure in program.failures]
