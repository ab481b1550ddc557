"""A local GitHub that keeps state and has the real one's awkward habits.

async with FakeGitHub() as github:
    github.webhooks.url = "http://127.0.0.1:8080/webhooks/github"
    repo = github.add_repo("acme/gpulib")
    pull = await repo.open_pull(fork=True)
    run = await repo.run(pull, {"build": passed(), "test (12.2)": lost()})
    ...  # The bot asks for a rerun.
    await run.play({"test (12.2)": passed()})
    print(pull.report)
"""

from bot.demo.github.issues import FakeComment, FakeIssue
from bot.demo.github.pulls import FakePull
from bot.demo.github.repos import FakeRepo
from bot.demo.github.results import (
    Result,
    cancelled,
    failed,
    lost,
    not_acquired,
    passed,
    skipped,
    timed_out,
)
from bot.demo.github.runs import FakeRun
from bot.demo.github.server import FakeGitHub

__all__ = [
    "FakeComment",
    "FakeGitHub",
    "FakeIssue",
    "FakePull",
    "FakeRepo",
    "FakeRun",
    "Result",
    "cancelled",
    "failed",
    "lost",
    "not_acquired",
    "passed",
    "skipped",
    "timed_out",
]
