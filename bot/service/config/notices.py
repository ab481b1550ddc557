"""Tells whoever broke a config file, once, and closes that notice when the file is mended."""

from contextlib import suppress
from dataclasses import replace
from uuid import uuid4

from bot.github.app import GitHubApp
from bot.github.config import SharedRepo, last_change
from bot.github.issues import IssuesDisabledError
from bot.history import config as history
from bot.history import repos
from bot.history.tables import RepoRow
from bot.history.tables.config import SHARED_FILE, ConfigNoticeRow
from bot.models.config import Change, ConfigState, is_shared_repo, shared_repo_name
from bot.models.errors import NotFoundError, RefusedError
from bot.models.repos import IssueState
from bot.render import config as wording
from bot.render import markers
from bot.service.context import Context, Project, UninstalledError
from bot.service.pulls import fresh_pull
from bot.service.repos import repo_lock
from bot.service.work import Work, declare
from bot.service.write_once import comment_once, open_issue_once
from bot.triage.holds import is_ignored


async def notice_work(project: Project) -> list[Work]:
    """Return the work that a config file calls for, just after it has been read again."""
    if not (project.writes_enabled and await _out_of_date(project)):
        return []
    return [SyncConfigNotice(installation=project.repo.installation, seen_by=project.repo.id)]


@declare("sync-config-notice", key="config:{installation}")
class SyncConfigNotice(Work):
    """Post or withdraw a notice. Repositories share the owner's file, so they share a key."""

    installation: int
    seen_by: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.seen_by, refresh=True)
        if not project.writes_enabled:
            return []
        for file, notice in (await _out_of_date(project)).items():
            if _breakages(project)[file]:
                await _post_notice(project, file, notice)
            elif notice:
                await _withdraw(ctx, notice)
        return []


def _breakages(project: Project) -> dict[int, str | None]:
    """Return what is wrong with each file that was just read, or None where nothing is."""
    state, repo = project.config_state, project.repo
    if state.error and not state.breakage:  # The file could not be read, which proves nothing.
        return {}
    if state.inherited:
        return {repo.id: None, SHARED_FILE: state.breakage}
    return {SHARED_FILE if is_shared_repo(repo) else repo.id: state.breakage}


async def _out_of_date(project: Project) -> dict[int, ConfigNoticeRow | None]:
    """Return the files whose notice is missing, outdated or no longer needed."""
    async with project.db.read() as session:
        notices = await history.notices(session, project.repo)
    found = {}
    for file, breakage in _breakages(project).items():
        notice = notices.get(file)
        if (notice and notice.breakage != breakage) or bool(notice) != bool(breakage):
            found[file] = notice
    return found


async def _post_notice(seen_by: Project, file: int, notice: ConfigNoticeRow | None) -> None:
    """Comment on the pull request that broke a file, or else open or edit an issue about it."""
    host = await _host(seen_by, notice)
    state = host.config_state
    if not (host.writes_enabled and state.breakage):
        return
    change = await _breaking_change(host)
    if notice is None or notice.repo_id != host.repo.id:
        notice = ConfigNoticeRow(installation=host.repo.installation, file=file, issue=None)
    if not notice.marker or notice.breakage:  # Otherwise an earlier try may have used this marker.
        notice.marker = markers.broken_config(f"{change.sha or uuid4()} {state.breakage}")
    notice.repo_id, notice.breakage, marker = host.repo.id, None, notice.marker
    if notice.issue and (await host.github.issues.get(notice.issue)).state is not IssueState.OPEN:
        notice.issue = None
    await _save(host, notice)
    if notice.issue:
        body = wording.body(host.repo, state, change, marker, is_issue=True)
        await host.github.issues.edit(notice.issue, body=body)
    elif not await _comment(host, change, marker) and host.config.issues.enabled:
        body = wording.body(host.repo, state, change, marker, is_issue=True)
        with suppress(IssuesDisabledError):
            issue = await open_issue_once(host, marker, wording.title(host.repo, state), body)
            notice.issue = issue.number
    notice.breakage = state.breakage
    await _save(host, notice)


async def _host(seen_by: Project, notice: ConfigNoticeRow | None) -> Project:
    """Choose where to post: in the repository that has the file, if the App is installed there."""
    ctx = seen_by.ctx
    # A pass of `sync` writes only in the repository that it was given.
    if not seen_by.config_state.inherited or not isinstance(ctx.github, GitHubApp):
        return seen_by
    if notice is not None:
        with suppress(UninstalledError):
            earlier = await ctx.project(notice.repo_id, refresh=True)
            if earlier.config_state.inherited or is_shared_repo(earlier.repo):
                return earlier
    try:
        shared = await ctx.github.find_repo(shared_repo_name(seen_by.repo))
    except NotFoundError:
        return seen_by
    if shared.installation != seen_by.repo.installation or not is_shared_repo(shared):
        return seen_by
    async with ctx.db.write(lock=repo_lock(shared.id)) as session:
        await repos.save_repo(session, shared)
        # It may have had no event while its file was good, and would take that as `observe`.
        if (await session.get_one(RepoRow, shared.id)).config is None:
            await history.save_state(session, shared.id, ConfigState(last_good=b""))
    host = await ctx.project(shared.id, refresh=True)
    return host if host.writes_enabled else seen_by


async def _breaking_change(host: Project) -> Change:
    """Find the change that broke the file. Nothing is named from a private repository's history."""
    if not host.config_state.inherited:
        return await last_change(host.github)
    shared = SharedRepo(host.ctx.github, host.repo)
    described = await shared.describe()
    if described is None or described.private:
        return Change()
    return replace(await last_change(host.ctx.github.repo(described)), pull=None)


async def _comment(host: Project, change: Change, marker: str) -> bool:
    """Tell the merged pull request. Return False if there is none that we may write on."""
    if (number := change.pull) is None:
        return False
    body = wording.body(host.repo, host.config_state, change, marker, is_issue=False)
    with suppress(RefusedError):  # Its conversation may be locked.
        if not is_ignored(await fresh_pull(host, number), host.config):
            await comment_once(host, number, marker, body)
            return True
    return False


async def _withdraw(ctx: Context, notice: ConfigNoticeRow) -> None:
    with suppress(UninstalledError):
        if notice.issue or notice.breakage is None:
            host = await ctx.project(notice.repo_id, refresh=True)
            if not host.writes_enabled:
                return
            with suppress(NotFoundError):  # The repository has turned its issues off.
                await _close(host, notice)
    async with ctx.db.write() as session:
        await session.delete(await session.merge(notice))


async def _close(host: Project, notice: ConfigNoticeRow) -> None:
    github = host.github.issues
    found = [await github.get(notice.issue)] if notice.issue else await github.ours(notice.marker)
    for issue in found:
        if issue.state is IssueState.OPEN:
            await github.close(issue.number)


async def _save(host: Project, notice: ConfigNoticeRow) -> None:
    async with host.db.write() as session:
        await session.merge(notice)
