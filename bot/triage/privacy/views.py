"""Takes what came from private logs out of a post's or a page's values, before they are worded."""

from collections.abc import Set
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from bot.models.facts import JobAttempt, LogSummary, Sighting
from bot.models.findings import Finding
from bot.models.issues import AffectedTest, Story
from bot.models.text import Quoted
from bot.triage.privacy.findings import public_finding
from bot.triage.privacy.names import bare_test

T = TypeVar("T")


def for_the_public(value: T, withheld: Set[str]) -> T:
    """Rebuild each part of a value that came from a private log of the `withheld` CI systems."""
    return cast(T, _rebuilt(value, withheld)) if withheld else value


def public_note(note: str) -> str:
    """Return a reading's note up to the reason that a parser gave, which may quote a log."""
    return note.partition(": ")[0].rstrip(".") + "."


def _rebuilt(value: Any, withheld: Set[str]) -> Any:
    match value:
        case Finding():
            return public_finding(value) if value.private_to in withheld else value
        case Quoted():
            return value.instead if value.private_to in withheld else value
        case JobAttempt():
            return _job(value) if value.private_to in withheld else value
        case Story():
            return replace(value, tests=_tests(value.tests, withheld))
        case str() | int() | Sighting():
            return value
        case list() | tuple():
            make = getattr(value, "_make", type(value))  # A named tuple takes no iterable.
            return make(_rebuilt(each, withheld) for each in value)
        case dict():
            return {key: _rebuilt(each, withheld) for key, each in value.items()}
    if not is_dataclass(value) or isinstance(value, type):
        return value
    parts = {each.name: _rebuilt(getattr(value, each.name), withheld) for each in fields(value)}
    return replace(value, **parts)


def _job(job: JobAttempt) -> JobAttempt:
    """Keep what the CI system's status already tells. The job's causes are in their own entries."""
    summary = LogSummary(
        seed=None if job.summary.seed is None else 0,  # Only that the tests were shuffled is told.
        read_in_part=job.summary.read_in_part,
        notes=tuple(map(public_note, job.summary.notes)),
    )
    return replace(job, runner=None, pool=None, summary=summary, causes={})


def _tests(tests: tuple[AffectedTest, ...], withheld: Set[str]) -> tuple[AffectedTest, ...]:
    """Leave out programs, which a command names. Of tests that now share a name, one is kept."""
    shown = (
        replace(each, name=bare_test(each.name), cases=()) if each.private_to in withheld else each
        for each in sorted(tests, key=lambda each: each.mended is None)
        if not (each.is_program and each.private_to in withheld)
    )
    return tuple(sorted({each.key: each for each in shown}.values(), key=lambda each: each.key))
