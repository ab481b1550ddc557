"""What the commands that run the service share: settings, logs, signals and plain errors."""

import asyncio
import logging
import signal
import sqlite3
import sys
from collections.abc import Coroutine
from typing import Any, NoReturn, TypeVar

import structlog
import typer
from sqlalchemy.exc import DBAPIError

from bot import settings
from bot.history.schema import SchemaError
from bot.logs.secrets import redact
from bot.models.errors import ServiceError

T = TypeVar("T")

INTERRUPTED = 130  # A shell gives this exit status to a command that Ctrl-C stops.


def fail(message: str, *, status: int = 1) -> NoReturn:
    typer.echo(redact(message), err=True)
    raise typer.Exit(status)


def load_settings(kind: type[settings.S], *, file: bool = True) -> settings.S:
    try:
        return settings.load(kind, file=file)
    except settings.SettingsError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(2) from None


def run(main: Coroutine[Any, Any, T], *, status: int = 1) -> T:
    """Run a command, and report a bad setting or a service that is down without a traceback."""
    try:
        return asyncio.run(main)
    except settings.SettingsError as error:
        fail(str(error), status=2)
    except DBAPIError as error:
        fail(f"DATABASE_URL: the database cannot be used: {error.orig}", status=status)
    except sqlite3.Error as error:
        fail(f"DATABASE_URL: the database cannot be used: {error}", status=status)
    except SchemaError as error:
        fail(f"DATABASE_URL: {error}", status=status)
    except (ServiceError, OSError) as error:
        fail(str(error), status=status)


async def until_stopped() -> None:
    """Wait for SIGINT or SIGTERM. A repeated signal does not cut the shutdown short."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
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
