"""Warpwatch's own record: what its advice saved and cost, and which verdicts did not stand."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, and_, func, select

from bot.history.dashboard.reruns import RerunLine, rerun_lines
from bot.history.health.scope import Page, Paging, Scope, hours
from bot.history.tables import FingerprintRow
from bot.history.tables.daily_counts import AUTOMATIC, OBSERVED, Measure, advice_name
from bot.history.tables.record import FailedAttemptRow, ReversalRow
from bot.models.findings import Finding
from bot.models.record import Advice, RerunResult, Reversal
from bot.models.text import Code, Text
from bot.models.verdicts import Verdict

LATEST_FEW = Paging(page=1, size=5)


class Listing(StrEnum):
    """The lists behind the figures, the worst news first."""

    WRONGLY_EXCUSED = "wrongly-excused"
    WRONGLY_BLAMED = "wrongly-blamed"
    OVERRULED = "overruled"
    AGAINST_ADVICE = "against-advice"
    DID_NOT_HELP = "did-not-help"
    HELPED = "helped"
    WOULD_RERUN = "would-rerun"
    SAVED = "saved"


_WAS_RERUN = FailedAttemptRow.result != RerunResult.NOT_RERUN
_ATTEMPTS: dict[Listing, ColumnElement[bool]] = {
    Listing.AGAINST_ADVICE: and_(FailedAttemptRow.advice == Advice.AGAINST, _WAS_RERUN),
    Listing.DID_NOT_HELP: FailedAttemptRow.result == RerunResult.FAILED,
    Listing.HELPED: FailedAttemptRow.result == RerunResult.HELPED,
    Listing.WOULD_RERUN: and_(FailedAttemptRow.advice == Advice.RERUN, FailedAttemptRow.observed),
    Listing.SAVED: and_(
        FailedAttemptRow.result == RerunResult.NOT_RERUN, FailedAttemptRow.saved_seconds > 0
    ),
}


@dataclass(frozen=True)
class Reruns:
    total: int
    helped: int
    """The reruns that turned their run green."""


@dataclass(frozen=True, kw_only=True)
class AdviceResults:
    """What came of the failed attempts that got one kind of advice."""

    advice: Advice
    helped: int
    failed: int
    unfinished: int
    not_rerun: int

    @property
    def total(self) -> int:
        return self.helped + self.failed + self.unfinished + self.not_rerun


@dataclass(frozen=True, kw_only=True)
class Figures:
    saved_job_hours: float
    spent_job_hours: float
    """What our automatic reruns took."""
    requested_job_hours: float
    """What people's reruns took."""
    would_save_job_hours: float
    would_spend_job_hours: float
    """This and the last are for advice in observe mode, and are not in the figures above."""
    automatic_reruns: Reruns
    requested_reruns: Reruns
    wrongly_excused: int
    wrongly_blamed: int
    overruled: int
    """The verdicts that a mark, a mute or a quarantine went against."""
    rerun_against_advice: int
    advice: list[AdviceResults]


@dataclass(frozen=True, kw_only=True)
class ReversalLine:
    at: datetime
    kind: Reversal
    fingerprint: str
    finding: Finding
    branch: str | None
    pull: int | None
    sha: str
    before: Verdict
    before_rule: str
    before_evidence: Text
    after: str
    """The later verdict, or `real` for that mark."""
    after_rule: str
    why: Text
    """The later evidence, or the reason that a person gave."""
    by: str | None


Lines = Page[ReversalLine] | Page[RerunLine]


@dataclass(frozen=True)
class Record:
    record: Figures
    lists: dict[Listing, Lines]


@dataclass(frozen=True)
class OneList:
    listing: Listing
    lines: Lines


async def record(scope: Scope) -> Record:
    lists = {each: await _lines(scope, each, LATEST_FEW) for each in Listing}
    return Record(await figures(scope), lists)


async def one_list(scope: Scope, listing: Listing, paging: Paging) -> OneList:
    return OneList(listing, await _lines(scope, listing, paging))


