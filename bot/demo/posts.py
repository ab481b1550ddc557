"""Converts GitHub and Slack posts for display in the terminal and on the demo's pages."""

import re

_MARKER = re.compile(r"^<!--.*-->\n?", re.MULTILINE)
_FOLD = re.compile(
    r"^<details><summary>(.*?)</summary>$(.*?)^</details>$", re.MULTILINE | re.DOTALL
)
_SLACK_LINK = re.compile(r"<(https?://[^|>]+)\|([^>]*)>")


def from_slack(mrkdwn: str) -> str:
    """Convert Slack's mrkdwn to Markdown. In plain sentences, only links and line breaks differ."""
    return _SLACK_LINK.sub(r"[\2](\1)", mrkdwn).replace("\n", "  \n")


def split_post(markdown: str) -> list[tuple[str | None, str]]:
    """Split a post into parts, without its markers. A collapsed part comes with its summary."""
    first, *rest = _FOLD.split(_MARKER.sub("", markdown))
    parts: list[tuple[str | None, str]] = [(None, first)]
    for summary, folded, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        parts += [(summary, folded), (None, after)]
    return [(summary, text) for summary, text in parts if text.strip()]
