"""Hostile text stays text, secrets stay out, and only the default branch configures us."""

import asyncio
import itertools
import subprocess
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from sqlalchemy import select

from bot.config import CONFIG_PATH
from bot.demo.github import FakeGitHub, failed, lost
from bot.history.database import sync_url
from bot.history.tables import FingerprintRow
from tests.support.maintenance import dump
from tests.support.process import serve
from tests.support.scrutiny import GITHUB_LIMIT, PARSER, smuggled, smuggled_in_title
from tests.support.service import open_bot
from tests.support.stories import DISK_FULL, RACE, WRITE, configure, gtest, on_main, on_pull

ATTACKS = [
    *["@octocat", "@acme/everyone", "&#64;octocat", "#99999", "acme/other#99999", "GH-99999"],
    *["https://evil.example", "www.evil.example", "[x](//evil.example)", "![x](//evil.example)"],
    *["<img src=x>", "</details>", "<!-- warpwatch:finding v1-000000000000 flaky -->", "<!--"],
    *["<!-- warpwatch:end -->", "/warpwatch mute v1-0 ok", "/retest", "retest this please"],
    *["/ok to test", "@somebot merge"],
]
SYNTAX = [*"`\\*_[]()<>|#@!&'\" \t\r\u202e\u200b", "```", "~~~", "\n", "\n\n", "-->", "](", "- "]
hostile = st.lists(
    st.sampled_from(ATTACKS) | st.sampled_from(SYNTAX) | st.characters(codec="utf-8"),
    min_size=3,
    max_size=10,
).map("".join)
PLACES = ("log", "test", "file", "function", "job", "workflow", "runner", "branch", "context")
CI = "https://ci.example/"


def everywhere(text):
    return dict.fromkeys(PLACES, text)


def results(texts):
    """A failure of each kind that quotes its log, with `texts` in every place that we show."""
    line = {place: " ".join(text.splitlines()) for place, text in texts.items()}
    test = f"tests/test_io.py::test_read[{line['test']}]"
    report = WRITE.read_text().replace("fill_kernel", f"fill_kernel<{line['function']}>")
    logs = {
        "gtest": gtest(
            fails=[f"Sort.Stable/{''.join(line['test'].split())}"], message=texts["log"]
        ),
        "pytest": f"=== short test summary info ===\nFAILED {test} - ValueError: {texts['log']}\n",
        "build": f"src/{path_of(texts)}(14): error: {texts['log']}\n",
        "memcheck": report.replace("copying.cu", path_of(texts)),
        "mystery": texts["log"],
        "disk": f"{line['log']} {DISK_FULL}",
    }
    machine = {"runner": texts["runner"], "labels": [texts["runner"]]}
    return {
        f"{name} ({texts['job']})": replace(failed(log, **machine), annotations=(texts["log"],))
        for name, log in logs.items()
    }


def path_of(texts):
    return "".join(texts["file"].split()).replace("/", "") + "x.cu"


async def play(github, settle, texts, name="acme/gpulib", installation=1):
    """Gives a repository with issues, a comment, and an alert about a sick pool."""
    files = {f"src/{path_of(texts)}": "", "CODEOWNERS": "* @acme/kernels"}
    repo = github.add_repo(name, files=files, installation=installation)
    branch = "release/" + "".join(texts["branch"].split())
    repo.push(branch)
    await repo.run(branch, results(texts), workflow=texts["workflow"])
    await settle()
    pull = await repo.open_pull(base=branch, branch=f"{branch}-fix", title=texts["log"])
    fresh = results(texts | {"test": f"2{texts['test']}", "file": f"2{texts['file']}"})
    await repo.run(pull, fresh, workflow=texts["workflow"])
    link = f"{CI}{texts['context']}"
    await repo.status(pull.sha, texts["context"], "failure", link, texts["log"])
    await settle()
    for number in range(3):
        sick = lost(runner=texts["runner"], labels=[texts["runner"]], log="")
        await repo.run(await repo.open_pull(author=f"author-{number}"), {texts["job"]: sick})
    await settle()
    assert pull.report and len(repo.issues) >= 2
    return repo


def posted(github):
    """Every version of everything that we wrote."""
    posts = [call.body for call in github.writes if call.body and "body" in call.body]
    assert posts
    return posts


@pytest.fixture
def stage(tmp_path):
    """One bot for all of a property's examples, and a way to run them on its loop."""
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        github = runner.run(stack.enter_async_context(FakeGitHub()))
        database = f"sqlite:///{tmp_path}/warpwatch.db"
        bot = runner.run(stack.enter_async_context(open_bot(github, DATABASE_URL=database)))
        yield bot, runner.run, itertools.count(1)
        runner.run(stack.aclose())


@settings(
    derandomize=True,
    max_examples=2,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],  # each example is a whole story: too slow to shrink
    suppress_health_check=list(HealthCheck),
)
@given(texts=st.fixed_dictionaries(dict.fromkeys(PLACES, hostile)))
@example(texts=everywhere("`" + " ".join(ATTACKS[:10])))
@example(texts=everywhere("\n```\n".join(ATTACKS[10:])))
def test_hostile_text_stays_text(stage, texts):
    bot, run, numbers = stage

    async def check(number):
        bot.github.calls.clear()
        repo = await play(bot.github, bot.settle, texts, f"acme/r{number}", number)
        async with bot.ctx.db.read() as session:
            bugs = list(await session.scalars(select(FingerprintRow.fingerprint)))
        for post in posted(bot.github):
            ours = {"links": (f"{repo.url}/", CI), "numbers": repo.threads, "bugs": bugs}
            assert smuggled(post["body"], **ours) == [], post["body"]
            assert smuggled_in_title(post.get("title", "")) == [], post["title"]

    run(check(next(numbers)))


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_scrutiny_would_notice(attack):
    body = "Hello {}\n\n<!-- warpwatch:report -->\n"
    ours = {"links": CI, "numbers": (), "bugs": ()}
    assert smuggled(body.format(attack), **ours)
    assert not smuggled(body.format("there"), **ours)


