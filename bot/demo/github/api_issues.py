"""Endpoints about issues, comments and reactions."""

from datetime import datetime

from bot.demo.github.issues import FakeComment, FakeIssue, Thread
from bot.demo.github.repos import FakeRepo
from bot.demo.github.routing import ApiRequest, ApiResponse, Routes, found
from bot.demo.github.world import RefusalError

MAX_CHARS = {"body": 65_536, "title": 256}
REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")

_DISABLED = "Issues are disabled for this repo"

routes = Routes()


@routes.repo("GET", "/issues", "issues")
def list_issues(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    """List the issues. As on GitHub, pull requests are listed too."""
    labels = set(filter(None, request.query.get("labels", "").split(",")))
    threads: list[Thread] = [*repo.pulls, *(repo.issues if repo.has_issues else ())]
    matching = [
        thread
        for thread in sorted(threads, key=lambda thread: -thread.number)
        if request.query.get("state", "open") in ("all", thread.state)
        and request.query.get("creator") in (None, thread.author)
        and labels <= set(thread.labels)
        and _is_since(request, thread.updated_at)
        and not (thread.deleted or thread.moved_to)
    ]
    if request.query.get("sort") == "updated":
        matching.sort(key=lambda thread: thread.updated_at, reverse=True)
    return request.page(matching, lambda thread: thread.issue_json())


@routes.repo("POST", "/issues", "issues")
def create_issue(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    if not repo.has_issues:
        raise RefusalError(410, _DISABLED)
    title, body = _required(request, "title"), _text(request, "body") or ""
    issue = FakeIssue(repo, author=request.login, title=title, body=body)
    issue.labels = list(request.body.get("labels", ()))
    repo.send_soon("issues", issue.event("opened"))
    return ApiResponse(issue.issue_json(), 201)


@routes.repo("GET", "/issues/comments", "issues")
def list_all_comments(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    """List the comments of all issues and pull requests. `direction` counts only with `sort`."""
    comments = [each for each in repo.comments.values() if _is_since(request, each.updated_at)]
    if sort := request.query.get("sort"):
        comments.sort(
            key=lambda each: each.updated_at if sort == "updated" else each.created_at,
            reverse=request.query.get("direction") == "desc",
        )
    return request.page(comments, FakeComment.json)


@routes.repo("GET", "/issues/{number}", "issues")
def get_issue(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return ApiResponse(_thread(request, repo).issue_json())


@routes.repo("PATCH", "/issues/{number}", "issues")
def update_issue(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    thread = _thread(request, repo)
    issue = found(thread if isinstance(thread, FakeIssue) else None)
    changes = issue.rewrite(_text(request, "title"), _text(request, "body"))
    issue.labels = list(request.body.get("labels", issue.labels))
    if changes["changes"]:
        repo.send_soon("issues", issue.event("edited") | changes)
    # A reason is ignored unless the state changes.
    if (state := request.body.get("state", issue.state)) != issue.state:
        closing = state == "closed"
        issue.set_state(
            state, request.body.get("state_reason", "completed") if closing else "reopened"
        )
        repo.send_soon("issues", issue.event("closed" if closing else "reopened"))
    return ApiResponse(issue.issue_json())


@routes.repo("GET", "/issues/{number}/events", "issues")
def list_events(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return request.page(_thread(request, repo).timeline, dict)


@routes.repo("POST", "/issues/{number}/labels", "issues")
def add_labels(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    thread = _thread(request, repo)
    for name in request.body["labels"]:
        if event := thread.set_label(name, on=True, by=request.login):
            repo.send_soon(thread.webhook, event)
    return ApiResponse(thread.common_json()["labels"])


@routes.repo("DELETE", "/issues/{number}/labels/{name}", "issues")
def remove_label(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    thread = _thread(request, repo)
    event = found(thread.set_label(request.path["name"], on=False, by=request.login))
    repo.send_soon(thread.webhook, event)
    return ApiResponse(thread.common_json()["labels"])


@routes.repo("GET", "/issues/{number}/comments", "issues")
def list_comments(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    return request.page(_thread(request, repo).comments, FakeComment.json)


@routes.repo("POST", "/issues/{number}/comments", "issues")
def create_comment(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    comment = _thread(request, repo).add_comment(request.login, _required(request, "body"))
    comment.through_the_api = True
    repo.send_soon("issue_comment", comment.event("created"))
    return ApiResponse(comment.json(), 201)


@routes.repo("PATCH", "/issues/comments/{id}", "issues")
def update_comment(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    comment = found(repo.comments.get(request.number("id")))
    changes = comment.rewrite(_required(request, "body"))
    repo.send_soon("issue_comment", comment.event("edited") | changes)
    return ApiResponse(comment.json())


@routes.repo("GET", "/issues/comments/{id}/reactions", "issues")
def list_reactions(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    comment = found(repo.comments.get(request.number("id")))
    return request.page(
        comment.reacted, lambda each: {"content": each[1], "user": repo.world.user(each[0])}
    )


@routes.repo("POST", "/issues/comments/{id}/reactions", "issues")
def react(request: ApiRequest, repo: FakeRepo) -> ApiResponse:
    comment, content = found(repo.comments.get(request.number("id"))), request.body.get("content")
    if content not in REACTIONS:
        raise RefusalError(422, "Validation Failed: content is not a reaction")
    is_new = (request.login, content) not in comment.reacted
    if is_new:
        comment.reacted.append((request.login, content))
    user = repo.world.user(request.login)
    return ApiResponse({"id": comment.id, "content": content, "user": user}, 201 if is_new else 200)


def _is_since(request: ApiRequest, updated_at: datetime) -> bool:
    since = request.query.get("since")
    return since is None or datetime.fromisoformat(since) <= updated_at


def _thread(request: ApiRequest, repo: FakeRepo) -> Thread:
    thread = found(repo.threads.get(request.number("number")))
    if thread.deleted:
        raise RefusalError(410, "This issue was deleted")
    if (moved := thread.moved_to) is not None:
        location = f"{repo.world.api_url}/repositories/{moved.repo.id}/issues/{moved.number}"
        raise RefusalError(301, "Moved Permanently", location=location)
    if isinstance(thread, FakeIssue) and not repo.has_issues:
        raise RefusalError(410, _DISABLED)
    return thread


def _text(request: ApiRequest, name: str) -> str | None:
    text: str | None = request.body.get(name)
    if text is not None and len(text) > MAX_CHARS[name]:
        limit = f"is too long (maximum is {MAX_CHARS[name]} characters)"
        raise RefusalError(422, f"Validation Failed: {name.title()} {limit}")
    return text


def _required(request: ApiRequest, name: str) -> str:
    if not (text := _text(request, name)) or text.isspace():
        raise RefusalError(422, f"Validation Failed: {name.title()} cannot be blank")
    return text
