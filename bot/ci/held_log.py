"""Holds a short log in memory, so that it can be read twice and downloaded once."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable

from bot.models.errors import RefusedError

MAX_HELD_BYTES = 4 * 2**20  # Nearly all logs are shorter, and several are held at one time.


class HeldLog:
    def __init__(self, download: Callable[[], AsyncIterator[bytes]]) -> None:
        self._download = download
        self._rest: AsyncIterator[bytes] | None = None
        self._held: list[bytes] = []
        self._refusal: RefusedError | None = None

    async def hold(self) -> bool:
        """Download the log's start, and say whether that is all of it."""
        self._rest, size = self._download(), 0
        try:
            async for chunk in self._rest:
                self._held.append(chunk)
                if (size := size + len(chunk)) > MAX_HELD_BYTES:
                    return False
        except RefusedError as error:
            self._refusal = error
        return self._refusal is None

    async def chunks(self) -> AsyncIterator[bytes]:
        """Stream the log from its start. This can be repeated only if all of it is held."""
        self._rest = self._rest or self._download()
        for chunk in self._held:
            yield chunk
        if self._refusal:
            raise self._refusal
        async for chunk in self._rest:
            yield chunk

    async def aclose(self) -> None:
        if isinstance(self._rest, AsyncGenerator):
            await self._rest.aclose()
