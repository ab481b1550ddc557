"""Gives each cause on a commit its verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bot.history import issues
from bot.history.tables import FingerprintRow, IssueRow
from bot.history.verdict_facts import gather_verdict_facts
from bot.models.errors import RefusedError
from bot.models.facts import JobAttempt, Sighting, VerdictFacts
from bot.models.repos import Pull
from bot.models.verdicts import Judgement
from bot.service.context import Project
from bot.triage.verdicts import judge, needs_changed_files


@dataclass(frozen=True)
class Judged:
    facts: VerdictFacts
    judgement: Judgement
    bug: FingerprintRow
    issue: IssueRow | None


async def judge_causes(
    project: Project,
    fingerprints: Sequence[str],
    *,
    commit: Sequence[JobAttempt],
    pull: Pull | None,
    own_flips: Mapping[str, Sequence[Sighting]],
) -> dict[str, Judged]:
    """Each fingerprint must show in one of the `commit`'s executions, which are oldest first."""
    async with project.db.read() as session:
        bugs = await issues.bugs(session, project.repo.id, fingerprints)
        trackers = await issues.trackers(session, bugs)
        all_facts = [
            await gather_verdict_facts(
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
    if pull and any(map(needs_changed_files, all_facts)):
        files = await _changed_files(project, pull)
        all_facts = [replace(facts, changed_files=files) for facts in all_facts]
    return {
        bug.fingerprint: Judged(facts, judge(facts), bug, trackers.get(bug.fingerprint))
        for bug, facts in zip(bugs, all_facts, strict=True)
    }


async def _changed_files(project: Project, pull: Pull) -> frozenset[str] | None:
    try:
        return await project.github.pulls.files(pull.number)
    except RefusedError:
        return None
