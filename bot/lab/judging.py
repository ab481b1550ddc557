"""Judges one run by the failure that it shows, and never by its exit status alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import islice

from bot.lab.processes import Ending
from bot.lab.rewording import differs_in_strings, is_reworded
from bot.lab.runs import Run
from bot.logs.fingerprints import without_parameters
from bot.logs.places import Place
from bot.logs.runners.catch2_durations import unwrapped
from bot.models.findings import Finding, Kind, Parts, Reading

WRAPPED_LENGTH = 75
"""Catch2 may break a name of this length over lines, and a space then stands for each break."""

_NAMES_TESTS = ("gtest", "pytest", "ctest")
"""These runners name each test that passes, even inside a script, since variables ask them to."""
_FAILED = re.compile(r"(?i)(?<!\b0 )\b(?:fail(?:ed|s|ure)?|not ok)\b")


class Evidence(Enum):
    FAILURE = auto()
    PASS = auto()
    NONE = auto()
    """The test did not run, was skipped or failed another way."""


@dataclass(frozen=True, kw_only=True)
class Target:
    """The failure that an experiment is about. With no name, it is the first one seen."""

    test: str | None = None
    """The name that `--test` gave."""
    fingerprint: str | None = None
    """The fingerprint that `--fingerprint` gave."""
    finding: Finding | None = None
    """The failure as it was first seen. From then on, only the same one counts."""
    seen_in: str | None = None
    """The test that it then failed. That may be a victim, and not the finding's own test."""
    place: Place | None = None
    strings_vary: bool = False
    """Its assertion has shown different strings on the same code, as with generated text."""


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A run, and what it says of the failure."""

    run: Run
    evidence: Evidence
    reason: str = ""
    """Why there is no evidence, as a clause: `the test did not run, or was skipped`."""
    finding: Finding | None = None
    test: str | None = None
    """The test that showed the failure."""
    inferred: bool = False
    """The command passed, but its output names no test, so this one may not have run."""

    @property
    def failed(self) -> bool:
        return self.evidence is Evidence.FAILURE

    @property
    def passed(self) -> bool:
        return self.evidence is Evidence.PASS

    @property
    def place(self) -> Place | None:
        return self.run.transcript.places.get(self.test or "")


def judge(run: Run, target: Target) -> Trial:
    for finding, test in _failures(run, target):
        if _is_wanted(finding, test, run, target):
            return Trial(run=run, evidence=Evidence.FAILURE, finding=finding, test=test)
        if test == target.seen_in and _may_be_one_assert(finding, target.finding):
            return Trial(run=run, evidence=Evidence.FAILURE, finding=finding, test=test)
    if run.ending is Ending.NOT_STARTED:
        return no_evidence(run, run.error or "")
    test = target.seen_in if target.finding else target.test
    if test is None or (target.finding and target.finding.test_is_incidental and not target.test):
        return _judge_whole(run, target)
    return _judge_test(run, target, test)


def pinned(target: Target, trial: Trial) -> Target:
    """Fix the target on the first failure that fits it."""
    if not trial.failed or (target.finding and not _lacks_message(target.finding)):
        return target
    return replace(target, finding=trial.finding, seen_in=trial.test, place=trial.place)


def is_named(name: str, given: str) -> bool:
    """Whether a person means this test. They may leave out its parameters, or its file."""
    spellings = (name, without_parameters(name))
    return any(_is_same(each, given) or each.endswith(f"::{given}") for each in spellings)


def _is_same(name: str, other: str) -> bool:
    return name == other or (len(name) >= WRAPPED_LENGTH and unwrapped(name) == unwrapped(other))


def _lacks_message(finding: Finding) -> bool:
    """pytest says why tests failed only at its end, which a later crash or hang can prevent."""
    return finding.runner == "pytest" and _symptom(finding) == (("kind", Kind.TEST_FAILURE),)


def _may_be_one_assert(finding: Finding, known: Finding | None) -> bool:
    """A kernel prints its assert at any moment, so a run may show all of it, a part or nothing."""
    if known is None or not (finding.kind is known.kind is Kind.DEVICE_ASSERT):
        return False
    one, other = dict(finding.parts), dict(known.parts)
    names = ("function", "condition")
    return all(one[name] == other[name] for name in names if one.get(name) and other.get(name))


def _failures(run: Run, target: Target) -> Iterator[tuple[Finding, str | None]]:
    """Yield each cause with each test that it failed, in the order of the output."""
    reading = run.reading
    causes = sorted(reading.causes, key=lambda cause: (cause.kind.is_machine, cause.log_line or 0))
    if run.ending is Ending.STOPPED:  # Our own signal, or a report cut short, is no new failure.
        causes = [cause for cause in causes if target.finding or _is_whole(cause)]
    # An assert's message can land in any later test, so the test that then failed comes first.
    asserts = (each for each in causes if each.kind is Kind.DEVICE_ASSERT)
    strays = [each for each in asserts if each.victims and not each.failed_tests]
    for cause in (each for each in causes if each not in strays):
        yield from ((cause, name) for name in dict.fromkeys((cause.test, *cause.failed_tests)))
    places = run.transcript.places
    for victim in (test.name for test in reading.tests if test.victim):
        for cause in (each for each in causes if each.victims):
            first, later = places.get(cause.test or ""), places.get(victim)
            if not first or not later or first.order is later.order:
                yield cause, victim
    yield from ((cause, cause.test) for cause in strays)


def _is_whole(cause: Finding) -> bool:
    """Whether a run that we stopped had printed this cause in full, and not because of that."""
    said_why = len(cause.parts) > 2 or cause.kind.from_sanitizer
    return said_why and ("signal", "SIGTERM") not in cause.parts


def _is_wanted(finding: Finding, test: str | None, run: Run, target: Target) -> bool:
    """Whether a finding in this test is the failure that the experiment is about."""
    place = run.transcript.places.get(test or "")
    outer = place.outer.name if place and place.outer else None
    names = [name for name in (test, outer, place.name if place else None) if name]
    if target.test and not names and not _says_it_failed(run, finding, target.test):
        return False
    if known := target.finding:
        if test == target.seen_in and _is_same_error(finding, known, target.strings_vary):
            return True
        # Parameters of one test share a fingerprint, as do all tests that reach a faulty kernel.
        return finding.fingerprint == known.fingerprint and not target.test
    if target.test and names and not any(is_named(name, target.test) for name in names):
        return False
    if target.fingerprint in (None, finding.fingerprint):
        return True
    alias = run.transcript.aliases.get(target.fingerprint or "")
    return alias is not None and alias in (test, outer)


def _is_same_error(finding: Finding, known: Finding, strings_vary: bool) -> bool:
    one, other = _symptom(finding), _symptom(known)
    is_close = is_reworded(one, other) or (strings_vary and differs_in_strings(one, other))
    return one == other or is_close or _lacks_message(known)


def _says_it_failed(run: Run, finding: Finding, test: str) -> bool:
    """A script with a format of its own names its test in its error, or beside a word like FAIL."""
    lines = run.tail_text.splitlines()
    return any(mentions(each, test) for each in (finding.title, *filter(_FAILED.search, lines)))


def mentions(text: str, test: str) -> bool:
    return re.search(rf"(?<![\w.]){re.escape(test)}(?!\.?\w)", text) is not None


def _symptom(finding: Finding) -> Parts:
    return tuple(part for part in finding.parts if part[0] != "test")


def _judge_test(run: Run, target: Target, test: str) -> Trial:
    reading = run.reading
    names = {test, *([target.place.name] if target.place else [])}

    def is_it(name: str) -> bool:
        if target.finding:
            return any(_is_same(name, each) for each in names)
        return is_named(name, test)

    blamed = (cause.test for cause in reading.causes if cause.test)
    if any(map(is_it, (*(each.name for each in reading.tests), *blamed))):
        own = (
            c for c in reading.causes if any(map(is_it, filter(None, (c.test, *c.failed_tests))))
        )
        how = "".join(f" ({cause.title})" for cause in islice(own, 1))
        return no_evidence(run, f"the test failed another way{how}")
    if unchecked := _unchecked(reading, target):
        return no_evidence(run, unchecked)
    if any(map(is_it, reading.passed)):
        return Trial(run=run, evidence=Evidence.PASS)
    if _passed_unnamed(run, target, test):
        return Trial(run=run, evidence=Evidence.PASS, inferred=True)
    return no_evidence(run, _other_cause(run) or "the test did not run, or was skipped")


def _passed_unnamed(run: Run, target: Target, test: str) -> bool:
    """Whether the test's file or program passed, where its runner cannot name passing tests."""
    reading, place = run.reading, target.place
    if test.partition("::")[0] in reading.finished_files:
        return True
    runner = place.runner if place else None
    if not place or not runner or runner.name in _NAMES_TESTS:
        return False
    if runner.name_tests and runner is run.command.runner:
        return False
    if place.outer:
        return place.outer.name in reading.passed
    return is_clean(run) and reading.did_work and not reading.passed


