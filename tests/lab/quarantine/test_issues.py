"""`warpwatch run` with the repository's issues for its list, by itself and as the Action."""

import asyncio
import os
import shlex
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from bot.config import CONFIG_PATH
from bot.config_file import parse_config
from bot.demo.github import FakeGitHub
from bot.demo.github.world import MAINTAINER
from bot.github import in_a_job
from bot.github.in_a_job import JobApi, JobApiError
from bot.github.quarantine_list import read_list, read_signatures
from bot.models.quarantine import LABEL, Quarantined
from bot.render import markers
from tests.logs.reading import actions, read, step
from tests.support.action import ROOT, run_step
from tests.support.proxy import open_proxy

BOT = "warpwatch[bot]"
NOW = datetime.now(UTC).replace(microsecond=0)
KNOWN = Quarantined(fingerprint="v1-0123456789ab", steady=True, until=NOW + timedelta(days=1))
CONFIG = "signatures: [{name: licence, pattern: 'no seats left', kind: test-failure}]"
FLAKY = "env >variables; test -e seen || { touch seen; echo no seats left; exit 1; }"


def block(*failures):
    return "\n".join([markers.BLOCK_BEGIN, *map(markers.quarantined, failures), markers.BLOCK_END])


async def quarantine(repo, body=None, *, author=BOT, by=MAINTAINER):
    issue = await repo.open_issue("A flake", body or block(KNOWN), by=author)
    issue.set_label(LABEL, on=True, by=by)
    return issue


@pytest.fixture
def variables(github, repo, monkeypatch):
    monkeypatch.setattr(in_a_job, "PAUSE_SECONDS", 0)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)
    return {"GITHUB_API_URL": github.api_url, "GITHUB_REPOSITORY": repo.name}


@pytest.fixture
def api(github, variables):
    return JobApi.from_variables(variables, github.auth.workflow_token, check=lambda: None)


async def listed(api):
    return (await asyncio.to_thread(read_list, api, now=NOW))[0]


@pytest.mark.parametrize(
    ("author", "by", "counts"),
    [
        (BOT, BOT, True),
        (BOT, MAINTAINER, True),
        (MAINTAINER, MAINTAINER, True),
        (BOT, "triager", False),
        (BOT, "stranger", False),
        ("stranger", MAINTAINER, False),
        ("stranger", "labeler[bot]", False),
    ],
)
async def test_both_the_author_and_the_labeller_must_be_trusted(repo, api, author, by, counts):
    repo.permissions["triager"] = "triage"
    await quarantine(repo, author=author, by=by)
    assert await listed(api) == [KNOWN] * counts


async def test_only_the_last_labeller_counts(repo, api):
    issue = await quarantine(repo)
    issue.set_label(LABEL, on=False, by="stranger")
    issue.set_label(LABEL, on=True, by="stranger")
    issue.set_label("bug", on=True, by=MAINTAINER)
    assert await listed(api) == []


async def test_a_quarantine_does_not_return_when_its_issue_reopens(repo, api):
    issue = await quarantine(repo)
    await issue.close()
    await issue.reopen()
    assert await listed(api) == []


async def test_what_is_closed_lapsed_quoted_or_a_pull_request_quarantines_nothing(repo, api):
    await (await quarantine(repo)).close()
    await quarantine(repo, block(Quarantined(fingerprint=KNOWN.fingerprint, until=NOW)))
    await quarantine(repo, f"```\n{block(KNOWN)}\n```")
    await quarantine(repo, block(KNOWN).replace("\n", "\n```\n"))
    await repo.open_issue("No label", block(KNOWN), by=BOT)
    pull = await repo.open_pull()
    pull.body = block(KNOWN)
    pull.set_label(LABEL, on=True, by=MAINTAINER)
    assert await listed(api) == []


async def test_every_page_is_read_after_a_rename_and_a_passing_fault(github, repo, api):
    await quarantine(repo)
    for _ in range(100):
        await quarantine(repo, "No marker")
    await repo.rename("acme/renamed")
    github.faults.add("GET", "/issues")
    assert await listed(api) == [KNOWN]


@pytest.mark.parametrize("path", ["/issues$", "/events", "/permission"])
@pytest.mark.parametrize("status", [403, 502, None])
async def test_a_list_that_github_will_not_give_is_an_error(github, repo, api, path, status):
    await quarantine(repo)
    github.faults.add("GET", path, status=status, times=None)
    with pytest.raises(JobApiError) as raised:
        await listed(api)
    assert api.token not in str(raised.value)


