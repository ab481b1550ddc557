"""`warpwatch serve`."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SECONDS = 25  # of the 30 that hosts allow
LINGER_SECONDS = 1  # after a stop, for threads that still wait on a database that is down


def command() -> None:
    """Migrate the database, then take webhooks and work until SIGTERM or Ctrl-C."""
    with _exiting_on_signal():  # the imports alone take seconds
        import structlog

        from bot.cli import startup
        from bot.settings import Settings

        settings = startup.load_settings(Settings)
        startup.configure_logs()

        with _uncollected():
            from bot.web.app import serving

        async def serve() -> None:
            async with serving(settings) as (url, _):
                structlog.get_logger().info("serving", url=url)
                await startup.until_stopped()
                structlog.get_logger().info("stopping")
                _exit_within(STOP_SECONDS)

        startup.run(serve())
        _exit_within(LINGER_SECONDS)


@contextmanager
def _exiting_on_signal() -> Iterator[None]:
    """Before it serves there is nothing to finish, and migrations are all or nothing."""
    before = {
        number: signal.signal(number, lambda *_: os._exit(0))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    except BaseException:
        for number, handler in before.items():
            signal.signal(number, handler)
        raise
    for number in before:  # it has stopped well, and a repeated signal must not say otherwise
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def _uncollected() -> Iterator[None]:
    """What is imported lives for good: searching it for garbage slows the start, and answers."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _exit_within(seconds: float) -> None:
    """All that was accepted is stored, so leaving early loses nothing."""
    timer = threading.Timer(seconds, os._exit, [0])
    timer.daemon = True
    timer.start()
