"""Hands on work after a wait. No event is waiting for it, so meanwhile it is not pending work."""

from bot.service.context import Context
from bot.service.work import QueueName, Work, declare, from_json, to_json


@declare("remind", queue=QueueName.PERIODIC)
class Reminder(Work):
    of_kind: str
    work: str
    """The work to hand on, as JSON."""
    seconds: float

    @property
    def delay(self) -> float:
        return self.seconds

    async def handle(self, ctx: Context) -> list[Work]:
        return [from_json(self.of_kind, self.work)]


def after(seconds: float, work: Work) -> Reminder:
    return Reminder(of_kind=work.kind, work=to_json(work), seconds=seconds)
