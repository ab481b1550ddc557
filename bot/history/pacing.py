"""The pace of writes to GitHub, shared by every process through the database."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, func, select

from bot.history.database import Database
from bot.history.tables import GitHubWriteRow
from bot.models.errors import ThrottledError

HOUR = timedelta(hours=1)
MAX_PAUSE = timedelta(seconds=5)  # For a longer wait, the worker goes back to the queue.
_TOO_SOON = "Writes to GitHub are being paced"


@dataclass(frozen=True)
class Pacer:
    database: Database
    per_minute: int
    per_hour: int

    async def __call__(self, installation: int) -> None:
        """Wait for the installation's next turn, or raise `ThrottledError` if that is far off."""
        ours = GitHubWriteRow.installation == installation
        async with self.database.write(lock=f"pace:{installation}") as session:
            now = datetime.now(UTC)
            await session.execute(
                delete(GitHubWriteRow).where(
                    ours, (GitHubWriteRow.at <= now - HOUR) | (GitHubWriteRow.at > now + HOUR)
                )
            )
            hour = select(
                func.count(), func.min(GitHubWriteRow.at), func.max(GitHubWriteRow.at)
            ).where(ours)
            count, oldest, latest = (await session.execute(hour)).one()
            turn = max(now, latest + timedelta(minutes=1) / self.per_minute) if count else now
            if count >= self.per_hour:
                raise ThrottledError(_TOO_SOON, seconds=(oldest + HOUR - now).total_seconds())
            if turn - now > MAX_PAUSE:
                raise ThrottledError(_TOO_SOON, seconds=(turn - now).total_seconds())
            session.add(GitHubWriteRow(installation=installation, at=turn))
        await asyncio.sleep((turn - now).total_seconds())
