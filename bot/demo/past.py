"""The weeks before the demo's stories, played on the stand-in for a backfill to learn from."""

from datetime import UTC, datetime, timedelta

from bot.demo import project, samples
from bot.demo.github import FakePull, FakeRepo, Result, lost, skipped
from bot.demo.project import AMD_NEW, AMD_OLD, ARM_NEW, ARM_OLD, HISTORY_DAYS, green, red
from bot.demo.samples import captured

CUBLAS_ERROR_BEGAN = 23  # This and the other days in this module count back from today.
_LINK_ERROR_ON_MAIN = (17, 16)
_PYTHON_BROKE = 3
_PYTHON_ADDED = 7
_OBSERVED_DAYS = 5
_AUTHORS = 5

_CHECKSUM = red(ARM_OLD, samples.CHECKSUM_FLAKE)
_HANG = red(AMD_NEW, samples.timeout("STREAM_TEST"), minutes=46)
_NO_GPU = red(ARM_NEW, captured("gtest_no_device"), minutes=2)
_LOST = {AMD_OLD: lost(labels=project.H100, minutes=12)}
# On these days a job failed, and then passed when a person reran it.
_FAILURES_ON_PULLS = {
    **dict.fromkeys((26, 22, 18, 13, 9, 4), _CHECKSUM),
    **dict.fromkeys((24, 11, 6), _HANG),
    **dict.fromkeys((20, 8), _NO_GPU),
    **dict.fromkeys((15, 2), _LOST),
}
_FAILURES_ON_MAIN = {21: _CHECKSUM, 12: _HANG, 10: _CHECKSUM, 5: _CHECKSUM}


async def play_past(gpulib: FakeRepo, observed: FakeRepo) -> None:
    """Play the project's history. It ends half a day ago, which leaves time for the stories."""
    clock, now = gpulib.world.clock, datetime.now(UTC).replace(microsecond=0)
    for days_ago in range(HISTORY_DAYS - 1, 0, -1):
        clock.now = now - timedelta(days=days_ago)
        await _night(gpulib, days_ago)
        clock.advance(hours=4)
        await _day(gpulib, days_ago)
        if days_ago <= _OBSERVED_DAYS:
            observed.push()
            await observed.run("main", project.ci())
    clock.now = now - timedelta(hours=12)


async def _night(repo: FakeRepo, days_ago: int) -> None:
    upgraded = days_ago <= CUBLAS_ERROR_BEGAN
    jobs = project.nightly(erring=samples.LINALG_PROGRAMS if upgraded else (), new_cublas=upgraded)
    await repo.run("main", jobs, workflow="Nightly", event="schedule")
    if days_ago <= _PYTHON_ADDED:
        broken = red("pytest", captured("pytest_xdist_oom_and_mismatch"))
        jobs = broken if days_ago <= _PYTHON_BROKE else {"pytest": green("pytest")}
        await repo.run("main", jobs, workflow="Python", event="schedule")


async def _day(repo: FakeRepo, days_ago: int) -> None:
    author = f"author-{days_ago % _AUTHORS + 1}"
    pull = await repo.open_pull(author=author, title="Tune a kernel", files=["src/tuning.cu"])
    await _run(repo, pull, _FAILURES_ON_PULLS.get(days_ago, {}))
    await pull.merge()
    if days_ago in _LINK_ERROR_ON_MAIN:
        build = red("build", captured("build_link_error"), minutes=7)
        await repo.run("main", dict.fromkeys(project.ci(), skipped()) | build)
    else:
        await _run(repo, "main", _FAILURES_ON_MAIN.get(days_ago, {}))


async def _run(repo: FakeRepo, target: FakePull | str, failures: dict[str, Result]) -> None:
    run = await repo.run(target, project.ci() | failures)
    if failures:
        await run.rerun_by_person()
        await run.play({job: green(job) for job in failures})
