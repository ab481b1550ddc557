"""Fills a database with a busy repository's history, far faster than events could.

A third of the runs are on main and the rest on pull requests, two each. Machine faults, flakes and
real faults strike fixed shares of them, so sightings, flips and reruns grow in proportion.
"""

import hashlib
import random
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import repos
from bot.history import tables as t
from bot.history.config import save_state
from bot.history.database import Database
from bot.models.config import ConfigState
from bot.models.decisions import Choice, IntentState, Subject
from bot.models.facts import LogState, LogSummary, Sighting
from bot.models.findings import Finding, Kind, Role, TestOutcome
from bot.models.record import Advice, Reversal
from bot.models.repos import PullState, Repo
from bot.models.runs import Outcome, Run, RunRef, Trigger
from bot.models.text import Link
from bot.models.verdicts import Assessment, Judgement, Verdict
from bot.triage.families import family
from bot.triage.issues.grouping import bug_key

REPO = Repo(
    id=1,
    installation=1,
    name="acme/kernels",
    default_branch="main",
    private=False,
    url="https://github.com/acme/kernels",
)
SYSTEM, WORKFLOW, POOL = "actions", "ci.yml", "gpu, linux"
END = datetime(2025, 6, 30, tzinfo=UTC)
JOBS = tuple(
    f"{stem} ({cuda}, {arch})"
    for stem in ("build", "cpp-tests", "python-tests", "wheel-tests")
    for cuda in ("12.2", "12.9", "13.0")
    for arch in ("amd64", "arm64")
)
JOB_TIME = timedelta(minutes=30)
OPEN_FOR = timedelta(days=1)
MACHINE_RATE, FLAKE_RATE, REAL_RATE = 0.01, 0.025, 0.05  # of jobs, of runs each, of pushes
AUTHORS = 40


def finding(name: str, kind: Kind = Kind.TEST_FAILURE) -> Finding:
    return Finding(
        role=Role.CAUSE,
        kind=kind,
        fingerprint=f"v1-{sha(name)[:12]}",
        title=f"{name} failed",
        test=name if kind is Kind.TEST_FAILURE else None,
    )


def sha(name: object) -> str:
    return hashlib.sha256(str(name).encode()).hexdigest()[:40]


LOST_RUNNER = finding("The runner", Kind.INFRASTRUCTURE)
FLAKES = {job: finding(f"Flaky.Case{index}") for index, job in enumerate(JOBS[6:14])}
"""By the job that each strikes."""
BROKEN_BUILD = finding("The build", Kind.BUILD)
_VERDICTS = dict.fromkeys(FLAKES.values(), Verdict.FLAKY) | {
    LOST_RUNNER: Verdict.INFRASTRUCTURE,
    BROKEN_BUILD: Verdict.BROKEN_BASE,
}


async def load_history(
    db: Database,
    *,
    jobs: int,
    days: int = 30,
    until: datetime = END,
    broken_for: timedelta = timedelta(),
) -> None:
    """Give `REPO` about so many job results. The database must be migrated, and have no runs.

    `BROKEN_BUILD` fails two jobs of every run in the last `broken_for` of the history.
    """
    count = jobs // len(JOBS)
    history, step = _History(until, broken_for), timedelta(days=days) / count
    for number in range(1, count + 1):
        history.add_run(number, until - 2 * JOB_TIME - (count - number) * step)
    async with db.write() as session:
        await repos.save_repo(session, REPO)
        await save_state(session, REPO.id, ConfigState(last_good=b""))
        for table, rows in (*history.rows.items(), (t.FingerprintRow, list(history.bugs.values()))):
            if rows:
                await session.execute(
                    sa.insert(table), rows, execution_options={"render_nulls": True}
                )
        if not db.is_sqlite:
            for name in ("runs", "jobs"):
                await session.execute(
                    sa.text(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}")
                )
        await _add_green_jobs(session)
        if not db.is_sqlite:  # as autovacuum soon would; nothing does so on SQLite
            await session.execute(sa.text("ANALYZE"))


def first_fault() -> int:
    """Return the row of the first job to lose its runner, which is the same in every history."""
    history = _History(END, timedelta())
    for number in range(1, 100):
        history.add_run(number, END)
    return int(next(job["id"] for job in history.rows[t.JobRow] if job["machine_fault"]))


@dataclass(frozen=True)
class _Place:
    number: int
    pull: int | None
    run: Run

    @property
    def branch(self) -> str | None:
        return None if self.pull else REPO.default_branch


