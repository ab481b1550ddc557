"""Reads a repository's quarantined failures from its issues, for `warpwatch run`."""

from collections.abc import Iterable
from datetime import datetime
from functools import cache, partial
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import quote

from pydantic import ValidationError

from bot.config import CONFIG_PATH
from bot.config_file import ConfigError, parse_config
from bot.github.in_a_job import JobApi, JobApiError
from bot.github.labels import IssueEvent, last_labelling
from bot.github.markers import has_marker
from bot.github.payloads import Shape, UserShape
from bot.models.config import SHARED_REPO
from bot.models.quarantine import LABEL, Quarantined
from bot.models.signatures import CustomSignature
from bot.render import markers

T = TypeVar("T", bound=Shape)


class _Issue(Shape):
    number: int
    state: str
    body: str | None = None
    user: UserShape | None = None
    pull_request: object = None


class _Access(Shape):
    permission: str


def read_list(api: JobApi, *, now: datetime) -> tuple[list[Quarantined], list[str]]:
    """Return the failures that are quarantined now, and why each other issue does not count."""
    is_trusted = cache(partial(_is_trusted, api))
    listed, notes = [], []
    path = f"/repos/{api.repo}/issues?state=open&labels={LABEL}&per_page=100"
    for issue in _shaped(_Issue, api.every(path)):
        marked = _marked(issue.body or "")
        if issue.pull_request is not None or issue.state != "open" or not marked:
            continue
        # Anyone's issue can get the label from a template, and so can those with only triage.
        if not (holding := [each for each in marked if each.holds_at(now)]):
            problem = "its quarantine has lapsed"
        elif not is_trusted(issue.user):
            problem = "its author has no write access"
        elif not is_trusted(_labeller(api, issue.number)):
            problem = "nobody with write access has put the label on it since it was last opened"
        else:
            listed += holding
            continue
        notes.append(f"issue {issue.number} quarantines nothing, because {problem}.")
    return listed, notes


def read_signatures(api: JobApi) -> tuple[CustomSignature, ...]:
    """Return the default branch's signatures, or else the owner's. Anyone can edit a checkout."""
    owner = api.repo.partition("/")[0]
    for repo in dict.fromkeys((api.repo, f"{owner}/{SHARED_REPO}")):
        try:
            return parse_config(api.file(repo, CONFIG_PATH)).signatures
        except ConfigError as error:
            raise JobApiError(f"{CONFIG_PATH} in {repo} is broken ({error.problems[0]})") from None
        except JobApiError as error:
            # A job's token cannot read the owner's repository if that is private.
            is_out_of_reach = repo != api.repo and error.status == HTTPStatus.FORBIDDEN
            if error.status != HTTPStatus.NOT_FOUND and not is_out_of_reach:
                raise
    return ()


def _marked(body: str) -> list[Quarantined]:
    if not has_marker(body, markers.BLOCK_BEGIN):
        return []
    return [e for e in markers.quarantined_in(body) if has_marker(body, markers.quarantined(e))]


def _labeller(api: JobApi, number: int) -> UserShape | None:
    """Return who last put the label on since any closing. GitHub lists the oldest event first."""
    path = f"/repos/{api.repo}/issues/{number}/events?per_page=100"
    last, closed_since = last_labelling(_shaped(IssueEvent, api.every(path)), LABEL)
    # Someone with only triage can reopen an issue, so closing it ends what its label meant.
    return last.actor if last and not closed_since else None


def _is_trusted(api: JobApi, account: UserShape | None) -> bool:
    if account is None or account.type == "Bot":
        return account is not None
    path = f"/repos/{api.repo}/collaborators/{quote(account.login, safe='')}/permission"
    try:
        [access] = _shaped(_Access, [api.get(path)])
    except JobApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return False
        raise
    return access.permission in ("admin", "write")


def _shaped(shape: type[T], entries: Iterable[Any]) -> list[T]:
    try:
        return [shape.model_validate(each) for each in entries]
    except ValidationError:
        raise JobApiError("GitHub's answer has an unexpected form") from None
