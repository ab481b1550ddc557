"""Keeps the check up to date on a pull request's head, and on its commits in a merge queue."""

from bot.history import checks, pulls
from bot.history.tables import CheckRow
from bot.models.checks import CheckDecision
from bot.models.digests import digest
from bot.models.repos import Pull, PullState
from bot.models.runs import Outcome, Run, Trigger
from bot.render import checks as wording
from bot.service.checks.confirm import has_an_ended_quarantine, store_unheard
from bot.service.checks.facts import decide, digest_of_facts, digest_of_stored, gather
from bot.service.checks.view import build_check
from bot.service.context import Context, Project
from bot.service.permalinks import with_sources
from bot.service.pulls import fresh_pull, pull_at
from bot.service.restore.hold import wait_for_catch_up
from bot.service.verdicts.assess import AssessedCommit, assess_pull
from bot.service.work import Work, declare
from bot.triage.checks.waiting import FOR_CI

QUIET_SECONDS = 20  # GitHub lists the runs that an event starts within a few seconds.
MAX_ROUNDS = 2  # If GitHub still knows more than we do after this, its events will follow.

MAX_LOCATED = 10  # Finding a kernel that has no file takes several calls.
_WAITING = CheckDecision(outcome=Outcome.PENDING, reasons=(FOR_CI,))
_KEY = "check:{repo}:{pull}"


@declare("sync-check", key=_KEY, debounce=0.4)
class SyncCheck(Work):
    """Assess a pull request afresh, and write its checks if they have changed."""

    repo: int
    pull: int

    async def handle(self, ctx: Context) -> list[Work]:
        return await _sync_checks(await ctx.project(self.repo), self.pull)


@declare("end-quiet-period", key=_KEY)
class EndQuietPeriod(Work):
    """Let a check pass, if no run has started or changed since the quiet period began."""

    repo: int
    pull: int
    seen: str
    """A digest of the commit and its runs at that time."""

    @property
    def delay(self) -> float:
        return QUIET_SECONDS

    async def handle(self, ctx: Context) -> list[Work]:
        return await _sync_checks(await ctx.project(self.repo), self.pull, quiet=self.seen)


@declare("redo-check", key=_KEY)
class RedoCheck(Work):
    """Write a commit's check anew, as someone has pressed its Re-run button."""

    repo: int
    pull: int
    sha: str

    async def handle(self, ctx: Context) -> list[Work]:
        return await _sync_checks(await ctx.project(self.repo), self.pull, afresh=self.sha)


def writes_checks(project: Project) -> bool:
    return project.config.check.enabled and project.writes_enabled


async def can_post(project: Project) -> bool:
    return writes_checks(project) and await project.ctx.github.checks(project.repo).are_allowed()


def check_work(project: Project, pull: int | None) -> list[Work]:
    return [SyncCheck(repo=project.repo.id, pull=pull)] if pull and writes_checks(project) else []


async def check_work_for_commit(project: Project, sha: str) -> list[Work]:
    """Return the work for a commit that may be a pull request's head, or in a merge queue."""
    if not project.config.check.enabled:
        return []
    return check_work(project, await pull_of_commit(project, sha))


async def check_work_for_run(project: Project, run: Run) -> list[Work]:
    if project.config.check.enabled and run.trigger is Trigger.MERGE_QUEUE and run.pull:
        async with project.db.write() as session:
            at = run.created_at
            await checks.add(session, project.repo.id, run.sha, pull=run.pull, in_queue=True, at=at)
    return await check_work_for_commit(project, run.sha)


async def pull_of_commit(project: Project, sha: str) -> int | None:
    if pull := await pull_at(project, sha, ask=False):
        return pull.number
    async with project.db.read() as session:
        row = await session.get(CheckRow, (project.repo.id, sha))
    return row.pull if row and row.in_queue else None


async def _sync_checks(
    project: Project, number: int, *, quiet: str | None = None, afresh: str | None = None
) -> list[Work]:
    """Write the checks of a pull request's head and of its commits in a merge queue.

    `quiet` is the digest of a commit whose quiet period has ended. The check of the commit `afresh`
    is written even if it has not changed.
    """
    if not await can_post(project):
        return []
    await wait_for_catch_up(project, pull=number)
    repo, now = project.repo.id, await project.now()
    async with project.db.read() as session:
        pull = await pulls.get_pull(session, repo, number)
    pull = pull or await fresh_pull(project, number)
    if pull.state is not PullState.OPEN:
        return []
    async with project.db.write() as session:
        head = await checks.add(session, repo, pull.head_sha, pull=number, in_queue=False, at=now)
        rows = [head, *await checks.queued(session, repo, number)]
    work = [await _sync_commit(project, pull, row, quiet, afresh=row.sha == afresh) for row in rows]
    return list(filter(None, work))


async def _sync_commit(
    project: Project, pull: Pull, row: CheckRow, quiet: str | None, *, afresh: bool
) -> Work | None:
    """Write one commit's check, and return the end of its quiet period if one begins."""
    for _ in range(MAX_ROUNDS):
        commit = await assess_pull(project, pull)
        facts = await gather(project, pull, row, commit)
        decision = await decide(project, pull, facts)
        # A check that has passed is changed only by news, which brings its own work.
        if decision.outcome is not Outcome.PASSED or (row.outcome is Outcome.PASSED and row.digest):
            break
        seen = digest_of_facts(row.sha, facts)
        if decision.more_may_start and seen != quiet:
            await _write(project, pull, row, _WAITING, commit, afresh=afresh)
            return EndQuietPeriod(repo=row.repo_id, pull=pull.number, seen=seen)
        if not (
            (await store_unheard(project, row.sha)).is_news
            or await has_an_ended_quarantine(project, decision, commit)
            # An event may have stored a run or a status while we were asking GitHub.
            or await digest_of_stored(project, pull, row.sha) != seen
        ):
            break
    else:
        decision = _WAITING
    await _write(project, pull, row, decision, commit, afresh=afresh)
    return None


async def _write(
    project: Project,
    pull: Pull,
    row: CheckRow,
    decision: CheckDecision,
    commit: AssessedCommit,
    *,
    afresh: bool,
) -> None:
    view = await build_check(project, pull, row.sha, decision, commit)
    said = digest(wording.without_evidence(view))
    if said == row.digest and not afresh:
        return
    output = wording.output(await with_sources(project, view, view.entries[:MAX_LOCATED]), said)
    await _store(project, row, digest=None)
    await project.ctx.github.checks(project.repo).write(output, afresh=afresh)
    await _store(project, row, digest=said, outcome=decision.outcome)


async def _store(project: Project, row: CheckRow, **values: object) -> None:
    async with project.db.write() as session:
        await checks.update_check(session, row.repo_id, row.sha, **values)
