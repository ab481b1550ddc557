import pytest

from bot.github.app import GitHubToken
from bot.github.repo import Permission
from bot.models.errors import NotFoundError, RefusedError
from tests.github.harness import connected


@pytest.mark.parametrize("api_path", ["", "/api/v3"])
async def test_a_repository_is_found_by_name(api_path):
    async with connected(api_path=api_path) as hub:
        assert await hub.app.find_repo("ACME/gpulib") == hub.repo.model


@pytest.mark.parametrize("name", ["acme/missing", "acme", "acme/", "../app", "a/b/c"])
async def test_a_wrong_name_is_not_found(hub, name):
    with pytest.raises(NotFoundError):
        await hub.app.find_repo(name)


async def test_a_plain_token_reads_the_same_way(hub):
    pull = await hub.repo.open_pull()
    token = hub.github.auth.personal_token
    github = GitHubToken(hub.session, token=token, api_url=hub.github.api_url)
    repo = await github.find_repo("acme/gpulib")
    assert (await github.repo(repo).pulls.get(1)).head_sha == pull.sha
    assert await github.login() == "maintainer"


async def test_wrong_credentials_are_refused(hub):
    with pytest.raises(RefusedError, match="Bad credentials"):
        await GitHubToken(hub.session, token="no", api_url=hub.github.api_url).find_repo("a/b")
    with pytest.raises(RefusedError, match="401"):
        await hub.new_app(app_id=1).login()


async def test_the_login_is_asked_for_once(hub):
    assert await hub.app.login() == await hub.app.login() == "warpwatch[bot]"
    assert len(hub.calls("/app")) == 1


async def test_installations_and_their_repositories_are_listed_whole(hub):
    for number in range(120):
        hub.github.add_repo(f"other/lib-{number}", installation=2)
    assert [each.id for each in await hub.app.installations()] == [hub.repo.installation, 2]
    assert await hub.app.repositories(2) == [repo.model for repo in hub.github.repos[1:]]


async def test_an_uninstalled_app_does_not_take_everything_for_deleted(hub):
    await hub.repo.open_issue("Bug")
    await hub.client.issues.get(1)
    await hub.github.uninstall()
    for call in (hub.client.issues.get(1), hub.client.code.file("README.md")):
        with pytest.raises(RefusedError, match="installation 1001 is gone"):
            await call


ROLES = {"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "none": "none"}


@pytest.mark.parametrize(("role", "permission"), ROLES.items())
async def test_a_permission_is_cached_whatever_the_letter_case(hub, role, permission):
    hub.repo.permissions["reviewer"] = role
    answers = [await hub.client.permission(login) for login in ("Reviewer", "reviewer")]
    assert answers == [permission, permission]
    assert answers[0].can_write == (permission in ("admin", "write"))
    assert answers[0].can_read == (permission != "none")
    assert len(hub.calls("/permission")) == 1


async def test_an_unknown_person_has_no_permission(hub):
    assert await hub.client.permission("other[bot]") is Permission.NONE


async def test_a_dispatch_gives_its_run(hub):
    sha = hub.repo.push(files=[".github/workflows/sanitize.yml"])
    run_id = await hub.client.dispatch("sanitize.yml", "main", {"sha": sha})
    [run] = hub.repo.dispatches
    assert (run_id, run.inputs) == (str(run.id), {"sha": sha})
    with pytest.raises(RefusedError, match="No ref found"):
        await hub.client.dispatch("sanitize.yml", sha, {})
    with pytest.raises(NotFoundError):
        await hub.client.dispatch("missing.yml", "main", {})


async def test_a_dispatch_on_an_older_server_gives_no_run(hub):
    hub.github.faults.add("POST", "/dispatches", status=204)
    assert await hub.client.dispatch("sanitize.yml", "main", {}) is None
