"""Chooses an experiment's commits. A pull request's runs only as the requester saw it."""

from contextlib import suppress
from typing import NamedTuple

from bot.ci.actions.listings import runs_of_commit
from bot.history import commits, experiments, issue_facts, pulls, runs, sightings
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.errors import NotFoundError
from bot.models.experiments import ExperimentKind
from bot.models.facts import Sighting
from bot.models.repos import Pull, PullState
from bot.models.runs import Run, Trigger
from bot.models.text import Code, commit
from bot.service.commands.context import CommandContext, DeclinedError
from bot.service.commits import NotComparedError, compare
from bot.service.context import Project
from bot.service.ingest.targets import find_target
from bot.service.pulls import store_pull
from bot.triage.experiments.heads import HeadSeen, was_head

# A flake passes by luck, so it may be well older than its first failure. These cost five builds.
COMMITS_BEFORE_A_FLAKE = 32


class Commits(NamedTuple):
    sha: str
    before: str | None = None


async def commits_to_test(
    given: CommandContext, kind: ExperimentKind, bug: FingerprintRow | None
) -> Commits:
    """Choose the commit to run on and, for `bisect` and `verify`, the earlier one to compare."""
    project, sha = given.project, await _commit_asked_on(given)
    if sha and given.pull:
        compares = kind in (ExperimentKind.BISECT, ExperimentKind.VERIFY)
        return await _from_its_base(project, given.pull, sha, kind) if compares else Commits(sha)
    if bug is None or kind is ExperimentKind.SANITIZE:
        branches = [each.example.branch for each in await given.tracked_bugs()]
        return Commits(sha or await _tip(given, *branches))
    async with project.db.read() as session:
        seen = await sightings.on_tracked_branches(session, bug.repo_id, bug.fingerprint)
    seen = [each for each in [*seen, bug.example] if each.branch and each.sha]
    last = max(seen, key=lambda each: each.position, default=None)
    if kind is ExperimentKind.REPRODUCE:
        return Commits(sha or (last and last.sha) or await _tip(given))
    if last is None:
        raise DeclinedError("No tracked branch has shown that failure. Ask on a pull request.")
    if kind is ExperimentKind.BISECT:
        return await _range(project, bug, min(seen, key=lambda each: each.position))
    if (sha := sha or await _tip(given, last.branch)) == last.sha:
        raise DeclinedError(
            *("It failed on ", commit(sha), ", so there is no fix to verify there. "),
            "Ask on the pull request that fixes it.",
        )
    return Commits(sha, last.sha)


async def _commit_asked_on(given: CommandContext) -> str | None:
    """Return the commit of the run or the pull request that the command is about."""
    project, pull, sha = given.project, given.pull, None
    if given.run:
        async with project.db.read() as session:
            row = await runs.find_run(session, project.repo.id, given.run.system, given.run.locator)
        if row is None or not (row.branch or row.pull):
            raise DeclinedError("That is not a known run of a pull request or a tracked branch.")
        sha = row.sha
    if pull is None:
        return sha
    its_runs = await _runs_of(project, sha or pull.head_sha)
    if sha is None and not await _was_head_when_asked(given, pull, its_runs):
        raise DeclinedError(
            "The pull request may have changed since you asked, so nothing was run. ",
            *("Look at ", commit(pull.head_sha), ", and ask again."),
        )
    latest = {run.workflow_key: run for run in its_runs}
    if held := [run for run in latest.values() if run.awaits_approval]:
        raise DeclinedError(
            *("Nothing was started: GitHub is holding ", Code(held[0].workflow), " on "),
            *(commit(held[0].sha), " for approval. Look at the code, approve it, and ask again."),
        )
    await store_pull(project, pull)
    return sha or pull.head_sha


async def _runs_of(project: Project, sha: str) -> list[Run]:
    """Return a commit's pull request runs, oldest first. We may not have heard of them all yet."""
    async with project.db.read() as session:
        known = {r.run.ref: r.run for r in await runs.runs_of_commit(session, project.repo.id, sha)}
    with suppress(NotFoundError):
        known |= {run.ref: run for run in await runs_of_commit(project.github, sha)}
    of_pulls = (run for run in known.values() if run.trigger is Trigger.PULL)
    return sorted(of_pulls, key=lambda run: run.created_at)


async def _was_head_when_asked(given: CommandContext, pull: Pull, its_runs: list[Run]) -> bool:
    if given.head is not None:
        return given.head == pull.head_sha
    project = given.project
    async with project.db.read() as session:
        known = await pulls.get_pull(session, project.repo.id, pull.number)
        seen = await experiments.heads_tested(session, project.repo.id, pull.number)
    if known and known.updated_at:
        seen.append(HeadSeen(known.updated_at, known.head_sha))
    # The same commit may have been pushed to another pull request first.
    for run in [run for run in its_runs if run.created_at <= given.at][-1:]:
        if (its := (await find_target(project, run)).pull) and its.number == pull.number:
            seen.append(HeadSeen(run.created_at, run.sha))
    return was_head(pull, given.at, seen, its_runs)


async def _from_its_base(project: Project, pull: Pull, sha: str, kind: ExperimentKind) -> Commits:
    """Start from the newest commit of the base that `sha` contains."""
    # Once a pull request is merged, its base has all of it.
    base = pull.base_sha if pull.state is PullState.MERGED and pull.base_sha else pull.base
    found = None
    with suppress(NotComparedError):
        found = await compare(project, base, sha)
    shared = (found.merge_base if found else None) or pull.base_sha
    if shared is None or shared == sha:
        raise DeclinedError("No commit of ", Code(pull.base), " is known to come before this one.")
    if kind is ExperimentKind.BISECT and pull.fork and not (found and found.total_commits == 1):
        raise DeclinedError(
            "Nothing was started: bisecting would run a fork's earlier commits, whose code its "
            "diff need not show. Push them to a branch of this repository, and ask there."
        )
    return Commits(sha, shared)


async def _tip(given: CommandContext, *branches: str | None) -> str:
    """Return the last commit that CI ran on one of these branches, or on the default branch."""
    project = given.project
    async with project.db.read() as session:
        now = await runs.latest_activity(session, project.repo.id) or given.at
        for branch in filter(None, [*branches, project.repo.default_branch]):
            if sha := await issue_facts.tip_before(session, project.repo.id, branch, now):
                return sha
    raise DeclinedError("No commit of a tracked branch has run yet. Ask on a pull request instead.")


async def _range(project: Project, bug: FingerprintRow, first: Sighting) -> Commits:
    """Return the issue's range. A flake has none, so it gets some commits before its first."""
    async with project.db.read() as session:
        issue = await session.get(IssueRow, bug.issue_id) if bug.issue_id else None
        began = issue.story.regression_range if issue and issue.story else None
        bad = began.first_bad if began else first
        landed = await commits.latest(session, project.repo.id, bad.branch or "")
    earlier = [each.sha for each in landed if bad.landed_at and each.at < bad.landed_at]
    good = (began and began.last_good) or next(iter(earlier[-COMMITS_BEFORE_A_FLAKE:]), None)
    if good is None or bad.sha is None:
        raise DeclinedError("No good commit is known before ", commit(bad.sha), " to start from.")
    if good == bad.sha:
        raise DeclinedError("It began with no new commit: ", commit(good), " passed, then failed.")
    return Commits(bad.sha, good)
