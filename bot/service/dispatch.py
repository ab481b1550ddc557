"""Which use case does which work, and what follows when one fails."""

import asyncio
import random
from dataclasses import dataclass, replace

import structlog

from bot.history.database import is_outage
from bot.logs.secrets import redact
from bot.models.errors import RefusedError, ThrottledError, UnavailableError
from bot.service import backfill, commands, machines, maintenance, work
from bot.service.comment import sync
from bot.service.context import Context, UninstalledError, UseCases
from bot.service.ingest import events, installations, jobs, results, runs
from bot.service.issues import sync as issues
from bot.service.reruns import decide
from bot.service.work import BACKOFF, Work

log = structlog.get_logger()

USE_CASES: UseCases = {
    work.RunSeen: events.run_seen,
    work.JobEnded: events.job_ended,
    work.StatusSeen: events.status_seen,
    work.PullSeen: events.pull_seen,
    work.IssueChanged: issues.issue_changed,
    work.RepoChanged: installations.repo_changed,
    work.InstallationChanged: installations.installation_changed,
    work.SyncRun: runs.sync_run,
    work.ReadJob: jobs.read_job,
    work.ProcessResults: results.process_results,
    work.DecideRerun: decide.decide_on_rerun,
    work.SyncComment: sync.sync_comment,
    work.SyncIssues: issues.sync_issues,
    work.CheckMachines: machines.check_machines,
    **backfill.USE_CASES,
    **commands.USE_CASES,
    **maintenance.USE_CASES,
}

DATABASE_PAUSE = 3.0  # seconds; a database that is down or full is waited for without end
RETRIES_AFTER_A_BUG = 2  # an error of ours may have been a race, but hardly three times
JITTER = 0.2  # so that work held by one limit does not all come back in one second
MAX_SPREAD = 120  # seconds; it widens by one at each wait, or a backlog would only spin
MAX_WORK_SECONDS = 1800  # seconds; a download that trickles must not keep its key for ever


@dataclass(frozen=True)
class Done:
    following: list[Work]


@dataclass(frozen=True)
class Later:
    """Waiting is left to the queue, so that it holds no worker and no key."""

    work: Work
    seconds: float


@dataclass(frozen=True)
class Failed:
    """For good, until an operator runs `warpwatch retry`."""

    reason: str


async def perform(ctx: Context, item: Work) -> Done | Later | Failed:
    try:
        async with asyncio.timeout(MAX_WORK_SECONDS):
            return Done(await USE_CASES[type(item)](ctx, item))
    except UninstalledError:
        return Done([])
    except ThrottledError as error:
        log.info("throttled", reason=str(error), seconds=round(error.seconds))
        spread = min(error.seconds, 60) * JITTER + min(item.waits, MAX_SPREAD)
        return Later(replace(item, waits=item.waits + 1), error.seconds + random.uniform(0, spread))
    except UnavailableError as error:
        return _try_again(item, error, most=len(BACKOFF))
    except RefusedError as error:
        return _try_again(item, error, most=1)
    except Exception as error:
        if is_outage(error):
            log.warning("database unavailable", reason=_reason(error))
            return Later(item, DATABASE_PAUSE)
        log.exception("unexpected error")
        return _try_again(item, error, most=RETRIES_AFTER_A_BUG)


def _try_again(item: Work, error: Exception, *, most: int) -> Later | Failed:
    if item.tries >= most:
        log.error("failed for good", reason=_reason(error))
        return Failed(_reason(error))
    log.warning("will try again", reason=_reason(error), tries=item.tries + 1)
    return Later(replace(item, tries=item.tries + 1), BACKOFF[item.tries])


def _reason(error: Exception) -> str:
    return redact(f"{type(error).__name__}: {error}"[:1000])
