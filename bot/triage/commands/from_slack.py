"""Reads a Slack slash command, and the pull request, issue or run that it is about."""

import re
from dataclasses import replace

from bot.models.commands import (
    HELP,
    Help,
    Mistake,
    Misuse,
    SlackCommand,
    Target,
)
from bot.triage.commands.grammar import parse_command, unquoted

_SLACK_LINK = re.compile(r"<((?:https?://|mailto:)[^<>|\s]+)(?:\|([^<>]*))?>")
_REPO = r"(?P<repo>[\w-]{1,100}/(?!\.\.?[/#])[\w.-]{1,100})"
_NUMBER = r"(?P<number>[1-9][0-9]{0,8})"
_SHORT_TARGET = re.compile(rf"{_REPO}#{_NUMBER}", re.ASCII)
_URL_TARGET = re.compile(
    rf"https?://(?P<host>[\w.:-]+)/{_REPO}/"
    rf"(?:(?:pull|issues)/{_NUMBER}|actions/runs/(?P<run>[1-9][0-9]{{0,17}}))(?:[/?#].*)?",
    re.ASCII | re.IGNORECASE,
)


def parse_slack(text: str) -> SlackCommand:
    """Parse a slash command's `text`, which is what follows `/warpwatch`. The target is last."""
    words, target = _split_target(text.strip())
    words = _SLACK_LINK.sub(lambda link: link[2] or link[1], words)
    words = words.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    command = parse_command(" ".join(words.splitlines()))
    if target is None and not isinstance(command, Help | Mistake):
        command = Misuse(
            problem="End it with the URL of a pull request, an issue or a GitHub Actions run, "
            "or with owner/repo#N.",
            usage=HELP[command.name].usage,
        )
    if isinstance(command, Misuse):
        command = replace(command, usage=f"{command.usage} TARGET")
    return SlackCommand(command=command, target=target)


def _split_target(text: str) -> tuple[str, Target | None]:
    """Split a Slack command's text into the words before its target, and the target."""
    start = text.rfind("<")
    if start >= 0 and (link := _SLACK_LINK.fullmatch(text, start)):
        words, last = text[:start], link[1]
    else:
        last = text.rsplit(maxsplit=1)[-1] if text else ""
        words = text.removesuffix(last)
    found = _URL_TARGET.fullmatch(last) or _SHORT_TARGET.fullmatch(unquoted(last))
    if not found:
        return text, None
    parts = found.groupdict()
    return words, Target(
        repo=parts["repo"],
        number=int(parts["number"]) if parts["number"] else None,
        run_id=int(parts["run"]) if parts.get("run") else None,
        host=parts.get("host", "").lower() or None,
    )
