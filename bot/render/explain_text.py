"""Lays a comment out for a terminal. It starts from the Markdown, so the two say the same."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from bot.render.analysis_text import WIDTH, for_a_terminal
from bot.render.triggers import BREAK

PLAIN, BOLD, DIM, CYAN = "", "1", "2", "36"
Line = tuple[str, str]
"""A line of text, and its ANSI style."""
BLANK: Line = ("", PLAIN)


def as_text(body: str, notes: Sequence[str], *, colour: bool, width: int) -> str:
    page = _Page(min(width, WIDTH))
    is_folded = False
    for block in SyntaxTreeNode(MarkdownIt("commonmark").parse(body)).children:
        if block.type == "html_block":  # What a comment folds away are commands for the bot.
            is_folded = block.content.startswith("<details")
        elif not is_folded:
            page.add(block)
    lines = page.lines
    if page.urls:
        lines += [BLANK, *((f"[{n}] {url}", DIM) for n, url in enumerate(page.urls, 1))]
    for note in notes:
        lines += [BLANK, *page.wrapped(note, "Note: ", PLAIN)]
    safe = ((for_a_terminal(text), style) for text, style in lines)
    painted = (f"\x1b[{style}m{text}\x1b[0m" if colour and style else text for text, style in safe)
    return "\n".join(painted).strip("\n")


@dataclass
class _Page:
    width: int
    lines: list[Line] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    """The links, which are numbered in the text and listed below it."""
    indent: str = ""

    def add(self, block: SyntaxTreeNode) -> None:
        if block.type == "heading":
            self.lines += [BLANK, *self._prose(block, "", BOLD)]
            self.indent = "  "
        elif block.type == "bullet_list":
            for item in block.children:
                self.lines += self._prose(item, f"{self.indent}- ", PLAIN)
        elif block.type == "fence":
            is_command = block.info == "sh"
            self.lines += [] if is_command else [BLANK]
            margin, style = ("  ", CYAN) if is_command else ("| ", DIM)
            rows = block.content.replace(BREAK, "").rstrip("\n").split("\n")
            self.lines += [(f"{self.indent}{margin}{row}", style) for row in rows]
        else:
            style = PLAIN if self.lines else BOLD
            self.lines += [BLANK, *self._prose(block, self.indent, style)]

    def wrapped(self, words: str, first: str, style: str) -> list[Line]:
        rows = textwrap.wrap(
            words,
            self.width,
            initial_indent=first,
            subsequent_indent=" " * len(first),
            break_long_words=False,
            break_on_hyphens=False,
        )
        return [(row, style) for row in rows]

    def _prose(self, node: SyntaxTreeNode, first: str, style: str) -> list[Line]:
        # The breaks that keep other bots from obeying a comment would spoil what is copied here.
        return self.wrapped("".join(self._words(node)).replace(BREAK, ""), first, style)

    def _words(self, node: SyntaxTreeNode) -> Iterator[str]:
        if node.type in ("text", "code_inline"):
            yield node.content
        elif node.type in ("softbreak", "hardbreak"):
            yield " "
        for child in node.children:
            yield from self._words(child)
        if node.type == "link":
            url = str(node.attrs["href"])
            self.urls += [] if url in self.urls else [url]
            yield f" [{self.urls.index(url) + 1}]"
