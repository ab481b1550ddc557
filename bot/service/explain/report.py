"""Builds what `warpwatch explain` prints: the comment, and what to know about it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta

from bot.github.budget import counting_calls
from bot.history.tables.backfills import BackfillRow
from bot.models.comment import CommentView
from bot.models.errors import NotFoundError, RefusedError
from bot.models.explain import Explanation
from bot.models.repos import IssueState, PullState
from bot.models.text import Code, Text
from bot.render.comment import shown_in_full
from bot.service.comment.view import build_comment
from bot.service.context import Project
from bot.service.explain.elsewhere import may_be_excused
from bot.service.explain.learn import Learned, learn_pull
from bot.service.permalinks import with_sources
from bot.triage.holds import why_no_comment

SCAN_IS_FRESH_FOR = timedelta(days=1)  # `learn_pull` itself looks at the latest runs.


async def explain_pull(
    project: Project, number: int, *, sources: bool, show: Callable[[str], None]
) -> Explanation:
    """Learn about a pull request, and build its comment. `sources` adds permalinks and owners."""
    with counting_calls() as budget:
        try:
            learned = await learn_pull(project, number, overrides=True, show=show)
        except NotFoundError:
            raise RefusedError(await _why_not_found(project, number)) from None
        view = await build_comment(project, learned.pull)
        if sources:
            with budget.up_to(learned.call_limit):
                view = await with_sources(project, view, shown_in_full(view))
    is_thin = any(may_be_excused(entry.judgement) for entry in view.entries)
    notes = _notes(project, learned, view, is_thin=is_thin and not await _was_scanned(project))
    return Explanation(repo=project.repo, pull=learned.pull, view=view, notes=tuple(notes))


async def _why_not_found(project: Project, number: int) -> str:
    name = f"{project.repo.name}#{number}"
    with suppress(RefusedError):
        issue = await project.github.issues.get(number)
        if issue.is_pull:
            return f"{name}: GITHUB_TOKEN cannot read this pull request."
        if issue.state is not IssueState.GONE:
            return f"{name} is an issue, not a pull request."
    return f"{name}: no such pull request."


async def _was_scanned(project: Project) -> bool:
    async with project.db.read() as session:
        row = await session.get(BackfillRow, project.repo.id)
    recently = project.ctx.github.clock.now() - SCAN_IS_FRESH_FOR
    return row is not None and row.finished and row.until >= recently


def _notes(
    project: Project, learned: Learned, view: CommentView, *, is_thin: bool
) -> Iterator[Text]:
    """Yield what a reader should know beside the comment, such as the history that was not read."""
    pull, name = learned.pull, project.repo.name
    if pull.state is not PullState.OPEN:
        yield (f"This pull request is {pull.state}.",)
    elif (
        view.worth_a_comment
        and not view.config_error
        and (held := project.observing or why_no_comment(pull, project.config, is_new=True))
    ):
        yield ("The bot would not post this, because ", *held, ".")
    if not (
        view.job_counts.total or view.entries or view.runs_unfinished or view.awaiting_approval
    ):
        yield ("No run of a watched workflow was found for this commit.",)
    if learned.statuses_refused:
        yield ("The token may not read commit statuses, so other CI systems are left out.",)
    if learned.overrides_left_out:
        yield ("A mute or mark on this pull request could not be checked, so it does not count.",)
    if learned.tip_unread:
        yield ("The latest runs of ", Code(pull.base), " were not read, so it may have been fixed.")
    if is_thin:
        yield (
            "History is thin: only the likeliest past runs were read, and others could show a "
            "flake. To read them all, run ",
            *(Code(f"warpwatch scan {name}"), "."),
        )
