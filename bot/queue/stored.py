"""The inline runner with its pending work in the database, so that the next pass can go on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, select

from bot.history.database import batches
from bot.history.tables.polling import PassWorkRow
from bot.queue.inline import InlineRunner
from bot.service.work import KINDS, Work, from_json, to_json

MAX_DELAY_SECONDS = 3600  # No work waits longer, so a later time is from a clock that was wrong.


@dataclass(kw_only=True)
class StoredRunner(InlineRunner):
    """Does work stage by stage, and stores what follows from each piece before the next begins."""

    repo: int
    stage_of: Callable[[Work], int]
    is_kept: Callable[[Work], bool]
    """Other work is not stored, since each pass makes its own."""
    is_waited_for: Callable[[Work, float], bool]
    """Says whether delayed work with these seconds left is still done in this pass."""
    _rows: dict[int, tuple[Work, int]] = field(default_factory=dict)
    """The stored work and its row, by the work's identity."""
    _parked: list[Work] = field(default_factory=list)

    def park(self, work: Work) -> None:
        """Keep work for the next pass, without trying it again in this one."""
        if work not in self._parked:
            self._parked.append(work)

    def put(self, work: Work) -> None:
        if work not in self.ready:
            super().put(work)

    async def load(self) -> None:
        """Take over what earlier passes left, but for work that only a newer release knows."""
        query = select(PassWorkRow).filter_by(repo_id=self.repo).order_by(PassWorkRow.id)
        async with self.ctx.db.read() as session:
            rows = list(await session.scalars(query.where(PassWorkRow.kind.in_(KINDS))))
        for row in rows:
            work = from_json(row.kind, row.work)
            left = (row.due_at - datetime.now(UTC)).total_seconds()
            if work.tries or work.waits:
                # Whatever held it up may be over. A try before its time does not count.
                work, left = replace(work, tries=max(0, work.tries - (left > 0)), waits=0), 0
            self._rows[id(work)] = work, row.id
            if 0 < left <= MAX_DELAY_SECONDS:
                self.delayed.append((left, work))
            else:
                self.ready.append(work)

    async def next_work(self) -> Work | None:
        """Take the next piece of the earliest stage, after waiting for it if need be."""
        soon = [(left, work) for left, work in self.delayed if self.is_waited_for(work, left)]
        pending = [*((0.0, work) for work in self.ready), *soon]
        if not pending:
            return None
        left, work = min(pending, key=lambda each: (self.stage_of(each[1]), each[0]))
        if left:
            await self.release(work, left)
        self.ready = [each for each in self.ready if each is not work]
        return work

    async def save(self) -> None:
        """Make the stored work match the pending work, in one transaction."""
        pending = {
            id(work): (left, work) for left, work in self.pending_work() if self.is_kept(work)
        }
        done = self._rows.keys() - pending.keys()
        new = {key: self._row(*pending[key]) for key in pending if key not in self._rows}
        if not (done or new):
            return
        async with self.ctx.db.write() as session:
            for batch in batches(self._rows[key][1] for key in done):
                await session.execute(delete(PassWorkRow).where(PassWorkRow.id.in_(batch)))
            session.add_all(new.values())
        kept = {key: stored for key, stored in self._rows.items() if key not in done}
        self._rows = kept | {key: (pending[key][1], row.id) for key, row in new.items()}

    def pending_work(self) -> Iterator[tuple[float, Work]]:
        yield from ((0, work) for work in (*self.ready, *self._parked))
        yield from self.delayed

    def _row(self, left: float, work: Work) -> PassWorkRow:
        return PassWorkRow(
            repo_id=self.repo,
            kind=work.kind,
            work=to_json(work),
            due_at=datetime.now(UTC) + timedelta(seconds=left),
        )