class _History:
    """Every row but those of jobs that passed at once."""

    def __init__(self, until: datetime, broken_for: timedelta) -> None:
        self.rows: dict[type[t.Base], list[dict[str, Any]]] = defaultdict(list)
        self.bugs: dict[str, dict[str, Any]] = {}
        self._random, self._until, self._broken_for = random.Random(0), until, broken_for

    def add_run(self, number: int, at: datetime) -> None:
        pull = number // 3 + 1 if number % 3 else None
        chance = self._random.random
        causes = {job: flake for job, flake in FLAKES.items() if chance() < FLAKE_RATE}
        causes |= {job: LOST_RUNNER for job in JOBS if chance() < MACHINE_RATE}
        real = pull is not None and chance() < REAL_RATE
        if real:
            causes |= dict.fromkeys(JOBS[-2:], finding(f"Real.Case{number}"))
        broken = self._until - at < self._broken_for
        if broken:
            causes |= dict.fromkeys(JOBS[:2], BROKEN_BUILD)
        rerun = bool(causes) and not (real or broken)
        first = Run(
            ref=RunRef(system=SYSTEM, locator=str(number)),
            id=str(number),
            workflow=WORKFLOW,
            url=f"{REPO.url}/actions/runs/{number}",
            trigger=Trigger.PULL if pull else Trigger.BRANCH,
            sha=sha(number),
            branch=f"change-{pull}" if pull else REPO.default_branch,
            pull=pull,
            outcome=Outcome.FAILED if causes else Outcome.PASSED,
            created_at=at,
            started_at=at,
        )
        last = replace(first, attempt=2, outcome=Outcome.PASSED) if rerun else first
        place = _Place(number, pull, first)
        self._add(
            t.RunRow,
            id=number,
            system=SYSTEM,
            key=first.id,
            workflow=WORKFLOW,
            sha=first.sha,
            branch=place.branch,
            pull=pull,
            pull_head=first.sha if pull else None,
            attempt=last.attempt,
            outcome=last.outcome,
            created_at=at,
            at=at + last.attempt * JOB_TIME,
            backfilled=False,
            run=last,
        )
        if place.branch:
            commit = {"sha": first.sha, "landed_at": at, "placement": t.Placement.COMPARED}
            self._add(t.CommitRow, branch=place.branch, **commit)
        if number % 3 == 1:
            self._add(
                t.PullRow,
                number=pull,
                author=f"author-{self._random.randrange(AUTHORS)}",
                head_sha=sha(number + 1),
                base=REPO.default_branch,
                state=PullState.OPEN if self._until - at < OPEN_FOR else PullState.MERGED,
                updated_at=at,
                reached=None if self._until - at < OPEN_FOR else REPO.default_branch,
            )
        for job, cause in causes.items():
            failed = self._add_job(place, job, 1, cause)
            flip = self._add_job(place, job, 2, None).url if rerun else None
            self._add_sighting(failed, cause, None if cause is LOST_RUNNER else flip)
        for cause in set(causes.values()):
            self._add_assessment(place, cause)
        if causes:
            self._add_decision(place, rerun=rerun)
        if real:
            self._add_reversal(place, causes[JOBS[-1]])

    def _add_job(self, place: _Place, name: str, attempt: int, cause: Finding | None) -> Sighting:
        run, slot = place.run, JOBS.index(name)
        seen = Sighting(
            execution=len(self.rows[t.JobRow]) + 1,
            run=place.number,
            run_at=run.created_at,
            at=run.created_at + attempt * JOB_TIME,
            job=name,
            workflow=WORKFLOW,
            url=f"{run.url}/job/{attempt}{slot:02}",
            sha=run.sha,
            branch=place.branch,
            pull=place.pull,
        )
        shared = ("run_at", "at", "url", "sha", "branch", "pull")
        self._add(
            t.JobRow,
            **{key: value for key, value in asdict(seen).items() if key in shared},
            landed_at=run.created_at if place.branch else None,
            id=seen.execution,
            run_id=place.number,
            key=f"{attempt}{slot:02}",
            installation=REPO.installation,
            name=name,
            family=family(name),
            attempt=attempt,
            outcome=Outcome.FAILED if cause else Outcome.PASSED,
            seconds=JOB_TIME.seconds,
            runner=f"runner-{slot}",
            pool=POOL,
            soft_failed=False,
            machine_fault=cause is LOST_RUNNER,
            clean=cause is None,
            log=LogState.READ,
            summary=LogSummary(did_work=True),
        )
        return seen

    def _add_sighting(self, seen: Sighting, cause: Finding, flip_url: str | None) -> None:
        where = {"job_id": seen.execution, "at": seen.at}
        self._add(
            t.SightingRow,
            **where,
            fingerprint=cause.fingerprint,
            run_id=seen.run,
            tracked=seen.branch is not None,
            rank=0,
            finding=cause,
            flipped=flip_url is not None,
            flip_url=flip_url,
        )
        if cause.test:
            outcome = TestOutcome.FAILED
            self._add(t.FailedTestRow, **where, name=cause.test, outcome=outcome, victim=False)
        new = {"repo_id": REPO.id, "fingerprint": cause.fingerprint, "kind": cause.kind}
        new["bug_key"] = bug_key(cause)
        new |= {"finding": cause, "example": seen, "first": seen, "ever_flipped": False}
        bug = self.bugs.setdefault(cause.fingerprint, new)
        bug["last_at"] = seen.at
        bug["ever_flipped"] |= flip_url is not None
        if seen.branch and not bug["example"].branch:
            bug["example"] = seen

    def _add_assessment(self, place: _Place, cause: Finding) -> None:
        verdict = _VERDICTS.get(cause, Verdict.NEW)
        assessment = Assessment(
            finding=cause,
            judgement=Judgement(verdict, "benchmark", ("The history says so.",)),
            at=place.run.created_at + JOB_TIME,
            failures=1,
            seen_elsewhere=verdict is not Verdict.NEW,
            passed_in_other_order=False,
        )
        commit = {"sha": place.run.sha, "pull": place.pull or 0, "branch": place.branch or ""}
        self._add(
            t.AssessmentRow,
            **commit,
            fingerprint=cause.fingerprint,
            at=assessment.at,
            assessment=assessment,
            verdict=verdict,
            awaits=assessment.awaits,
        )

    def _add_decision(self, place: _Place, *, rerun: bool) -> None:
        at = place.run.created_at + JOB_TIME
        self._add(
            t.DecisionRow,
            subject=Subject.RERUN,
            key=f"{place.number}:1",
            at=at,
            choice=Choice.MADE if rerun else Choice.WITHHELD,
            reason=("it may pass" if rerun else "it would probably fail again",),
            about=Link(WORKFLOW, place.run.url),
        )
        advice = {"advice": Advice.RERUN if rerun else Advice.AGAINST, "at": place.run.created_at}
        self._add(t.record.FailedAttemptRow, run_id=place.number, attempt=1, **advice)
        if rerun:
            intent = {"state": IntentState.SENT, "run": place.run, "helped": True}
            self._add(t.RerunRow, run_id=place.number, attempt=1, at=at, **intent)

    def _add_reversal(self, place: _Place, cause: Finding) -> None:
        self._add(
            t.record.ReversalRow,
            sha=place.run.sha,
            pull=place.pull,
            branch="",
            fingerprint=cause.fingerprint,
            at=place.run.created_at + JOB_TIME,
            kind=Reversal.WRONGLY_EXCUSED,
            before=Judgement(Verdict.FLAKY, "known-flake", ("It comes and goes.",)),
            after=Judgement(Verdict.NEW, "no-excuse", ("It keeps failing.",)),
        )

    def _add(self, table: type[t.Base], /, **values: object) -> None:
        self.rows[table].append({"repo_id": REPO.id, **values})


