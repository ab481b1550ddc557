"""Makes a write at most once, even when the work that makes it is repeated."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from bot.models.decisions import WriteState
from bot.models.errors import RefusedError, ThrottledError

T = TypeVar("T")


async def write_once(
    *,
    find: Callable[[], Awaitable[T | None]],
    write: Callable[[], Awaitable[T]],
    state: WriteState = WriteState.IN_DOUBT,
    save: Callable[[WriteState], Awaitable[None]] | None = None,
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
