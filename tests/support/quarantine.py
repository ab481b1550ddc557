"""Known failures to quarantine, and what to look for in the check."""

from bot.demo.github import passed
from bot.demo.github.world import MAINTAINER
from bot.models.quarantine import LABEL
from bot.render.markers import quarantined_in
from tests.support.stories import (
    assertion,
    configure,
    gtest,
    on_main,
    several_on_main,
    success,
)

TRIAGER = "triager"


def enable_check(repo, more=""):
    configure(repo, f"check: {{enabled: true}}\n{more}")


async def known_flake(bot, repo, test="Sort.Stable", job="test", **options):
    """A flake that has flipped on main, and its issue."""
    run = await on_main(bot, repo, {job: assertion(test, **options)})
    await bot.replay(run, {job: success(test)})
    return repo.issues[-1]


async def broken_main(bot, repo, result=None, **other_jobs):
    """A failure that main has had in its last two runs, and its issue."""
    await several_on_main(bot, repo, 2, {"test": result or assertion(), **other_jobs})
    return repo.issues[-1]


async def quarantine(bot, issue, reason="it waits for a driver fix", by=MAINTAINER):
    await issue.say(by, f"/warpwatch quarantine {reason}")
    await bot.settle()


async def toggle(bot, issue, by=MAINTAINER):
    await issue.toggle_label(LABEL, by=by)
    await bot.settle()


def listed(issue):
    """What a job would take from an issue: whether each fingerprint is steady."""
    is_live = issue.state == "open" and LABEL in issue.labels
    return {each.fingerprint: each.steady for each in quarantined_in(issue.body) if is_live}


def state(repo, sha):
    """What a merge would be told: by the check run, or by the status that a token posts."""
    statuses = [each for each in repo.statuses.get(sha, ()) if each["context"] == "Warpwatch"]
    found = repo.check(sha).state if repo.check(sha) else statuses and statuses[0]["state"]
    return {"in_progress": "pending"}.get(found or None, found or None)


def ever_passed(repo, sha):
    statuses = [s["state"] for s in repo.statuses.get(sha, ()) if s["context"] == "Warpwatch"]
    checks = [each for check in repo.checks if check.sha == sha for each in check.states]
    return "success" in (*statuses, *checks)


def program(name, **tests):
    return f"+ build/{name}\n{gtest(**tests)}"


def clean(*tests):
    return passed(gtest(passes=tests))
