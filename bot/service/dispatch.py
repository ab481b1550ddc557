"""Calls the handler of a piece of work, and decides what follows when it fails."""

import asyncio
import random
from dataclasses import dataclass, field, replace

import structlog

from bot.history.database import is_outage
from bot.logs.secrets import cut, redact
from bot.models.errors import ServiceError, ThrottledError
from bot.service import maintenance
from bot.service.commands import from_comments, from_slack
from bot.service.context import Context, UninstalledError
from bot.service.ingest import events
from bot.service.restore import catch_up
from bot.service.retries import retry_delay
from bot.service.work import Work

ENTRY_POINTS = (events, from_comments, from_slack, maintenance, catch_up)
"""Importing these modules declares every kind of work that a server may find in its queue."""

log = structlog.get_logger()


DATABASE_PAUSE = 3.0  # While the database is down or full, work retries this often, in seconds.
JITTER = 0.2  # This spreads out the work that one rate limit held back.
MAX_SPREAD = 120  # Each wait adds a second of spread, up to this, so a backlog retries less.
MAX_WORK_SECONDS = 1800  # A download that trickles must not hold its key for ever.


@dataclass(frozen=True)
class Done:
    following: list[Work]


@dataclass(frozen=True)
class Later:
    """The work is to be tried again. It waits in the queue, where it holds no worker and no key."""

    work: Work
    seconds: float
    reason: str = field(default="", compare=False)
    error: Exception | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Failed:
    """The work has been given up, until an operator runs `warpwatch retry`."""

    reason: str
    """The error's class and message, redacted, so that it may be stored and shown."""
    error: Exception | None = field(default=None, compare=False)


def plain_reason(outcome: Later | Failed) -> str:
    """Give the reason to a person. A service's error says it all without its class's name."""
    if isinstance(outcome.error, ServiceError):
        return outcome.reason.removeprefix(f"{type(outcome.error).__name__}: ")
    return outcome.reason


async def perform(ctx: Context, item: Work) -> Done | Later | Failed:
    """Run a piece of work. Every error becomes an outcome, so the queue never sees one."""
    try:
        async with asyncio.timeout(MAX_WORK_SECONDS):
            return Done(await item.handle(ctx))
    except UninstalledError:
        return Done([])
    except ThrottledError as error:
        log.info("throttled", reason=str(error), seconds=round(error.seconds))
        spread = min(error.seconds, 60) * JITTER + min(item.waits, MAX_SPREAD)
        seconds = error.seconds + random.uniform(0, spread)
        return Later(replace(item, waits=item.waits + 1), seconds, _reason(error), error)
    except ServiceError as error:
        return _try_again(item, error)
    except Exception as error:
        if is_outage(error):
            log.warning("database unavailable", reason=_reason(error))
            return Later(item, DATABASE_PAUSE, _reason(error), error)
        log.exception("unexpected error")
        outcome = _try_again(item, error)
        # A workflow prints the reason in its own log, and such an error could quote a private one.
        return replace(outcome, reason=type(error).__name__) if ctx.unstored else outcome


def _try_again(item: Work, error: Exception) -> Later | Failed:
    if (delay := retry_delay(error, item.tries)) is None:
        log.error("failed for good", reason=_reason(error))
        return Failed(_reason(error), error)
    log.warning("will try again", reason=_reason(error), tries=item.tries + 1)
    return Later(replace(item, tries=item.tries + 1), delay, _reason(error), error)


def _reason(error: Exception) -> str:
    return redact(cut(f"{type(error).__name__}: {error}", 1000))
