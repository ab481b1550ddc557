"""Keeps a pull request's one comment up to date, editing it only when there is news."""

from contextlib import suppress

from bot.history import decisions, pulls, sightings
from bot.history.tables import PullRow
from bot.models.comment import CommentView, EarlyEdits
from bot.models.decisions import Choice, Decision, Subject, WriteState
from bot.models.errors import NotFoundError
from bot.models.repos import PullState
from bot.models.text import Link
from bot.render import comment
from bot.render.markers import REPORT
from bot.service.checks.sync import check_work
from bot.service.comment.observed import is_old_news
from bot.service.comment.view import build_comment
from bot.service.context import Context, Project
from bot.service.digests import text_digest
from bot.service.permalinks import with_sources
from bot.service.pulls import fresh_pull
from bot.service.restore.hold import wait_for_catch_up
from bot.service.work import Work, declare
from bot.service.write_once import write_once
from bot.triage.holds import why_no_comment

MAX_EARLY_EDITS = 5  # Past this, news of a matrix waits for its end unless the advice changes.

IN_DOUBT = ""  # The stored digest while a write may or may not have arrived.
_HELD = "held"  # The stored digest while a label or a draft holds the first comment back.


@declare("update-report", key="report:{repo}:{pull}", debounce=0.4)
class SyncComment(Work):
    """Assess a pull request's head, and write its comment if there is news."""

    repo: int
    pull: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        await wait_for_catch_up(project, pull=self.pull)
        return [*await self._sync(project), *check_work(project, self.pull)]

    async def _sync(self, project: Project) -> list[Work]:
        ctx = project.ctx
        async with ctx.db.read() as session:
            row = await session.get(PullRow, (self.repo, self.pull))
        if row is None:
            return []
        pull = pulls.as_pull(row)
        view = await build_comment(project, pull, explain=row.explain_sha == pull.head_sha)
        wanted = view.explain or (view.worth_a_comment and pull.state is PullState.OPEN)
        digest = text_digest(
            f"{project.writes_enabled} {view.base} {comment.without_evidence(view)}"
        )
        early = _early_edits(row, view)
        if digest == row.comment_digest or _can_wait(row, early):
            return []
        is_new = row.comment_id is None and row.comment_digest != IN_DOUBT
        if is_new and not await _needs_a_first_comment(project, row, view, wanted=wanted):
            return []
        if project.writes_enabled:
            live = await fresh_pull(project, pull.number)
            if (live.head_sha, live.base, live.state) != (pull.head_sha, pull.base, pull.state):
                return [SyncComment(repo=self.repo, pull=self.pull)]
            pull = live
        held = why_no_comment(pull, project.config, is_new=is_new and not view.explain)
        # A label does not keep a private log's text in a comment, whose digest is then cleared.
        if held and (is_new or row.comment_digest is not None):
            await _record(project, row, view, Decision(Choice.WITHHELD, held))
            if is_new:
                async with ctx.db.write() as session:
                    await pulls.update_pull(session, self.repo, self.pull, comment_digest=_HELD)
            return []
        view = await with_sources(project, view, comment.shown_in_full(view))
        comment_id = row.comment_id
        decision = Decision(Choice.WITHHELD, project.observing)
        if project.writes_enabled:
            comment_id = await _write(project, row, comment.render(view), may_create=wanted)
            decision = Decision(Choice.MADE, comment.headline(view))
        await _record(project, row, view, decision)
        if not (is_new or project.writes_enabled):  # The stored digest is still the posted one.
            return []
        async with ctx.db.write() as session:
            written = {"comment_id": comment_id, "comment_digest": digest, "early_edits": early}
            await pulls.update_pull(session, self.repo, self.pull, **written)
        return []


def _early_edits(row: PullRow, view: CommentView) -> EarlyEdits | None:
    """Return the edits that will have been made while jobs were going, if this is one of them."""
    if view.explain or not (view.runs_unfinished or view.job_counts.running):
        return None
    made = row.early_edits.count if row.early_edits and row.early_edits.sha == view.sha else 0
    return EarlyEdits(sha=view.sha, count=made + 1, advice=text_digest(comment.advice(view)))


def _can_wait(row: PullRow, early: EarlyEdits | None) -> bool:
    """Say whether an edit can wait for the run's end, after many edits and with no new advice."""
    if not (early and row.early_edits and row.comment_digest):
        return False
    return early.count > MAX_EARLY_EDITS and early.advice == row.early_edits.advice


async def _needs_a_first_comment(
    project: Project, row: PullRow, view: CommentView, *, wanted: bool
) -> bool:
    """Say whether to go on with a pull request on which we know of no comment."""
    pull = pulls.as_pull(row)
    if project.writes_enabled and await is_old_news(project, pull, view):
        return False
    if not wanted and view.entries:
        await _record(project, row, view, Decision(Choice.WITHHELD, _why_not(pull.state)))
    return wanted or await _has_unknown_comment(project, row, view)


async def _has_unknown_comment(project: Project, row: PullRow, view: CommentView) -> bool:
    """Look for a comment on a mended pull request whose failure only a backfill has shown us."""
    if view.entries or row.comment_digest is not None or row.state is not PullState.OPEN:
        return False
    async with project.db.read() as session:
        has_failed = bool(await sightings.of_pull_runs(session, row.repo_id, row.number))
    return has_failed and bool(await project.github.comments.marked(row.number, REPORT))


async def _write(project: Project, row: PullRow, body: str, *, may_create: bool) -> int | None:
    """Edit our comment, or create it if there is none and that is allowed. Return its id."""
    comments = project.github.comments

    async def save_doubt(_state: WriteState) -> None:
        async with project.db.write() as session:
            await pulls.update_pull(session, row.repo_id, row.number, comment_digest=IN_DOUBT)

    async def edit_existing() -> int | None:
        if row.comment_id is not None:
            with suppress(NotFoundError):  # Somebody has deleted it.
                await comments.edit(row.comment_id, body)
                return row.comment_id
        # An earlier try may have got through, or the database may be an older backup.
        ours = await comments.marked(row.number, REPORT)
        if ours and ours[0].body != body:
            await comments.edit(ours[0].id, body)
        return ours[0].id if ours else None

    async def create() -> int | None:
        return (await comments.create(row.number, body)).id if may_create else None

    return await write_once(find=edit_existing, write=create, save=save_doubt)


async def _record(project: Project, row: PullRow, view: CommentView, decision: Decision) -> None:
    now = await project.now()
    async with project.db.write() as session:
        await decisions.save_decision(
            session,
            row.repo_id,
            Subject.COMMENT,
            str(row.number),
            decision,
            at=now,
            about=Link(f"Pull request {row.number}", f"{project.repo.url}/pull/{row.number}"),
            body=comment.render(view),
        )


def _why_not(state: PullState) -> tuple[str]:
    if state is not PullState.OPEN:
        return ("the pull request is closed",)
    return ("only checks, jobs that need not pass, or known findings in green jobs turned up",)
