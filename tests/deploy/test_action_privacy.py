"""What the Action stores for a public repository is public, so it holds no private log's text."""
# ruff: noqa: F811 (the imported fixtures are named again as arguments)

import sqlite3
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pytest

from bot.demo.github import FakeGitHub, failed, passed
from bot.demo.jenkins import FakeJenkins
from bot.logs.reader import read_log
from bot.models.facts import PassedTests
from bot.service.ingest import logs
from bot.triage.issues.grouping import bug_key
from bot.triage.privacy.findings import public_finding
from bot.triage.privacy.stored import storable_reading
from bot.triage.symptoms import can_wander, symptom
from tests.stories.test_private_logs import (  # noqa: F401 (fixtures)
    AGENT,
    BAD_WRITE,
    FAILURES,
    TEST,
    buildkite,
    environment,
    jenkins,
    marks_in,
    play,
    posts,
    reading,
    setting,
)
from tests.support.action import histories
from tests.support.chat import slack, workspace  # noqa: F401 (fixtures)
from tests.support.service import open_polling_bot
from tests.support.stories import CAPTURED, findings, gtest, pytest_log, verdicts


def everything_in(database):
    """Every byte of a database's files, and all that its blobs unpack to."""
    data = [file.read_bytes() for file in database.parent.glob(f"{database.name}*")]
    with closing(sqlite3.connect(database)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        rows = [
            row for (name,) in list(tables) for row in connection.execute(f"SELECT * FROM {name}")
        ]
    for blob in (value for row in rows for value in row if isinstance(value, bytes)):
        with suppress(zlib.error):
            data.append(zlib.decompress(blob))
    return b"\n".join(data).decode(errors="replace")


def uploaded(job):
    return everything_in(Path(job.steps["pack"].outputs["file"]))


@pytest.mark.parametrize("system", ["jenkins", "buildkite"])
async def test_no_byte_of_a_private_log_is_stored(
    github, repo, environment, system, request, tmp_path
):
    server, database = request.getfixturevalue(system), tmp_path / "warpwatch.db"
    token = github.auth.workflow_token
    variables = environment | {"GITHUB_ACTIONS": "true", "DATABASE_URL": f"sqlite:///{database}"}
    async with open_polling_bot(github, token, **variables) as bot:
        pull = await play(bot, repo, server)
        await pull.say("maintainer", f"/warpwatch mute {findings(pull.report)[0][0]} known")
        await pull.say("maintainer", "/warpwatch flaky test_read")
        passes = pytest_log(passes=[f"{TEST}[canary-3]"], fails=["/canary/t.py::test_b[canary]"])
        await bot.run(server, await repo.open_pull(), {"python": failed(passes, **AGENT)})
        stored = everything_in(database)  # The write-ahead log is still there.
    assert marks_in(stored) == marks_in(posts(repo)) == []
    secrets = [value for name, value in variables.items() if name.endswith("TOKEN")]
    assert len(secrets) == 3
    assert not any(secret in stored for secret in (token, *secrets))
    for fact in ("Out-of-bounds write in", "src/copying.cu", TEST):
        assert fact in stored and fact in posts(repo)
    assert "§" not in posts(repo)


def lint(file):
    return failed(f"/canary/{file}:3:1: F401 [*] `os` imported but unused\nFound 1 error.\n")


def outside(*, fails):
    """A test whose file the log names by a path outside the repository."""
    test = ["/canary/ws/tests/test_io.py::test_read[canary]"]
    return (failed if fails else passed)(pytest_log(**{"fails" if fails else "passes": test}))


def shuffled(seed, *, fails):
    log = gtest(**{"fails" if fails else "passes": ["Sort.Stable/canary"]}, seed=seed)
    return (failed if fails else passed)(log)


async def verdicts_of_a_story(variables, database):
    """Each pull request meets a rule that compares something which is withheld."""
    async with FakeGitHub() as github:
        repo = github.add_repo(files=["src/copying.cu", "tests/test_io.py"])
        async with FakeJenkins(repo) as server:
            server.open_to_visitors = "^$"
            variables = variables | server.environment | {"DATABASE_URL": f"sqlite:///{database}"}
            async with open_polling_bot(github, github.auth.workflow_token, **variables) as bot:
                steady = {"python": failed(reading(1)), "lint": lint("a.py"), "gpu": BAD_WRITE}
                flaky = {"io": outside(fails=True), "sort": shuffled(1, fails=True)}
                mended = {"io": outside(fails=False), "sort": shuffled(2, fails=False)}
                await bot.replay(await bot.run(server, "main", steady | flaky), steady | mended)
                repo.push()
                await bot.run(server, "main", steady | mended)
                for files, results in [
                    (["a.cu"], steady),
                    (["a.cu"], {"python": failed(reading(2)), "lint": lint("b.py")}),
                    (["a.cu"], flaky),
                    (["tests/test_io.py"], {"io": flaky["io"]}),
                ]:
                    await server.run(await repo.open_pull(files=files), results)
                await bot.settle()
        return [findings(pull.report) for pull in repo.pulls], len(repo.issues)


async def test_the_verdicts_are_those_of_a_server_that_keeps_the_text(tmp_path):
    whole = await verdicts_of_a_story({}, tmp_path / "whole.db")
    withheld = await verdicts_of_a_story({"GITHUB_ACTIONS": "true"}, tmp_path / "withheld.db")
    assert withheld == whole
    assert [sorted(verdict for _, verdict in pull) for pull in whole[0]] == [
        ["broken-base"] * 3,
        ["new", "new"],
        ["flaky", "new"],
        ["new"],
    ]
    assert marks_in(everything_in(tmp_path / "whole.db")) != []
    assert marks_in(everything_in(tmp_path / "withheld.db")) == []


def test_a_stored_finding_is_shown_and_grouped_as_the_whole_one_is():
    files = sorted(CAPTURED.glob("*.log"))
    assert files
    for file in files:
        whole = read_log([file.read_bytes()], failed=True)
        assert whole.findings, file.name
        for before, after in zip(whole.findings, storable_reading(whole).findings, strict=True):
            for rule in (public_finding, bug_key, symptom, can_wander):
                assert rule(after) == rule(before), file.name


@pytest.mark.parametrize("hashed_set", [False, True])
@pytest.mark.parametrize("hashed_test", [False, True])
def test_a_private_log_and_a_public_one_agree_on_what_passed(hashed_set, hashed_test):
    names = ["a.py::test_x[1]", "a.py::test_x[2]", "/ws/b.py::test_y[1]", "/ws/b.py::test_y[2]"]
    ran = PassedTests.of([names[0], "/ws/b.py", f"\x01{names[3]}"])
    ran = ran.hashed() if hashed_set else ran
    if hashed_test:
        stored = storable_reading(read_log([pytest_log(fails=names).encode()], failed=True))
        names = [test.name for test in stored.tests]
    for tests in (ran, ran.among(set(names))):
        assert [name in tests for name in names] == [True, False, True, False]
        assert [tests.failed(name) for name in names] == [False, False, False, True]


@pytest.mark.parametrize("change", ["turns public", "stops publishing"])
async def test_a_history_that_holds_private_logs_is_dropped(
    job, repo, jenkins, monkeypatch, change
):
    repo.private = change == "turns public"
    monkeypatch.setenv("WARPWATCH_PUBLISH_LOGS", "" if repo.private else "jenkins")
    pull = await repo.open_pull()
    await jenkins.run(pull, {"python": FAILURES["python"]})
    first = await job().play()
    assert marks_in(uploaded(first)) and marks_in(pull.report)

    repo.private = False
    monkeypatch.delenv("WARPWATCH_PUBLISH_LOGS")
    second = await job(event="public").play()
    assert marks_in(uploaded(second)) == marks_in(pull.report) == []
    assert histories(repo) == second.run.artifacts
    third = await job().play()
    assert marks_in(uploaded(third)) == [] and "test_read" in uploaded(third)
    assert (len(pull.bot_comments), verdicts(pull), third.failed) == (1, ["new"], False)
    assert marks_in(first.log + second.log + third.log) == []


async def test_an_unexpected_error_puts_no_log_in_the_jobs_own(job, repo, jenkins, monkeypatch):
    async def broken(project, run, row, reading, **_):
        raise KeyError(reading.causes[0].excerpt)

    monkeypatch.setattr(logs, "to_store", broken)
    monkeypatch.setattr("bot.service.dispatch.retry_delay", lambda *_: None)
    await jenkins.run(await repo.open_pull(), {"python": FAILURES["python"]})
    done = await job().play()
    assert "given up: KeyError" in done.log
    assert marks_in(done.log + uploaded(done)) == []
