"""Readies what was posted to GitHub or Slack for showing anywhere else."""

import re

_MARKER = re.compile(r"^<!--.*-->\n?", re.MULTILINE)
_FOLD = re.compile(
    r"^<details><summary>(.*?)</summary>$(.*?)^</details>$", re.MULTILINE | re.DOTALL
)
_SLACK_LINK = re.compile(r"<(https?://[^|>]+)\|([^>]*)>")


def from_slack(mrkdwn: str) -> str:
    """As Markdown. Plain sentences differ only in their links."""
    return _SLACK_LINK.sub(r"[\2](\1)", mrkdwn).replace("\n", "  \n")


def split_post(markdown: str) -> list[tuple[str | None, str]]:
    """Its parts without the hidden markers, each with its summary if GitHub would fold it."""
    first, *rest = _FOLD.split(_MARKER.sub("", markdown))
    parts: list[tuple[str | None, str]] = [(None, first)]
    for summary, folded, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        parts += [(summary, folded), (None, after)]
    return [(summary, text) for summary, text in parts if text.strip()]