def _judge_whole(run: Run, target: Target) -> Trial:
    """Judge a failure that has no test, or has not been seen yet."""
    if not is_clean(run):
        return no_evidence(run, _other_cause(run) or "the run was cut short")
    if target.fingerprint and not target.finding:
        return no_evidence(run, "the failure has not been seen yet, so its test is unknown")
    if unchecked := _unchecked(run.reading, target):
        return no_evidence(run, unchecked)
    return Trial(run=run, evidence=Evidence.PASS)


def is_clean(run: Run) -> bool:
    return run.ending is Ending.EXITED and not run.status and not run.reading.causes


def _unchecked(reading: Reading, target: Target) -> str | None:
    """A sanitizer's finding is absent only from a run that the sanitizer checked."""
    tool = target.finding.tool if target.finding else None
    if tool and tool.endswith("check") and tool not in (*reading.tools, *reading.possible_tools):
        return f"{tool} checked nothing"
    return "some of the output went unread" if reading.read_in_part else None


def _other_cause(run: Run) -> str | None:
    if run.ending is Ending.HUNG:
        return "the run hung before the test had ended"
    cause = next(iter(run.reading.causes), None)
    ends_the_run = cause and (cause.kind is not Kind.TEST_FAILURE or not cause.test)
    return f"the run failed another way ({cause.title})" if cause and ends_the_run else None


def no_evidence(run: Run, reason: str) -> Trial:
    return Trial(run=run, evidence=Evidence.NONE, reason=reason)


def note_on_other_failure(run: Run) -> list[str]:
    """Give a note on what a run showed in place of the fingerprint that was asked for."""
    causes = run.reading.causes[:1]
    return [f"The last run showed another failure, {c.fingerprint}: {c.title}" for c in causes]
