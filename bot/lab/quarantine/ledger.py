"""Keeps what the runs have shown, and decides from that which failures are forgiven."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from bot.logs.quarantine.notices import Notice
from bot.logs.quarantine.run_results import Failure, Key
from bot.models.findings import Kind
from bot.models.quarantine import Quarantined
from bot.models.text import counted

MAX_RETRIES = 3
MAX_LINES = 20
"""The summary lists this many failures that stand, and as many doubts."""


@dataclass
class Ledger:
    listed: dict[str, Quarantined]
    failures: dict[tuple[Key, str], Failure] = field(default_factory=dict)
    retries: dict[Key, int] = field(default_factory=dict)
    passed: set[Key] = field(default_factory=set)
    """The failures that were seen to pass afterwards."""
    unfinished: set[Key] = field(default_factory=set)
    """The steady failures after which some tests could not be run."""
    victims: set[Key] = field(default_factory=set)
    """The victims that have neither passed nor failed by themselves yet."""
    doubts: dict[str, None] = field(default_factory=dict)
    all_ran: bool = True
    """Nothing shows that a test was left without a fair run."""

    @classmethod
    def of(cls, listed: Iterable[Quarantined]) -> "Ledger":
        by_fingerprint: dict[str, Quarantined] = {}
        for each in sorted(listed, key=lambda each: each.steady):  # The stricter entry holds.
            by_fingerprint.setdefault(each.fingerprint, each)
        return cls(by_fingerprint)

    def add(self, failure: Failure) -> None:
        self.failures.setdefault((failure.key, failure.fingerprint), failure)
        self.victims.discard(failure.key)
        # One flake often fails several checks, and its retry must pass them all. A steady failure
        # has no retry, so a new bug could hide behind it for ever.
        hides = failure.fails_apart if self.is_flake(failure) else failure.fails_again
        if hides and self.is_covered(failure):
            self.doubt(f"{failure.test or failure.finding.test} failed in a second way too")

    def doubt(self, reason: str) -> None:
        self.doubts[reason] = None

    def is_covered(self, failure: Failure) -> bool:
        return self._why_not_covered(failure) is None

    def is_flake(self, failure: Failure) -> bool:
        return self.is_covered(failure) and not self.listed[failure.fingerprint].steady

    def may_retry(self, failure: Failure) -> bool:
        return self.retries.get(failure.key, 0) < MAX_RETRIES

    def count_retry(self, failure: Failure) -> int:
        self.retries[failure.key] = self.retries.get(failure.key, 0) + 1
        return self.retries[failure.key]

    @property
    def has_uncovered(self) -> bool:
        return not all(map(self.is_covered, self.failures.values()))

    @property
    def passes(self) -> bool:
        stands = any(map(self._why_it_stands, self.failures.values()))
        return bool(self.failures) and self._is_complete and not stands

    @property
    def _is_complete(self) -> bool:
        return self.all_ran and not self.doubts and not self.victims

    def summary(self) -> Iterator[str]:
        """Yield the summary's lines: that each cause is forgiven or why not, and any doubts."""
        by_cause: dict[str, list[Failure]] = {}
        for failure in self.failures.values():
            by_cause.setdefault(failure.finding.fingerprint, []).append(failure)
        standing = []
        for fingerprint, failures in by_cause.items():
            stands = [(each, why) for each in failures if (why := self._why_it_stands(each))]
            if stands:
                failure, why = stands[0]
                standing.append(
                    f"{Notice.STANDS.worded(failure.fingerprint)}, because {why}: {_named(failure)}"
                )
            else:
                is_flake = any(map(self.is_flake, failures))
                notice = Notice.PASSED_ON_RETRY if is_flake else Notice.STEADY
                yield f"{notice.worded(fingerprint)}: {_named(failures[0])}"
        yield from _capped(standing, "failure")
        if not any(map(self.is_covered, self.failures.values())):
            return  # The log is then read as if we had never been there.
        owed = sorted(name for _, name in self.victims) if self.all_ran else []
        doubts = [
            *self.doubts,
            *(f"{name} was a victim, and was not seen to pass" for name in owed),
        ]
        if not (doubts or standing or self.all_ran):
            doubts = ["the output does not show that every test ran"]
        yield from _capped([Notice.DOUBT.worded(f"{each}.") for each in doubts], "doubt")
        if self._is_complete:
            yield Notice.ALL_RAN.worded()

    def _why_not_covered(self, failure: Failure) -> str | None:
        if failure.fingerprint not in self.listed:
            return "it is not quarantined"
        if failure.finding.kind is Kind.UNKNOWN:
            return "its reason could not be read"
        if failure.finding.vague:
            return "its fingerprint is too vague to tell it from another failure"
        return None

    def _why_it_stands(self, failure: Failure) -> str | None:
        if why := self._why_not_covered(failure):
            return why
        if not self.is_flake(failure):
            return "tests after it may not have run" if failure.key in self.unfinished else None
        if failure.key in self.passed:
            return None
        tries = self.retries.get(failure.key, 0)
        return f"it was not seen to pass in {counted(tries, 'retry', 'retries')}"


def _named(failure: Failure) -> str:
    test = failure.test or failure.finding.test
    return failure.finding.title + (f", in {test}" if test else "")


def _capped(lines: list[str], noun: str) -> Iterator[str]:
    yield from lines[:MAX_LINES]
    if len(lines) > MAX_LINES:
        yield f"and {counted(len(lines) - MAX_LINES, f'more {noun}')}."
