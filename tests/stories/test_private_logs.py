"""A log is no more public through Warpwatch than it is at its source."""

import json
import re
from importlib import import_module

import pytest
import sqlalchemy as sa
from aiohttp import web
from alembic.migration import MigrationContext
from alembic.operations import Operations

from bot.ci import reach
from bot.demo.github import failed, passed
from bot.demo.jenkins import FakeJenkins
from bot.history.database import sync_url
from tests.support import experiments
from tests.support.buildkite import FakeBuildkite
from tests.support.chat import Chat, set_up, slack, workspace  # noqa: F401 (fixtures)
from tests.support.dashboard import HOME, visiting
from tests.support.databases import KINDS
from tests.support.maintenance import maintain
from tests.support.service import open_bot
from tests.support.stories import (
    CLEAN,
    ON_SQLITE,
    WRITE,
    configure,
    findings,
    gtest,
    pytest_log,
    tracked,
)

MARK = "canary"
AGENT = {"runner": "canary-agent", "labels": ["canary-queue"]}
TEST = "tests/test_io.py::test_read"
CHART_ID = "chart-[0-9a-f-]{36}"
NOBODY = "^$"
SAME_DATA = re.compile("days=|choice=|subject=|show=")
PASTED = gtest(fails=["Sort.Stable/0"], message="Value of: canary")


def setting(version):
    return (
        f"+ docker run canary.corp/ci:{version} true\n"
        f"Status: Downloaded newer image for canary.corp/ci:{version}\n"
        f"Successfully installed canary-lib-{version}\n"
    )


def memcheck(log):
    command = "+ compute-sanitizer /canary/ws/build/CANARY_TEST --canary-flag\n"
    return command + log.replace("/__w/gpulib/gpulib", "/canary/ws").replace("is out of", "canary")


def reading(*parameters):
    tests = [f"{TEST}[canary-{each}]" for each in parameters]
    return pytest_log(fails=tests, error="OSError: no answer from db.canary.corp in /canary/data")


BAD_WRITE = failed(setting("2.0") + memcheck(WRITE.read_text()), **AGENT)
DISK_FULL = failed("cp: error writing '/canary/out': No space left on device\n", **AGENT)
FAILURES = {
    "memcheck": BAD_WRITE,
    "python": failed(reading(1), **AGENT),
    "gtest": failed(gtest(fails=["Sort.Stable/canary"], message="Value of: canary", seed=31337)),
    "build": failed("/canary/sdk/canary.h(3): error: identifier 'canary' is undefined\n"),
    "deploy": failed("+ ./canary.sh --host canary.corp\nthe canary would not sing\n"),
}


@pytest.fixture
async def jenkins(repo):
    async with FakeJenkins(repo) as jenkins:
        jenkins.open_to_visitors = NOBODY
        yield jenkins


@pytest.fixture
async def buildkite(repo):
    async with FakeBuildkite(repo, rate_limit=10_000) as buildkite:
        buildkite.visibility = "private"
        yield buildkite


@pytest.fixture
def environment(jenkins, buildkite, workspace):  # noqa: F811
    return jenkins.environment | buildkite.environment | workspace.environment


async def play(bot, repo, server):
    """Fill comments, issues, decisions and every page. Return the first pull request."""
    configure(repo, "sanitize: {workflow: sanitize.yml}\nissues: {per_day: 20}")
    await repo.open_issue("Bad write", f"```\n{PASTED}\n```")
    pull = await repo.open_pull()
    await bot.run(server, pull, FAILURES)
    await bot.run(server, "main", {"memcheck": passed(setting("1.0") + CLEAN, **AGENT)})
    for _ in range(3):
        repo.push()
        run = await bot.run(server, "main", FAILURES)
    assert not run.reruns
    wider = await repo.open_pull()
    await bot.run(server, wider, {"python": failed(reading(1, 2), **AGENT)})
    for _ in range(3):
        await bot.run(server, await repo.open_pull(), {"upload": DISK_FULL})
    return pull


