"""Runs work in this process, one piece at a time, for commands, tests and the simulation.

Nothing is stored, so work that is pending when the process ends is lost.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from bot.service.context import Context
from bot.service.dispatch import Done, Failed, Later, perform
from bot.service.work import Work


@dataclass
class InlineRunner:
    ctx: Context
    accepts: Callable[[Work], bool] = lambda work: True
    """Work for which this returns False is dropped."""
    wait: Callable[[Work, float], Awaitable[None]] = lambda work, seconds: asyncio.sleep(seconds)
    """Called with the next delayed work and its seconds left, when nothing else is ready."""
    max_wait: float = math.inf
    """Work with more seconds left than this stays pending when `drain` returns."""
    ready: list[Work] = field(default_factory=list)
    delayed: list[tuple[float, Work]] = field(default_factory=list)
    failures: list[tuple[Work, str]] = field(default_factory=list)
    deliveries: set[str] = field(default_factory=set)

    async def submit(self, work: Work, *, delivery: str) -> None:
        if delivery not in self.deliveries:
            self.deliveries.add(delivery)
            self.put(work)

    async def pending(self) -> int:
        return len(self.ready) + len(self.delayed)

    def put(self, work: Work) -> None:
        if not self.accepts(work):
            return
        if work.debounce:
            self.delayed = [each for each in self.delayed if not _replaces(work, each[1])]
        if work.delay:
            self.delayed.append((work.delay, work))
        else:
            self.ready.append(work)

    async def drain(self) -> None:
        """Do all the pending work, and all that follows from it."""
        while self.ready or await self._release_delayed():
            await self.step(self.ready.pop(0))

    async def step(self, work: Work) -> Done | Later | Failed:
        outcome = await perform(self.ctx, work)
        match outcome:
            case Done(following):
                for each in following:
                    self.put(each)
            case Later(again, seconds):
                self.delayed.append((seconds, again))
            case Failed(reason):
                self.failures.append((work, reason))
        return outcome

    async def _release_delayed(self) -> bool:
        """Wait for the next delayed work and make it ready. Say whether there was any."""
        if not self.delayed:
            return False
        soonest, work = min(self.delayed, key=lambda each: each[0])
        if soonest > self.max_wait:
            return False
        await self.release(work, soonest)
        return True

    async def release(self, work: Work, seconds: float) -> None:
        """Wait out one piece's delay, and make ready all that is due by then."""
        await self.wait(work, seconds)
        self.ready += [each for left, each in self.delayed if left <= seconds]
        self.delayed = [(left - seconds, each) for left, each in self.delayed if left > seconds]


def _replaces(new: Work, old: Work) -> bool:
    """Say whether debounced work replaces `old`. As in the durable queue, a retry is kept."""
    return (new.kind, new.key) == (old.kind, old.key) and not (old.tries or old.waits)
