"""Tells a marker that we wrote from one that a post only quotes.

A token's login is not ours alone: its owner writes under it too, and so does every other workflow.
"""

from markdown_it import MarkdownIt

ANY_MARKER = "<!-- warpwatch:"

_BLOCKS = MarkdownIt("commonmark").disable("inline")


def has_marker(body: str | None, marker: str) -> bool:
    """Say whether a line of hidden HTML begins with `marker`, outside any quote, list or code."""
    return marker in (body or "") and any(
        line.startswith(marker)
        for token in _BLOCKS.parse(body or "")
        if token.type == "html_block" and token.level == 0
        for line in token.content.splitlines()
    )
