"""A flake is quarantined, a good change merges, and the same test stops a bad one."""

from collections.abc import AsyncIterator

from bot.config import CONFIG_PATH
from bot.demo.chapters import Chapter
from bot.demo.project import AMD_NEW, green, red
from bot.demo.samples import captured, source
from bot.demo.sandbox import Sandbox
from bot.demo.stories.experiments import ask
from bot.logs.quarantine.notices import PREFIX

_TEST = "CountTest.RandomSize"
_FILE = "tests/sort_tests.cu"


async def quarantined_flake(sandbox: Sandbox, chapter: Chapter) -> AsyncIterator[None]:
    chapter.title = "Quarantine the failure, and keep the test"
    files = {
        CONFIG_PATH: "check: {enabled: true, wait_for: [CI]}\n",
        _FILE: source("sort_tests.cu"),
    }
    repo = sandbox.github.add_repo("acme/rowkit", files=files)
    chapter.repo_name = repo.name
    chapter.say(
        f"{repo.name} requires only the Warpwatch check, and its jobs use 'warpwatch run'. "
        f"{_TEST} fails on main, and passes when it is rerun."
    )
    run = await repo.run("main", red(AMD_NEW, captured("run_flake")))
    yield
    chapter.expect(run.reruns, "the run would be rerun")
    await run.play({AMD_NEW: green(AMD_NEW)})
    yield
    issue = chapter.only_issue(repo, _TEST)
    await ask(chapter, issue, "quarantine The last partial block is dropped")
    yield
    chapter.issue(issue, saying=("**Quarantine:** until", "must still pass on a retry"))

    chapter.say("The flake strikes a good change. Its job retries that one test, and stays green.")
    good = await repo.open_pull(author="author-2", title="Reserve the row buffer")
    log = captured("run_flake_forgiven")
    run = await repo.run(good, {AMD_NEW: green(AMD_NEW, log)})
    yield
    chapter.output("What 'warpwatch run' printed", _notices(log), saying=("forgave",))
    chapter.check(good, "success", saying=(_TEST, "passed on a retry"))
    chapter.outcome("It can merge, with no rerun.", only_if=not (run.reruns or good.report))

    chapter.say(
        "Another change breaks the same test in another way. Muting its name would hide it."
    )
    bad = await repo.open_pull(author="author-3", title="Use wider blocks", files=["src/rows.cu"])
    log = captured("run_flake_another_way")
    await repo.run(bad, red(AMD_NEW, log))
    yield
    chapter.output("What 'warpwatch run' printed", _notices(log), saying=("not quarantined",))
    chapter.check(bad, "failure", saying=(_TEST, "cudaErrorInvalidValue", "blocks the merge"))


def _notices(log: str) -> str:
    return "\n".join(line for line in log.splitlines() if line.startswith(PREFIX))
