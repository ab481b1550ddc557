"""Writes our check: as a check run for an App, and as a commit status for a token.

A workflow token's check run would join some workflow's suite, and stop counting when that reruns.
"""

import re
from dataclasses import dataclass

from pydantic import AliasPath, Field

from bot.github.connection import Connection, ignore
from bot.github.payloads import Identified
from bot.models.checks import NAME, CheckOutput
from bot.models.runs import Outcome

_FOUR_BYTES = re.compile("[\U00010000-\U0010ffff]")  # A description with an emoji is refused.

# GitHub also lets `neutral` and `skipped` merge, so those are never used.
_CONCLUSIONS = {Outcome.PASSED: "success", Outcome.FAILED: "failure"}


class _CheckRun(Identified):
    status: str
    external_id: str | None = None
    app: int | None = Field(None, validation_alias=AliasPath("app", "id"))


@dataclass(frozen=True)
class CheckRuns:
    _api: Connection
    _app_id: str

    async def are_allowed(self) -> bool:
        return await self._api.credentials.may_write("checks")

    async def write(self, check: CheckOutput, *, afresh: bool = False) -> None:
        """Make the latest check run say this. GitHub is asked first, so a repeat adds nothing.

        A completed check run cannot be reopened, and keeps its annotations, so a new one is made.
        """
        route = "/commits/{sha}/check-runs{?check_name,per_page}"
        parse = _CheckRun.under("check_runs")
        listed = await self._api.collect(route, parse, sha=check.sha, check_name=NAME)
        ours = (each for each in listed if each.app is None or str(each.app) == self._app_id)
        latest = max(ours, key=lambda each: each.id, default=None)
        if latest and latest.external_id == check.digest and not afresh:
            return
        if latest and latest.status != "completed":
            await self._api.write("PATCH", "/check-runs/{id}", _body(check), ignore, id=latest.id)
        else:
            body = {"name": NAME, "head_sha": check.sha, **_body(check)}
            await self._api.write("POST", "/check-runs", body, ignore)


@dataclass(frozen=True)
class CommitStatuses:
    _api: Connection

    async def are_allowed(self) -> bool:
        """Assume that they are, since only a write shows what a token may do."""
        return True

    async def write(self, check: CheckOutput, *, afresh: bool = False) -> None:
        body = {
            "context": NAME,
            "state": _CONCLUSIONS.get(check.outcome, "pending"),
            "description": _FOUR_BYTES.sub("", check.title),
            "target_url": check.url,
        }
        await self._api.write("POST", "/statuses/{sha}", body, ignore, sha=check.sha)


def _body(check: CheckOutput) -> dict[str, object]:
    annotations = [
        {"path": each.path, "start_line": each.line, "end_line": each.line}
        | {"annotation_level": each.level, "title": each.title, "message": each.message}
        for each in check.annotations
    ]
    output = {"title": check.title, "summary": check.summary, "annotations": annotations}
    body = {"external_id": check.digest, "details_url": check.url, "output": output}
    if conclusion := _CONCLUSIONS.get(check.outcome):
        return body | {"status": "completed", "conclusion": conclusion}
    return body | {"status": "in_progress"}
