"""Green jobs that are read because of their workflow's name."""

import pytest

from bot.config import Config
from bot.config_file import parse_config
from bot.demo.github import passed
from tests.support.stories import ON_SQLITE, WRITE, configure, on_main

HIDDEN = {"test": passed(WRITE)}


@ON_SQLITE
@pytest.mark.parametrize(
    ("workflow", "config", "issues"),
    [
        ("Memcheck nightly", "", 1),
        ("GPU nightly", "read_passing_jobs: gpu-nightly.yml", 1),
        ("GPU nightly", "", 0),
    ],
)
async def test_a_job_is_read_as_soon_as_it_ends(bot, repo, workflow, config, issues):
    configure(repo, config)
    run = await repo.start_run("main", ["test", "slow"], workflow=workflow)
    await bot.settle()
    await run.finish_job("test", passed(WRITE))
    await bot.settle()
    assert sum(call.path.endswith("/logs") for call in bot.github.calls) == issues
    await run.finish()
    await bot.settle()
    assert len(repo.issues) == issues


@ON_SQLITE
async def test_a_runs_own_title_is_not_its_workflows_name(bot, repo):
    await on_main(bot, repo, HIDDEN, run_name="Mend the memcheck job")
    assert repo.issues == []


@ON_SQLITE
async def test_a_backfill_reads_them_too(bot, github, repo):
    url, github.webhooks.url = github.webhooks.url, None
    github.clock.advance(days=-1)
    await repo.run("main", HIDDEN, workflow="Memcheck nightly")
    await repo.run("main", HIDDEN, workflow="Nightly")
    github.webhooks.url = url
    await github.install()
    await bot.settle()
    assert sum(call.path.endswith("/logs") for call in github.calls) == 1


@pytest.mark.parametrize(
    ("workflow", "is_read"),
    [
        ("NightlyASan", True),
        ("linux_tsan.yml", True),
        ("HWASan", True),
        ("cudamemcheck.yml", True),
        ("Sync to Asana", False),
        ("TestsAndLint", False),
    ],
)
def test_a_short_default_must_be_a_word_of_the_workflows_name(workflow, is_read):
    assert Config().reads_passing("test", workflow) == is_read


def test_a_repositorys_own_globs_are_taken_as_written():
    config = parse_config(b"read_passing_jobs: '*asan*'")
    assert config.reads_passing("test", "gpuasan") and not config.reads_passing("test", "TSan")
