import pytest

from bot.models.repos import PullState


async def test_a_pull_request_through_its_life(hub):
    pull = await hub.repo.open_pull(author="author-2")
    opened = await hub.client.pulls.get(1)
    assert (opened.author, opened.base, opened.head_sha) == ("author-2", "main", pull.sha)
    assert (opened.state, opened.merge_sha) == (PullState.OPEN, None)
    await pull.close()
    assert (await hub.client.pulls.get(1)).state is PullState.CLOSED
    await pull.reopen()
    sha = await pull.merge()
    merged = await hub.client.pulls.get(1)
    assert (merged.state, merged.merge_sha) == (PullState.MERGED, sha)


async def test_a_branch_is_told_from_another_forks_of_the_same_name(hub):
    await hub.repo.open_pull(author="author-1", fork=True, branch="fix/a&b#c")
    pull = await hub.repo.open_pull(author="author-2", fork=True, branch="fix/a&b#c")
    tested = pull.sha
    assert (await hub.client.pulls.for_branch("author-2", pull.branch, tested)).number == 2
    newer = await pull.push()
    assert (await hub.client.pulls.for_branch("author-2", pull.branch, tested)).head_sha == newer
    assert await hub.client.pulls.for_branch("author-3", pull.branch, tested) is None


async def test_a_past_run_belongs_to_the_pull_request_that_was_open_then(hub):
    first = await hub.repo.open_pull(fork=True, branch="main")
    tested, then = first.sha, hub.github.clock.now
    await first.push()
    await first.close()
    assert await hub.client.pulls.for_branch("author-1", "main", tested) is None
    await hub.repo.open_pull(fork=True, branch="main")
    assert (await hub.client.pulls.for_branch("author-1", "main", tested, at=then)).number == 1


@pytest.mark.parametrize("fork", [False, True])
async def test_a_head_commit_leads_to_its_pull_request(hub, fork):
    pull = await hub.repo.open_pull(fork=fork)
    old, new = pull.sha, await pull.push()
    assert (await hub.client.pulls.for_sha(new)).number == 1
    for sha in (old, hub.repo.head(), "0" * 40):
        assert await hub.client.pulls.for_sha(sha) is None


async def test_changed_files_come_from_every_page(hub):
    paths = {f"src/{number}.cu" for number in range(150)}
    pull = await hub.repo.open_pull(files=paths)
    hub.repo.push(files=["on-main-only"])
    await pull.update_branch()
    assert await hub.client.pulls.files(1) == paths