@ON_SQLITE
async def test_an_experiment_is_not_given_a_private_log_s_words(bot, repo, jenkins):
    experiments.install(repo)
    pull = await repo.open_pull()
    await bot.run(jenkins, pull, {"python": FAILURES["python"]})
    await pull.say("maintainer", "/warpwatch reproduce")
    await bot.settle()
    [run] = repo.dispatches
    await experiments.answer(bot, run, outcome="steady", runs=3, failures=3)
    assert "is steady" in pull.report
    assert marks_in(f"{run.inputs} {posts(repo)}") == []


@ON_SQLITE
@pytest.mark.parametrize("system", ["jenkins", "buildkite"])
async def test_the_check_never_quotes_a_private_log(bot, repo, system, jenkins, buildkite):
    repo.private = True
    configure(repo, "check: {enabled: true}")
    server = {"jenkins": jenkins, "buildkite": buildkite}[system]
    bad, good = await repo.open_pull(), await repo.open_pull()
    await bot.run(server, bad, FAILURES)
    await bot.run(server, good, {"memcheck": passed(CLEAN)})
    assert [repo.check(each.sha).state for each in (bad, good)] == ["failure", "success"]
    assert "fill_kernel" in repo.check(bad.sha).summary
    assert marks_in(str([(each.json(), each.annotations) for each in repo.checks])) == []


def posts(repo):
    """All that we have on GitHub now."""
    threads = repo.threads.values()
    ours = [f"{each.title}\n{each.body}" for each in threads if each.author.endswith("[bot]")]
    return "\n".join([*ours, *(each.body for thread in threads for each in thread.bot_comments)])


async def pages(bot):
    """Every page that a visitor can reach by links, with its JSON."""
    todo, seen = [HOME, f"{HOME}/decisions?per_page=100"], {}
    async with visiting(bot.url) as visitor:
        while todo:
            if (path := todo.pop()) in seen:
                continue
            answer = await visitor.get(path)
            assert answer.status == 200, path
            seen[path] = answer.text + (await visitor.get(f"/api{path}")).text
            links = re.findall(rf'href="({HOME}[^"#]*)', answer.text)
            links = [each.replace("&amp;", "&") for each in links]
            todo += [each for each in links if not SAME_DATA.search(each)]
    return "\n".join(seen.values())


def marks_in(text):
    found = re.finditer(rf"(?i){MARK}|(?<![\w:])31337\b", text)
    return [text[max(0, each.start() - 60) : each.end() + 20] for each in found]


@pytest.mark.parametrize(
    ("system", "database_url"),
    [("jenkins", KINDS[0]), ("buildkite", KINDS[-1])],
    indirect=["database_url"],
)
async def test_nothing_of_a_private_log_is_shown(bot, github, repo, system, request):
    server = request.getfixturevalue(system)
    pull = await play(bot, repo, server)
    assert f"No excerpt, because [the build's log]({server.runs[0].url}" in pull.report
    write = findings(pull.report)[0][0]
    queries = ("explain", "flaky", "flaky test_read", "flaky Sort")
    for command in (*queries, f"mute {write} known", "rerun"):
        await pull.say("maintainer", f"/warpwatch {command}")
        await bot.settle()

    sent, shown = json.dumps([call.body for call in github.writes]), await pages(bot)
    assert marks_in(sent) == marks_in(shown) == []
    for fact in ("Out-of-bounds write in", "fill_kernel", "src/copying.cu:14", TEST, "Sort.Stable"):
        assert fact in sent and fact in shown
    assert "probably fail again: nothing shows that the compile error comes" in sent
    assert "is failing its jobs" in sent and "will file no issue of its own" in sent
    async with visiting(bot.url) as visitor:
        assert (await visitor.json("/tests", q=MARK))["tests"]["items"] == []
        guess = await visitor.json("/tests/history", name=f"{TEST}[canary-1]")
        history = await visitor.json("/tests/history", name=TEST)
        plots = [f"/plots/test.svg?name={TEST}%5B{each}%5D" for each in ("canary-1", "other")]
        assert len({re.sub(CHART_ID, "", (await visitor.page(each)).text) for each in plots}) == 1
    assert guess["failures"]["items"] == [] != history["failures"]["items"]
    assert [sum(d["counts"]["failures"] for d in e["trend"]) for e in (guess, history)] == [0, 6]


