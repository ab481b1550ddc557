"""What Warpwatch does on most days."""

import asyncio
import time
from collections.abc import AsyncIterator

from sqlalchemy import select

from bot.demo import project, samples
from bot.demo.chapters import Chapter
from bot.demo.github import FakePull, lost
from bot.demo.project import AMD_NEW, ARM_OLD, GRID_MEMCHECK, green, red
from bot.demo.samples import captured
from bot.demo.sandbox import Sandbox
from bot.history import backfill_summary
from bot.history.tables import DecisionRow
from bot.render.backfill import render
from bot.web.keys import CONTEXT

_CUDA_VERSIONS = ("12.0", "12.2", "12.5", "12.8", "12.9", "13.0")
_WATCH_SECONDS = 0.01


async def fault_in_a_matrix(sandbox: Sandbox, chapter: Chapter) -> AsyncIterator[None]:
    chapter.title = "One fault in twelve jobs"
    chapter.say("A pull request writes past the end of a buffer, and fails a whole matrix.")
    pull = await sandbox.repo.open_pull(title="Fill in whole blocks", files=["src/fill.cu"])
    jobs = [f"memcheck ({cuda}, {cpu})" for cuda in _CUDA_VERSIONS for cpu in ("amd64", "arm64")]
    run = await sandbox.repo.start_run(pull, jobs, workflow="Sanitizers")
    yield
    log = captured("memcheck_fill_write_int")
    stopwatch = asyncio.create_task(_seconds_until_comment(pull, time.monotonic()))
    await run.play({job: red(job, log)[job] for job in jobs})
    yield
    chapter.comment(pull, saying=("fill_kernel", "src/copying.cu:14", "all 12 `memcheck` jobs"))
    chapter.outcome("No GPU time goes on a rerun.", only_if=not run.reruns)
    chapter.say(f"From the first failed job's webhook to the comment: {await stopwatch:.1f} s.")


async def first_day(sandbox: Sandbox, chapter: Chapter) -> AsyncIterator[None]:
    chapter.title = "Four weeks of history"
    chapter.say("When GitHub announces an installation, Warpwatch learns from the past runs.")
    writes = len(sandbox.github.writes)
    await sandbox.github.install()
    yield
    async with sandbox.app[CONTEXT].db.read() as session:
        learnt = await backfill_summary.of_backfill(session, sandbox.repo.id)
    chapter.output(
        "The backfill's summary",
        render(sandbox.repo.name, learnt),
        saying=("AsyncTest.Checksum", "libcublas", "Lost to reruns"),
    )
    created = [call for call in sandbox.github.writes[writes:] if call.method == "POST"]
    chapter.outcome("The past gets no comment, issue or rerun.", only_if=not created)


async def lost_runner(sandbox: Sandbox, chapter: Chapter) -> AsyncIterator[None]:
    chapter.title = "A lost runner"
    chapter.say("A runner goes away in the middle of a job, and takes the log with it.")
    pull = await sandbox.repo.open_pull(author="author-2", title="Speed up the CSV reader")
    run = await sandbox.repo.run(pull, project.ci() | {AMD_NEW: lost(labels=project.H100)})
    yield
    chapter.comment(pull, saying=("Machine fault", "being rerun"))
    chapter.expect(run.reruns, "the run would be rerun")
    await run.play({AMD_NEW: green(AMD_NEW)})
    yield
    once = [rerun.jobs for rerun in run.reruns] == [(AMD_NEW,)]
    chapter.outcome(f"Rerun, once: {AMD_NEW}. It passes.", only_if=once)
    chapter.comment(pull, saying=("All 5 jobs passed",))


async def known_flake(sandbox: Sandbox, chapter: Chapter) -> AsyncIterator[None]:
    chapter.title = "A flake that history knows"
    chapter.say("A test fails just as it has before, on commits where it then passed.")
    pull = await sandbox.repo.open_pull(author="author-3", title="Document the allocator")
    run = await sandbox.repo.run(pull, project.ci() | red(ARM_OLD, samples.CHECKSUM_FLAKE))
    yield
    chapter.comment(pull, saying=("Known flaky", "AsyncTest.Checksum"))
    chapter.expect(run.reruns, "the run would be rerun")
    await run.play({ARM_OLD: green(ARM_OLD)})
    yield
    chapter.outcome(f"Rerun, once: {ARM_OLD}. It passes.", only_if=len(run.reruns) == 1)
    chapter.say("So that reruns do not bury it, it gets an issue.")
    chapter.issue(chapter.only_issue(sandbox.repo, "AsyncTest.Checksum"), saying=("Rate", "arm64"))


async def observe_mode(sandbox: Sandbox, chapter: Chapter) -> AsyncIterator[None]:
    chapter.title = "Watching before trusting"
    chapter.say(
        f"{sandbox.observed.name} has 'mode: observe', and a pull request there fails memcheck."
    )
    pull = await sandbox.observed.open_pull(title="Mark the border")
    jobs = red(GRID_MEMCHECK, captured("memcheck_not_ready_flood_one_write"))
    await sandbox.observed.run(pull, jobs, workflow="Sanitizers")
    yield
    writes = [call for call in sandbox.github.writes if sandbox.observed.name in call.path]
    query = select(DecisionRow.body).where(DecisionRow.repo_id == sandbox.observed.id)
    async with sandbox.app[CONTEXT].db.read() as session:
        held = any("mark_border" in (body or "") for body in await session.scalars(query))
    chapter.outcome(
        "Nothing is posted. The dashboard has what it held back.", only_if=held and not writes
    )


async def _seconds_until_comment(pull: FakePull, since: float) -> float:
    while pull.report is None:  # noqa: ASYNC110 (the stand-in has no event to wait for)
        await asyncio.sleep(_WATCH_SECONDS)
    return time.monotonic() - since
