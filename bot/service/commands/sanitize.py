"""`sanitize`: start the repository's workflow once, on the commit that the asker saw."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from bot.ci.actions.search import latest_dispatches
from bot.config import CONFIG_PATH
from bot.history import commands as history
from bot.history import dossiers, repos, runs
from bot.history.tables.commands import Progress, SanitizeRow
from bot.models.commands import Sanitize
from bot.models.errors import NotFoundError, RefusedError, ThrottledError
from bot.models.repos import Pull
from bot.models.text import Code, Link, commit
from bot.service import posts, sanitizing
from bot.service.commands.orders import Answer, DeclinedError, Order
from bot.service.context import Project
from bot.service.pulls import remember
from bot.service.work import UpdateReport, Work

LONGEST_RUN = timedelta(hours=3)  # the shipped workflow's own limit


async def sanitize(order: Order, command: Sanitize) -> Answer:
    project, workflow = order.project, order.project.config.sanitize.workflow
    if workflow is None:
        raise DeclinedError(
            *("This repository has no sanitize workflow. Copy Warpwatch's ",),
            *(Code("deploy/warpwatch-sanitize.yml"), " into ", Code(".github/workflows/")),
            *(", and name it in ", Code("sanitize.workflow"), " of ", Code(CONFIG_PATH), "."),
        )
    async with project.db.read() as session:
        row = await session.get(SanitizeRow, posts.digest(order.key))
    row = row or await _intend(order, command.test, workflow)
    work = [] if row.progress is Progress.SENT else await _dispatch(project, row, workflow)
    if row.pull:
        work.append(UpdateReport(repo=row.repo_id, pull=row.pull))
    receipt = ("Running ", Code(row.test), " under the sanitizers on ", commit(row.sha), ".")
    return Answer(receipt=[receipt], work=work)


async def _intend(order: Order, test: str, workflow: str) -> SanitizeRow:
    project, now = order.project, datetime.now(UTC)
    sha = await _commit(order)
    row = SanitizeRow(
        id=posts.digest(order.key),
        repo_id=project.repo.id,
        at=now,
        test=test,
        sha=sha,
        pull=order.pull.number if order.pull else None,
        issue=order.issue,
        asker=order.asker,
        progress=Progress.DUE,
        url=f"{project.repo.url}/actions/workflows/{quote(workflow)}",
    )
    async with project.db.write(lock=project.lock) as session:
        for other in await history.sanitizes_going(
            session, row.repo_id, sha, since=now - LONGEST_RUN
        ):
            if other.test == test:
                running = Link("already running", other.url)
                raise DeclinedError("That test is ", running, " under the sanitizers.")
        session.add(row)
    return row


async def _dispatch(project: Project, row: SanitizeRow, workflow: str) -> list[Work]:
    async def save(**values: object) -> None:
        async with project.db.write() as session:
            await history.update_sanitize(session, row.id, **values)

    if row.progress is Progress.IN_DOUBT:
        with suppress(NotFoundError):
            for run in await latest_dispatches(project.github, workflow):
                if run.title == sanitizing.TITLE + row.id:
                    return await sanitizing.notice(project, run)
    await save(progress=Progress.IN_DOUBT)
    inputs = {"test": row.test, "sha": row.sha, "request": row.id}
    try:
        # From the default branch, so that the workflow itself is never the pull request's.
        started = await project.github.dispatch(workflow, project.repo.default_branch, inputs)
    except ThrottledError:
        await save(progress=row.progress)
        raise
    except RefusedError as error:
        await save(progress=Progress.REFUSED)
        raise DeclinedError(
            *("GitHub would not start ", Code(workflow), ": ", Code(str(error))),
            ". It must be on the default branch, enabled, and take the shipped workflow's inputs.",
        ) from None
    known = {"run": started, "url": f"{project.repo.url}/actions/runs/{started}"} if started else {}
    await save(progress=Progress.SENT, **known)
    return []


async def _commit(order: Order) -> str:
    project = order.project
    async with project.db.read() as session:
        if order.run:
            row = await runs.find_run(session, project.repo.id, order.run.system, order.run.locator)
            if row is None or not (row.branch or row.pull):
                raise DeclinedError(
                    "That is not a known run of a pull request or a tracked branch."
                )
            return row.sha
    if order.pull:
        if not await _was_head_when_asked(order, order.pull):
            raise DeclinedError(
                *("The pull request may have changed since you asked, so nothing was run. ",),
                *("Look at ", commit(order.pull.head_sha), ", and ask again."),
            )
        return (await remember(project, order.pull)).head_sha
    branches = [bug.exhibit.branch for bug in await order.tracked_bugs()]
    async with project.db.read() as session:
        now = await runs.latest_activity(session, project.repo.id) or order.at
        for branch in filter(None, [*branches, project.repo.default_branch]):
            if sha := await dossiers.tip_before(session, project.repo.id, branch, now):
                return sha
    raise DeclinedError("No commit of a tracked branch has run yet. Ask on a pull request instead.")


async def _was_head_when_asked(order: Order, pull: Pull) -> bool:
    """A comment names no commit, and a fork's owner can push between it and our reading of it.

    Only GitHub's own timestamps count: a commit's date is whatever its author says.
    """
    if order.head is not None:
        return order.head == pull.head_sha
    async with order.project.db.read() as session:
        known = await repos.get_pull(session, order.project.repo.id, pull.number) or pull
        rows = await runs.runs_of_pull(session, order.project.repo.id, pull)
    moments = [known.updated_at, *(row.created_at for row in rows)]
    return known.head_sha == pull.head_sha and any(at and at <= order.at for at in moments)
