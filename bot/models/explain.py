"""What `warpwatch explain` says about a pull request, before it is worded."""

from dataclasses import dataclass

from bot.models.comment import CommentView
from bot.models.repos import Pull, Repo
from bot.models.text import Text


@dataclass(frozen=True, kw_only=True)
class Explanation:
    repo: Repo
    pull: Pull
    view: CommentView
    notes: tuple[Text, ...] = ()
    """What a reader should know beside the comment, such as that history is thin."""
