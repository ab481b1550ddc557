"""Who may give each command."""

from bot.models.commands import (
    Command,
    Explain,
    Flaky,
    Help,
    Medium,
    Mistake,
    Rerun,
)
from bot.models.text import Code, Text


def refusal(
    command: Command, *, permission: str, is_author: bool, allow_authors: bool, medium: Medium
) -> Text | None:
    """Return why this person may not give this command, or None if they may.

    `permission` is GitHub's word: `admin`, `write`, `read` or `none`. A Slack user who is not
    mapped has `none`, as does anyone on a repository that we do not know. All three get the same
    answer, so it tells nothing about a private repository.
    """
    if isinstance(command, Help | Mistake) or permission in ("admin", "write"):
        return None
    only_reads = isinstance(command, Explain | Flaky)
    needs: Text = (
        Code(command.name),
        f" needs {'read' if only_reads else 'write'} access to the repository",
    )
    if medium is Medium.SLACK and permission != "read":
        return (
            *needs,
            ". Ask a maintainer for it, and to map your Slack member ID to your GitHub login in ",
            Code("slack.users"),
            " of ",
            Code(".github/warpwatch.yml"),
            ".",
        )
    if only_reads:
        return None
    if isinstance(command, Rerun) and is_author:
        if allow_authors:
            return None
        return (*needs, ". A maintainer can run it, or set ", Code("rerun.allow_authors"), ".")
    return (*needs, ". A maintainer can run it, or give you that access.")
