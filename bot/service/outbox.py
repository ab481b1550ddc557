"""The outbox: replies and Slack messages are stored with `add_message`, and then sent once."""

from contextlib import suppress
from functools import partial

import structlog

from bot.history import outbox
from bot.history.restore import gaps
from bot.history.tables.commands import OutboxRow
from bot.models.decisions import WriteState
from bot.models.errors import RefusedError
from bot.models.messages import Address, Message, ToChannel, ToRequester, ToThread
from bot.render import markers, reply, slack
from bot.service.context import Context, Project
from bot.service.digests import digest
from bot.service.privacy.posts import withheld_from_posts
from bot.service.work import Work, declare
from bot.service.write_once import comment_once, write_once
from bot.triage.privacy.views import for_the_public

log = structlog.get_logger()


@declare("send-posts", key="posts:{topic}")
class SendOutbox(Work):
    """Send the unsent messages of one topic, in order."""

    topic: str

    async def handle(self, ctx: Context) -> list[Work]:
        await send_topic(ctx, self.topic)
        return []


async def post(
    ctx: Context, key: str, to: Address, message: Message, *, repo: int | None
) -> SendOutbox:
    """Store a message under a topic of its own, and return the work that sends it."""
    async with ctx.db.write() as session:
        await outbox.add_message(session, key, to, message, topic=key, repo_id=repo)
    return SendOutbox(topic=key)


async def send_topic(ctx: Context, topic: str) -> bool:
    """Send a topic's unsent messages, and say whether any of its messages has been delivered."""
    async with ctx.db.read() as session:
        rows = await outbox.of_topic(session, topic)
    thread = None
    for row in rows:
        if row.progress in (WriteState.DUE, WriteState.IN_DOUBT):
            await _send(ctx, row, thread)
        thread = thread or row.ts
    return any(row.progress is WriteState.SENT for row in rows)


async def _send(ctx: Context, row: OutboxRow, thread: str | None) -> None:
    project = None if row.repo_id is None else await ctx.project(row.repo_id)
    async with ctx.db.read() as session:
        forgotten_since = await gaps.doubt_since(session, row.at)
    if forgotten_since:  # It may have been sent after the backup that the database is from.
        row.progress, row.at = WriteState.IN_DOUBT, forgotten_since
    try:
        if isinstance(row.to, ToThread):
            await _comment(project, row, row.to)
        else:
            row.ts = await _tell_slack(ctx, project, row, row.to, thread)
        row.progress = WriteState.SENT
    except RefusedError as error:  # The thread may be locked, or we may not be in the channel.
        log.warning("message not sent", reason=str(error))
        row.progress = WriteState.REFUSED
    await _save(ctx, row, row.progress)


async def _save(ctx: Context, row: OutboxRow, state: WriteState) -> None:
    async with ctx.db.write() as session:
        await outbox.update_message(session, row.id, progress=state, ts=row.ts)


async def _comment(project: Project | None, row: OutboxRow, to: ToThread) -> None:
    if project is None:
        raise RefusedError("the reply names no repository")
    message = for_the_public(row.message, await withheld_from_posts(project))
    body = reply.render(message, to=to.mention, key=row.key)
    marker, save = markers.reply(row.key), partial(_save, project.ctx, row)
    await comment_once(project, to.number, marker, body, state=row.progress, save=save)


async def _tell_slack(
    ctx: Context,
    project: Project | None,
    row: OutboxRow,
    to: ToChannel | ToRequester,
    thread: str | None,
) -> str | None:
    """Send a message to Slack, and return its timestamp, which a thread's later messages need."""
    if ctx.slack is None:
        raise RefusedError("Slack is turned off")
    repo = project.repo if project else None
    mention = to.mention if isinstance(to, ToChannel) else None
    content = slack.render(row.message, repo_url=repo.url if repo else None, mention=mention)
    if isinstance(to, ToRequester):
        if to.sealed_url:
            with suppress(RefusedError):  # Slack's response URL lasts only half an hour.
                await ctx.slack.respond(to.sealed_url, content)
                return None
        to = ToChannel(channel=to.user)
    thread, key = to.thread or thread, digest(row.key)
    about = None if isinstance(row.to, ToRequester) else repo  # Observe mode allows an answer.
    return await write_once(
        find=partial(ctx.slack.find, to.channel, thread=thread, key=key, since=row.at),
        write=partial(ctx.slack.post, to.channel, content, thread=thread, key=key, alert_of=about),
        state=row.progress,
        save=partial(_save, ctx, row),
    )
