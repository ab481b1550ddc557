"""Gives each cause on a commit its verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bot.history import issues
from bot.history.cases import build_case
from bot.history.tables import BugRow, IssueRow
from bot.models.errors import RefusedError
from bot.models.evidence import Case, Execution, Sighting
from bot.models.repos import Pull
from bot.models.verdicts import Judgement
from bot.service.context import Project
from bot.triage.verdicts import judge, needs_changed_files


@dataclass(frozen=True)
class Judged:
    case: Case
    judgement: Judgement
    bug: BugRow
    issue: IssueRow | None


async def judge_causes(
    project: Project,
    fingerprints: Sequence[str],
    *,
    commit: Sequence[Execution],
    pull: Pull | None,
    own_flips: Mapping[str, Sequence[Sighting]],
) -> dict[str, Judged]:
    """Each fingerprint must show in one of the `commit`'s executions, which are oldest first."""
    async with project.db.read() as session:
        bugs = await issues.bugs(session, project.repo.id, fingerprints)
        trackers = await issues.trackers(session, bugs)
        cases = [
            await build_case(
                session,
                project.repo,
                bug,
                [job for job in commit if bug.fingerprint in job.causes],
                commit=commit,
                pull=pull,
                own_flips=own_flips.get(bug.fingerprint, ()),
            )
            for bug in bugs
        ]
    if pull and any(map(needs_changed_files, cases)):
        files = await _changed_files(project, pull)
        cases = [replace(case, changed_files=files) for case in cases]
    return {
        bug.fingerprint: Judged(case, judge(case), bug, trackers.get(bug.fingerprint))
        for bug, case in zip(bugs, cases, strict=True)
    }


async def _changed_files(project: Project, pull: Pull) -> frozenset[str] | None:
    try:
        return await project.github.pulls.files(pull.number)
    except RefusedError:
        return None
