"""Finds the output that a person pasted into Markdown, however it was set off."""

import html
import re
from collections.abc import Iterator
from itertools import groupby

from markdown_it import MarkdownIt
from markdown_it.token import Token

MAX_CHARS = 65_536
"""GitHub takes no longer body. The rest of a longer one is left unread."""

# With HTML on, a fence right below `<details>` would be missed. The disabled rules find no code,
# and can take quadratic time.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference", "lheading"])
_PRE = re.compile(r"<pre(?:\s[^<>]{0,200})?>(.*?)(?:</pre>|\Z)", re.DOTALL | re.IGNORECASE)
_TAG = re.compile(
    r"</?(?:details|summary|code|samp|span|font|div|br|b|p)(?:\s[^<>]{0,200})?/?>", re.IGNORECASE
)
_ENTITY = re.compile(r"&#?\w{1,8};")
_BACKTICKS = re.compile(r"^`++|(?<!`)`++$", re.MULTILINE)
_QUOTE = re.compile(r" {0,3}> ?")
_MAX_QUOTE_DEPTH = 5


def pasted_output(body: str) -> list[str]:
    """Return each stretch of a body that may be output, with the code blocks first.

    Some people use no block, so the text between blocks is returned too. Read each stretch by
    itself, since two of them may come from different runs.
    """
    text = re.sub(r"\r\n?", "\n", body[:MAX_CHARS])
    lines = text.split("\n")
    blocks: list[str] = []
    between: list[str] = []
    start = 0
    for token in _MARKDOWN.parse(text):
        if token.type == "fence" and token.map:
            blocks.append(_fenced(token))
            between.append("\n".join(lines[start : token.map[0]]))
            start = token.map[1]
        elif token.type == "code_block":
            # This stays in the text around it too, since output with no fence has indented parts.
            blocks.append(token.content)
    between.append("\n".join(lines[start:]))
    loose: list[str] = []
    for stretch in between:
        parts = _PRE.split("\n".join(_unquoted(stretch.split("\n"))))
        blocks += (_ENTITY.sub(_character, _TAG.sub("", part)) for part in parts[1::2])
        loose += (_BACKTICKS.sub("", _TAG.sub("", part)) for part in parts[::2])
    return list(dict.fromkeys(each.strip("\n") + "\n" for each in blocks + loose if each.strip()))


def _fenced(token: Token) -> str:
    """Give a fence's text. People start it on the fence's own line, or end it on its last."""
    names_a_language = len(token.info.split()) <= 1
    text = token.content if names_a_language else f"{token.info}\n{token.content}"
    return text.replace("```\n", "\n").removesuffix("```")


def _character(entity: re.Match[str]) -> str:
    return html.unescape(entity[0])


def _unquoted(lines: list[str]) -> Iterator[str]:
    """Remove the marks of paragraphs that are wholly quoted. pytest marks one line the same way."""
    for _, group in groupby(lines, key=lambda line: bool(line.strip())):
        paragraph = list(group)
        for _ in range(_MAX_QUOTE_DEPTH):
            if all(map(_QUOTE.match, paragraph)):
                paragraph = [_QUOTE.sub("", line, count=1) for line in paragraph]
        yield from paragraph
