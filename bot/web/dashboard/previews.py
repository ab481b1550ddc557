"""Previews our Markdown as HTML, never passing on a tag from the source text."""

import re
from collections.abc import Sequence
from html import escape, unescape

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from bot.render.controls import is_on_the_web, printable

# Our Markdown's only HTML is hidden markers, and folded sections, which a preview shows open.
_UNSEEN = re.compile(r"<!--[^<>]*-->|</?details>")
_SUMMARY = re.compile(r"<summary>([^<>]*)</summary>")


def preview(markdown: str) -> Markup:
    return Markup(_PARSER.render(printable(markdown)))


def _html_as_text(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    token = tokens[index]
    text = _UNSEEN.sub("", token.content).strip()
    if summary := _SUMMARY.fullmatch(text):
        return f"<p><strong>{escape(unescape(summary[1]))}</strong></p>"
    return f"<p>{escape(text)}</p>" if text and token.block else escape(text)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802 (the library's name)
        return is_on_the_web(url)


_PARSER = _Parser("commonmark").disable("image")
_PARSER.add_render_rule("html_block", _html_as_text)
_PARSER.add_render_rule("html_inline", _html_as_text)
