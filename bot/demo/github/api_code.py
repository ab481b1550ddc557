"""Endpoints about a repository's files, commits, people and pull requests."""

import base64
from pathlib import PurePosixPath

from bot.demo.github.pulls import FakePull
from bot.demo.github.repos import FakeRepo
from bot.demo.github.routing import Ask, Reply, Routes, found
from bot.demo.github.world import RefusalError

MAX_INLINE_BYTES = 1024 * 1024
MAX_TREE_ENTRIES = 100_000
MAX_PULL_FILES = 3000

_COARSE_ROLES = {"maintain": "write", "triage": "read"}

routes = Routes()


@routes.repo("GET", "", "metadata")
def get_repo(ask: Ask, repo: FakeRepo) -> Reply:
    return Reply(repo.json())


@routes.repo("GET", "/collaborators/{login}/permission", "metadata")
def get_permission(ask: Ask, repo: FakeRepo) -> Reply:
    login = ask.path["login"]
    if login.endswith("[bot]"):
        raise RefusalError(404, f"{login} is not a user")
    roles = {name.lower(): role for name, role in repo.permissions.items()}
    role = roles.get(login.lower(), "none" if repo.private else "read")
    permission = _COARSE_ROLES.get(role, role)
    return Reply({"permission": permission, "role_name": role, "user": repo.world.user(login)})


@routes.repo("GET", "/contents/{path:.+}", "contents")
def get_content(ask: Ask, repo: FakeRepo) -> Reply:
    path = ask.path["path"]
    files = found(repo.git.find(ask.query.get("ref", repo.default_branch))).files
    if inside := [name for name in files if name.startswith(f"{path}/")]:
        return Reply([{"type": "file", "path": name, "size": len(files[name])} for name in inside])
    content = found(files.get(path))
    if "raw" in ask.accept:
        return Reply(content)
    inline = len(content) <= MAX_INLINE_BYTES
    return Reply(
        {
            "type": "file",
            "name": PurePosixPath(path).name,
            "path": path,
            "size": len(content),
            "encoding": "base64" if inline else "none",
            "content": base64.encodebytes(content).decode() if inline else "",
        }
    )


@routes.repo("GET", "/git/trees/{ref}", "contents")
def get_tree(ask: Ask, repo: FakeRepo) -> Reply:
    commit = found(repo.git.find(ask.path["ref"]))
    folders = {str(up) for path in commit.files for up in PurePosixPath(path).parents[:-1]}
    entries = [
        {"path": path, "type": "tree" if path in folders else "blob"}
        for path in sorted({*commit.files, *folders})
        if "recursive" in ask.query or "/" not in path
    ]
    truncated = len(entries) > MAX_TREE_ENTRIES
    return Reply({"sha": commit.sha, "tree": entries[:MAX_TREE_ENTRIES], "truncated": truncated})


@routes.repo("GET", "/compare/{span:.+}", "contents")
def compare(ask: Ask, repo: FakeRepo) -> Reply:
    git = repo.git
    first, _, second = ask.path["span"].partition("...")
    base, head = found(git.find(first)).sha, found(git.find(second)).sha
    ahead, behind = git.history(head) - git.history(base), git.history(base) - git.history(head)
    status = ("diverged" if behind else "ahead") if ahead else ("behind" if behind else "identical")
    commits = ask.page([sha for sha in git.commits if sha in ahead], lambda sha: {"sha": sha})
    comparison = {
        "status": status,
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "merge_base_commit": {"sha": git.merge_base(base, head)},
        "commits": commits.data,
    }
    return Reply(comparison, headers=commits.headers)


@routes.repo("GET", "/commits/{ref}/statuses", "statuses")
def list_statuses(ask: Ask, repo: FakeRepo) -> Reply:
    return ask.page(repo.statuses.get(found(repo.git.find(ask.path["ref"])).sha, []), dict)


@routes.repo("GET", "/commits/{sha}/pulls", "pull_requests")
def list_pulls_of_commit(ask: Ask, repo: FakeRepo) -> Reply:
    """An open pull request from a fork is never listed."""
    sha, git = ask.path["sha"], repo.git
    if sha not in git.commits:
        raise RefusalError(422, f"No commit found for SHA: {sha}")

    def brought(pull: FakePull) -> bool:
        if pull.merge_sha is None and (pull.fork or pull.state != "open"):
            return False
        return sha == pull.merge_sha or sha in git.history(pull.sha) - git.history(pull.base_sha)

    return ask.page(list(filter(brought, repo.pulls)), FakePull.listed_json)


@routes.repo("GET", "/pulls", "pull_requests")
def list_pulls(ask: Ask, repo: FakeRepo) -> Reply:
    pulls = [
        pull
        for pull in reversed(repo.pulls)
        if ask.query.get("state", "open") in ("all", pull.state)
        and ask.query.get("head") in (None, pull.head_label)
    ]
    if ask.query.get("sort") == "updated":
        pulls.sort(key=lambda pull: pull.updated_at, reverse=ask.query.get("direction") == "desc")
    return ask.page(pulls, FakePull.listed_json)


@routes.repo("GET", "/pulls/{number}", "pull_requests")
def get_pull(ask: Ask, repo: FakeRepo) -> Reply:
    return Reply(_pull(ask, repo).json())


@routes.repo("GET", "/pulls/{number}/files", "pull_requests")
def list_files(ask: Ask, repo: FakeRepo) -> Reply:
    files = [
        {"filename": path, "status": "removed" if content is None else "modified"}
        for path, content in _pull(ask, repo).changes.items()
    ]
    return ask.page(files[:MAX_PULL_FILES], dict)


def _pull(ask: Ask, repo: FakeRepo) -> FakePull:
    thread = repo.threads.get(ask.number("number"))
    return found(thread if isinstance(thread, FakePull) else None)