async def test_the_token_goes_to_no_other_address(github, api):
    async with FakeGitHub() as other:
        github.faults.add("GET", "/issues", status=302, headers={"Location": f"{other.api_url}/a"})
        with pytest.raises(JobApiError, match="outside GITHUB_API_URL"):
            await listed(api)
        assert not other.calls


@pytest.mark.parametrize(("no_proxy", "carried"), [("", True), ("127.0.0.0/8", False)])
async def test_the_proxy_variables_are_honoured(github, repo, api, monkeypatch, no_proxy, carried):
    await quarantine(repo)
    async with open_proxy() as proxy:
        for name, value in (proxy.environment | {"no_proxy": no_proxy}).items():
            monkeypatch.setenv(name, value)
        assert await listed(api) == [KNOWN]
        assert bool(proxy.carried(github.api_url)) is carried


async def test_signatures_are_the_default_branchs_or_else_the_owners(github, repo, api):
    assert await asyncio.to_thread(read_signatures, api) == ()
    github.add_repo("acme/.github", files={CONFIG_PATH: CONFIG})
    assert [each.name for each in await asyncio.to_thread(read_signatures, api)] == ["licence"]
    repo.push(files={CONFIG_PATH: "mode: active"})
    assert await asyncio.to_thread(read_signatures, api) == ()
    repo.push(files={CONFIG_PATH: "signatures: 3"})
    with pytest.raises(JobApiError, match="is broken"):
        await asyncio.to_thread(read_signatures, api)


@pytest.fixture
async def known_flake(folder, repo):
    """Quarantine a failure that has its fingerprint from one of the repository's signatures."""
    log = actions(step("ci/test.sh", "no seats left", 1))
    [cause] = read(log, signatures=parse_config(CONFIG.encode()).signatures).causes
    await quarantine(repo, block(Quarantined(fingerprint=cause.fingerprint, until=KNOWN.until)))


async def start(*arguments, variables):
    variables = os.environ | variables | {"PYTHONPATH": str(ROOT)}
    words = [sys.executable, "-m", *arguments]
    return await asyncio.to_thread(
        subprocess.run, words, env=variables, capture_output=True, text=True
    )


@pytest.mark.usefixtures("known_flake")
async def test_a_checkouts_own_config_quarantines_nothing(github, repo, variables):
    variables |= {"GITHUB_TOKEN": github.auth.workflow_token}
    await asyncio.to_thread(Path(".github").mkdir)
    await asyncio.to_thread(Path(CONFIG_PATH).write_text, CONFIG)
    done = await start("bot.cli", "run", "--", "sh", "-c", FLAKY, variables=variables)
    assert (done.returncode, "it is not quarantined" in done.stderr) == (1, True)


async def test_github_is_asked_only_after_a_failure(folder, github, variables):
    variables |= {"GITHUB_TOKEN": "expired"}
    green = await start("bot.cli", "run", "--", "true", variables=variables)
    assert (green.returncode, green.stderr, github.calls) == (0, "", [])
    done = await start("bot.cli", "run", "--", "sh", "-c", "exit 3", variables=variables)
    assert done.returncode == 3
    assert "nothing is forgiven, because the list could not be read" in done.stderr


@pytest.mark.usefixtures("known_flake")
async def test_the_action_forgives_a_flake_and_keeps_its_token(github, repo, variables):
    repo.push(files={CONFIG_PATH: CONFIG})
    token = github.auth.workflow_token
    command = shlex.join(["sh", "-c", FLAKY]) + """ \\\n --regex='a|b' "c$" """
    variables |= {"WARPWATCH_INPUT_TOKEN": token, "WARPWATCH_INPUT_COMMAND": command}
    done = await start("bot.action", "run", variables=variables)
    assert (done.returncode, "forgave v1-" in done.stderr) == (0, True), done.stderr
    seen = await asyncio.to_thread(Path("variables").read_text)
    assert "GITHUB_REPOSITORY" in seen
    assert token not in seen + done.stdout + done.stderr


@pytest.mark.parametrize(
    "inputs",
    [
        {"command": ""},
        {"command": "ctest | tee log"},
        {"command": "make\nctest"},
        {"command": "ctest -j$JOBS"},
        {"command": 'ctest --test-dir "$BUILD"'},
        {"command": "pytest -k 'a"},
        {"command": "ctest", "directory": "missing"},
        {"command": "ctest", "config": "warpwatch.yml"},
    ],
)
def test_the_action_refuses_what_it_cannot_run(folder, inputs):
    done = run_step(folder, "run", **inputs)
    [(_, _, message)] = done.commands("error")
    assert (done.status, message.partition(":")[0]) == (2, list(inputs)[-1])
