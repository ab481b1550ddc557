"""Renders a message as Slack blocks. This is the one way that untrusted text enters Slack."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from bot.models.messages import Bullets, Excerpt, Message, Part, RerunButton, Usage
from bot.models.text import Code, Link, Number, Piece, Text
from bot.render.controls import is_on_the_web, one_line, printable
from bot.render.triggers import BREAK

RERUN_ACTION = "rerun"
MAX_IN_A_SECTION = 3000  # This is Slack's limit. One longer block fails the whole message.
MAX_SECTIONS = 45  # Slack allows 50 blocks in a message.
MAX_PIECE = 1000  # Any piece must fit in a section with others beside it.
MAX_EXCERPT = 2000

_MARKUP = re.compile(r"[*~`]|(?<![^\W_])_|_(?![^\W_])")
# Top-level text is not `verbatim`, so Slack would make links and mentions of these.
_LINKED = re.compile(r"[@#]|:(?=//)")
_BROKEN_ENTITY = re.compile(r"&[a-z]*$")
_MEMBER = re.compile(r"[A-Z0-9_]+")
_BUTTON = re.compile(r"([0-9]{1,18}):([0-9]{1,18}):([0-9]{1,18})")


def render(
    message: Message, *, repo_url: str | None = None, mention: str | None = None
) -> dict[str, Any]:
    """Return a message's `blocks`, and the `text` that notifications show."""
    lines = [line for part in message.parts for line in _lines(part, repo_url)]
    if mention and _MEMBER.fullmatch(mention):
        lines[0].insert(0, f"<@{mention}> ")
    sections = list(_sections(lines))[:MAX_SECTIONS]
    blocks: list[dict[str, Any]] = [
        {"type": "section", "text": {"type": "mrkdwn", "text": section, "verbatim": True}}
        for section in sections
    ]
    if message.button:
        blocks.append({"type": "actions", "elements": [_button(message.button)]})
    return {"text": sections[0], "blocks": blocks}


def read_button(value: str) -> RerunButton | None:
    found = _BUTTON.fullmatch(value)
    return RerunButton(*map(int, found.groups())) if found else None


def _button(button: RerunButton) -> dict[str, Any]:
    return {
        "type": "button",
        "action_id": RERUN_ACTION,
        "text": {"type": "plain_text", "text": "Rerun failed jobs"},
        "value": f"{button.repo}:{button.run}:{button.attempt}",
    }


def _lines(part: Part, repo_url: str | None) -> list[list[str]]:
    """Render each line as pieces of mrkdwn. A section may end between any two pieces."""
    match part:
        case Usage(command, does):
            return [[_code(command), " ", _words(does)]]
        case Bullets(items):
            return [["• ", *_sentence(item, repo_url)] for item in items]
        case Excerpt(lines):
            return [[f"```\n{_literal(printable(lines), MAX_EXCERPT)}\n```"]]
        case _:
            return [_sentence(part, repo_url)]


def _sections(lines: Iterable[list[str]]) -> Iterator[str]:
    section = ""
    for piece in (piece for line in lines for piece in (*line, "\n")):
        if len(section) + len(piece) > MAX_IN_A_SECTION:
            yield section.strip()
            section = ""
        section += piece
    if section.strip():
        yield section.strip()


def _sentence(text: Text, repo_url: str | None) -> list[str]:
    return [_piece(piece, repo_url) for piece in text]


def _piece(piece: Piece, repo_url: str | None) -> str:
    match piece:
        case Code(code):
            return _code(code)
        case Link(label, url):
            return _link(label, url)
        case Number(number):
            return _link(f"#{number}", f"{repo_url}/issues/{number}" if repo_url else "")
        case _:
            return _words(piece)


def _words(untrusted: str) -> str:
    """Escape text. mrkdwn has no backslash, so zero-width spaces disable its formatting marks."""
    words = _MARKUP.sub(rf"{BREAK}\g<0>{BREAK}", one_line(untrusted))
    return _literal(_LINKED.sub(rf"\g<0>{BREAK}", words), MAX_PIECE)


def _code(untrusted: str) -> str:
    return f"`{_literal(one_line(untrusted), MAX_PIECE).strip() or ' '}`"


def _link(label: str, url: str) -> str:
    address = quote(url, safe="/:?#=&%+,~", errors="replace").replace("&", "&amp;")
    if not is_on_the_web(url) or len(address) > MAX_PIECE:
        return _words(label)
    return f"<{address}|{_literal(one_line(label), MAX_PIECE)}>"


def _literal(text: str, limit: int) -> str:
    """Escape text, then cut it to `limit`. A backtick has no escape, so it gets a look-alike."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    text = re.sub(r"@(?=here|channel|everyone)", f"@{BREAK}", text.replace("`", "\u02cb"))
    return text if len(text) <= limit else _BROKEN_ENTITY.sub("", text[: limit - 1]) + "…"
