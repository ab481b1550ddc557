"""Shows the demo's chapters in a terminal, or in a file."""

from collections.abc import Iterator
from typing import ClassVar

from rich import markdown
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.panel import Panel
from rich.text import Text
from rich.theme import Theme

from bot.demo.chapters import Block, Chapter
from bot.demo.posts import split_post

MAX_WIDTH = 100  # Longer lines are hard to read.
# These colours suit a light terminal as well as a dark one.
_THEME = Theme({"markdown.code": "cyan", "markdown.h3": "bold", "markdown.link_url": "underline"})


class _CodeBlock(markdown.CodeBlock):
    """A code block without the dark background and padding that Rich gives it."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Padding(Text(self.text.plain.rstrip(), style="cyan"), (0, 0, 0, 4))


class _Markdown(markdown.Markdown):
    elements: ClassVar = {**markdown.Markdown.elements, "fence": _CodeBlock}


class Terminal:
    def __init__(self) -> None:
        width = Console().width if Console().is_terminal else MAX_WIDTH
        self.console = Console(
            width=min(width, MAX_WIDTH), theme=_THEME, markup=False, highlight=False, emoji=False
        )

    def show(self, number: int, chapter: Chapter) -> None:
        self.console.print()
        self.console.rule(Text(f"{number}. {chapter.title}", style="bold"), align="left")
        for block in chapter.blocks:
            self.console.print()
            self.console.print(_drawn(block))


def _drawn(block: Block) -> RenderableType:
    if block.kind == "narration":
        return Text(block.text)
    if block.kind == "outcome":
        return Text(f"✓ {block.text}", style="green")
    body = Group(*_parts(block.text)) if block.kind == "post" else Text(block.text)
    return Panel(body, title=Text(block.caption), title_align="left", border_style="blue")


def _parts(post: str) -> Iterator[RenderableType]:
    for summary, text in split_post(post):
        yield Text(f"\n▸ {summary}", style="dim") if summary else _Markdown(text)
