"""Parses one command and its arguments. GitHub comments and Slack share this grammar."""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches

from bot.models.commands import (
    HELP,
    Action,
    Bisect,
    Command,
    EndQuarantine,
    Explain,
    Flaky,
    Help,
    LinkIssue,
    Mark,
    MarkAs,
    Misuse,
    Mute,
    Reproduce,
    Rerun,
    RerunScope,
    Sanitize,
    StartQuarantine,
    Typo,
    Unmute,
    Verify,
)

# This exceeds the longest parametrised test names and any sensible reason.
MAX_ARGUMENTS_LENGTH = 1000
_FINGERPRINT = re.compile(r"v[0-9]+-[0-9a-z]+")
_LIKE_A_FINGERPRINT = re.compile(r"\W?v[0-9]+-", re.IGNORECASE)
_ISSUE_NUMBER = re.compile(r"#?([1-9][0-9]{0,8})")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|'[^']*'|\u201c[^\u201d]*\u201d")
_COMMAND_BY_WORD = {name: name for name in HELP} | dict.fromkeys(
    ("retest", "retry", "restart"), "rerun"
)


class _BadArgumentsError(Exception):
    """A command's arguments are wrong. The message is the sentence that the person is shown."""


def parse_command(text: str) -> Command:
    """Parse what follows `/warpwatch`."""
    word, arguments = _first_word(text)
    name = word.lower().rstrip(".!") or "help"
    if name not in _READERS:
        near = get_close_matches(name[:MAX_ARGUMENTS_LENGTH], _COMMAND_BY_WORD, n=1)
        return Typo(nearest=_COMMAND_BY_WORD[near[0]] if near else "help")
    try:
        _require(
            len(arguments) <= MAX_ARGUMENTS_LENGTH,
            f"It is longer than {MAX_ARGUMENTS_LENGTH:,} characters.",
        )
        _require(not _NOT_TEXT.search(arguments), "It holds a control character.")
        return _READERS[name](arguments)
    except _BadArgumentsError as error:
        return Misuse(problem=str(error), usage=HELP[name].usage)


def _rerun(arguments: str) -> Rerun:
    jobs = unquoted(arguments)
    scope = jobs.lower().rstrip(".!") if jobs else RerunScope.FAILED
    if scope in (RerunScope.FAILED, RerunScope.ALL):
        return Rerun(scope=RerunScope(scope))
    return Rerun(scope=RerunScope.GLOB, glob=jobs)


def _explain(arguments: str) -> Explain:
    _require(not arguments, "It takes no arguments.")
    return Explain()


def _mute(arguments: str) -> Mute:
    fingerprint, reason = _fingerprint(arguments)
    _require(bool(reason), "Give a reason, for whoever meets this finding next.")
    return Mute(fingerprint=fingerprint, reason=reason)


def _unmute(arguments: str) -> Unmute:
    fingerprint, rest = _fingerprint(arguments)
    _require(not rest, "It takes one fingerprint and nothing else.")
    return Unmute(fingerprint=fingerprint)


def _mark(arguments: str) -> Mark:
    fingerprint, rest = _fingerprint(arguments)
    word, reason = _first_word(rest)
    _require(word.lower() in list(MarkAs), "Say real, flaky, infrastructure or auto.")
    verdict = MarkAs(word.lower())
    _require(bool(reason) or verdict is MarkAs.AUTO, "Give a reason for overruling the verdict.")
    return Mark(fingerprint=fingerprint, verdict=verdict, reason=reason)


def _link(arguments: str) -> LinkIssue:
    fingerprint, rest = _fingerprint(arguments)
    if not (number := _ISSUE_NUMBER.fullmatch(rest)):
        raise _BadArgumentsError("Give the number of an issue in the same repository.")
    return LinkIssue(fingerprint=fingerprint, number=int(number[1]))


def _quarantine(arguments: str) -> StartQuarantine:
    """Read an optional fingerprint, and then a reason.

    A first word that starts like a fingerprint must be one, so a typo is not taken for the reason.
    """
    is_named = _LIKE_A_FINGERPRINT.match(arguments)
    fingerprint, reason = _fingerprint(arguments) if is_named else (None, arguments)
    _require(bool(reason), "Give a reason, for whoever meets this failure next.")
    return StartQuarantine(fingerprint=fingerprint, reason=reason)


def _sanitize(arguments: str) -> Sanitize:
    test = unquoted(arguments)
    _require(bool(test), "Name the test, as its runner spells it.")
    return Sanitize(test=test)


def _verify(arguments: str) -> Verify:
    if number := _ISSUE_NUMBER.fullmatch(unquoted(arguments.rstrip(".!"))):
        return Verify(issue=int(number[1]))
    return Verify(fingerprint=_optional_fingerprint(arguments))


_READERS: Mapping[str, Callable[[str], Action]] = {
    "rerun": _rerun,
    "explain": _explain,
    "flaky": lambda arguments: Flaky(test=unquoted(arguments) or None),
    "mute": _mute,
    "unmute": _unmute,
    "mark": _mark,
    "link": _link,
    "quarantine": _quarantine,
    "unquarantine": lambda arguments: EndQuarantine(fingerprint=_optional_fingerprint(arguments)),
    "sanitize": _sanitize,
    "reproduce": lambda arguments: Reproduce(fingerprint=_optional_fingerprint(arguments)),
    "bisect": lambda arguments: Bisect(fingerprint=_optional_fingerprint(arguments)),
    "verify": _verify,
    "help": lambda _: Help(),
}


def _fingerprint(arguments: str) -> tuple[str, str]:
    word, rest = _first_word(arguments)
    fingerprint = unquoted(word).lower()
    _require(
        bool(_FINGERPRINT.fullmatch(fingerprint)),
        "Start with the finding's fingerprint, as the report or its issue shows it.",
    )
    return fingerprint, rest


def _optional_fingerprint(arguments: str) -> str | None:
    if not arguments:
        return None
    fingerprint, rest = _fingerprint(arguments.rstrip(".!"))
    _require(not rest, "It takes one fingerprint and nothing else.")
    return fingerprint


def _first_word(text: str) -> tuple[str, str]:
    first, rest, *_ = [*text.strip().split(maxsplit=1), "", ""]
    return first, rest


def unquoted(text: str) -> str:
    """Remove the backticks or quotes around a name, including Slack's curly quotes."""
    return text[1:-1].strip() if _QUOTED.fullmatch(text) else text


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise _BadArgumentsError(problem)