async def figures(scope: Scope) -> Figures:
    totals = await scope.totals(
        *(Measure.RERUNS, Measure.HELPFUL_RERUNS, Measure.RERUN_SECONDS),
        *(Measure.SAVED_SECONDS, Measure.FAILED_ATTEMPTS),
    )
    kinds = select(ReversalRow.kind, func.count()).where(_reversals(scope, *Reversal))
    reversals = dict((await scope.session.execute(kinds.group_by(ReversalRow.kind))).all())

    def results(advice: Advice) -> AdviceResults:
        count = {r: totals[advice_name(advice, r)][Measure.FAILED_ATTEMPTS] for r in RerunResult}
        return AdviceResults(
            advice=advice,
            helped=count[RerunResult.HELPED],
            failed=count[RerunResult.FAILED],
            unfinished=count[RerunResult.UNFINISHED],
            not_rerun=count[RerunResult.NOT_RERUN],
        )

    against = results(Advice.AGAINST)
    return Figures(
        saved_job_hours=hours(totals[""][Measure.SAVED_SECONDS]),
        spent_job_hours=hours(totals[AUTOMATIC][Measure.RERUN_SECONDS]),
        requested_job_hours=hours(totals[""][Measure.RERUN_SECONDS]),
        would_save_job_hours=hours(totals[OBSERVED][Measure.SAVED_SECONDS]),
        would_spend_job_hours=hours(totals[OBSERVED][Measure.RERUN_SECONDS]),
        automatic_reruns=_reruns(totals[AUTOMATIC]),
        requested_reruns=_reruns(totals[""]),
        wrongly_excused=reversals.get(Reversal.WRONGLY_EXCUSED, 0),
        wrongly_blamed=reversals.get(Reversal.WRONGLY_BLAMED, 0),
        overruled=reversals.get(Reversal.OVERRULED, 0),
        rerun_against_advice=against.helped + against.failed + against.unfinished,
        advice=[results(advice) for advice in Advice],
    )


def _reruns(counts: Counter[Measure]) -> Reruns:
    return Reruns(counts[Measure.RERUNS], counts[Measure.HELPFUL_RERUNS])


async def _lines(scope: Scope, listing: Listing, paging: Paging) -> Lines:
    if listing not in _ATTEMPTS:
        return paging.of(await _reversal_lines(scope, Reversal(listing), paging))
    rows = await scope.session.scalars(
        select(FailedAttemptRow)
        .where(FailedAttemptRow.repo_id == scope.repo.id, _ATTEMPTS[listing])
        .where(FailedAttemptRow.at >= scope.start)
        .order_by(FailedAttemptRow.at.desc(), FailedAttemptRow.run_id.desc())
        .order_by(FailedAttemptRow.attempt.desc())
        .offset(paging.offset)
        .limit(paging.limit)
    )
    return paging.of(await rerun_lines(scope, list(rows)))


async def _reversal_lines(scope: Scope, kind: Reversal, paging: Paging) -> list[ReversalLine]:
    rows = await scope.session.execute(
        select(ReversalRow, FingerprintRow.finding)
        .where(_reversals(scope, kind), FingerprintRow.repo_id == ReversalRow.repo_id)
        .where(FingerprintRow.fingerprint == ReversalRow.fingerprint)
        .order_by(ReversalRow.at.desc(), ReversalRow.id.desc())
        .offset(paging.offset)
        .limit(paging.limit)
    )
    return [_reversal_line(row, finding) for row, finding in rows]


def _reversal_line(row: ReversalRow, finding: Finding) -> ReversalLine:
    if row.after:
        after, rule, why = str(row.after.verdict), row.after.rule, row.after.evidence
    else:
        after, rule = (row.mark, "marked") if row.mark else (Verdict.MUTED, "muted")
        why = (Code(row.override.reason),) if row.override else ()
    return ReversalLine(
        at=row.at,
        kind=row.kind,
        fingerprint=row.fingerprint,
        finding=finding,
        branch=row.branch or None,
        pull=row.pull or None,
        sha=row.sha,
        before=row.before.verdict,
        before_rule=row.before.rule,
        before_evidence=row.before.evidence,
        after=after,
        after_rule=rule,
        why=why,
        by=row.override.by if row.override else None,
    )


def _reversals(scope: Scope, *kinds: Reversal) -> ColumnElement[bool]:
    """Match the span's reversals. It has no end, as a command can follow the latest CI activity."""
    ours = and_(ReversalRow.repo_id == scope.repo.id, ReversalRow.kind.in_(kinds))
    return and_(ours, ReversalRow.at >= scope.start)
