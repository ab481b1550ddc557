"""What the commands that run the service share: settings, logs, signals and plain errors."""

import asyncio
import logging
import signal
import sqlite3
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn, TypeVar

import structlog
import typer
from sqlalchemy.exc import DBAPIError

from bot import settings
from bot.cli.exit_codes import CANNOT_RUN
from bot.history.schema import SchemaError
from bot.logs.secrets import redact
from bot.models.errors import ServiceError

T = TypeVar("T")


def fail(message: str, *, status: int = 1) -> NoReturn:
    typer.echo(redact(message), err=True)
    raise typer.Exit(status)


def load_settings(kind: type[settings.S], *, file: bool = True) -> settings.S:
    try:
        return settings.load(kind, file=file)
    except settings.SettingsError as error:
        typer.echo(str(error), err=True)
        if "GITHUB_APP_ID is required" in str(error):
            hint = f"`warpwatch setup` registers an App, and saves these in {settings.env_file()}."
            typer.echo(hint, err=True)
        raise typer.Exit(CANNOT_RUN) from None


def run(main: Coroutine[Any, Any, T], *, status: int = 1) -> T:
    """Run a command, and report a bad setting or a service that is down without a traceback."""
    try:
        return asyncio.run(main)
    except settings.SettingsError as error:
        fail(str(error), status=CANNOT_RUN)
    except DBAPIError as error:
        fail(f"DATABASE_URL: the database cannot be used: {error.orig}", status=status)
    except sqlite3.Error as error:
        fail(f"DATABASE_URL: the database cannot be used: {error}", status=status)
    except SchemaError as error:
        fail(f"DATABASE_URL: {error}", status=status)
    except (ServiceError, OSError) as error:
        fail(str(error), status=status)


def on_signals(handler: Callable[[int], object], *numbers: int) -> None:
    """Have the running loop call `handler` with each signal. Only the main thread gets any."""
    if threading.current_thread() is threading.main_thread():
        for number in numbers:
            asyncio.get_running_loop().add_signal_handler(number, handler, number)


async def until_stopped() -> None:
    """Wait for SIGINT or SIGTERM. A repeated signal does not cut the shutdown short."""
    stop = asyncio.Event()
    on_signals(lambda _: stop.set(), signal.SIGINT, signal.SIGTERM)
    await stop.wait()


def configure_logs(level: int = logging.INFO) -> None:
    """Log a JSON object per line to standard error, for libraries too, with secrets redacted."""
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(level),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=shared,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                _redacted,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("bot").setLevel(level)
    logging.getLogger("dbos").handlers = [handler]  # Otherwise DBOS would add a handler of its own.
    logging.getLogger("dbos").propagate = False


def _redacted(
    _logger: object, _method: str, entry: structlog.typing.EventDict
) -> structlog.typing.EventDict:
    return {key: redact(value) if isinstance(value, str) else value for key, value in entry.items()}
