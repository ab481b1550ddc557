"""The stored assessments: one for each pull request or tracked branch, commit and cause."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, delete, false, insert, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.database import batches
from bot.history.tables import AssessmentRow, FingerprintRow, PullRow, RunRow, SightingRow
from bot.models.findings import Kind
from bot.models.repos import PullState
from bot.models.runs import Outcome
from bot.models.verdicts import Assessment, Awaits, Judgement, Verdict


class CommitKey(NamedTuple):
    """A commit of a pull request or of a tracked branch, as `AssessmentRow` names it."""

    repo_id: int
    sha: str
    pull: int = 0
    branch: str = ""


class CommitVerdicts(NamedTuple):
    """What is stored for a commit, by fingerprint."""

    assessments: dict[str, Assessment]
    settled: dict[str, Judgement]
    """Our last blame or excuse from when the runs had ended."""


def commit_of(run: RunRow) -> CommitKey:
    return CommitKey(run.repo_id, run.pull_head or run.sha, run.pull or 0, run.branch or "")


async def of_commit(session: AsyncSession, commit: CommitKey) -> dict[str, Assessment]:
    return (await load(session, commit)).assessments


async def load(session: AsyncSession, commit: CommitKey) -> CommitVerdicts:
    rows = list(await session.scalars(select(AssessmentRow).filter_by(**commit._asdict())))
    return CommitVerdicts(
        assessments={row.fingerprint: row.assessment for row in rows},
        settled={row.fingerprint: row.settled for row in rows if row.settled},
    )


async def replace_all(session: AsyncSession, commit: CommitKey, new: CommitVerdicts) -> None:
    await session.execute(delete(AssessmentRow).filter_by(**commit._asdict()))
    rows = [
        {**commit._asdict(), "fingerprint": fingerprint, "at": each.at, "assessment": each}
        | {"verdict": each.judgement.verdict, "awaits": each.awaits}
        | {"settled": new.settled.get(fingerprint)}
        for fingerprint, each in new.assessments.items()
    ]
    if rows:
        await session.execute(insert(AssessmentRow), rows, execution_options={"render_nulls": True})


async def unsettle(session: AsyncSession, repo_id: int, fingerprint: str) -> None:
    """Have the base's next result reassess a cause, whatever its stored verdicts are."""
    stored = update(AssessmentRow).filter_by(repo_id=repo_id, fingerprint=fingerprint)
    await session.execute(stored.values(awaits=Awaits.ANY_RESULT))


def _open_pulls(shows: ColumnElement[bool], *, settled: ColumnElement[bool]) -> Select[int]:
    """Select the open pull requests with a sighting whose stored verdict is not settled."""
    is_settled = select(AssessmentRow.at).where(
        AssessmentRow.repo_id == PullRow.repo_id,
        AssessmentRow.sha == PullRow.head_sha,
        AssessmentRow.pull == PullRow.number,
        AssessmentRow.branch == "",
        AssessmentRow.fingerprint == SightingRow.fingerprint,
        settled,
    )
    return select(PullRow.number).where(
        PullRow.repo_id == bindparam("repo"),
        PullRow.state == PullState.OPEN,
        select(RunRow.id)
        .join(SightingRow, SightingRow.run_id == RunRow.id)
        .where(RunRow.repo_id == PullRow.repo_id, RunRow.pull == PullRow.number)
        .where(RunRow.backfilled == false(), shows)
        .where(~is_settled.correlate(PullRow, SightingRow).exists())
        .limit(1)  # With EXISTS instead, PostgreSQL may read every sighting.
        .scalar_subquery()
        .is_not(None),
    )


_ON_THE_HEAD = RunRow.pull_head == PullRow.head_sha
_IS_SHOWN = SightingRow.fingerprint.in_(bindparam("fingerprints"))
_IS_IN_THE_COMMENT = _IS_SHOWN & (_ON_THE_HEAD | SightingRow.flip_url.is_not(None))
_SHOWING = _open_pulls(_IS_IN_THE_COMMENT, settled=AssessmentRow.verdict.in_(bindparam("settled")))
_KIND = select(FingerprintRow.kind).where(
    FingerprintRow.repo_id == bindparam("repo"),
    FingerprintRow.fingerprint == SightingRow.fingerprint,
)
_ABOUT_THE_CODE = [kind for kind in Kind if kind.is_about_the_code]
_ON_BASE = (
    _ON_THE_HEAD & SightingRow.flip_url.is_(None) & _KIND.scalar_subquery().in_(_ABOUT_THE_CODE)
)
_AWAITING_A_FAILURE = _open_pulls(
    _IS_IN_THE_COMMENT,
    settled=(AssessmentRow.awaits == Awaits.A_PASS)
    & (AssessmentRow.verdict == Verdict.BROKEN_BASE),
)
_AWAITING_A_PASS = _open_pulls(
    _ON_BASE,
    settled=(AssessmentRow.awaits == Awaits.A_FAILURE)
    | ((AssessmentRow.awaits == Awaits.A_PASS) & _IS_SHOWN),
).where(PullRow.base == bindparam("base"))


async def open_pulls_showing(
    session: AsyncSession,
    repo_id: int,
    fingerprints: Collection[str],
    *,
    settled: Collection[Verdict] = (),
) -> set[int]:
    """Return the open pull requests with one of the causes, unless its verdict is in `settled`."""
    found: set[int] = set()
    for batch in batches(fingerprints):
        values = {"repo": repo_id, "fingerprints": batch, "settled": list(settled)}
        found.update(await session.scalars(_SHOWING, values))
    return found


async def open_pulls_awaiting(
    session: AsyncSession, run: RunRow, failing: Collection[str], *, ended: bool
) -> set[int]:
    """Return the open pull requests with a verdict that this run of a branch may change."""
    found: set[int] = set()
    for batch in list(batches(failing)) or [[]]:
        values = {"repo": run.repo_id, "fingerprints": batch}
        if batch:
            found.update(await session.scalars(_AWAITING_A_FAILURE, values))
        if ended:
            found.update(await session.scalars(_AWAITING_A_PASS, {"base": run.branch, **values}))
    return found


async def lately_failed_runs(
    session: AsyncSession, repo_id: int, pulls: Collection[int], *, since: datetime
) -> list[int]:
    """Return the runs of these pull requests' heads that have ended red since then."""
    is_its_head = (PullRow.number == RunRow.pull) & (PullRow.head_sha == RunRow.pull_head)
    query = (
        select(RunRow.id)
        .join(PullRow, (PullRow.repo_id == RunRow.repo_id) & is_its_head)
        .where(RunRow.repo_id == repo_id, RunRow.pull.in_(pulls), RunRow.at >= since)
        .where(RunRow.outcome == Outcome.FAILED, RunRow.backfilled == false())
    )
    return sorted(await session.scalars(query)) if pulls else []
