"""Keeps where each job ran. Jobs that ran in the same environment share one compressed row."""

import hashlib
import zlib
from datetime import datetime

from pydantic import TypeAdapter
from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import upsert
from bot.history.tables import EnvironmentRow, JobRow
from bot.models.environments import Environment

_JSON = TypeAdapter(Environment)


async def save(session: AsyncSession, job: JobRow, environment: Environment) -> None:
    data = _JSON.dump_json(environment, exclude_defaults=True)
    job.environment = hashlib.sha256(data).hexdigest()[:32]
    await upsert(
        session,
        EnvironmentRow,
        only_if=EnvironmentRow.used_at < job.at,
        repo_id=job.repo_id,
        digest=job.environment,
        packed=zlib.compress(data),
        used_at=job.at,
    )


async def of_job(session: AsyncSession, job_id: int) -> Environment | None:
    """Return where a job ran, or None if its log did not say or was not read."""
    packed = await session.scalar(
        select(EnvironmentRow.packed).where(
            JobRow.id == job_id,
            EnvironmentRow.repo_id == JobRow.repo_id,
            EnvironmentRow.digest == JobRow.environment,
        )
    )
    return _JSON.validate_json(zlib.decompress(packed)) if packed else None


async def prune(session: AsyncSession, repo_id: int, *, before: datetime) -> None:
    """Delete the old environments that no job is left with. A rerun keeps its run's old jobs."""
    kept = select(JobRow.environment).where(
        JobRow.repo_id == repo_id, JobRow.at < before, JobRow.environment.is_not(None)
    )
    unused = delete(EnvironmentRow).where(
        EnvironmentRow.repo_id == repo_id,
        EnvironmentRow.used_at < before,
        EnvironmentRow.digest.not_in(kept),
    )
    await session.execute(unused, execution_options={"synchronize_session": False})
