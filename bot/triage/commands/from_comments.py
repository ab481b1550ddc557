"""Finds the commands in a GitHub comment, leaving out those that it only quotes."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from bot.models.commands import (
    Command,
    Rerun,
    TooMany,
)
from bot.triage.commands.grammar import parse_command

# This is enough to mute every finding of a bad night. More is a flood.
MAX_COMMANDS = 10

_PREFIXED = re.compile(r"/warpwatch(?:\s+|$)", re.IGNORECASE)
_ALIAS = re.compile(r"(?:/rerun|/retest|retest\s+this,?\s+please|rerun\s+tests)[.!]*", re.I)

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


def parse_comment(body: str) -> tuple[Command, ...]:
    """Return the distinct commands that a comment's writer gives, in order."""
    lines = list(dict.fromkeys(_command_lines(body)))
    commands: list[Command] = []
    for line in lines[:MAX_COMMANDS]:
        prefix = _PREFIXED.match(line)
        commands.append(parse_command(line[prefix.end() :]) if prefix else Rerun(alias=True))
    if len(lines) > MAX_COMMANDS:
        commands.append(TooMany(limit=MAX_COMMANDS))
    return tuple(dict.fromkeys(commands))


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
