"""A bug that a person has filed already."""

import pytest

from bot.demo.github import failed, passed
from tests.support.stories import (
    CLEAN,
    ON_SQLITE,
    READ,
    WRITE,
    on_main,
    on_pull,
    several_on_main,
    tracked,
)

pytestmark = ON_SQLITE

BROKEN, MENDED = {"memcheck": failed(WRITE)}, {"memcheck": passed(CLEAN)}
PASTE = f"Seen last night:\n\n```\n{WRITE.read_text()}```\n"


@pytest.fixture
async def theirs(bot, repo):
    issue = await repo.open_issue("fill writes too far", PASTE)
    await several_on_main(bot, repo, 2, BROKEN)
    return issue


async def test_a_maintainers_issue_gets_one_comment_and_no_other_write(bot, repo, theirs):
    pull, _ = await on_pull(bot, repo, BROKEN)
    assert f"#{theirs.number}" in pull.report
    await several_on_main(bot, repo, 3, MENDED)
    [comment] = theirs.bot_comments
    assert "fill_kernel" in comment.body and comment.earlier == []
    assert (repo.issues, theirs.body, theirs.state) == ([theirs], PASTE, "open")


async def test_once_linked_it_is_kept_up_to_date_and_closed(bot, repo, theirs):
    command = theirs.bot_comments[0].body.partition("gone: `")[2].partition("`")[0]
    await theirs.say("maintainer", command)
    await several_on_main(bot, repo, 3, MENDED)
    assert theirs.body.startswith(PASTE.rstrip()) and tracked(theirs)
    assert (theirs.title, theirs.state) == ("fill writes too far", "closed")


@pytest.mark.parametrize(("reason", "ours"), [("completed", 1), ("not_planned", 0)])
async def test_a_bug_that_outlives_their_issue_gets_ours(bot, repo, theirs, reason, ours):
    await theirs.close(reason)
    await several_on_main(bot, repo, 2, BROKEN)
    assert [f"#{theirs.number}" in issue.body for issue in repo.issues[1:]] == [True] * ours
    assert (theirs.state, theirs.body, len(theirs.bot_comments)) == ("closed", PASTE, 1)


async def test_a_strangers_issue_is_mentioned_and_another_bugs_is_not(bot, repo):
    strangers = await repo.open_issue("It crashes", PASTE, by="passer-by")
    other = await repo.open_issue("fill_kernel and gather", f"```\n{READ.read_text()}```")
    await on_main(bot, repo, BROKEN)
    ours = repo.issues[-1]
    assert f"reported in #{strangers.number}." in ours.body
    assert strangers.comments == other.comments == []


async def test_a_comment_whose_answer_is_lost_is_not_repeated(bot, repo, github):
    issue = await repo.open_issue("fill writes too far", PASTE)
    github.faults.add("POST", "/comments$", after=True)
    await on_main(bot, repo, BROKEN)
    assert len(issue.bot_comments) == 1
