"""Says whether a repository is only observed, and stops its writes if it is."""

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


def why_observing(operators: Mode, state: ConfigState) -> Text:
    """Return why nothing may be written, or nothing if writes are allowed."""
    if operators is Mode.OBSERVE:
        return OBSERVING_EVERYWHERE
    return OBSERVING if observes(state) else ()


async def store_config(
    db: Database, repo_id: int, state: ConfigState, *, over: ConfigState, observing: bool | None
) -> bool:
    """Store a config and the mode that it gives. Return False if another was stored meanwhile."""
    async with db.write(lock=f"repo:{repo_id}") as session:
        if state_of(await session.get_one(RepoRow, repo_id)) not in (over, state):
            return False
        await save_state(session, repo_id, state)
        if observing is not None:
            await observed.record_mode(session, repo_id, observing=observing)
    return True


async def refuse_if_observing(db: Database, operators: Mode, repo: Repo) -> None:
    """Refuse a write in observe mode. Every client calls this, in case a handler forgets."""
    async with db.read() as session:
        row = await session.get(RepoRow, repo.id)
    if reason := why_observing(operators, state_of(row) if row else ConfigState()):
        raise RefusedError(plain(reason))
