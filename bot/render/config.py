"""The notice that a config file is broken, as a comment or an issue."""

from bot.config import CONFIG_PATH
from bot.models.config import Change, ConfigState, is_shared_repo, shared_repo_name
from bot.models.repos import Repo
from bot.render import markdown, templating

MAX_PROBLEM_CHARS = 5000  # A problem may quote a value as long as the file.


def title(repo: Repo, state: ConfigState) -> str:
    where = f" in {shared_repo_name(repo)}" if state.inherited else ""
    return markdown.title(f"{CONFIG_PATH}{where} is not valid")


def body(repo: Repo, state: ConfigState, change: Change, marker: str, *, is_issue: bool) -> str:
    return templating.render(
        "config.md.j2",
        path=CONFIG_PATH,
        elsewhere=shared_repo_name(repo) if state.inherited else None,
        is_shared=state.inherited or is_shared_repo(repo),
        problems=(state.error or "")[:MAX_PROBLEM_CHARS],
        sha=change.sha,
        author=change.author and markdown.mention(f"@{change.author}"),
        is_issue=is_issue,
        marker=marker,
    )
