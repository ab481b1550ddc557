"""Brings up to date what an issue knows of its bug: its tests, its jobs and where it began."""

from dataclasses import replace

from bot.history import affected_jobs, issue_ranges
from bot.models.facts import JobAttempt, Sighting
from bot.models.issues import AffectedTest, IssueFacts, RegressionRange, Story
from bot.service.context import Project
from bot.service.ingest.logs import record_passing_jobs
from bot.service.issues.status import BugStatus
from bot.triage.issues import affected_tests
from bot.triage.issues.closing import is_steady, still_shows_it
from bot.triage.issues.opening import merged_flip

MAX_JOBS = 100
MAX_GOOD_LOGS = 4  # A green job's log may show that its test never ran, or that it had the bug.


async def story_of(
    project: Project, status: BugStatus, known: Story | None, *, comes_and_goes: bool
) -> Story:
    facts, story = status.facts, known or Story()
    tests = await _with_mended(project, status) if is_steady(facts) else status.tests
    jobs = dict.fromkeys([*story.jobs, *(each.job for each in facts.telling)])
    # A pass says little about a flake, so no commit is given as its beginning.
    began = None if comes_and_goes else await _range(project, status, story.regression_range)
    return Story(
        tests=tuple(tests),
        jobs=tuple(jobs)[:MAX_JOBS],
        last_in_each_job=() if status.close_decision.fixed else facts.last_in_each_job,
        merged_flip=story.merged_flip or merged_flip(facts),
        returns=facts.returns,
        keeps_returning=facts.keeps_returning and not status.close_decision.fixed,
        regression_range=began,
    )


async def _with_mended(project: Project, status: BugStatus) -> list[AffectedTest]:
    """Return a steady bug's tests, and for each that no job still fails, where it was clean."""
    facts, tests = status.facts, list(status.tests)
    still = {
        test.key
        for job in facts.affected_jobs
        if still_shows_it(job) and not job.silent_runs
        for test in affected_tests.shown_by(job.finding, facts.example)
    }
    attempts: dict[tuple[object, ...], list[JobAttempt]] = {}
    for index, test in enumerate(tests):
        if test.mended or test.branch is None:
            continue
        if test.key in still:
            tests[index] = replace(test, is_quiet=False)
            continue
        place = (test.branch, test.workflow, test.job, test.position)
        if place not in attempts:
            async with project.db.read() as session:
                attempts[place] = await affected_jobs.attempts_since(session, project.repo.id, test)
        mended = affected_tests.mended(test, attempts[place], facts.finding, facts.fingerprints)
        tests[index] = replace(test, mended=mended, is_quiet=True)
    return tests


async def _range(
    project: Project, status: BugStatus, known: RegressionRange | None
) -> RegressionRange | None:
    facts = status.facts
    seen = [*facts.tracked, *(bug.example for bug in status.bugs if bug.example.branch)]
    seen += [known.first_bad] if known else []
    since = [each for each in seen if facts.returns and each.run_at >= facts.returns[-1]]
    bad = min(since or seen, key=lambda each: (each.position, each.url), default=None)
    if bad is None or bad.sha is None:
        return None
    found = RegressionRange(first_bad=bad, came_back=bool(facts.returns))
    good = await _last_good(project, facts, bad)
    if (
        known
        and known.first_bad.url == bad.url
        and (good is None or good.url == known.last_good_url)
    ):
        return known  # The runs behind it may have been pruned.
    if good is None:
        return found
    async with project.db.read() as session:
        return await issue_ranges.from_last_good(session, found, good, facts.finding)


async def _last_good(project: Project, facts: IssueFacts, bad: Sighting) -> JobAttempt | None:
    """Return the last clean job before a sighting. Its log is read, to learn where it ran."""
    for _ in range(MAX_GOOD_LOGS):
        async with project.db.read() as session:
            result = await affected_jobs.result_before(session, project.repo.id, facts, bad)
        if result is None or result.present or result.sha is None:
            return None
        if not await record_passing_jobs(project, [result.job.id]):
            return result.job
    return None