async def _add_green_jobs(session: AsyncSession) -> None:
    """The database itself makes these, which are nearly all."""
    slots = sa.union_all(
        *(
            sa.select(
                sa.literal(f"1{slot:02}").label("key"),
                sa.literal(name).label("name"),
                sa.literal(family(name)).label("family"),
                sa.literal(f"runner-{slot}").label("runner"),
            )
            for slot, name in enumerate(JOBS)
        )
    ).subquery()
    run, job = t.RunRow, t.JobRow
    constants = {
        "installation": REPO.installation,
        "attempt": 1,
        "outcome": Outcome.PASSED.value,
        "seconds": JOB_TIME.seconds,
        "pool": POOL,
        "log": LogState.NOT_NEEDED.value,
        "soft_failed": False,
        "tolerated": False,
        "machine_fault": False,
        "clean": True,
    }
    columns: dict[str, Any] = {
        "run_id": run.id,
        "repo_id": run.repo_id,
        "run_at": run.created_at,
        "landed_at": sa.case((run.branch.is_not(None), run.created_at)),
        "at": run.at,
        "branch": run.branch,
        "pull": run.pull,
        "sha": run.sha,
        "url": f"{REPO.url}/actions/runs/" + run.key + "/job/" + slots.c.key,
        **{column.name: column for column in slots.c},
        **{name: sa.literal(value) for name, value in constants.items()},
    }
    rows = (
        sa.select(*columns.values())
        .join_from(run, slots, sa.true())
        .where(~sa.exists().where(job.run_id == run.id, job.key == slots.c.key))
        .order_by(run.id)
    )
    await session.execute(sa.insert(job).from_select(list(columns), rows))
