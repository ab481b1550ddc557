"""The main job, through a real process: HTTP, DBOS, the readers' children and the database."""

import json
from contextlib import aclosing

from bot.demo.github import failed, lost, passed
from bot.history.database import Database
from bot.queue.dead_letters import retry_dead_letters
from tests.support.process import serve
from tests.support.stories import CLEAN, WRITE, assertion, verdicts


async def test_failed_jobs_become_a_comment_an_issue_and_a_rerun(
    github, repo, database_url, tmp_path
):
    github.webhooks.copies = 2
    async with serve(github, tmp_path, DATABASE_URL=database_url) as server:
        assert await server.get("/healthz") == await server.get("/readyz") == (200, "ok\n")
        faulty, unlucky, green = [await repo.open_pull(fork=True) for _ in range(3)]
        matrix = [f"memcheck (12.{n}, {cpu})" for n in range(6) for cpu in ("amd64", "arm64")]
        await repo.run(faulty, dict.fromkeys(matrix, failed(WRITE)))
        run = await repo.run(unlucky, {"test": lost()})
        await repo.run(green, {"memcheck": passed(CLEAN)})
        await server.settle(github)
        assert verdicts(faulty) == ["new"]
        report = faulty.report
        for _ in range(2):
            repo.push()
            await repo.run("main", {"memcheck": failed(WRITE), "asan": failed(WRITE)})
        await server.settle(github)
        assert not [line for line in server.log.splitlines() if '"level": "error"' in line]
        await check_that_failed_work_can_be_retried(server, github, repo, database_url)
        server.process.terminate()
        assert await server.process.wait() == 0

    for fact in ("fill_kernel", "src/copying.cu:14", "--gtest_filter=FillTest/0.PartialBlock"):
        assert fact in report
    assert "all 12 `memcheck` jobs" in report
    assert (len(repo.reruns), len(run.reruns)) == (1, 1)
    assert green.comments == []
    assert [issue.title for issue in repo.issues] == ["Out-of-bounds write in fill_kernel"]
    entries = [json.loads(line) for line in server.log.splitlines()]
    assert github.webhooks.events[0].guid in {entry.get("delivery") for entry in entries}


async def check_that_failed_work_can_be_retried(server, github, repo, database_url):
    github.faults.add("POST", "/comments$", status=422, message="Not now", times=None)
    pull = await repo.open_pull()
    await repo.run(pull, {"test": assertion()})
    await server.settle(github)
    assert (await server.metric("warpwatch_failed_work"), pull.report) == (1, None)
    github.faults.clear()
    async with aclosing(Database(database_url)) as db:
        [(kind, reason)] = await retry_dead_letters(db)
    assert (kind, "Not now" in reason) == ("update-report", True)
    await server.settle(github)
    assert (await server.metric("warpwatch_failed_work"), verdicts(pull)) == (0, ["new"])
