"""Makes a quarantine of the failures that an issue has now."""

from datetime import datetime, timedelta

from bot.history import issues
from bot.history.tables import IssueRow
from bot.models.quarantine import Quarantine, Quarantined
from bot.service.context import Project
from bot.service.issues.status import status_of_bug
from bot.triage.quarantine import can_be_quarantined, fails_every_run


async def new_quarantine(
    project: Project, row: IssueRow, *, by: str, reason: str = "", at: datetime
) -> Quarantine:
    at = at.replace(microsecond=0)  # The issue's markers keep only seconds.
    until, now = at + timedelta(days=project.config.quarantine.days), await project.now()
    async with project.db.read() as session:
        bugs = [bug for bug in await issues.members(session, row) if can_be_quarantined(bug.kind)]
    failures = []
    for bug in bugs:
        steady = not bug.ever_flipped and fails_every_run(
            (await status_of_bug(project, [bug], now=now)).facts
        )
        failures.append(Quarantined(fingerprint=bug.fingerprint, steady=steady, until=until))
    return Quarantine(by=by, reason=reason, at=at, until=until, failures=tuple(failures))
