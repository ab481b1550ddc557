"""Says whether a repository is only observed, and stops its writes if it is."""

from datetime import datetime

from bot.github.app import GitHub
from bot.github.config import SharedRepo, changed_at
from bot.history import observed
from bot.history.config import save_state, state_of
from bot.history.database import Database
from bot.history.tables import RepoRow
from bot.models.config import ConfigState, Mode
from bot.models.decisions import OBSERVING, OBSERVING_EVERYWHERE
from bot.models.errors import RefusedError
from bot.models.repos import Repo
from bot.models.text import Text, plain
from bot.service.config.files import observes
from bot.service.repos import repo_lock


def why_observing(operators: Mode, state: ConfigState) -> Text:
    """Return why nothing may be written, or nothing if writes are allowed."""
    if operators is Mode.OBSERVE:
        return OBSERVING_EVERYWHERE
    return OBSERVING if observes(state) else ()


async def turned_active_at(
    github: GitHub, repo: Repo, state: ConfigState, *, over: ConfigState
) -> datetime | None:
    """Return the time of the commit that took a config file out of observe mode, if one just has.

    It was pushed no earlier, so a run that had ended by then was observed.
    """
    if over.is_unread or not observes(over) or observes(state):
        return None
    is_shared = state.inherited and over.inherited
    return await changed_at(SharedRepo(github, repo).client if is_shared else github.repo(repo))


async def store_config(
    db: Database,
    repo_id: int,
    state: ConfigState,
    *,
    over: ConfigState,
    observing: bool | None,
    active_at: datetime | None,
) -> bool:
    """Store a config and the mode that it gives. Return False if another was stored meanwhile."""
    async with db.write(lock=repo_lock(repo_id)) as session:
        if state_of(await session.get_one(RepoRow, repo_id)) not in (over, state):
            return False
        await save_state(session, repo_id, state)
        if active_at is not None:
            await observed.record_event(session, repo_id, active_at)
        if observing is not None:
            await observed.record_mode(session, repo_id, observing=observing)
    return True


async def refuse_if_observing(db: Database, operators: Mode, repo: Repo) -> None:
    """Refuse a write in observe mode. Every client calls this, in case a handler forgets."""
    async with db.read() as session:
        row = await session.get(RepoRow, repo.id)
    if reason := why_observing(operators, state_of(row) if row else ConfigState()):
        raise RefusedError(plain(reason))
