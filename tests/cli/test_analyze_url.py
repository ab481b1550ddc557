"""`warpwatch analyze` on the URL of a run or a job, against the local GitHub."""

import asyncio
from pathlib import Path

import pytest

from bot.demo.github import FakeGitHub, cancelled, failed, lost, passed, skipped, timed_out
from tests.support.cli import warpwatch

FAULT = Path(__file__).parents[1] / "fixtures/captured/memcheck_fill_write_int.log"


@pytest.fixture
async def github(monkeypatch):
    async with FakeGitHub(api_path="/api/v3") as fake:
        monkeypatch.setenv("GITHUB_API_URL", fake.api_url)
        monkeypatch.setenv("GITHUB_TOKEN", fake.auth.personal_token)
        yield fake


@pytest.fixture
def repo(github):
    return github.add_repo("acme/gpulib")


async def analyze(*args):
    return await asyncio.to_thread(warpwatch, "analyze", "--format", "json", *args)


def causes(done):
    return {
        log["source"]: log["error"] or [f["kind"] for f in log["findings"] if f["role"] == "cause"]
        for log in done.logs
    }


async def test_a_run_gives_an_entry_for_each_job_that_ran(github, repo):
    run = await repo.run(
        "main",
        {
            "build": passed("built"),
            "memcheck": passed(FAULT),
            "lost": lost(),
            "slow": timed_out("waiting"),
            "never began": cancelled(None),
            "docs": skipped(),
        },
    )
    done = await analyze(f"{run.url}?pr=7")
    assert causes(done) == {
        "build": [],
        "memcheck": ["invalid-access"],
        "lost": ["infrastructure"],
        "slow": ["timeout"],
        "never began": [],
    }
    assert (done.status, github.writes) == (1, [])
    assert done.logs[0]["url"] == f"{run.url}/job/{run.jobs['build'].id}"


async def test_attempts_and_jobs_can_be_named(repo):
    run = await repo.run("main", {"a": failed(FAULT), "b": failed(FAULT)})
    first_a = run.jobs["a"].id
    await run.rerun_by_person("a")
    await run.play()
    fault = ["invalid-access"]
    assert causes(await analyze(run.url)) == {"a": [], "b": fault}
    assert causes(await analyze(f"{run.url}/attempts/1")) == {"a": fault, "b": fault}
    assert causes(await analyze(f"{run.url}/job/{first_a}#step:2:8")) == {"a": fault}
    assert causes(await analyze(f"{run.url}/job/{run.jobs['b'].id}")) == {"b": fault}
    assert "no attempt 3" in (await analyze(f"{run.url}/attempts/3")).err


async def test_a_job_can_read_the_others_of_its_own_run(repo, tmp_path):
    run = await repo.start_run("main", ["test", "docs", "summary"])
    await run.finish_job("test", passed())
    await run.finish_job("docs", failed(FAULT))
    (tmp_path / "w.yml").write_text("ignore_jobs: [docs]")
    done = await analyze("--config", tmp_path / "w.yml", run.url)
    assert (done.status, causes(done)) == (0, {"test": [], "summary": []})
    assert "has not ended" in done.logs[1]["notes"][0]
    assert (await analyze(f"{run.url}/job/{run.jobs['summary'].id}")).status == 2


async def test_a_missing_log_loses_no_other(repo):
    run = await repo.run("main", {"gone": failed(None), "test": failed(FAULT)})
    done = await analyze(run.url)
    assert done.status == 2
    assert causes(done) == {
        "gone": "GitHub has no log for the job; it may have expired",
        "test": ["invalid-access"],
    }


async def test_a_refused_token_is_not_shown(repo, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "not-the-right-one")
    done = await analyze(f"{repo.url}/actions/runs/1")
    assert done.status == 2
    assert "401" in done.err
    assert "not-the-right-one" not in done.out + done.err


@pytest.mark.parametrize(
    ("url", "token", "said"),
    [
        ("https://github.com/acme/gpulib/pull/7", "t", "expected a URL like"),
        ("https://github.com/acme/gpulib/actions/runs/1", "", "set GITHUB_TOKEN"),
        ("https://github.com/acme/gpulib/actions/runs/1", "a\nb", "GITHUB_TOKEN"),
    ],
)
async def test_a_mistake_is_named_before_any_request(github, monkeypatch, url, token, said):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    done = await analyze(url)
    assert (done.status, github.calls) == (2, [])
    assert said in done.err


async def test_another_hosts_run_is_not_asked_of_the_default_api(github, monkeypatch):
    for module in ("analyze_url", "urls"):
        monkeypatch.setattr(f"bot.cli.{module}.API_URL", github.api_url)
    monkeypatch.delenv("GITHUB_API_URL")
    done = await analyze("https://git.example/acme/gpulib/actions/runs/1")
    assert (done.status, github.calls) == (2, [])
    assert "set GITHUB_API_URL to the API of git.example" in done.err


async def test_a_report_among_the_artifacts_explains_a_job_as_it_does_in_the_service(repo):
    report = (FAULT.parent / "reports" / "memcheck_gather_read.xml").read_bytes()
    result = failed("make test\n", artifacts={"sanitizer": {"memcheck.xml": report}})
    run = await repo.run("main", {"test": result})
    assert causes(await analyze(run.url)) == {"test": ["invalid-access"]}


@pytest.mark.parametrize(
    ("beside", "other_artifact", "retry"),
    [({}, {}, True), ({"b.xml": b""}, {}, False), ({}, {"b.xml": b"<testsuite>"}, False)],
)
async def test_a_report_that_went_unread_rules_out_a_rerun(repo, beside, other_artifact, retry):
    error = b'<error type="RuntimeError" message="no CUDA-capable device is detected"/>'
    report = b'<testsuite><testcase classname="test_a" name="test_x">%s</testcase></testsuite>'
    artifacts = {"junit-1": other_artifact, "junit-2": {"a.xml": report % error, **beside}}
    run = await repo.run("main", {"test": failed("make test\n", artifacts=artifacts)})
    done = await analyze(run.url)
    assert (causes(done), done.logs[0]["retry"]) == ({"test": ["gpu-unavailable"]}, retry)
