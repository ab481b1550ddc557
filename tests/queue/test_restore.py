"""The manual's backup and restore, between two real processes."""

import shutil
from pathlib import Path

import pytest

from bot.demo.github import failed, lost, passed
from bot.demo.github.world import MAINTAINER
from bot.demo.slack import FakeSlack
from tests.support.backups import back_up, restore
from tests.support.chat import CHANNEL, fingerprint, replies, set_up
from tests.support.databases import KINDS, fresh_database
from tests.support.process import serve, until
from tests.support.stories import CLEAN, RACE, READ, WRITE, advises, assertion, verdicts

WORKFLOW = "warpwatch-sanitize.yml"


@pytest.mark.skipif(not shutil.which("sqlite3"), reason="the manual's command needs sqlite3")
@pytest.mark.parametrize(
    ("database_url", "lists_deliveries"),
    [*((kind, True) for kind in KINDS), ("sqlite", False)],
    indirect=["database_url"],
)
async def test_nothing_is_done_twice_and_no_comment_goes_back(
    github, repo, database_url, tmp_path, lists_deliveries
):
    shipped = Path(__file__).parents[2] / "deploy" / WORKFLOW
    repo.push(files={f".github/workflows/{WORKFLOW}": shipped.read_text()})
    set_up(repo, f"sanitize: {{workflow: {WORKFLOW}}}\nrerun: {{per_commit: 1}}", channel=CHANNEL)
    kind = database_url.partition(":")[0]
    folder = Path(database_url.removeprefix("sqlite:///")).parent if kind == "sqlite" else tmp_path

    async with FakeSlack() as slack:
        settings = slack.environment | {"DATABASE_URL": database_url}
        async with serve(github, tmp_path, **settings) as server:
            mended, known, asked, unlucky = [await repo.open_pull() for _ in range(4)]
            await repo.run(mended, {"memcheck": failed(WRITE)})
            by_request = await repo.run(asked, {"test": assertion()})
            await server.settle(github)
            await back_up(folder, database_url)
            github.faults.add("GET", "/permission$", status=503, times=None)
            github.faults.add("POST", "/rerun-failed-jobs$", status=503, times=None)
            for command in ("rerun", "help", "sanitize Sort.Stable"):
                await asked.say(MAINTAINER, f"/warpwatch {command}")
            automatic = await repo.run(unlucky, {"test": lost()})
            await until(lambda: any("/rerun-failed" in call.path for call in github.calls))
            await back_up(folder, database_url)
            github.faults.clear()
            await server.settle(github)

            await by_request.play({"test": assertion()})
            await automatic.play({"test": lost()})
            await mended.push()
            await repo.run(mended, {"memcheck": passed(CLEAN)})
            unknown, muted = await repo.open_pull(), await repo.open_pull()
            for pull in (known, unknown):
                await repo.run(pull, {"memcheck": failed(READ)})
            await repo.run(muted, {"test": assertion("Scan.Sums", message="Value of: sum")})
            repo.push()
            await repo.run("main", {"racecheck": failed(RACE)})
            await server.settle(github)
            await muted.say(MAINTAINER, f"/warpwatch mute {fingerprint(muted)} known")
            await server.settle(github)

        def seen():
            return {
                "comments": {each.id: list(each.earlier) for each in repo.comments.values()},
                "issues": [issue.number for issue in repo.issues],
                "started": (len(repo.reruns), len(repo.dispatches)),
                "slack": [message.text for message in slack.messages],
            }

        before = seen()
        assert (len(by_request.reruns), len(automatic.reruns), len(repo.dispatches)) == (1, 1, 1)
        assert (len(replies(asked)), len(repo.issues), verdicts(muted)) == (1, 1, ["muted"])
        with fresh_database(kind, tmp_path / "empty") as empty:
            settings["DATABASE_URL"] = database_url if kind == "sqlite" else empty
            await restore(folder, settings["DATABASE_URL"])
            await known.push()  # This is mended while nothing is serving.
            await repo.run(known, {"memcheck": passed(CLEAN)})
            before["comments"][known.bot_comments[0].id].append(known.report)
            if not lists_deliveries:
                github.faults.add("GET", "/hook/deliveries$|/reactions$", status=404, times=None)
            async with serve(github, tmp_path, **settings) as server:
                await server.settle(github)
                assert bool(server.entries("database restored")) == lists_deliveries
                assert seen() == before
                assert verdicts(known) == []
                for event in list(github.webhooks.events):
                    await github.webhooks.deliver(event)
                await server.settle(github)
                assert seen() == before
                assert advises(unknown, "Fix")
                await unknown.push()
                await repo.run(unknown, {"memcheck": passed(CLEAN)})
                await server.settle(github)
                assert verdicts(unknown) == []
                assert await server.metric("warpwatch_failed_work") == 0
