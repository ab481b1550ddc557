"""How the Action hands its history from run to run."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from bot.action import history, history_file
from bot.demo.github.artifacts import zipped
from tests.support.action import histories, our_run, upload
from tests.support.stories import assertion, verdicts


@pytest.fixture
def marked(migrated_file, tmp_path):
    """Make the bytes of a history that says whose it is."""

    def marked(mark, *statements):
        file = shutil.copy(migrated_file, tmp_path / "marked.db")
        with closing(sqlite3.connect(file, isolation_level=None)) as connection:
            for statement in (f"CREATE TABLE mark AS SELECT '{mark}' AS whose", *statements):
                connection.execute(statement)
        return file.read_bytes()

    return marked


def mark_in(job):
    if not job.database.exists():
        return None
    with closing(sqlite3.connect(job.database)) as connection:
        return connection.execute("SELECT * FROM mark").fetchone()[0]


async def ours(repo, content, **options):
    run = our_run(repo, **options)
    made = upload(run, content)
    await run.finish()
    return made


async def forks_run(repo, event="pull_request"):
    pull = await repo.open_pull(author="stranger", fork=True, branch="main")
    return our_run(repo, pull, event=event)


async def test_the_newest_copy_is_restored_and_replaced_in_few_calls(job, github, repo, marked):
    for mark in ("older", "newest"):
        await ours(repo, marked(mark), event="workflow_run")
    now = job()
    await now.restore()
    assert (mark_in(now), len(github.calls)) == ("newest", 4)
    await now.save()
    assert histories(repo) == now.run.artifacts != []
    assert not now.failed


async def test_only_this_workflows_trusted_runs_count(job, repo, marked):
    await ours(repo, marked("ours"))
    repo.force_push("feature", onto=repo.head())
    others = [
        await forks_run(repo),
        await forks_run(repo, "pull_request_target"),
        our_run(repo, await repo.open_pull(branch="main", base="feature"), event="pull_request"),
        our_run(repo, "feature", event="workflow_dispatch"),
        our_run(repo, workflow="warpwatch experiments", event="workflow_dispatch"),
    ]
    forged = [upload(run, marked("forged")) for run in others]
    now = job()
    await now.restore()
    assert mark_in(now) == "ours"
    await now.save()
    assert histories(repo) == forged + now.run.artifacts


@pytest.mark.parametrize("source", ["fork", "experiment"])
async def test_a_flood_of_artifacts_neither_hides_ours_nor_costs_many_calls(
    job, github, repo, marked, source
):
    old = await ours(repo, marked("ours"))
    for _ in range(250):
        is_a_fork = source == "fork"
        run = await forks_run(repo) if is_a_fork else our_run(repo, workflow="experiments")
        upload(run, b"forged")
    now = job()
    await now.restore()
    assert mark_in(now) == "ours"
    assert len(github.calls) <= (11 if source == "fork" else 21)
    await now.save()
    assert old not in histories(repo)


@pytest.mark.parametrize(
    "fault", ["expired", "gone", "no zip", "no database", "cut short", "bad page", "too large"]
)
@pytest.mark.parametrize("older", [None, "older"])
async def test_an_unusable_copy_is_passed_over(
    job, github, repo, marked, monkeypatch, fault, older
):
    whole = marked("bad")
    if older:
        await ours(repo, marked(older))
    content = {
        "no zip": {"zip": b"PK"},
        "no database": {"zip": zipped({"../warpwatch.db": whole})},
        "cut short": whole[: len(whole) // 2],
        "bad page": whole[:8192] + b"\xff" * 8192 + whole[16384:],
        "too large": whole + bytes(8192),
    }
    bad = await ours(repo, content.get(fault, whole))
    bad.expired = fault == "expired"
    if fault == "gone":
        github.faults.add("GET", f"/artifacts/{bad.id}/zip", status=410)
    monkeypatch.setattr(history_file, "MAX_BYTES", len(whole))
    now = job()
    step = await now.restore()
    assert (step.status, mark_in(now)) == (0, older)
    assert bool(step.commands("warning")) == (fault in content)


async def test_a_download_is_bounded(job, repo, marked, monkeypatch):
    await ours(repo, marked("large"))
    monkeypatch.setattr(history, "MAX_BYTES", 100)
    [(_, _, warning)] = (await job().restore()).commands()
    assert warning.endswith("it is too large.")


@pytest.mark.parametrize("path", ["/artifacts$", r"/runs/\d+$", "/zip", "storage"])
async def test_an_outage_stops_the_job_and_keeps_the_history(job, github, repo, marked, path):
    kept = await ours(repo, marked("ours"))
    if path == "storage":
        github.storage.faults.add(times=None)
    else:
        github.faults.add("GET", path, times=None)
    now = await job().play()
    assert (list(now.steps), now.steps["restore"].status) == (["restore"], 2)
    assert "502" in now.log
    assert histories(repo) == [kept]


async def test_a_newer_releases_history_is_left_alone(job, repo, marked):
    kept = await ours(repo, marked("newer", "UPDATE warpwatch_version SET version_num = '9999'"))
    now = await job().play()
    assert now.failed
    assert "a newer release has migrated this database" in now.log
    assert histories(repo) == [kept]


async def test_a_copy_that_will_not_be_trusted_replaces_nothing(job, repo, marked):
    kept = await ours(repo, marked("ours"))
    repo.force_push("feature", onto=repo.head())
    now = job(target="feature", event="workflow_dispatch")
    await now.restore()
    await now.save()
    assert kept in histories(repo)
    assert "may not restore this history" in now.steps["tidy"].commands("warning")[0][2]


async def test_a_killed_pass_keeps_its_commits_and_no_deleted_row(job, repo, marked):
    await ours(repo, marked("deleted text " * 2000))
    now = job()
    await now.restore()
    with closing(sqlite3.connect(now.database, isolation_level=None)) as killed:
        killed.executescript("PRAGMA secure_delete = 0; DELETE FROM mark")
        killed.execute("INSERT INTO mark VALUES ('only in the log')")
        await now.save()
    assert b"deleted text" not in now.packed
    following = job()
    await following.restore()
    assert mark_in(following) == "only in the log"


async def test_a_failed_pass_still_hands_on_what_it_learned(job, github, repo):
    pull = await repo.open_pull()
    await repo.run(pull, {"test": assertion()})
    refusal = "Resource not accessible by integration"
    github.faults.add("POST", "/comments", status=403, message=refusal, times=None)
    first = await job().play()
    assert (first.steps["sync"].status, pull.report) == (2, None)
    github.faults.clear()
    second = await job().play()
    assert (second.failed, verdicts(pull)) == (False, ["new"])
    assert sum(call.path.endswith("/logs") for call in github.calls) == 1
    assert histories(repo) == second.run.artifacts


async def test_a_history_that_grows_too_large_loses_its_oldest_runs(job, github, repo, monkeypatch):
    await repo.run("main", {f"test {n}": assertion() for n in range(2)})
    repo.push()
    await repo.run("main", {"test": assertion()})
    now = job()
    await now.restore()
    await now.step("sync")
    with closing(sqlite3.connect(now.database, isolation_level=None)) as connection:
        connection.execute("UPDATE runs SET at = datetime(at, '-40 days') WHERE id = 1")
        connection.execute("UPDATE jobs SET claim = zeroblob(1000000) WHERE run_id = 1")
    monkeypatch.setattr(history_file, "MAX_BYTES", 2 << 20)
    await now.save()
    assert now.steps["pack"].commands()[0][2] == "To stay under 2 MiB, the history keeps 30 days."
    following = job()
    await following.restore()
    with closing(sqlite3.connect(following.database)) as connection:
        assert connection.execute("SELECT id FROM runs WHERE branch = 'main'").fetchall() == [(2,)]
