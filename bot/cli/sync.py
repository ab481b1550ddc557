"""`warpwatch sync`."""

import asyncio
import signal
import sys
import time
from typing import Annotated

import typer

from bot.cli import startup, with_token
from bot.cli.exit_codes import CANNOT_RUN, INTERRUPTED
from bot.cli.progress import Progress
from bot.github.budget import counting_calls
from bot.logs.secrets import redact
from bot.models.errors import ThrottledError, UnavailableError
from bot.models.text import counted, plain
from bot.queue.passes import PassResult, run_pass
from bot.render.controls import one_line
from bot.service.context import Context
from bot.service.polling.stages import Stage
from bot.settings import TokenSettings

MIN_EVERY_SECONDS = 0.1
MAX_EVERY_SECONDS = 7 * 24 * 3600

_STAGE_LABELS = {
    None: "Waiting for another pass to end",
    Stage.LEARN: "Reading what has happened",
    Stage.FIRST_BACKFILL: "Learning from past runs",
    Stage.OBEY: "Obeying commands",
    Stage.FILE: "Updating issues",
    Stage.WRITE: "Updating comments",
    Stage.LATER_BACKFILL: "Learning from past runs",
}


def command(
    name: Annotated[str, typer.Argument(metavar="OWNER/REPO")],
    every: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            min=MIN_EVERY_SECONDS,
            max=MAX_EVERY_SECONDS,
            help="Begin a pass this often, until SIGTERM or Ctrl-C.",
        ),
    ] = None,
) -> None:
    """Make one pass of the whole bot with GITHUB_TOKEN: find what has happened, and act on it.

    With no history, it learns the past and acts on the last hour.
    """
    settings = with_token.load_settings(name)
    try:
        problem = with_token.run(_sync(settings, name, every))
    except (KeyboardInterrupt, asyncio.CancelledError):
        status = 0 if every else INTERRUPTED
        startup.fail("Stopped. The next pass goes on from here.", status=status)
    if problem:
        startup.fail(one_line(problem), status=CANNOT_RUN)


async def _sync(settings: TokenSettings, name: str, every: float | None) -> str | None:
    """Make the passes, and return the reason if they cannot go on."""
    if task := asyncio.current_task():
        startup.on_signals(lambda _: task.cancel(), signal.SIGTERM)
    async with with_token.open_history(settings, name, writes=True) as ctx:
        if every is None:
            result = await _one_pass(ctx, name)
            if not result.problem:
                typer.echo(_summary(name, result))
            return result.problem
        while True:
            next_at = time.monotonic() + every
            try:
                result = await _one_pass(ctx, name)
            except (ThrottledError, UnavailableError) as error:
                _warn(str(error))
            else:
                if result.problem:
                    _warn(result.problem)
                elif result.events:
                    typer.echo(_summary(name, result))
            await asyncio.sleep(next_at - time.monotonic())


async def _one_pass(ctx: Context, name: str) -> PassResult:
    with counting_calls(), Progress() as progress, progress.task("Polling GitHub") as task:

        def show(stage: Stage | None) -> None:
            if stage in _STAGE_LABELS:
                task.update(_STAGE_LABELS[stage])

        result = await run_pass(ctx, await with_token.find_repo(ctx, name), show=show)
    for reason in dict.fromkeys(result.failures):
        _warn(f"Some work was given up: {reason}")
    return result


def _warn(message: str) -> None:
    print(one_line(redact(message)), file=sys.stderr)


def _summary(name: str, result: PassResult) -> str:
    found = f"handled {counted(result.events, 'event')}" if result.events else "nothing new"
    sentences = [f"{name}: {found}."]
    if result.observing:
        sentences.append(one_line(f"Nothing is written while {plain(result.observing)}."))
    if result.left:
        sentences.append("A rate limit or an outage has left some work for the next pass.")
    if result.is_learning:
        sentences.append("The next passes go on learning from past runs.")
    return " ".join(sentences)
