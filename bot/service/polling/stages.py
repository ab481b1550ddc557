"""The order of work in a pass. All that happened is learned before anything is written."""

from enum import IntEnum

from bot.service.backfill import BackfillSlice, BeginBackfill
from bot.service.commands.from_comments import CommentSeen
from bot.service.experiments.results import ReadExperiment
from bot.service.ingest.jobs import ReadJob
from bot.service.ingest.late_logs import ReadLateLog
from bot.service.ingest.results import ProcessResults
from bot.service.ingest.runs import SyncRun
from bot.service.issues.sync import SyncIssues
from bot.service.maintenance.config import CheckConfig
from bot.service.polling.around_writes import PrepareWrites
from bot.service.polling.lists import Poll
from bot.service.polling.looks import MakeLooks
from bot.service.polling.news import Polled
from bot.service.reminders import Reminder
from bot.service.reruns.decide import DecideRerun
from bot.service.work import Event, QueueName, Work


class Stage(IntEnum):
    RECORD = 0
    """What a poll saw is recorded before the next poll is compared with it."""
    POLL = 1
    LEARN = 2
    FIRST_BACKFILL = 3
    LOOK = 4
    PREPARE = 5
    OBEY = 6
    RERUN = 7
    """A comment says whether a rerun was started, so it comes afterwards."""
    FILE = 8
    """A comment names the tracking issue too."""
    WRITE = 9
    MAINTAIN = 10
    LATER_BACKFILL = 11


LEARNING = (Stage.LEARN, Stage.FIRST_BACKFILL, Stage.OBEY, Stage.LATER_BACKFILL)
"""After work of these stages, the history may know more runs or pull requests."""

_STAGES: tuple[tuple[tuple[type[Work], ...], Stage], ...] = (
    ((Polled,), Stage.RECORD),
    ((Poll,), Stage.POLL),
    ((CommentSeen, ReadExperiment), Stage.OBEY),
    ((Event, SyncRun, ReadJob, ReadLateLog, ProcessResults, Reminder, CheckConfig), Stage.LEARN),
    ((MakeLooks,), Stage.LOOK),
    ((PrepareWrites,), Stage.PREPARE),
    ((DecideRerun,), Stage.RERUN),
    ((SyncIssues,), Stage.FILE),
)


def stage_of(work: Work, *, is_first_pass: bool) -> Stage:
    if isinstance(work, BeginBackfill | BackfillSlice):
        return Stage.FIRST_BACKFILL if is_first_pass else Stage.LATER_BACKFILL
    others = Stage.MAINTAIN if work.queue is QueueName.PERIODIC else Stage.WRITE
    return next((stage for kinds, stage in _STAGES if isinstance(work, kinds)), others)
