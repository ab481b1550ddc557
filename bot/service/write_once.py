"""Makes a write at most once, even when the work that makes it is repeated."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from bot.history import issues
from bot.models.decisions import WriteState
from bot.models.errors import NotFoundError, RefusedError, ThrottledError
from bot.models.repos import Comment, Issue
from bot.service.context import Project

T = TypeVar("T")
SaveState = Callable[[WriteState], Awaitable[None]]


async def write_once(
    *,
    find: Callable[[], Awaitable[T | None]],
    write: Callable[[], Awaitable[T]],
    state: WriteState = WriteState.IN_DOUBT,
    save: SaveState | None = None,
) -> T:
    """Record the intent with `save`, then `write`, unless `find` shows that an earlier try arrived.

    A caller that has already stored its intent omits `state` and `save`, and then `find` is always
    called. The caller stores the result.
    """

    async def move_to(new: WriteState) -> None:
        if save is not None:
            await save(new)

    await move_to(WriteState.IN_DOUBT)
    try:
        found = await find() if state is WriteState.IN_DOUBT else None
        return await write() if found is None else found
    except ThrottledError:
        await move_to(state)
        raise
    except RefusedError:
        await move_to(WriteState.REFUSED)
        raise


async def comment_once(
    project: Project,
    number: int,
    marker: str,
    body: str,
    *,
    state: WriteState = WriteState.IN_DOUBT,
    save: SaveState | None = None,
) -> Comment:
    """Post a comment, or return the one with `marker` that an earlier try posted."""
    comments = project.github.comments

    async def find() -> Comment | None:
        return next(iter(await comments.marked(number, marker)), None)

    create = partial(comments.create, number, body)
    return await write_once(find=find, write=create, state=state, save=save)


async def open_issue_once(project: Project, marker: str, title: str, body: str) -> Issue:
    """Open an issue, or return the one with `marker` that an earlier try opened."""

    async def find() -> Issue | None:
        with suppress(NotFoundError):  # Issues are turned off, which opening one will report.
            existing = await project.github.issues.ours(marker)
            async with project.db.read() as session:
                for issue in existing:  # A bug's former issue may still carry its marker.
                    if await issues.issue_by_number(session, project.repo.id, issue.number) is None:
                        return issue
        return None

    create = partial(project.github.issues.create, title, body, project.config.issues.labels)
    return await write_once(find=find, write=create)
