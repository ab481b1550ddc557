"""`warpwatch demo`."""

import asyncio
import logging
from contextlib import suppress
from typing import Annotated

import typer

from bot.cli import startup
from bot.cli.exit_codes import INTERRUPTED
from bot.demo.chapters import StoryError
from bot.demo.pages.html import PREFIX
from bot.demo.sandbox import free_port, open_sandbox
from bot.demo.stories import play_stories
from bot.demo.terminal import Terminal

INTRODUCTION = (
    "This is the real service, on a temporary database, among local stand-ins for GitHub, Jenkins "
    "and Slack. The project is invented. Its sanitizer reports and GPU errors come from an H100."
)


def command(
    once: Annotated[bool, typer.Option("--once", help="Exit after the stories.")] = False,
    host: Annotated[str, typer.Option(envvar="HOST", help="Where to serve.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="PORT", min=0, max=65535, help="0 for any.")] = 8080,
) -> None:
    """Play stories through the real service, then serve them and the dashboard until Ctrl-C.

    It needs no account or network, and reads no settings but HOST and PORT.
    """
    port = _usable_port(host, port, any_will_do=once)
    startup.configure_logs(logging.ERROR)
    try:
        startup.run(_demo(host, port, once=once))
    except StoryError as error:
        startup.fail(f"Warpwatch did not do what the demo says. {error}")


def _usable_port(host: str, port: int, *, any_will_do: bool) -> int:
    try:
        return free_port(host, port)
    except OSError as error:
        if any_will_do:
            with suppress(OSError):
                return free_port(host, 0)
        startup.fail(f"Cannot listen on {host}:{port}: {error.strerror}. Set PORT or HOST.")


async def _demo(host: str, port: int, *, once: bool) -> None:
    terminal = Terminal()
    say = terminal.console.print
    say("Warpwatch demo", style="bold")
    say(INTRODUCTION)
    stopped = asyncio.create_task(startup.until_stopped())
    async with open_sandbox(host, port) as sandbox:

        async def play() -> None:
            async for chapter in play_stories(sandbox):
                terminal.show(len(sandbox.chapters), chapter)

        playing = asyncio.create_task(play())
        with terminal.console.status("Warpwatch is at work"):
            await asyncio.wait([playing, stopped], return_when=asyncio.FIRST_COMPLETED)
        if playing.cancel():
            await asyncio.wait([playing])
            startup.fail("Stopped before the end of the stories.", status=INTERRUPTED)
        playing.result()
        say()
        terminal.console.rule()
        say("Without --once, the demo goes on serving:" if once else "Serving until Ctrl-C:")
        say(f"  Stories    {sandbox.url}{PREFIX}/", soft_wrap=True)
        say(f"  Dashboard  {sandbox.url}/repos/{sandbox.repo.name}", soft_wrap=True)
        if not once:
            await stopped
