"""Sending replies and Slack messages, each once. They are stored first, with `add_post`."""

import hashlib
from contextlib import suppress
from dataclasses import replace

import structlog

from bot.history import outbox
from bot.history.tables.commands import OutboxRow, Progress
from bot.models.errors import RefusedError, ThrottledError
from bot.models.messages import Address, Message, ToChannel, ToRequester, ToThread
from bot.render import reply, slack
from bot.service.context import Context, Project
from bot.service.work import Work, declare

log = structlog.get_logger()


def digest(*values: object) -> str:
    """A short name for frozen values, to make a key of."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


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
    """Store a message that stands alone, and give the work that sends it."""
    async with ctx.db.write() as session:
        await outbox.add_post(session, key, to, message, topic=key, repo_id=repo)
    return SendOutbox(topic=key)


async def send_topic(ctx: Context, topic: str) -> bool:
    """Says whether any of its posts has arrived."""
    async with ctx.db.read() as session:
        rows = await outbox.posts(session, topic)
    thread = None
    for row in rows:
        if row.progress in (Progress.DUE, Progress.IN_DOUBT):
            await _send(ctx, row, thread)
        thread = thread or row.ts
    return any(row.progress is Progress.SENT for row in rows)


async def _send(ctx: Context, row: OutboxRow, thread: str | None) -> None:
    async def save(**values: object) -> None:
        async with ctx.db.write() as session:
            await outbox.update_post(session, row.id, **values)

    project = None if row.repo_id is None else await ctx.project(row.repo_id)
    await save(progress=Progress.IN_DOUBT)
    try:
        if isinstance(row.to, ToThread):
            await _comment(project, row, row.to)
        else:
            row.ts = await _tell_slack(ctx, project, row, row.to, thread)
        row.progress = Progress.SENT
    except ThrottledError:
        await save(progress=row.progress)
        raise
    except RefusedError as error:  # a locked thread, or a channel that we are not in
        log.warning("message not sent", reason=str(error))
        row.progress = Progress.REFUSED
    await save(progress=row.progress, ts=row.ts)


async def _comment(project: Project | None, row: OutboxRow, to: ToThread) -> None:
    if project is None or not project.writes_enabled:
        raise RefusedError("the repository is only observed")
    comments = project.github.comments
    if row.progress is Progress.DUE or not await comments.marked(to.number, reply.marker(row.key)):
        await comments.create(to.number, reply.render(row.message, to=to.mention, key=row.key))


async def _tell_slack(
    ctx: Context,
    project: Project | None,
    row: OutboxRow,
    to: ToChannel | ToRequester,
    thread: str | None,
) -> str | None:
    if ctx.slack is None:
        raise RefusedError("Slack is turned off")
    mention = to.mention if isinstance(to, ToChannel) else None
    content = slack.render(
        row.message, repo_url=project.repo.url if project else None, mention=mention
    )
    if isinstance(to, ToRequester):
        if to.sealed_url:
            with suppress(RefusedError):  # it lasts half an hour
                await ctx.slack.respond(to.sealed_url, content)
                return None
        to = ToChannel(channel=to.user)
    to = replace(to, thread=to.thread or thread)
    key = digest(row.key)
    if row.progress is Progress.IN_DOUBT and (
        ts := await ctx.slack.find(to.channel, thread=to.thread, key=key, since=row.at)
    ):
        return ts
    return await ctx.slack.post(to.channel, content, thread=to.thread, key=key)
