"""Issues, which people may close, transfer, delete or turn off."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus

from pydantic import AwareDatetime

from bot.github.connection import Connection, ignore
from bot.github.labels import IssueEvent, last_labelling
from bot.github.markers import ANY_MARKER, has_marker
from bot.github.payloads import GHOST, IssueShape, stamp
from bot.github.transport import MovedError
from bot.models.errors import NotFoundError, RefusedError
from bot.models.quarantine import Labelling
from bot.models.repos import Issue, IssueState

MAX_OPEN_PAGES = 10
"""GitHub lists pull requests among the issues, and a busy repository has more of those."""


class IssuesDisabledError(RefusedError):
    """The repository has turned its issues off."""


class _Event(IssueEvent):
    id: int
    created_at: AwareDatetime


@dataclass(frozen=True)
class Issues:
    _api: Connection
    _login: Callable[[], Awaitable[str]]

    async def get(self, number: int) -> Issue:
        """Fetch an issue. One that was deleted or transferred has the state `GONE`."""
        try:
            issue = await self._api.get_unless_moved(
                "/issues/{number}", IssueShape.one, number=number
            )
        except (NotFoundError, MovedError):
            return Issue(number=number, state=IssueState.GONE)
        return issue.value()

    async def ours(self, marker: str = ANY_MARKER) -> list[Issue]:
        """Return our open and closed issues whose body contains `marker`, newest first."""
        login = await self._login()
        route = "/issues{?creator,state,per_page}"
        return [
            issue.value()
            async for page in self._api.pages(route, IssueShape.many, creator=login, state="all")
            for issue in page
            if issue.author == login and issue.pull_request is None
            if has_marker(issue.body, marker)
        ]

    async def open_by_others(self, *, limit: int) -> list[Issue]:
        """Return up to `limit` open issues that are not ours, the most recently updated first."""
        login = await self._login()
        route = "/issues{?state,sort,per_page}"
        pages = self._api.pages(
            route, IssueShape.many, max_pages=MAX_OPEN_PAGES, state="open", sort="updated"
        )
        found: list[Issue] = []
        with suppress(NotFoundError):  # The repository has turned its issues off.
            async for page in pages:
                issues = (each.value() for each in page if not _is_ours(each, login))
                found += (issue for issue in issues if not issue.is_pull)
                if len(found) >= limit:
                    break
        # An issue that is updated while we turn the pages pushes another onto two of them.
        return list({issue.number: issue for issue in found}.values())[:limit]

    async def updated_since(self, since: datetime) -> list[Issue]:
        """Return the issues and pull requests, open or closed, that have changed."""
        route = "/issues{?state,since,sort,per_page}"
        with suppress(NotFoundError):  # The repository has turned its issues off.
            listed = await self._api.collect(
                route, IssueShape.many, state="all", since=stamp(since), sort="updated"
            )
            return [issue.value() for issue in listed]
        return []

    async def create(self, title: str, body: str, labels: Sequence[str] = ()) -> Issue:
        """Open an issue. After an `UnavailableError`, look for it with `ours` before retrying."""
        fields = {"title": title, "body": body, "labels": list(labels)}
        try:
            return (await self._api.write("POST", "/issues", fields, IssueShape.one)).value()
        except NotFoundError as error:
            if error.status == HTTPStatus.GONE:
                raise IssuesDisabledError(str(error), status=error.status) from None
            raise

    async def edit(
        self, number: int, *, title: str | None = None, body: str | None = None
    ) -> Issue:
        return await self._update(number, title=title, body=body)

    async def close(self, number: int, *, as_duplicate: bool = False) -> Issue:
        reason = "not_planned" if as_duplicate else "completed"
        return await self._update(number, state="closed", state_reason=reason)

    async def reopen(self, number: int) -> Issue:
        return await self._update(number, state="open", state_reason="reopened")

    async def add_label(self, number: int, label: str) -> None:
        route = "/issues/{number}/labels"
        await self._api.write("POST", route, {"labels": [label]}, ignore, number=number)

    async def remove_label(self, number: int, label: str) -> None:
        await self._api.delete("/issues/{number}/labels/{label}", number=number, label=label)

    async def labelling(self, number: int, label: str) -> Labelling | None:
        """Return the event that last put a label on an issue."""
        route = "/issues/{number}/events{?per_page}"
        events = await self._api.collect(route, _Event.many, number=number)
        last, closed_since = last_labelling(sorted(events, key=lambda each: each.id), label)
        if last is None:
            return None
        by = last.actor.login if last.actor else GHOST
        return Labelling(id=last.id, by=by, at=last.created_at, closed_since=closed_since)

    async def _update(self, number: int, **fields: str | None) -> Issue:
        changes = {name: value for name, value in fields.items() if value is not None}
        route = "/issues/{number}"
        issue = await self._api.write("PATCH", route, changes, IssueShape.one, number=number)
        return issue.value()


def _is_ours(issue: IssueShape, login: str) -> bool:
    """A person whose token we use files issues of their own too, and those have no marker."""
    return issue.author == login and (login.endswith("[bot]") or has_marker(issue.body, ANY_MARKER))