def forget_the_marks(database_url):
    """Leave the data as a release before revision 0009 stored it, and upgrade it again."""
    engine = sa.create_engine(sync_url(database_url), poolclass=sa.NullPool)
    marks = re.compile(r',"(?:private_to|repo_file|instead)":(?:null|"[^"]*"|\{[^}]*\})')
    stored = ("sightings.finding", "fingerprints.finding", "assessments.assessment")
    added = ("repos.closings", "repos.quoted", "jobs.private_to", "failed_tests.private_to")
    with engine.begin() as connection, Operations.context(MigrationContext.configure(connection)):
        for name in (*stored, "issues.story", "decisions.reason"):
            table, column = name.split(".")
            update = sa.text(f"UPDATE {table} SET {column} = :new WHERE {column} = :old")
            for old in connection.scalars(sa.text(f"SELECT {column} FROM {table}")).all():
                connection.execute(update, {"old": old, "new": old and marks.sub("", old)})
        for name in (*added, "failed_tests.bare_name"):
            connection.execute(sa.text("ALTER TABLE {} DROP COLUMN {}".format(*name.split("."))))
        import_module("bot.history.migrations.versions.0009_mark_private_logs").upgrade()


@pytest.mark.parametrize(
    ("change", "database_url"),
    [
        ("turns public", "sqlite"),
        ("variable unset", "sqlite"),
        *(("upgrade", kind) for kind in KINDS),
    ],
    indirect=["database_url"],
)
async def test_what_was_quoted_is_taken_back(github, repo, jenkins, database_url, change):
    settings = {"DATABASE_URL": database_url, **jenkins.environment}
    repo.private = change == "turns public"
    allowed = {} if repo.private else {"WARPWATCH_PUBLISH_LOGS": "Jenkins, buildkite"}
    async with open_bot(github, **settings, **allowed) as bot:
        pull = await play(bot, repo, jenkins)
        for command in ("flaky test_read", "flaky Sort", "help"):
            await repo.pulls[1].say("maintainer", f"/warpwatch {command}")
        await repo.pulls[1].close()
        await pull.toggle_label("no-warpwatch")
        await repo.issues[0].close()
        await next(each for each in repo.issues if "Compile" in each.title).close("not_planned")
        await bot.settle()
    for text in ("canary-agent", "canary-lib", "canary.corp/ci", "[canary-2]", "=31337"):
        assert text in posts(repo)
    stale = next(issue for issue in repo.issues if issue.title.startswith("OSError: "))
    stale.title = "OSError: no answer from db-2.canary.corp"
    before = findings(pull.report), [(issue.state, tracked(issue)) for issue in repo.issues]
    if change == "upgrade":
        forget_the_marks(database_url)

    async with open_bot(github, **settings) as bot:
        if repo.private:
            await repo.set_private(False)
            await bot.settle()
        else:
            assert marks_in(await pages(bot)) == []
            await maintain(bot)
        assert marks_in(posts(repo)) == marks_in(await pages(bot)) == []
        assert (findings(pull.report), [(i.state, tracked(i)) for i in repo.issues]) == before
        assert "/warpwatch rerun" in "".join(each.body for each in repo.pulls[1].bot_comments)
        written = len(github.writes)
        await maintain(bot)
    assert len(github.writes) == written


def answering(**response):
    return lambda: web.Response(**response)


