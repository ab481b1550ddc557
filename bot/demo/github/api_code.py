"""Endpoints about a repository's files, commits, people and pull requests."""

import base64
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from bot.demo.github.clock import stamp
from bot.demo.github.pulls import FakePull
from bot.demo.github.repos import FakeRepo
from bot.demo.github.routing import ApiRequest, ApiResponse, Routes, found
from bot.demo.github.world import RefusalError

MAX_INLINE_BYTES = 1024 * 1024
MAX_TREE_ENTRIES = 100_000
MAX_PULL_FILES = 3000

_COARSE_ROLES = {"maintain": "write", "triage": "read"}

routes = Routes()


@routes.repo("GET", "", "metadata")
def get_repo(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return ApiResponse(repo.json())


@routes.repo("GET", "/collaborators/{login}/permission", "metadata")
def get_permission(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    login = request.path["login"]
    if login.endswith("[bot]"):
        raise RefusalError(404, f"{login} is not a user")
    roles = {name.lower(): role for name, role in repo.permissions.items()}
    role = roles.get(login.lower(), "none" if repo.private else "read")
    permission = _COARSE_ROLES.get(role, role)
    return ApiResponse(
        {"permission": permission, "role_name": role, "user": repo.world.user(login)}
    )


@routes.repo("GET", "/branches/{branch:.+}", "contents")
def get_branch(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    name = request.path["branch"]
    sha = found(repo.git.branches.get(name))
    protected = any(fnmatchcase(name, glob) for glob in repo.protected)
    return ApiResponse({"name": name, "commit": {"sha": sha}, "protected": protected})


@routes.repo("GET", "/contents/{path:.+}", "contents")
def get_content(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    path = request.path["path"]
    files = found(repo.git.find(request.query.get("ref", repo.default_branch))).files
    if inside := [name for name in files if name.startswith(f"{path}/")]:
        return ApiResponse(
            [{"type": "file", "path": name, "size": len(files[name])} for name in inside]
        )
    content = found(files.get(path))
    if "raw" in request.accept:
        return ApiResponse(content)
    inline = len(content) <= MAX_INLINE_BYTES
    return ApiResponse(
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
def get_tree(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    commit = found(repo.git.find(request.path["ref"]))
    folders = {str(up) for path in commit.files for up in PurePosixPath(path).parents[:-1]}
    entries = [
        {"path": path, "type": "tree" if path in folders else "blob"}
        for path in sorted({*commit.files, *folders})
        if "recursive" in request.query or "/" not in path
    ]
    truncated = len(entries) > MAX_TREE_ENTRIES
    return ApiResponse(
        {"sha": commit.sha, "tree": entries[:MAX_TREE_ENTRIES], "truncated": truncated}
    )


@routes.repo("GET", "/compare/{span:.+}", "contents")
def compare(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    git = repo.git
    first, _, second = request.path["span"].partition("...")
    base, head = found(git.find(first)).sha, found(git.find(second)).sha
    ahead, behind = git.history(head) - git.history(base), git.history(base) - git.history(head)
    status = ("diverged" if behind else "ahead") if ahead else ("behind" if behind else "identical")
    commits = request.page([sha for sha in git.commits if sha in ahead], lambda sha: {"sha": sha})
    comparison = {
        "status": status,
        "ahead_by": len(ahead),
        "behind_by": len(behind),
        "total_commits": len(ahead),
        "merge_base_commit": {"sha": git.merge_base(base, head)},
        "commits": commits.data,
    }
    return ApiResponse(comparison, headers=commits.headers)


@routes.repo("GET", "/commits", "contents")
def list_commits(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    query = request.query
    return request.page(
        repo.git.touching(query.get("sha", repo.default_branch), query.get("path")),
        lambda each: {
            "sha": each.sha,
            "author": each.author and repo.world.user(each.author),
            "commit": {"committer": {"date": stamp(each.at)}},
        },
    )


@routes.repo("GET", "/commits/{ref}/statuses", "statuses")
def list_statuses(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return request.page(repo.statuses.get(found(repo.git.find(request.path["ref"])).sha, []), dict)


@routes.repo("GET", "/commits/{sha}/pulls", "pull_requests")
def list_pulls_of_commit(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    """List a commit's pull requests. As on GitHub, an open one from a fork is left out."""
    sha, git = request.path["sha"], repo.git
    if sha not in git.commits:
        raise RefusalError(422, f"No commit found for SHA: {sha}")

    def brought(pull: FakePull) -> bool:
        if pull.merge_sha is None and (pull.fork or pull.state != "open"):
            return False
        return sha == pull.merge_sha or sha in git.history(pull.sha) - git.history(pull.base_sha)

    return request.page(list(filter(brought, repo.pulls)), FakePull.listed_json)


@routes.repo("GET", "/pulls", "pull_requests")
def list_pulls(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    pulls = [
        pull
        for pull in reversed(repo.pulls)
        if request.query.get("state", "open") in ("all", pull.state)
        and request.query.get("head") in (None, pull.head_label)
        and request.query.get("base") in (None, pull.base)
    ]
    if request.query.get("sort") == "updated":
        pulls.sort(
            key=lambda pull: pull.updated_at, reverse=request.query.get("direction") == "desc"
        )
    return request.page(pulls, FakePull.listed_json)


@routes.repo("GET", "/pulls/{number}", "pull_requests")
def get_pull(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return ApiResponse(_pull(request, repo).json())


@routes.repo("GET", "/pulls/{number}/files", "pull_requests")
def list_files(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    files = [
        {"filename": path, "status": "removed" if content is None else "modified"}
        for path, content in _pull(request, repo).changes.items()
    ]
    return request.page(files[:MAX_PULL_FILES], dict)


def _pull(request: ApiRequest, repo: FakeRepo) -> FakePull:
    thread = repo.threads.get(request.number("number"))
    return found(thread if isinstance(thread, FakePull) else None)
