"""Lists past runs a span at a time, going back from the present."""

from dataclasses import replace
from datetime import datetime, timedelta

from bot.ci.protocol import PartlyListedError
from bot.history import backfill
from bot.history.tables.backfills import BackfillRow
from bot.logs.secrets import redact
from bot.models.errors import RefusedError, UnavailableError
from bot.models.runs import PastRun
from bot.service.backfill.leads import ProjectLeads
from bot.service.backfill.turns import require_spare_calls
from bot.service.context import Project
from bot.service.digests import text_digest
from bot.service.retries import retry_briefly

# The first span is short, so that reading starts at once in a busy repository. Later ones double,
# so that a quiet one takes few calls.
SHORTEST_SPAN, LONGEST_SPAN = timedelta(hours=3), timedelta(days=4)

# With a change to one of these keys, a run that has been read may have more to give.
_CHOOSES_WHAT_IS_READ = {"branches", "workflows", "ignore_jobs", "gate_jobs", "read_passing_jobs"}


async def list_next_span(project: Project, row: BackfillRow, *, tries: int) -> None:
    """List the next span's runs. A system that cannot list by date gives all with the first."""
    start, end = _next_span(row)
    found: list[PastRun] = []
    problems = []
    leads = ProjectLeads(project)
    for system in project.ctx.systems.values():
        if not system.lists_by_date and end != row.until:
            continue
        require_spare_calls(project, system)
        since = start if system.lists_by_date else row.since
        try:
            found += await system.past_runs(project.repo, since=since, until=end, leads=leads)
        except PartlyListedError as error:
            retry_briefly(error.cause, tries)
            found += error.runs
            problems.append(redact(str(error)))
        except (RefusedError, UnavailableError) as error:
            retry_briefly(error, tries)
            problems.append(redact(str(error)))
    config = project.config.model_dump_json(include=_CHOOSES_WHAT_IS_READ, exclude_unset=True)
    wanted = [
        _as_stored(past, config) for past in found if past.run is None or project.watches(past.run)
    ]
    async with project.db.write(lock=project.lock) as session:
        await backfill.save_listing(
            session, project.repo.id, wanted, span=(start, end), problems=problems
        )


def _next_span(row: BackfillRow) -> tuple[datetime, datetime]:
    present = row.listed_until
    length = min(max(present - row.listed_from, SHORTEST_SPAN), LONGEST_SPAN)
    return max(min(row.listed_from, present) - length, row.since), row.listed_from


def _as_stored(past: PastRun, config: str) -> PastRun:
    version = text_digest(f"{past.version} {config}")[:16]
    run = past.run and replace(past.run, title=redact(past.run.title))
    return replace(past, version=version, run=run)
