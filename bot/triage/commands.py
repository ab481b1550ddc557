"""Reads chat commands from a GitHub comment or a Slack command, and says who may give them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches

from markdown_it import MarkdownIt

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
    Medium,
    Mistake,
    Misuse,
    Mute,
    Reproduce,
    Rerun,
    RerunScope,
    Sanitize,
    SlackCommand,
    StartQuarantine,
    Target,
    TooMany,
    Typo,
    Unmute,
    Verify,
)
from bot.models.text import Code, Text

# This is enough to mute every finding of a bad night. More is a flood.
MAX_COMMANDS = 10
# This exceeds the longest parametrised test names and any sensible reason.
MAX_ARGUMENTS_LENGTH = 1000

_PREFIXED = re.compile(r"/warpwatch(?:\s+|$)", re.IGNORECASE)
_ALIAS = re.compile(r"(?:/rerun|/retest|retest\s+this,?\s+please|rerun\s+tests)[.!]*", re.I)
_FINGERPRINT = re.compile(r"v[0-9]+-[0-9a-z]+")
_LIKE_A_FINGERPRINT = re.compile(r"\W?v[0-9]+-", re.IGNORECASE)
_ISSUE_NUMBER = re.compile(r"#?([1-9][0-9]{0,8})")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_QUOTED = re.compile(r"`[^`]*`|\"[^\"]*\"|'[^']*'|\u201c[^\u201d]*\u201d")
_COMMAND_BY_WORD = {name: name for name in HELP} | dict.fromkeys(
    ("retest", "retry", "restart"), "rerun"
)

# Links and emphasis cannot make code or quotes, and parsing many brackets would take seconds.
_MARKDOWN = MarkdownIt("commonmark").disable(["link", "image", "emphasis"])
_TAG = "\ue000"  # This is a private-use character, which Markdown treats as a letter.
_RENDERED = re.compile(
    r"<!--.*?(?:-->|\Z)"
    r"|<(?P<closes>/?)(?P<element>blockquote|q|pre|code|tt|kbd|samp)(?=[\s>])"
    rf"|<[a-z][^<>]*>|{_TAG}(?P<line>[0-9]+){_TAG}",
    re.DOTALL | re.IGNORECASE,
)
# This matches where a mail program starts to quote without `>`. The older message follows it.
_OLDER_MAIL = re.compile(
    r"^(?:-{2,9} ?(?:Original|Forwarded) Message ?-+"
    r"|\*{0,2}From:.*\n\*{0,2}(?:Sent|Date):"
    r"|On .{1,200}\n?.{0,200}\bwrote: *\n(?!\s*>))",
    re.MULTILINE | re.IGNORECASE,
)

_SLACK_LINK = re.compile(r"<((?:https?://|mailto:)[^<>|\s]+)(?:\|([^<>]*))?>")
_REPO = r"(?P<repo>[\w-]{1,100}/(?!\.\.?[/#])[\w.-]{1,100})"
_NUMBER = r"(?P<number>[1-9][0-9]{0,8})"
_SHORT_TARGET = re.compile(rf"{_REPO}#{_NUMBER}", re.ASCII)
_URL_TARGET = re.compile(
    rf"https?://(?P<host>[\w.:-]+)/{_REPO}/"
    rf"(?:(?:pull|issues)/{_NUMBER}|actions/runs/(?P<run>[1-9][0-9]{{0,17}}))(?:[/?#].*)?",
    re.ASCII | re.IGNORECASE,
)


class _BadArgumentsError(Exception):
    """A command's arguments are wrong. The message is the sentence that the person is shown."""


def parse_comment(body: str) -> tuple[Command, ...]:
    """Return the distinct commands that a comment's writer gives, in order."""
    lines = list(dict.fromkeys(_command_lines(body)))
    commands: list[Command] = []
    for line in lines[:MAX_COMMANDS]:
        prefix = _PREFIXED.match(line)
        commands.append(_parse(line[prefix.end() :]) if prefix else Rerun(alias=True))
    if len(lines) > MAX_COMMANDS:
        commands.append(TooMany(limit=MAX_COMMANDS))
    return tuple(dict.fromkeys(commands))


def parse_slack(text: str) -> SlackCommand:
    """Parse a slash command's `text`, which is what follows `/warpwatch`. The target is last."""
    words, target = _split_target(text.strip())
    words = _SLACK_LINK.sub(lambda link: link[2] or link[1], words)
    words = words.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    command = _parse(" ".join(words.splitlines()))
    if target is None and not isinstance(command, Help | Mistake):
        command = Misuse(
            problem="End it with the URL of a pull request, an issue or a GitHub Actions run, "
            "or with owner/repo#N.",
            usage=HELP[command.name].usage,
        )
    if isinstance(command, Misuse):
        command = replace(command, usage=f"{command.usage} TARGET")
    return SlackCommand(command=command, target=target)


