"""Finds the open issues in which people have already pasted a bug's output."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Callable, Iterator, Sequence, Set
from dataclasses import dataclass

import structlog
from cachetools import LRUCache

from bot.github.payloads import GHOST
from bot.logs.fingerprints import without_parameters
from bot.models.findings import Finding
from bot.models.repos import Issue
from bot.models.signatures import CustomSignature
from bot.reading.errors import ReadError
from bot.reading.pasted import MAX_CHARS, pasted_output
from bot.service.context import Project

log = structlog.get_logger()

MAX_LISTED = 300
"""Only this many open issues are looked at, the most recently updated."""
MAX_READ = 20
"""Only this many issues are read for one bug. Those that mention the most of it come first."""
MAX_PASTES = 6
"""Only this many stretches of one issue are read, so that no issue takes the others' time."""
MAX_CAUSES = 100
"""Only this many causes of one stretch are kept, the most important."""
MAX_CLUES = 200
"""A bug can fail thousands of tests, and each clue costs a search of every body."""
CLUE_WORDS = 3
"""A paste may be cut or wrapped, so only a text's longest words are sought, in any order."""
CACHED_CAUSES = 5000
"""A finding takes a few kilobytes."""

_Clue = frozenset[str]
_WORD = re.compile(r"[a-z_]{3,}")
_MESSAGES = ("message", "reason", "condition", "what")
_NAMES = ("function", "functor", "frame", "package", "target", "program")

_cache: LRUCache[tuple[bytes, tuple[CustomSignature, ...]], tuple[Finding, ...]] = LRUCache(
    CACHED_CAUSES, getsizeof=lambda causes: len(causes) + 1
)


@dataclass(frozen=True)
class FiledByPerson:
    number: int
    has_write_access: bool


async def issues_by_people(
    project: Project, findings: Sequence[Finding], shows_it: Callable[[Finding], bool]
) -> list[FiledByPerson]:
    """Return people's open issues whose pasted output has a cause that `shows_it`, oldest first.

    `findings` are the bug's own. An issue that mentions nothing of them is not read.
    """
    clues = _clues(findings)
    if not clues:
        return []
    issues = await project.github.issues.open_by_others(limit=MAX_LISTED)
    filed = []
    for issue, pastes in await asyncio.to_thread(_worth_reading, issues, clues):
        if await _shows(project, issue, pastes, shows_it):
            filed.append(FiledByPerson(issue.number, await _can_write(project, issue.author)))
    return sorted(filed, key=lambda each: each.number)


def _clues(findings: Sequence[Finding]) -> set[_Clue]:
    """Give sets of words, of which any output that shows the bug holds at least one whole."""
    clues: dict[_Clue, None] = {}
    for text in (text for finding in findings for text in _telling_texts(finding)):
        words = sorted(set(_WORD.findall(text.lower())), key=lambda word: (-len(word), word))
        if words and len(clues) < MAX_CLUES:
            clues[frozenset(words[:CLUE_WORDS])] = None
    return set(clues)


def _telling_texts(finding: Finding) -> Iterator[str]:
    exact = [value for name, value in finding.parts if value and name in (*_MESSAGES, *_NAMES)]
    yield from exact
    yield from filter(None, (finding.function, finding.error))
    if finding.test:  # pytest heads a failure with the test's name, without its file.
        yield without_parameters(finding.test).rpartition("::")[2]
    if not exact:  # The parts are our own words for the error, which the output does not hold.
        yield (finding.excerpt or "").partition("\n")[0]


def _mentions(text: str, clues: Set[_Clue]) -> int:
    lowered = text[:MAX_CHARS].lower()
    return sum(all(word in lowered for word in clue) for clue in clues)


def _likeliest(texts: Sequence[str], clues: Set[_Clue], limit: int) -> list[int]:
    """Give the places of the texts that hold the most clues. Among equals, the first leads."""
    counts = [_mentions(text, clues) for text in texts]
    places = (place for place, count in enumerate(counts) if count)
    return sorted(places, key=lambda place: -counts[place])[:limit]


def _worth_reading(issues: Sequence[Issue], clues: Set[_Clue]) -> list[tuple[Issue, list[str]]]:
    # The oldest come first, so that a flood of new issues cannot crowd out an equal one.
    issues = sorted(issues, key=lambda issue: issue.number)
    chosen = []
    for place in _likeliest([issue.body for issue in issues], clues, MAX_READ):
        pastes = pasted_output(issues[place].body)
        chosen.append((issues[place], [pastes[n] for n in _likeliest(pastes, clues, MAX_PASTES)]))
    return chosen


async def _shows(
    project: Project, issue: Issue, pastes: Sequence[str], shows_it: Callable[[Finding], bool]
) -> bool:
    try:
        for paste in pastes:
            if any(map(shows_it, await _causes(project, paste))):
                return True
    except ReadError as error:
        log.warning("issue not read", repo=project.repo.name, issue=issue.number, why=str(error))
    return False


async def _causes(project: Project, paste: str) -> tuple[Finding, ...]:
    data, signatures = paste.encode(errors="replace"), project.config.signatures
    key = (hashlib.sha256(data).digest(), signatures)
    if (causes := _cache.get(key)) is None:
        # A paste seldom includes the exit status, but people paste what failed.
        reading = await project.ctx.readers.read(_stream(data), signatures=signatures, failed=True)
        causes = _cache[key] = reading.causes[:MAX_CAUSES]
    return causes


async def _stream(data: bytes) -> AsyncIterator[bytes]:
    yield data


async def _can_write(project: Project, login: str) -> bool:
    return login != GHOST and (await project.github.permission(login)).can_write
