"""What happened on GitHub before a release's database was saved.

Playing it again gives the same ids, so a later release meets the repositories that the saved
database describes. Do not change what it plays: the saved databases cannot be written again.
"""

import gzip
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from bot.demo.github import FakeIssue, failed, passed
from bot.demo.github.world import MAINTAINER
from bot.logs.reader import read_log
from tests.support.chat import CHANNEL, set_up
from tests.support.stories import DISK_FULL, RACE, WRITE, assertion, gtest

FOLDER = Path(__file__).parent.parent / "fixtures" / "upgrades"
WORKFLOW = Path(__file__).parents[2] / "deploy" / "warpwatch-sanitize.yml"
START = datetime(2026, 12, 29, tzinfo=UTC)
STATES = ("delayed", "checkpointed", "in flight", "queued")
MARKED_TEST = "Sort.Marked"


@dataclass
class World:
    repo: object
    """The repository with history: issues, comments, a mute and a mark."""
    commented: object
    """One of its pull requests that has our comment."""
    history: list
    """The events that the release had finished with."""
    pulls: dict
    """A failed pull request for each state that pending work can be in."""
    endings: dict
    """For each of those states, the event that ended that pull request's run."""
    spare: object
    """A repository for the samples of every kind of work."""
    spare_events: list


async def build_world(github):
    github.clock.now = START
    events = github.webhooks.events
    repo, commented = await _play_history(github)
    history = list(events)

    waiting, pulls, endings = github.add_repo("acme/pending"), {}, {}
    for state in STATES:
        pulls[state] = await waiting.open_pull()
        await waiting.run(pulls[state], {"test": assertion(f"Sort.Case{len(pulls)}")})
        endings[state] = events[-1]

    first, spare = len(events), github.add_repo("acme/samples")
    pull = await spare.open_pull()
    run = await spare.start_run(pull, ["test", "build"])
    await run.finish_job("test", assertion())
    await spare.status(pull.sha, "other-ci", "success")
    return World(repo, commented, history, pulls, endings, spare, events[first:])


async def _play_history(github):
    files = {f".github/workflows/{WORKFLOW.name}": WORKFLOW.read_text()}
    repo = github.add_repo("acme/gpulib", files=files)
    config = f"rerun: {{auto: false}}\nsanitize: {{workflow: {WORKFLOW.name}}}"
    set_up(repo, config, channel=CHANNEL)
    flaky = await repo.run("main", {"test": assertion()})
    await flaky.rerun_by_person()
    await flaky.play({"test": passed(gtest(passes=["Sort.Stable"]))})
    for _ in range(2):
        repo.push()
        await repo.run("main", {"racecheck": failed(RACE), "memcheck": failed(WRITE)})
    for number in range(3):
        full_disk = failed(DISK_FULL, labels=["old-pool"], runner="old-1")
        await repo.run(await repo.open_pull(author=f"author-{number}"), {"build": full_disk})
    pull = await repo.open_pull()
    await repo.run(pull, {"test": assertion(MARKED_TEST), "racecheck": failed(RACE)})
    await repo.status(pull.sha, "other-ci", "failure")
    marked = fingerprint_of(gtest(fails=[MARKED_TEST]).encode())
    await pull.say(MAINTAINER, f"/warpwatch mute {fingerprint_of(RACE.read_bytes())} it is benign")
    await pull.say(MAINTAINER, f"/warpwatch mark {marked} flaky it depends on timing")
    await pull.say(MAINTAINER, f"/warpwatch sanitize {MARKED_TEST}")
    await pull.say(MAINTAINER, "/warpwatch rerun")
    return repo, pull


def fingerprint_of(log):
    return read_log([log]).causes[0].fingerprint


def saved_by(release, kind):
    return json.loads(gzip.decompress((FOLDER / f"{release}-{kind}.json.gz").read_bytes()))


def saved_posts(repo):
    """The issues and comments that Warpwatch has written, as JSON."""
    return {
        "issues": [
            {"title": each.title, "body": each.body, "state": each.state} for each in repo.issues
        ],
        "comments": [
            {"thread": thread.number, "id": each.id, "body": each.body}
            for thread in repo.threads.values()
            for each in thread.bot_comments
        ],
    }


def restore_posts(github, repo, posts):
    login = github.app.login
    for saved in posts["issues"]:
        issue = FakeIssue(repo, author=login, title=saved["title"], body=saved["body"])
        issue.state = saved["state"]
    for saved in posts["comments"]:
        comment = repo.threads[saved["thread"]].add_comment(login, saved["body"])
        del repo.comments[comment.id]
        comment.id = saved["id"]
        repo.comments[comment.id] = comment
    for _ in range(1000):  # New ids must not repeat those that the release's own writes took.
        github.world.new_id()
