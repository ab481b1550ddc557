"""`warpwatch serve`."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SECONDS = 25  # Hosts allow 30 seconds for a shutdown.
LINGER_SECONDS = 1  # After a shutdown, threads that are stuck on the database get only this long.


def command() -> None:
    """Migrate the database, then take webhooks and work until SIGTERM or Ctrl-C."""
    with _exiting_on_signal():  # The imports alone take seconds.
        import structlog

        from bot.cli import startup
        from bot.settings import Settings

        settings = startup.load_settings(Settings)
        startup.configure_logs()

        with _without_gc():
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
    """Exit at once on a signal. Before serving there is no work, and migrations are atomic."""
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
    for number in before:  # After a clean stop, a repeated signal must not change the exit status.
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def _without_gc() -> Iterator[None]:
    """Exempt imports from garbage collection, which would slow the start and later requests."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _exit_within(seconds: float) -> None:
    """Force an exit after `seconds`. All accepted work is stored, so nothing is lost."""
    timer = threading.Timer(seconds, os._exit, [0])
    timer.daemon = True
    timer.start()