@ON_SQLITE
@pytest.mark.parametrize(
    ("open_paths", "answer", "is_quoted"),
    [
        (".", None, True),
        ("api/json|stages/tree", None, False),
        ("/job/main/", None, False),
        (NOBODY, answering(text="<form>Sign in</form>", content_type="text/html"), False),
        (NOBODY, answering(text="Sign in to see this log."), False),
        (NOBODY, answering(status=302, headers={"Location": "/jenkins/login"}), False),
        (NOBODY, answering(status=503), False),
    ],
)
async def test_a_jenkins_log_is_public_only_if_a_visitor_gets_it(
    bot, repo, jenkins, open_paths, answer, is_quoted
):
    jenkins.open_to_visitors, jenkins.answer_to_visitors = (
        open_paths,
        answer or jenkins.answer_to_visitors,
    )
    await bot.run(jenkins, "main", {"python": FAILURES["python"]})
    pull = await repo.open_pull()
    await bot.run(jenkins, pull, {"memcheck": BAD_WRITE})
    assert bool(marks_in(pull.report)) is is_quoted


@ON_SQLITE
async def test_a_jenkins_that_only_its_own_network_reaches_is_private(
    bot, repo, jenkins, monkeypatch
):
    answers = iter([["10.1.2.3"], ["140.82.112.6"]])

    async def addresses_of(_host):
        return next(answers)

    monkeypatch.setattr(reach, "addresses_of", addresses_of)
    jenkins.open_to_visitors = "."
    pull = await repo.open_pull()
    await bot.run(jenkins, pull, {"memcheck": BAD_WRITE})
    assert "fill_kernel" in pull.report and marks_in(pull.report) == []


@ON_SQLITE
@pytest.mark.parametrize("visibility", ["public", None])
async def test_a_buildkite_pipeline_must_say_that_it_is_public(bot, repo, buildkite, visibility):
    buildkite.visibility, buildkite.unlabelled = visibility, {"./canary.sh"}
    pull = await repo.open_pull()
    await bot.run(buildkite, pull, {"./canary.sh": BAD_WRITE})
    assert "fill_kernel" in pull.report and bool(marks_in(pull.report)) is bool(visibility)


@ON_SQLITE
async def test_a_bug_in_both_kinds_of_log_is_quoted_from_the_public_one(bot, repo, jenkins):
    pull = await repo.open_pull()
    for target in (pull, "main"):
        await bot.run(jenkins, target, {"memcheck": BAD_WRITE})
        await bot.run(repo, target, {"sanitize": failed(WRITE)})
        if target is pull:
            assert "Invalid __global__ write" in pull.report
    (issue,) = repo.issues
    assert "Invalid __global__ write" in issue.body
    assert marks_in(posts(repo) + await pages(bot)) == []


@ON_SQLITE
async def test_a_repository_that_has_turned_public_is_not_trusted_to_be_private(
    bot, github, repo, jenkins
):
    repo.private = True
    pull = await repo.open_pull()
    await bot.settle()
    github.webhooks.hold()
    await jenkins.run(pull, {"memcheck": BAD_WRITE})
    repo.private = False
    await github.webhooks.release()
    await bot.settle()
    assert "fill_kernel" in pull.report and marks_in(pull.report) == []


@ON_SQLITE
async def test_slack_gets_the_whole_text(bot, repo, jenkins, slack):  # noqa: F811
    set_up(repo, channel="C0ALERTS")
    await bot.run(jenkins, "main", {"memcheck": BAD_WRITE})
    assert any(marks_in(repr(vars(message))) for message in slack.messages)
    pull = await repo.open_pull()
    await bot.run(jenkins, pull, {"python": FAILURES["python"]})
    for command in ("explain", "flaky test_read"):
        assert "canary-1" in (await Chat("slack", bot, slack).say(pull, command)).text
    assert marks_in(posts(repo)) == []
