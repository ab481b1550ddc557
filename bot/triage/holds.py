"""When a pull request's label, or its being a draft, holds back a comment or a rerun."""

from bot.config import Config
from bot.models.repos import Pull
from bot.models.text import Code, Text

IGNORED: Text = ("the pull request has the label in ", Code("pull_requests.ignore_label"))
DRAFT: Text = ("the pull request is a draft, and automatic reruns wait until it is ready",)
RERUN_HOLDS = (IGNORED, DRAFT)
"""A stored decision with one of these reasons is made again when its pull request changes."""


def is_ignored(pull: Pull, config: Config) -> bool:
    return config.pull_requests.ignore_label.casefold() in map(str.casefold, pull.labels)


def why_no_rerun(pull: Pull | None, config: Config) -> Text:
    """Return why a pull request gets no automatic rerun, or nothing if it may."""
    if pull is None:
        return ()
    return IGNORED if is_ignored(pull, config) else DRAFT if pull.draft else ()


def why_no_comment(pull: Pull, config: Config, *, is_new: bool) -> Text:
    """Return why a pull request's comment is not written. A draft's existing one is kept true."""
    if is_ignored(pull, config):
        return IGNORED
    if is_new and pull.draft and not config.pull_requests.drafts:
        return ("the pull request is a draft, and ", Code("pull_requests.drafts"), " is off")
    return ()
