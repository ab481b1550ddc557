"""The steps of an experiment in a story. Its run returns what a real GPU gave."""

from collections.abc import AsyncIterator

from bot.demo import samples
from bot.demo.chapters import Chapter
from bot.demo.github import FakeIssue, FakePull, FakeRepo
from bot.demo.github.issues import FakeComment
from bot.demo.github.world import MAINTAINER
from bot.demo.project import green


async def ask(chapter: Chapter, thread: FakeIssue | FakePull, command: str) -> FakeComment:
    kind = "issue" if isinstance(thread, FakeIssue) else "pull request"
    chapter.say(f"On {kind} #{thread.number}, a maintainer comments: /warpwatch {command}")
    return await thread.say(MAINTAINER, f"/warpwatch {command}")


async def replay(chapter: Chapter, repo: FakeRepo, test: str, result: str) -> None:
    """End the run that was started for this test with a captured result."""
    started = [run for run in repo.dispatches if run.inputs["test"] == test and not run.jobs]
    chapter.outcome(
        "One run starts on the project's own runners. It replays what an H200 gave.",
        only_if=len(started) == 1,
    )
    (run,) = started
    log = samples.result_line(result, run.inputs)
    await run.play({"experiment": green("experiment", log, minutes=2)})


async def prove_the_fix(
    chapter: Chapter, repo: FakeRepo, fix: FakePull, test: str, result: str
) -> AsyncIterator[None]:
    """Follow a green pull request that says it fixes an issue, until `verify` has answered."""
    chapter.say(f"Pull request #{fix.number}, '{fix.title}', says '{fix.body}'. Its CI passes.")
    chapter.comment(fix, saying=("/warpwatch verify",))
    await ask(chapter, fix, "verify")
    yield
    await replay(chapter, repo, test, result)
    yield
    chapter.comment(fix, saying=("Fixed: ", "0 of 100 runs"))
