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
"""A longer address is left out: quoted, a few would fill a comment."""

# What GitHub turns into a mention, a reference or a link once the Markdown is rendered, when
# backslashes are gone. https://docs.github.com/en/get-started/writing-on-github
_LINKED = re.compile(r"@|#(?=\d)|\bGH-(?=\d)|:(?=//)|www(?=\.)", re.IGNORECASE)
_INLINE_SYNTAX = re.compile(
    r"(?P<within_word>(?<=[^\W_])_++(?=[^\W_]))|[\\`*~|$_]|&(?=[#\w\u200b]++;)"
)
_BLOCK_SYNTAX = re.compile(
    r"^ ?(?:\d++(?=[.)](?: |$))|(?=>|#++(?: |$)|[-+](?: |$)|[-=: ]++$)(?! ))"
)
_BRACKET = re.compile(r"[][]")
# A test's parameters, as in `test_sort[int32]`, which cannot be taken for a link.
_PARAMETERS = re.compile(r"(?<=[^\W_])\[[^][^][^][]*+\](?![(\[])")
_BLANKS = re.compile(r"[ \t]+")
_BACKTICKS = re.compile(r"`+")
# GitHub's parser gives up on a delimiter of over 80 backticks, which would spill the text.
_MANY_BACKTICKS = re.compile(r"`{8}(?=`)")
_HANDLE = re.compile(r"@[\w-]+(?:/[\w.-]+)?", re.ASCII)
_PLAIN_ARGUMENT = re.compile(r"\w[\w./:,=\[\]-]{0,199}", re.ASCII)
_BROKEN_CHARACTER = re.compile(f"{BREAK}(.)")


def escape(untrusted: str) -> str:
    """Running text, on one line."""
    words = _inert(untrusted)
    words = _INLINE_SYNTAX.sub(lambda found: found["within_word"] or "\\" + found[0], words)
    if _BRACKET.search(_PARAMETERS.sub("", words)):
        words = _BRACKET.sub(r"\\\g<0>", words)
    return _BLOCK_SYNTAX.sub(r"\g<0>\\", words).replace("<", "&lt;")


def code(untrusted: str) -> str:
    """An inline code span."""
    content, ticks = _delimited(defuse(one_line(untrusted), opens_line=False), at_least=1)
    if not content.strip():
        return "` `"
    padding = " " if {content[0], content[-1]} & {"`", " "} else ""
    return f"{ticks}{padding}{content}{padding}{ticks}"


def argument(untrusted: str, stand_in: str) -> str:
    """For the code span of a command to copy: the text as it is, or `stand_in` if it is unsafe."""
    harmless = _PLAIN_ARGUMENT.fullmatch(untrusted) and defuse(untrusted) == untrusted
    return untrusted if harmless else stand_in


def fence(untrusted: str, language: str = "text") -> str:
    """A code block, with no newline after it. It must start a line."""
    content, ticks = _delimited(defuse(printable(untrusted)).strip("\n"), at_least=3)
    return f"{ticks}{language}\n{content}\n{ticks}"


def link(label: str, url: str | None) -> str:
    """A link, or only its label if the address is not on the web."""
    if not url or len(url) > MAX_URL or not is_on_the_web(url):
        return escape(label)
    address = defuse(quote(url, safe="/:?#=&%+,~", errors="replace"), opens_line=False)
    address = _BROKEN_CHARACTER.sub(lambda found: f"%{ord(found[1]):02X}", address)
    return f"[{escape(label)}]({address})"


def text(pieces: Text) -> str:
    """A sentence. Only its `Number` pieces become references."""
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
    return defuse(written, opens_line=False)  # a phrase may span pieces


def mention(owner: str) -> str:
    """A real mention, for a repository that asks for them; anything but a handle stays code."""
    return owner if _HANDLE.fullmatch(owner) else code(owner)


def title(untrusted: str) -> str:
    """An issue's title, where GitHub would show backslashes as they are."""
    words = _inert(untrusted).strip()
    return words if len(words) <= MAX_TITLE else defuse(words[: MAX_TITLE - 1] + "…")


def _inert(untrusted: str) -> str:
    words = _BLANKS.sub(" ", one_line(untrusted))
    return defuse(_LINKED.sub(rf"\g<0>{BREAK}", words))


def _delimited(content: str, *, at_least: int) -> tuple[str, str]:
    """The content, and a run of backticks longer than any in it."""
    content = _MANY_BACKTICKS.sub(rf"\g<0>{BREAK}", content)
    longest = max(map(len, _BACKTICKS.findall(content)), default=0)
    return content, "`" * max(longest + 1, at_least)


def _joined(pieces: Text) -> Text:
    """Neighbouring words as one piece, so that no syntax is made of two halves."""
    joined: Text = ()
    for is_words, group in groupby(pieces, key=lambda piece: isinstance(piece, str)):
        run = tuple(group)
        joined += (plain(run),) if is_words else run
    return joined
