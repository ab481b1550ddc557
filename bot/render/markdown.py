"""The one way that untrusted text enters GitHub Markdown.

Each result is safe in a paragraph, a heading or a list item. Markdown is not read inside a raw
HTML line such as `<summary>`, and a table splits code at `|`: put only `escape` in those.
"""

import re
from itertools import groupby
from urllib.parse import quote

from bot.models.text import Code, Link, Number, Text, plain
from bot.render.controls import is_on_the_web, one_line, printable
from bot.render.triggers import BREAK, defuse

MAX_TITLE = 240
"""GitHub refuses an issue whose title has over 256 characters."""
MAX_URL = 1000
"""A longer address is left out, since a few of them would fill a comment once they are quoted."""

# GitHub turns these into mentions, references or links after rendering, so backslashes do not
# stop it. https://docs.github.com/en/get-started/writing-on-github
_LINKED = re.compile(r"@|#(?=\d)|\bGH-(?=\d)|:(?=//)|www(?=\.)", re.IGNORECASE)
_INLINE_SYNTAX = re.compile(
    r"(?P<within_word>(?<=[^\W_])_++(?=[^\W_]))|[\\`*~|$_]|&(?=[#\w\u200b]++;)"
)
_BLOCK_SYNTAX = re.compile(
    r"^ ?(?:\d++(?=[.)](?: |$))|(?=>|#++(?: |$)|[-+](?: |$)|[-=: ]++$)(?! ))"
)
_BRACKET = re.compile(r"[][]")
# This matches a test's parameters, as in `test_sort[int32]`, which cannot be taken for a link.
_PARAMETERS = re.compile(r"(?<=[^\W_])\[[^][^][^][]*+\](?![(\[])")
_BLANKS = re.compile(r"[ \t]+")
_BACKTICKS = re.compile(r"`+")
# GitHub's parser gives up on a delimiter of over 80 backticks, which would spill the text.
_MANY_BACKTICKS = re.compile(r"`{8}(?=`)")
_HANDLE = re.compile(r"@[\w-]+(?:/[\w.-]+)?", re.ASCII)
_PLAIN_ARGUMENT = re.compile(r"\w[\w./:,=\[\]-]{0,199}", re.ASCII)
_BROKEN_CHARACTER = re.compile(f"{BREAK}(.)")


def escape(untrusted: str) -> str:
    """Escape text for use in a sentence, on one line."""
    words = _inert(untrusted)
    words = _INLINE_SYNTAX.sub(lambda found: found["within_word"] or "\\" + found[0], words)
    if _BRACKET.search(_PARAMETERS.sub("", words)):
        words = _BRACKET.sub(r"\\\g<0>", words)
    return _BLOCK_SYNTAX.sub(r"\g<0>\\", words).replace("<", "&lt;")


def code(untrusted: str) -> str:
    """Wrap text in an inline code span."""
    content, ticks = _delimited(defuse(one_line(untrusted), opens_line=False), at_least=1)
    if not content.strip():
        return "` `"
    padding = " " if {content[0], content[-1]} & {"`", " "} else ""
    return f"{ticks}{padding}{content}{padding}{ticks}"


def argument(untrusted: str, stand_in: str) -> str:
    """Return text for use in a command that people copy, or `stand_in` if the text is unsafe."""
    harmless = _PLAIN_ARGUMENT.fullmatch(untrusted) and defuse(untrusted) == untrusted
    return untrusted if harmless else stand_in


def fence(untrusted: str, language: str = "text") -> str:
    """Wrap text in a code block, with no newline after it. The block must start a line."""
    content, ticks = _delimited(defuse(printable(untrusted)).strip("\n"), at_least=3)
    return f"{ticks}{language}\n{content}\n{ticks}"


def link(label: str, url: str | None) -> str:
    """Return a link, or only its label if the address is too long or not on the web."""
    if not url or len(url) > MAX_URL or not is_on_the_web(url):
        return escape(label)
    address = defuse(quote(url, safe="/:?#=&%+,~", errors="replace"), opens_line=False)
    address = _BROKEN_CHARACTER.sub(lambda found: f"%{ord(found[1]):02X}", address)
    return f"[{escape(label)}]({address})"


def text(pieces: Text) -> str:
    """Render a sentence. Only its `Number` pieces become references."""
    written = ""
    for piece in _joined(pieces):
        match piece:
            case Code(content):
                written += (BREAK if written.endswith("`") else "") + code(content)
            case Link(label, url):
                written += (BREAK if written.endswith("!") else "") + link(label, url)
            case Number(number):
                written += f"#{number}"
            case _:
                written += escape(piece)
    return defuse(written, opens_line=False)  # A bot's trigger phrase may span several pieces.


def mention(owner: str) -> str:
    """Return a real mention of an owner. Anything that is not a handle is shown as code."""
    return owner if _HANDLE.fullmatch(owner) else code(owner)


def title(untrusted: str) -> str:
    """Make text safe for an issue's title, where GitHub would show backslashes as they are."""
    words = _inert(untrusted).strip()
    return words if len(words) <= MAX_TITLE else defuse(words[: MAX_TITLE - 1] + "…")


def _inert(untrusted: str) -> str:
    words = _BLANKS.sub(" ", one_line(untrusted))
    return defuse(_LINKED.sub(rf"\g<0>{BREAK}", words))


def _delimited(content: str, *, at_least: int) -> tuple[str, str]:
    """Return the content, and a run of backticks that is longer than any run in it."""
    content = _MANY_BACKTICKS.sub(rf"\g<0>{BREAK}", content)
    longest = max(map(len, _BACKTICKS.findall(content)), default=0)
    return content, "`" * max(longest + 1, at_least)


def _joined(pieces: Text) -> Text:
    """Merge adjacent strings, so that two escaped halves cannot combine into Markdown syntax."""
    joined: Text = ()
    for is_words, group in groupby(pieces, key=lambda piece: isinstance(piece, str)):
        run = tuple(group)
        joined += (plain(run),) if is_words else run
    return joined
