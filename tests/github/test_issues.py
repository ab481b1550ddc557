import pytest

from bot.github.issues import IssuesDisabledError
from bot.models.errors import NotFoundError, RefusedError
from bot.models.repos import IssueState
from bot.render.markers import REPORT, SEEN_IN_CI


async def test_only_our_own_marked_comments_count(hub):
    pull = await hub.repo.open_pull()
    await pull.say("stranger", "<!-- mark -->")
    await hub.client.comments.create(1, "unmarked")
    ours = await hub.client.comments.create(1, "<!-- mark --> one")
    await hub.client.comments.edit(ours.id, "<!-- mark --> two")
    [found] = await hub.client.comments.marked(1, "<!-- mark -->")
    assert (found.id, found.body) == (ours.id, "<!-- mark --> two")
    assert hub.paced == [hub.repo.installation] * 3


async def test_a_reaction_can_be_repeated_until_the_comment_is_deleted(hub):
    comment = await (await hub.repo.open_pull()).say("maintainer", "/rerun")
    await hub.client.comments.react(comment.id, "rocket")
    await hub.client.comments.react(comment.id, "rocket")
    assert comment.reactions == ["rocket"]
    await comment.delete()
    with pytest.raises(NotFoundError):
        await hub.client.comments.react(comment.id, "eyes")


async def test_a_refusal_keeps_githubs_reason(hub):
    await hub.repo.open_pull()
    with pytest.raises(RefusedError, match="Body is too long"):
        await hub.client.comments.create(1, "x" * 65_537)


async def test_an_issue_through_its_life(hub):
    issues = hub.client.issues
    number = (await issues.create("Race", "Body", ["warpwatch"])).number
    assert hub.repo.issues[0].labels == ["warpwatch"]
    edited = await issues.edit(number, body="New")
    assert (edited.title, edited.body) == ("Race", "New")
    closed = await issues.close(number)
    assert (closed.state, closed.closed_at) == (IssueState.COMPLETED, hub.github.clock.now)
    assert (await issues.reopen(number)).state is IssueState.OPEN


FATES = {
    "not planned": (lambda issue, _: issue.close("not_planned"), IssueState.DISMISSED),
    "duplicate": (lambda issue, _: issue.close("duplicate"), IssueState.DISMISSED),
    "deleted": (lambda issue, _: issue.delete(), IssueState.GONE),
    "transferred": (lambda issue, other: issue.transfer(other), IssueState.GONE),
    "repository renamed": (lambda issue, _: issue.repo.rename("acme/new"), IssueState.OPEN),
}


@pytest.mark.parametrize(("act", "state"), FATES.values(), ids=FATES)
async def test_what_people_do_to_an_issue(hub, act, state):
    client = hub.client
    await act(await hub.repo.open_issue("Bug"), hub.github.add_repo("acme/other"))
    assert (await client.issues.get(1)).state is state


async def test_our_issues_include_closed_ones_and_nobody_elses(hub):
    await hub.repo.open_issue("Forged", REPORT)
    await hub.repo.open_pull(author=hub.github.app.login)
    marked = await hub.client.issues.create("Ours", REPORT)
    await hub.client.issues.create("Other", SEEN_IN_CI)
    await hub.client.issues.create("Unmarked", "")
    await hub.client.issues.close(marked.number)
    assert [issue.title for issue in await hub.client.issues.ours()] == ["Other", "Ours"]
    assert [issue.title for issue in await hub.client.issues.ours(REPORT)] == ["Ours"]
    assert (await hub.client.issues.get(2)).is_pull


async def test_disabled_issues_have_their_own_error(hub):
    hub.repo.has_issues = False
    with pytest.raises(IssuesDisabledError):
        await hub.client.issues.create("Race", "Body")