async def test_a_command_to_reproduce_runs_nothing_from_the_log(bot, repo, tmp_path):
    jobs = results(everywhere("';>a;'\";>b;\"$(>c)`>d`;>e"))
    pull, _ = await on_pull(bot, repo, dict(list(jobs.items())[:2]))
    commands = [token.content for token in PARSER.parse(pull.report) if token.info == "sh"]
    assert any(">e" in command for command in commands)
    (folder := tmp_path / "shell").mkdir()
    for command in commands:
        nothing_installed = {"cwd": folder, "env": {"PATH": str(folder)}, "capture_output": True}
        await asyncio.to_thread(subprocess.run, ["/bin/sh", "-c", command], **nothing_installed)
    assert not list(folder.iterdir())


async def test_hundreds_of_long_causes_fit_in_a_body(bot, github, repo):
    long = "<[*é&amp;" * 40

    def log(job):
        names = [f"Suite{job}.Case{'abcdefghij'[n % 10] * (n + 1)}/{long}" for n in range(20)]
        return failed(gtest(fails=names, message=f"{long}\n" * 5))

    jobs = {f"{job} {long}": log(job) for job in "ABCDEFGHIJ"}
    pull = await repo.open_pull()
    await repo.run(pull, jobs, workflow=long)
    for number in range(10):
        await repo.status(pull.sha, f"{number}{long}", "failure", CI + long * 8)
    await bot.settle()
    await on_main(bot, repo, {name: failed(RACE) for name in list(jobs)[:3]}, workflow=long)
    assert pull.report.count("warpwatch:finding") >= 100
    assert repo.issues
    for post in posted(github):
        assert len(post["body"]) < GITHUB_LIMIT
        assert len(post.get("title", "")) <= 256


@pytest.mark.parametrize("fork", [False, True])
async def test_only_the_default_branch_configures_us(bot, repo, fork):
    excuse = "signatures: [{name: x, pattern: Invalid, kind: infrastructure, role: cause}]"
    files = {CONFIG_PATH: f"mode: observe\n{excuse}"}
    repo.push("release/1", files)
    options = {"fork": fork, "files": files, "base": "release/1"}
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)}, **options)
    assert pull.report.startswith("**Fix the")
    configure(repo, "mode: observe")
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)}, fork=fork, files={CONFIG_PATH: ""})
    assert pull.report is None


PLANTED = {place: f"{place}Planted{'Ab1' * 8}" for place in PLACES}
SECRETS = {place: f"ghp_{secret}" for place, secret in PLANTED.items()} | {
    "log": "ghp_{0} https://user:{0}@host/?sig={0}".format(PLANTED["log"]),
    "context": f"build?token={PLANTED['context']}",
    "branch": "1.0",  # which is kept as it is: we ask GitHub about it by name
    "file": f"a-ghp_{PLANTED['file']}+",
    "test": f"-ghp_{PLANTED['test']}",
}


def leaks(github, url, log=""):
    """Where each secret shows."""
    ours = [github.webhooks.secret, github.private_key[40:80], "eyJhbGci", github.storage.url]
    secrets = {*PLANTED.values(), *ours, *github.auth.tokens}
    rows = [line.split(": ", 1) for line in dump(url).splitlines()]
    places = [("GitHub", str(posted(github))), ("log", log), *rows]
    return {
        f"{where}: {secret[:15]}"
        for where, text in places
        for secret in secrets
        if secret.lower() in text.lower()
    }


async def test_no_secret_is_posted_or_stored(bot, github):
    await play(github, bot.settle, SECRETS)
    assert leaks(github, bot.ctx.db.url) == set()


async def test_no_secret_is_in_a_servers_log_or_queue(github, repo, tmp_path, database_url):
    said, machine = SECRETS["log"], {"runner": SECRETS["runner"], "labels": [SECRETS["runner"]]}
    async with serve(github, tmp_path, DATABASE_URL=database_url) as server:
        refusal = github.faults.add("GET", "/jobs$", status=403, message=said)
        cut = github.storage.faults.add(status=None, times=2)
        pull = await repo.open_pull(title=said)
        job = replace(failed(gtest(fails=["A.B"], message=said), **machine), annotations=(said,))
        await repo.run(pull, {SECRETS["job"]: job}, workflow=SECRETS["workflow"])
        await repo.status(pull.sha, SECRETS["context"], "failure", CI + SECRETS["context"], said)
        await repo.send("status", {"sha": said, "state": [said]})
        await server.settle(github)
        configure(repo, f"mode: {said}")
        await pull.close()
        await server.settle(github)
        _, metrics = await server.get("/metrics")
    url = sync_url(database_url)
    assert refusal.hits and cut.hits and pull.report
    assert "config file not used" in server.log and "workflow_status: " in dump(url)
    assert leaks(github, url, server.log + metrics) == set()
