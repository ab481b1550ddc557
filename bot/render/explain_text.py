"""Lays a comment out for a terminal. It starts from the Markdown, so the two say the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from bot.render.terminal import BLANK, WIDTH, Line, Style, paint, wrapped
from bot.render.triggers import BREAK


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
        lines += [BLANK, *((f"[{n}] {url}", Style.DIM) for n, url in enumerate(page.urls, 1))]
    for note in notes:
        lines += [BLANK, *wrapped(note, page.width, first="Note: ")]
    return "\n".join(paint(text, style, colour) for text, style in lines).strip("\n")


@dataclass
class _Page:
    width: int
    lines: list[Line] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    """The links, which are numbered in the text and listed below it."""
    indent: str = ""

    def add(self, block: SyntaxTreeNode) -> None:
        if block.type == "heading":
            self.lines += [BLANK, *self._prose(block, "", Style.BOLD)]
            self.indent = "  "
        elif block.type == "bullet_list":
            for item in block.children:
                self.lines += self._prose(item, f"{self.indent}- ", Style.PLAIN)
        elif block.type == "fence":
            is_command = block.info == "sh"
            self.lines += [] if is_command else [BLANK]
            margin, style = ("  ", Style.CYAN) if is_command else ("| ", Style.DIM)
            rows = block.content.replace(BREAK, "").rstrip("\n").split("\n")
            self.lines += [(f"{self.indent}{margin}{row}", style) for row in rows]
        else:
            style = Style.PLAIN if self.lines else Style.BOLD
            self.lines += [BLANK, *self._prose(block, self.indent, style)]

    def _prose(self, node: SyntaxTreeNode, first: str, style: Style) -> list[Line]:
        # The breaks that keep other bots from obeying a comment would spoil what is copied here.
        words = "".join(self._words(node)).replace(BREAK, "")
        return [(text, style) for text, _ in wrapped(words, self.width, first=first)]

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
