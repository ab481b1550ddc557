"""What is left of an old reply or a closed issue once its private logs are taken out."""

import html
import re
from collections.abc import Iterable, Set

from bot.models.findings import Finding
from bot.models.repos import Issue
from bot.models.text import plain
from bot.render import issues, markdown, markers, naming

MIN_PHRASE = 8  # Fewer letters than this turn up in our own sentences.

_NOT_A_WORD = re.compile(r"[\W_]+")
_MARKER = re.compile(r"<!-- warpwatch:(?:issue|reply) [\w-]+ -->")
_NO_EVIDENCE = "Its evidence has been removed, since it may have quoted a private log."
_NO_ANSWER = "This answer has been removed, since it quoted a private log."


def closed_block(public: Finding, body: str) -> str | None:
    """Return our block for a closed issue, or None if it has no evidence in it."""
    ours = markers.block_of(body)
    if not _MARKER.search(ours):
        return None
    return f"{markers.BLOCK_BEGIN}\n{_summary(public, ours)}\n{markers.BLOCK_END}"


def closed_comment(public: Finding, body: str) -> str:
    return f"{markers.SEEN_IN_CI}\n{_summary(public, body)}"


def closed_title(issue: Issue, whole: Finding, public: Finding) -> str | None:
    """Return a closed issue's new title, or None if a person's or the right one is there."""
    title = markdown.title(plain(naming.name(public)))
    is_ours = issues.has_our_title(issue) or issues.title_has_a_message(issue, whole)
    tests = [whole.test] if whole.test and whole.test != public.test else []
    is_private = quotes(issue.title, private_phrases([(whole, public)], tests))
    return title if (is_ours or is_private) and title != issue.title else None


def removed_reply(body: str) -> str:
    return _with_markers(_NO_ANSWER, body) + "\n"


def private_phrases(findings: Iterable[tuple[Finding, Finding]], tests: Iterable[str]) -> set[str]:
    """Return what a post may have quoted, given each finding whole and as the public has it."""
    phrases = set(map(_letters, tests))
    for whole, public in findings:
        message = _letters(whole.title.partition(": ")[2] or whole.title)
        if message not in _letters(plain(naming.name(public))):
            phrases.add(message)
    return {each for each in phrases if len(each) >= MIN_PHRASE}


def quotes(posted: str, phrases: Set[str]) -> bool:
    letters = _letters(html.unescape(posted))
    return any(each in letters for each in phrases)


def _letters(text: str) -> str:
    """Keep only what escaping and a sentence's capitals leave as it is."""
    return _NOT_A_WORD.sub("", text).casefold()


def _summary(public: Finding, old: str) -> str:
    return _with_markers(f"**{markdown.text(naming.name(public))}.**\n\n{_NO_EVIDENCE}", old)


def _with_markers(text: str, old: str) -> str:
    return "\n".join([text, "", *_MARKER.findall(old)])