def refusal(
    command: Command, *, permission: str, is_author: bool, allow_authors: bool, medium: Medium
) -> Text | None:
    """Return why this person may not give this command, or None if they may.

    `permission` is GitHub's word: `admin`, `write`, `read` or `none`. A Slack user who is not
    mapped has `none`, as does anyone on a repository that we do not know. All three get the same
    answer, so it tells nothing about a private repository.
    """
    if isinstance(command, Help | Mistake) or permission in ("admin", "write"):
        return None
    only_reads = isinstance(command, Explain | Flaky)
    needs: Text = (
        Code(command.name),
        f" needs {'read' if only_reads else 'write'} access to the repository",
    )
    if medium is Medium.SLACK and permission != "read":
        return (
            *needs,
            ". Ask a maintainer for it, and to map your Slack member ID to your GitHub login in ",
            Code("slack.users"),
            " of ",
            Code(".github/warpwatch.yml"),
            ".",
        )
    if only_reads:
        return None
    if isinstance(command, Rerun) and is_author:
        if allow_authors:
            return None
        return (*needs, ". A maintainer can run it, or set ", Code("rerun.allow_authors"), ".")
    return (*needs, ". A maintainer can run it, or give you that access.")


def _command_lines(body: str) -> Iterator[str]:
    """Yield the lines that are commands, and that GitHub shows as the writer's own words.

    Each candidate is tagged with its number and looked for in the rendered comment. The line
    itself is taken from the source, where a glob's `*` is not yet emphasis.
    """
    text = re.sub(r"\r\n?", "\n", body.removeprefix("\ufeff")).replace(_TAG, "")
    lines = _OLDER_MAIL.split(text, maxsplit=1)[0].split("\n")
    candidates = {}
    for number, line in enumerate(lines):
        words = line.strip()
        if _PREFIXED.match(words) or _ALIAS.fullmatch(words):
            candidates[str(number)] = words
            lines[number] = line.replace(words, f"{_TAG}{number}{_TAG}{words}", 1)
    if not candidates:
        return
    inside: dict[str, int] = {}
    for piece in _RENDERED.finditer(_MARKDOWN.render("\n".join(lines))):
        if element := (piece["element"] or "").lower():
            inside[element] = max(0, inside.get(element, 0) + (-1 if piece["closes"] else 1))
        elif piece["line"] in candidates and not any(inside.values()):
            yield candidates[piece["line"]]


def _split_target(text: str) -> tuple[str, Target | None]:
    """Split a Slack command's text into the words before its target, and the target."""
    start = text.rfind("<")
    if start >= 0 and (link := _SLACK_LINK.fullmatch(text, start)):
        words, last = text[:start], link[1]
    else:
        last = text.rsplit(maxsplit=1)[-1] if text else ""
        words = text.removesuffix(last)
    found = _URL_TARGET.fullmatch(last) or _SHORT_TARGET.fullmatch(_unquoted(last))
    if not found:
        return text, None
    parts = found.groupdict()
    return words, Target(
        repo=parts["repo"],
        number=int(parts["number"]) if parts["number"] else None,
        run_id=int(parts["run"]) if parts.get("run") else None,
        host=parts.get("host", "").lower() or None,
    )


def _parse(text: str) -> Command:
    """Parse what follows `/warpwatch`. GitHub and Slack share this grammar."""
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
    jobs = _unquoted(arguments)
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
    """A first word that begins as a fingerprint does is taken for one, even if it is mistyped."""
    is_named = _LIKE_A_FINGERPRINT.match(arguments)
    fingerprint, reason = _fingerprint(arguments) if is_named else (None, arguments)
    _require(bool(reason), "Give a reason, for whoever meets this failure next.")
    return StartQuarantine(fingerprint=fingerprint, reason=reason)


def _sanitize(arguments: str) -> Sanitize:
    test = _unquoted(arguments)
    _require(bool(test), "Name the test, as its runner spells it.")
    return Sanitize(test=test)


def _verify(arguments: str) -> Verify:
    if number := _ISSUE_NUMBER.fullmatch(_unquoted(arguments.rstrip(".!"))):
        return Verify(issue=int(number[1]))
    return Verify(fingerprint=_optional_fingerprint(arguments))


_READERS: Mapping[str, Callable[[str], Action]] = {
    "rerun": _rerun,
    "explain": _explain,
    "flaky": lambda arguments: Flaky(test=_unquoted(arguments) or None),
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
    fingerprint = _unquoted(word).lower()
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


def _unquoted(text: str) -> str:
    """Remove the backticks or quotes around a name, including Slack's curly quotes."""
    return text[1:-1].strip() if _QUOTED.fullmatch(text) else text


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise _BadArgumentsError(problem)
